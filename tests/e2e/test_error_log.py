"""Every failure has exactly one line."""

import errno
import os
import signal

from support import Daemon, Daemons, Gates, Json, eventually, from_wire
from support.faults import KILL, inject


def test_each_kind_of_failure_has_its_line(daemons: Daemons) -> None:
    cases: dict[str, tuple[Json, Json]] = {
        "exit": ({"shell": "echo why >&2; exit 3"}, {"exit_code": 3, "stderr_tail": "why\n"}),
        "pipeline": ({"shell": "false | cat"}, {"kind": "exit", "exit_code": 1}),
        "step": ({"shell": "false\ntrue"}, {"kind": "exit", "exit_code": 1}),
        "signal": ({"shell": "kill -USR1 $$"}, {"signal": signal.SIGUSR1}),
        "spawn": ({"command": ["/nowhere/program"]}, {}),
        "timeout": ({"command": ["sleep", "99"], "timeout": "20ms"}, {}),
    }
    daemon = daemons.start(tasks={name: task for name, (task, _) in cases.items()})
    for name, (_, fields) in cases.items():
        job = daemon.client.run(name)
        expected: Json = {"kind": name, **fields}
        assert expected.items() <= job["failure"].items()
        (line,) = daemon.errors(job=job["id"])
        expected |= {"hook": "after_execute", "task": name, "pool": "default", "attempt": 1}
        expected |= {"uid": os.geteuid(), "will_retry": False, "message": job["failure"]["message"]}
        assert expected.items() <= line.items()
        assert line["time"] >= job["started_at"] and line["duration_ms"] >= 0 and line["thread"]


def test_failures_that_nobody_waits_for_appear_once(daemon: Daemon) -> None:
    each = [{"task": task} for task in ("fail", "noop", "false", "fail") * 100]
    jobs = daemon.client.call_many("submit", each)
    daemon.restart()
    daemon.restart(signal.SIGKILL)
    failed = [job["id"] for job in jobs if job["task"] != "noop"]
    assert sorted(line["job"] for line in daemon.errors()) == failed


def test_field_case_05_bytes_that_are_not_text_make_a_valid_line(daemon: Daemon) -> None:
    job = daemon.client.run("sh", {"script": r"printf 'a\xC3\0b\n\033' >&2; exit 1"})
    (line,) = daemon.errors()
    assert line["stderr_tail"].startswith("a") and "b\n" in line["stderr_tail"]
    assert (
        daemon.client.output(job["id"], "stderr") == from_wire(job["stderr"]) == b"a\xc3\0b\n\033"
    )
    assert daemon.client.call("errors")["errors"] == [line]


def test_a_long_stderr_keeps_its_end_cut_between_characters(daemon: Daemon) -> None:
    for padding in ("", "x", "xx"):
        daemon.client.run("sh", {"script": "cat >&2; exit 1"}, stdin="€" * 100_000 + padding)
        tail = daemon.errors()[-1]["stderr_tail"]
        assert 100 < len(tail) < 100_000 and tail == "€" * tail.count("€") + padding


def test_a_flood_of_rejections_is_summed_up(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 0})
    daemon.client.submit("gate", gates.args("a"))

    def flood() -> None:
        for request in daemon.client.send_many("submit", [{"task": "true"}] * 2000):
            assert daemon.client.error(request).reason == "rejected"

    def logged() -> int:
        return sum(line.get("count", 1) for line in daemon.errors(hook="rejected"))

    flood()
    eventually(lambda: logged() == 2000)
    flood()
    daemon.stop(signal.SIGQUIT)
    assert logged() == 4000 and len(daemon.errors()) < 1000


def test_it_rotates_and_keeps_a_few_old_files(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 1}, max_error_log="4KiB")
    cursor = daemon.client.call("errors")["cursor"]
    jobs = [daemon.client.run("fail")["id"] for _ in range(40)]
    assert daemon.error_log.with_suffix(".jsonl.2").exists()
    assert [line["job"] for line in daemon.errors()] == jobs
    position: Json
    for position in ({"after": cursor}, {}):
        lines = daemon.client.call("errors", **position)["errors"]
        assert [line["job"] for line in lines] == jobs
    jobs += [daemon.client.run("fail")["id"] for _ in range(160)]
    files = list(daemon.state_dir.glob("errors.jsonl*"))
    assert len(files) <= 8 and all(file.stat().st_size <= 4096 for file in files)
    daemon.restart(signal.SIGKILL)
    kept = [line["job"] for line in daemon.errors()]
    assert kept == jobs[-len(kept) :]
    lines = daemon.client.call("errors", after=cursor, limit=1000)["errors"]
    assert [line["job"] for line in lines] == kept, "a cursor into a file that is gone"


def test_a_cursor_skips_nothing_in_another_log_with_the_same_inode(daemon: Daemon) -> None:
    daemon.client.run("fail")
    cursor = daemon.client.call("errors")["cursor"]
    daemon.error_log.write_bytes(b"")
    jobs = [daemon.client.run("fail")["id"] for _ in range(3)]
    assert [line["job"] for line in daemon.client.call("errors", after=cursor)["errors"]] == jobs


def test_sighup_reopens_it(daemon: Daemon) -> None:
    daemon.client.run("false")
    daemon.error_log.rename(daemon.state_dir / "moved")
    daemon.send_signal(signal.SIGHUP)
    eventually(daemon.error_log.exists)
    job = daemon.client.run("false")
    daemon.restart()
    assert [line["job"] for line in daemon.errors()] == [job["id"]]


def test_it_falls_back_to_stderr(daemons: Daemons) -> None:
    daemon = daemons.create()
    faults = inject(daemon)
    client = daemon.start().client
    faults.log_write.arm(errno.ENOSPC)
    client.run("sh", {"script": "echo needle >&2; exit 1"})
    assert '"stderr_tail":"needle\\n"' in daemon.log() and "No space left" in daemon.log()
    faults.log_write.disarm()
    assert daemon.errors(job=client.run("false")["id"])


def test_one_that_cannot_be_opened_is_reported_at_the_start(daemons: Daemons) -> None:
    daemon = daemons.start(error_log="jobpool.yaml/below")
    assert "jobpool.yaml/below" in daemon.log()
    daemon.client.run("false")
    assert '"kind":"exit"' in daemon.log()


def test_a_line_torn_by_a_crash_is_written_again(daemons: Daemons) -> None:
    daemon = daemons.create()
    inject(daemon).log_write.arm(KILL, skip=1, count=1)
    daemon.start().client.run("false")
    daemon.client.send("run", task="fail")
    assert daemon.await_exit() == -signal.SIGKILL
    with daemon.error_log.open("a") as log:
        log.write('{"time":"20')
    assert [line["task"] for line in daemon.start().errors()] == ["false", "fail"]


def test_errors_filters_follows_and_sums_up(daemon: Daemon) -> None:
    client = daemon.client
    jobs = [client.run(task)["id"] for task in ("false", "fail", "false", "crash")]

    def found(**filters: Json) -> list[int]:
        return [jobs.index(line["job"]) for line in client.call("errors", **filters)["errors"]]

    assert found() == found(pool="default") == found(since="2000-01-01T00:00:00Z") == [0, 1, 2, 3]
    assert found(pool="other") == found(since="2999-01-01T00:00:00Z") == []
    assert found(task="false") == found(kind="exit") == [0, 2]
    assert found(hook="uncaught") == found(job=jobs[3]) == found(limit=1) == [3]
    assert "timeout" in str(daemon.client.refused("errors", kind="timeuot"))
    assert found(task="false", limit=1) == [2]
    first, *others = client.call("errors", summary=True)["causes"]
    assert (first["task"], first["count"], first["last_job"]) == ("false", 2, jobs[2])
    assert [cause["count"] for cause in others] == [1, 1]

    follow = client.send("errors", after=client.call("errors")["cursor"], follow=True, task="fail")
    client.run("false")
    wanted = client.run("fail")
    reply = client.result(follow)
    assert [line["job"] for line in reply["errors"]] == [wanted["id"]]
    assert found(after=reply["cursor"]) == []


def test_errors_reads_a_log_of_many_blocks_in_pages(daemon: Daemon) -> None:
    client = daemon.client
    cursor = client.call("errors")["cursor"]
    client.call_many("run", [{"task": "fail"}] * 1500)
    written, paged = daemon.errors(), []
    assert client.call("errors", limit=1400)["errors"] == written[100:]
    while (page := client.call("errors", after=cursor, limit=400))["errors"]:
        paged += page["errors"]
        cursor = page["cursor"]
    assert paged == written

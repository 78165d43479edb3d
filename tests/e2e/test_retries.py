"""Retries, by the task's setting and by hand."""

import signal
from datetime import datetime

import pytest

from support import DEMO_PLUGIN, Daemon, Daemons, Gates, processes, scaled
from support.disk import disk_use

QUICK = {"backoff": "1ms", "max_backoff": "1ms"}


def test_each_failed_attempt_has_a_line_and_the_last_20_are_kept(daemons: Daemons) -> None:
    task = {"shell": "echo $JOBPOOL_ATTEMPT; exit $JOBPOOL_ATTEMPT", "retries": 24, **QUICK}
    daemon = daemons.start(tasks={"flaky": task})
    job = daemon.client.run("flaky")
    assert (job["state"], job["attempt"], job["stdout"]) == ("failed", 25, "25\n")
    lines = [(line["attempt"], line["exit_code"], line["will_retry"]) for line in daemon.errors()]
    assert lines == [(n, n, n < 25) for n in range(1, 26)]
    assert daemon.client.pool()["retried"] == 24
    attempts = daemon.restart().get(job["id"])["attempts"]
    assert [attempt["attempt"] for attempt in attempts] == list(range(6, 26))
    assert all(attempt["failure"]["kind"] == "exit" for attempt in attempts)


def test_backoff_doubles_with_jitter_holds_no_worker_and_survives_a_restart(
    daemons: Daemons,
) -> None:
    task = {"command": ["false"], "retries": 9, "backoff": "1000s", "max_backoff": "1d"}
    growing = {**task, "retries": 6, "backoff": "8ms"}
    daemon = daemons.start(pool={"core_size": 1}, tasks={"slow": task, "growing": growing})
    client = daemon.client
    jobs = [client.submit("slow") for _ in range(10)]
    waiting = [client.await_job(job, state="waiting", attempt=1) for job in jobs]

    def seconds(start: str, end: str) -> float:
        return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()

    delays = [seconds(job["attempts"][0]["ended_at"], job["run_at"]) for job in waiting]
    assert all(499 <= delay <= 1501 for delay in delays) and max(delays) - min(delays) > 1
    assert "retry" in waiting[0]["waiting_for"]
    *_, sixth, seventh = client.run("growing")["attempts"]
    assert seconds(sixth["ended_at"], seventh["started_at"]) >= 0.008 * 2**5 / 2 - 0.002
    client = daemon.restart(signal.SIGKILL)
    assert [client.get(job)["run_at"] for job in jobs] == [job["run_at"] for job in waiting]
    assert client.call("cancel", id=jobs[0])["state"] == "cancelled"


def test_field_case_19_the_attempt_after_a_timeout_stands(daemons: Daemons) -> None:
    script = """if [ $JOBPOOL_ATTEMPT = 1 ]; then
        trap '' TERM; (sleep 99; echo late) & echo $! > first; echo first; wait; exit 9
    fi
    if [ -e first ] && kill -0 "$(cat first)"; then echo overlap; fi
    echo second"""
    task = {"shell": script, "timeout": "1s", "kill_grace": "100ms", "retries": 1, **QUICK}
    daemon = daemons.start(tasks={"slow": task})
    job = daemon.client.run("slow")
    assert (job["state"], job["exit_code"], job["stdout"]) == ("succeeded", 0, "second\n")
    assert "failure" not in job and job["attempts"][0]["failure"]["kind"] == "timeout"
    assert not processes.alive(int((daemon.folder / "first").read_text()))
    assert daemon.restart().state(job["id"]) == "succeeded"


@pytest.mark.heavy
def test_field_case_20_endless_retries_use_bounded_disk(daemons: Daemons) -> None:
    retries = scaled(300)
    daemon = daemons.start(
        max_error_log="16KiB",
        tasks={
            "plugin": {"plugin": DEMO_PLUGIN, "function": "fail", "retries": retries, **QUICK},
            "noisy": {"shell": "printf %100000s; exit 1", "retries": retries, **QUICK},
        },
    )
    jobs = daemon.client.call_many("run", [{"task": "plugin"}] * 10 + [{"task": "noisy"}])
    assert [job["attempt"] for job in jobs] == [retries + 1] * 11
    assert disk_use(daemon.state_dir) < 32 << 20  # with the write-ahead log
    daemon.stop()
    assert disk_use(daemon.state_dir) < 1 << 20


@pytest.mark.parametrize("policy", ["abort", "discard", "discard_oldest", "caller_runs", "block"])
def test_accepted_jobs_wait_for_room_and_never_meet_the_policy(
    daemons: Daemons, gates: Gates, policy: str
) -> None:
    daemon = daemons.start(
        pool={"core_size": 1, "queue_capacity": 1, "rejection": policy},
        tasks={"flaky": gates.task(retries=1, **QUICK)},
    )
    client = daemon.client
    failed = client.run("false")["id"]
    flaky = client.submit("flaky", gates.args("a"))
    holder = client.submit("gate", gates.args("b"))
    gates.release("a", status=1)
    gates.await_start("b")
    client.await_job(flaky, state="queued", attempt=1)
    late = [client.submit("true", delay_ms=1), client.submit("true", after=holder)]
    assert client.call("retry", id=failed)["state"] == "waiting"
    assert "room" in client.get(failed)["waiting_for"]
    gates.release("a")
    gates.release("b")
    assert [client.wait(job)["state"] for job in (flaky, *late)] == ["succeeded"] * 3
    assert client.wait(failed)["attempt"] == 2 and client.pool()["rejected_count"] == 0


def test_retry_by_hand_gives_fresh_retries_and_the_same_input(daemons: Daemons) -> None:
    task = {"shell": "cat; [ $JOBPOOL_ATTEMPT = 4 ]", "retries": 1, **QUICK}
    daemon = daemons.start(tasks={"flaky": task})
    job = daemon.client.run("flaky", stdin="input", label="l")["id"]
    client = daemon.restart()
    assert client.get(job)["attempt"] == 2
    assert "failure" not in client.call("retry", id=job)
    done = client.wait(job)
    assert (done["state"], done["attempt"], done["label"]) == ("succeeded", 4, "l")
    assert client.output(job) == b"input"
    assert client.refused("retry", id=job).reason == "not_retryable"
    assert [line["attempt"] for line in daemon.errors()] == [1, 2, 3]


def test_racing_retries_start_a_job_once(daemon: Daemon, gates: Gates) -> None:
    gates.release("a", status=1)
    job = daemon.client.run("gate", gates.args("a"))["id"]
    replies = map(daemon.client.reply, daemon.client.send_many("retry", [{"id": job}] * 10))
    assert ["result" in reply for reply in replies] == [True] + [False] * 9
    gates.release("a", jobs=10)
    assert daemon.client.wait(job)["attempt"] == 2 and gates.started() == ["a", "a"]

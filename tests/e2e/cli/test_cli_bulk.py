"""`submit --each`."""

import json
import os
import re
import signal
import subprocess

import pytest
from cli_support import Terminal, finish, ids, shell, started
from support import Daemon, Daemons, Gates, Outcome, processes, scaled


def numbers(count: int) -> bytes:
    return b"".join(b"%d\n" % number for number in range(1, count + 1))


def lines_said(outcome: Outcome, fate: str) -> set[int]:
    found = re.search(rf"inputs? {fate}, by line: (.*)", outcome.err)
    ranges = [part.split("-") for part in found[1].split(", ")] if found else []
    return {line for ends in ranges for line in range(int(ends[0]), int(ends[-1]) + 1)}


def test_line_ends_and_blank_lines(daemon: Daemon) -> None:
    text = b"\xef\xbb\xbfa\r\n\r\n\n  \n b c \nlast"
    outcome = daemon.cli("submit", "noop", "--each", "x", "same=1", stdin=text)
    assert (outcome.status, outcome.err) == (0, "")
    assert [daemon.client.get(job)["args"] for job in ids(outcome)] == [
        {"same": "1", "x": value} for value in ("a", " b c ", "last")
    ]
    assert daemon.cli("submit", "noop", "--each", "x", "--wait").status == 0


def test_field_case_16_odd_names_and_retry_of_the_failures(daemons: Daemons) -> None:
    daemon = daemons.start(tasks={"read": {"command": ["cat", "$f"], "params": {"f": "path"}}})
    odd = [b"a b", b"'\"", b"new\nline", b"\xff\xfe", b"\x1b[31m", b"-n", b"cr\r", "\x9b".encode()]
    names = [b"%d" % i + odd[i % len(odd)] for i in range(200)]
    paths = [daemon.folder / os.fsdecode(name) for name in names]
    for path in paths[10:]:
        path.touch()
    outcome = daemon.cli("submit", "read", "--each", "f", "-0", "--wait", stdin=b"\0".join(names))
    assert outcome.status == 1 and "190 of 200" in outcome.err
    listing, errors = daemon.cli("list", "--all"), daemon.cli("errors")
    assert (listing.stdout.count(b"\n"), errors.stdout.count(b"\n")) == (201, 11)
    shown = daemon.cli("show", *ids(outcome)[:10])
    for text in listing.stdout, errors.stdout, shown.stdout, outcome.stderr, daemon.cli().stdout:
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", text.decode())
    for path in paths[:10]:
        path.touch()
    retried = ids(daemon.cli("retry", "--failed"))
    assert sorted(retried) == ids(outcome)[:10]
    assert daemon.cli("wait", *ids(outcome)).status == 0


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_memory_is_flat(daemon: Daemon) -> None:
    count = scaled(60_000)
    words = ["submit", "noop", "--each", "x", "--delay", "1h"]
    with (daemon.folder / "ids").open("wb") as out:
        with started(daemon, *words, stdin=subprocess.PIPE, stdout=out) as process:
            assert process.stdin
            process.stdin.write((b"x" * 400 + b"\n") * count)
            process.stdin.flush()
            assert processes.memory(process.pid, "VmHWM") < 400 * count / 2
            assert finish(process).status == 0
    assert len(set((daemon.folder / "ids").read_text().split())) == count


def test_inputs_are_submitted_as_they_come(daemon: Daemon) -> None:
    with started(daemon, "submit", "noop", "-e", "x", "-w", stdin=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        for value in "ab":
            process.stdin.write(f"{value}\n".encode())
            process.stdin.flush()
            assert daemon.client.wait(int(process.stdout.readline()))["args"] == {"x": value}
        assert finish(process).status == 0


@pytest.mark.parametrize("rejection", ["abort", "discard", "discard_oldest", "block"])
def test_wait_fits_itself_to_a_small_pool(daemons: Daemons, rejection: str) -> None:
    daemon = daemons.start(pool={"core_size": 2, "queue_capacity": 1, "rejection": rejection})
    outcome = daemon.cli("submit", "noop", "--each", "x", "--wait", "--json", stdin=numbers(100))
    assert outcome.status == 0, outcome.err
    jobs = [json.loads(line) for line in outcome.out.splitlines()]
    assert sorted((job["line"], job["state"]) for job in jobs) == [
        (line, "succeeded") for line in range(1, 101)
    ]


def test_wait_shares_a_pool_that_others_fill(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(pool={"core_size": 3, "queue_capacity": 0})
    for _ in range(2):
        daemon.client.submit("gate", gates.args("a"))
    assert daemon.cli("submit", "noop", "-e", "x", "--wait", stdin=numbers(30)).status == 0
    done = daemon.client.jobs(task="noop", state="succeeded")
    assert sorted(int(job["args"]["x"]) for job in done) == list(range(1, 31))
    daemon.client.submit("gate", gates.args("a"))
    assert daemon.cli("submit", "noop", "-e", "x", "--wait", stdin=numbers(30)).status == 75


def test_full_pool_stops_it_with_an_exact_account(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 20})
    daemon.client.call("pause", pool="default")
    words = ["submit", "noop", "--each", "x", "--key", "batch"]
    outcome = daemon.cli(*words, stdin=numbers(100))
    stored = {int(job["args"]["x"]) for job in daemon.client.jobs()}
    assert outcome.status == 1 and len(ids(outcome)) == len(stored) >= 20
    assert lines_said(outcome, "accepted") == stored
    sent = stored | lines_said(outcome, "not accepted")
    assert sent == set(range(1, len(sent) + 1))
    assert f"from line {len(sent) + 1} on" in outcome.err

    daemon.client.call("resume", pool="default")
    assert daemon.cli(*words, "--wait", stdin=numbers(100)).status == 0
    assert sorted(int(job["args"]["x"]) for job in daemon.client.jobs()) == list(range(1, 101))


def test_a_list_sent_again_revives_its_discarded_jobs(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 5, "rejection": "discard"})
    daemon.client.call("pause", pool="default")
    words = ["submit", "noop", "--each", "x", "--key", "batch"]
    assert lines_said(daemon.cli(*words, stdin=numbers(20)), "not accepted")
    daemon.client.call("tune", pool="default", queue_capacity=20)
    daemon.client.call("resume", pool="default")
    outcome = daemon.cli(*words, "--wait", stdin=numbers(20))
    assert (outcome.status, len(ids(outcome))) == (0, 20), outcome.err
    assert sorted((int(job["args"]["x"]), job["state"]) for job in daemon.client.jobs()) == [
        (line, "succeeded") for line in range(1, 21)
    ]


def test_bad_input_is_named_and_the_rest_runs(daemons: Daemons) -> None:
    daemon = daemons.start(tasks={"count": {"command": ["true", "$n"], "params": {"n": "int"}}})
    outcome = daemon.cli("submit", "count", "--each", "n", stdin=b"one\n2\n\nfour\n5\n")
    assert outcome.status == 1 and "line 4 (four)" in outcome.err
    assert (lines_said(outcome, "accepted"), lines_said(outcome, "not accepted")) == (
        {2, 5},
        {1, 4},
    )
    for task, name in ("count", "wrong"), ("nope", "n"):
        hopeless = daemon.cli("submit", task, "--each", name, stdin=numbers(1000))
        assert hopeless.status == 64 and len(hopeless.err.splitlines()) < 12
    endless = shell(daemon, "jobpool submit count --each n < /dev/zero")
    assert endless.status == 125 and "longer than" in endless.err


def test_words_after_dashes_leave_the_inputs_their_param(daemons: Daemons) -> None:
    task = {"command": ["true", "$files", "$more"], "params": {"files": "list", "more": "list"}}
    daemon = daemons.start(tasks={"two": task})
    outcome = daemon.cli("submit", "two", "--each", "files", "--", "b", "c", stdin=b"a\n")
    assert [daemon.client.get(job)["args"] for job in ids(outcome)] == [
        {"files": ["a"], "more": ["b", "c"]}
    ]


def test_max_fails(daemon: Daemon) -> None:
    outcome = daemon.cli("submit", "fail", "-e", "x", "-w", "--max-fails", 3, stdin=numbers(500))
    jobs = daemon.client.jobs()
    assert outcome.status == 1 and 3 <= len(jobs) <= 4
    assert {job["state"] for job in jobs} == {"failed"}
    assert lines_said(outcome, "accepted") == set(range(1, len(jobs) + 1))


def test_interrupt_cancels_what_was_accepted(daemon: Daemon, gates: Gates) -> None:
    gates.args("a")
    with started(daemon, "submit", "gate", "-e", "gate", "-w", stdin=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.write(b"a\n" * 20)
        process.stdin.flush()
        daemon.client.await_pool(running=2, queued=18)
        process.send_signal(signal.SIGINT)
        outcome = finish(process)
    assert outcome.status == -signal.SIGINT
    assert lines_said(outcome, "accepted") == set(range(1, 21))
    assert [job["state"] for job in daemon.client.jobs()] == ["cancelled"] * 20


def test_lost_replies_are_reported_as_unknown(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 0, "rejection": "caller_runs"})
    gates.args("a")
    with started(daemon, "submit", "gate", "--each", "gate", stdin=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.write(b"a\na\n")
        process.stdin.flush()
        gates.await_start("a", count=2)
        daemon.kill()
        outcome = finish(process)
    assert outcome.status == 125
    assert (lines_said(outcome, "accepted"), lines_said(outcome, "perhaps accepted")) == ({1}, {2})


def test_progress_bar_on_a_terminal(daemon: Daemon, gates: Gates) -> None:
    (daemon.folder / "list").write_text(f"{gates.args('a')['gate']}\n" * 4)
    terminal = Terminal()
    with (daemon.folder / "list").open("rb") as inputs:
        with terminal.running(
            daemon, "submit", "gate", "-e", "gate", "-w", stdin=inputs
        ) as process:
            gates.release("a", jobs=3)
            terminal.await_text("3/4 done")
            gates.release("a")
    assert process.returncode == 0
    assert re.search(r"█+░+ 3/4 done, [\d.]+/s, \S+ left", terminal.text)
    assert "4 of 4 jobs succeeded" in terminal.text

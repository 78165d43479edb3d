"""One job from the command line: arguments, input, output, exit statuses and Ctrl-C."""

import json
import os
import signal
import socket
import subprocess
import time
from datetime import datetime

import pytest
from cli_support import finish, ids, shell, started
from support import PATIENCE, Daemon, Daemons, Gates, Json, eventually, from_wire, processes, scaled

CAT = {"cat": {"command": ["cat"]}}


def test_exit_status_is_the_jobs(daemons: Daemons) -> None:
    slow = {"command": ["sleep", "60"], "timeout": "10ms"}
    daemon = daemons.start(tasks={"slow": slow})
    for words, status in [
        (["true"], 0),
        (["sh", "script=exit 7"], 7),
        (["sh", "script=kill -USR1 $$"], 128 + signal.SIGUSR1),
        (["crash"], 128 + signal.SIGSEGV),
        (["slow"], 124),
        (["fail"], 125),
        (["nope"], 64),
        (["sh"], 64),
        (["true", "--after", "999999"], 64),
    ]:
        assert daemon.cli("run", *words).status == status, words
        assert daemon.cli("submit", "--wait", *words).status == status, words


def test_bad_usage_is_named_and_submits_nothing(daemon: Daemon) -> None:
    for words, complaint in [
        (["run"], "name a task"),
        (["sumbit", "true"], "not a command"),
        (["run", "true", "--bogus"], "--bogus"),
        (["run", "true", "stray"], "stray"),
        (["run", "true", "--label"], "needs a value"),
        (["run", "true", "--delay", "30"], "--delay"),
        (["run", "true", "--at", "2030-02-30"], "not a time"),
        (["run", "true", "--priority", "4294967297"], "--priority"),
        (["run", "true", "--after", ""], "--after"),
        (["run", "true", "--", "word"], "no list param"),
        (["run", "echo", "n:={"], "not JSON"),
        (["submit", "true", "--max-fails", "1"], "--each"),
        (["wait", "12x"], "12x"),
        (["list", "failed"], "no arguments"),
    ]:
        outcome = daemon.cli(*words)
        assert (outcome.status, outcome.out) == (64, ""), words
        assert complaint in outcome.err
    assert daemon.client.jobs() == []


def test_no_daemon_says_where_it_looked(daemons: Daemons) -> None:
    daemon = daemons.create()
    outcome = daemon.cli("submit", "true")
    assert outcome.status == 69
    assert str(daemon.socket) in outcome.err and "systemctl start jobpoold" in outcome.err


def test_finds_the_users_daemon(daemons: Daemons) -> None:
    daemon = daemons.create()
    (daemon.folder / "jobpool").mkdir()
    daemon.config["socket"] = str(daemon.folder / "jobpool/jobpool.sock")
    daemon.write_config()
    daemon.start()
    env = {"JOBPOOL_SOCKET": "", "XDG_RUNTIME_DIR": str(daemon.folder)}
    assert daemon.cli("run", "true", env=env).status == 0
    assert daemon.cli("--socket", daemon.config["socket"], "run", "true").status == 0


@pytest.mark.parametrize("rejection", ["abort", "discard"])
def test_field_case_18_a_full_pool_is_75(daemons: Daemons, gates: Gates, rejection: str) -> None:
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 0, "rejection": rejection})
    job = daemon.client.submit("gate", gates.args("a"))
    assert daemon.cli("submit", "true").status == 75
    assert daemon.cli("run", "true").status == 75
    assert daemon.cli("wait", "--timeout", "10ms", job).status == 124


def test_options_reach_the_job(daemon: Daemon) -> None:
    first, second = daemon.client.submit("true"), daemon.client.submit("true")
    words = [
        "submit",
        "true",
        "-l",
        "é",
        "-p",
        "-3",
        "--key=k",
        "-a",
        str(first),
        "-a",
        str(second),
    ]
    [job] = ids(daemon.cli(*words, "--at", "2090-01-02 03:04", env={"TZ": "CET-1"}))
    wanted: Json = {"label": "é", "priority": -3, "key": "k", "after": [first, second]}
    assert {**wanted, "run_at": "2090-01-02T02:04:00.000Z"}.items() <= daemon.client.get(
        job
    ).items()
    assert ids(daemon.cli(*words)) == [job]
    delayed = json.loads(daemon.cli("submit", "true", "--delay", "1h30m", "--json").out)
    assert 5000 < datetime.fromisoformat(delayed["run_at"]).timestamp() - time.time() <= 5400


def test_typed_arguments_and_result(daemon: Daemon) -> None:
    words = ["--args", '{"a": [1]}', "s=1", "n:=0.1", "e=x:=y", "l=p", "l=q"]
    result = json.loads(daemon.cli("run", "echo", *words).out)
    assert result == {"a": [1], "s": "1", "n": 0.1, "e": "x:=y", "l": ["p", "q"]}


def test_words_after_dashes_fill_the_list(daemons: Daemons) -> None:
    task = {"command": ["env", "--", "$words"], "params": {"words": "list"}}
    daemon = daemons.start(tasks={"cmd": task})
    outcome = daemon.cli("run", "cmd", "--", "printf", "<%s>", "--json", "a=b c", "", b"\xff", "--")
    assert outcome.stdout == b"<--json><a=b c><><\xff><-->"


def test_bytes_are_exact_both_ways(daemon: Daemon) -> None:
    data = bytes(range(256)) * 9000
    words = ["sh", r"script=cat; printf '\xc3\0' >&2; exit 1"]
    outcome = daemon.cli("run", "--stdin", *words, stdin=data)
    assert (outcome.status, outcome.stdout == data, outcome.stderr) == (1, True, b"\xc3\0")
    job = daemon.client.jobs()[0]["id"]
    logged = daemon.cli("log", job)
    assert (logged.status, logged.stdout == data, logged.stderr) == (0, True, b"\xc3\0")
    assert daemon.cli("log", "--stderr", job).stdout == b"\xc3\0"
    for command in (["log", str(job)], ["run", "--stdin", *words]):
        whole = json.loads(daemon.cli(*command, "--json", stdin=data).out)
        assert (from_wire(whole["stdout"]) == data, from_wire(whole["stderr"])) == (True, b"\xc3\0")


def test_long_argument_is_refused_but_fits_stdin(daemons: Daemons) -> None:
    daemon = daemons.start(tasks=CAT)
    text = b"x" * 200_000
    refused = daemon.cli("submit", "sh", "--each", "script", stdin=text)
    assert refused.status == 64 and "stdin" in refused.err
    (daemon.folder / "text").write_bytes(text)
    assert daemon.cli("run", "cat", "--stdin-file", "text").stdout == text
    endless = daemon.cli("run", "cat", "--stdin-file", "/dev/zero")
    assert endless.status == 64 and "16 MiB" in endless.err


def test_stdin_is_taken_only_when_meant(daemons: Daemons) -> None:
    daemon = daemons.start(tasks=CAT)
    (daemon.folder / "list").write_text("a\nb\n")
    loop = 'while read -r x; do echo "$x:$(jobpool run cat)"; jobpool run cat; done'
    for script, expected in [
        ("echo hi | jobpool run cat", "hi\n"),
        ("{ sleep 1.2; echo late; } | jobpool run cat", "late\n"),
        ("jobpool log -f $(echo hi | jobpool submit cat)", "hi\n"),
        ("echo hi | jobpool run cat --no-stdin", ""),
        ("{ jobpool run cat; cat; } < list", "a\nb\na\nb\n"),
        (f"{loop} < list", "a:\nb:\n"),
        (f"cat list | {loop}", "a:\nb:\n"),
        ("cat list | { read -r x; jobpool run cat --stdin; true; }", "b\n"),
    ]:
        outcome = shell(daemon, script)
        assert (outcome.out, outcome.err) == (expected, ""), script
    wrapped = shell(daemon, "cat list | { read -r x; timeout 60 jobpool run cat; }")
    assert wrapped.out == "" and "--stdin" in wrapped.err


def test_silent_input_that_may_never_end_does_not_hang(daemon: Daemon) -> None:
    ours, theirs = socket.socketpair()
    with ours, theirs, started(daemon, "run", "true", stdin=theirs.fileno()) as on_socket:
        with started(daemon, "run", "true", stdin=subprocess.PIPE) as on_pipe:
            for process in on_socket, on_pipe:
                assert process.wait(PATIENCE) == 0
                assert "--no-stdin" in finish(process).err


def test_output_is_live(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(tasks={"talk": gates.task("echo early")})
    with started(daemon, "run", "talk", "gate=" + gates.args("a")["gate"]) as run:
        assert run.stdout and run.stdout.readline() == b"early\n"
        job = daemon.client.jobs()[0]["id"]
        assert daemon.cli("log", job).out == "early\n"
        with started(daemon, "log", "-f", "--json", job) as log:
            assert log.stdout and json.loads(log.stdout.readline())["data"] == "early\n"
            gates.release("a", status=3)
            assert (finish(run).status, finish(log).status) == (3, 0)


@pytest.mark.parametrize("command", ["run", "submit"])
def test_a_discarded_job_runs_when_sent_again_with_its_key(daemons: Daemons, command: str) -> None:
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 0, "rejection": "discard"})
    daemon.client.call("pause", pool="default")
    assert daemon.cli(command, "true", "--key", "once").status == 75
    daemon.client.call("resume", pool="default")
    assert daemon.cli(command, "true", "--key", "once").status == 0
    [job] = daemon.client.jobs()
    assert daemon.client.wait(job["id"])["state"] == "succeeded"


def test_pipe_gets_only_the_last_attempt(daemons: Daemons) -> None:
    script = 'echo "try $JOBPOOL_ATTEMPT"; [ "$JOBPOOL_ATTEMPT" = 3 ]'
    daemon = daemons.start(tasks={"flaky": {"shell": script, "retries": 2, "backoff": "20ms"}})
    outcome = daemon.cli("run", "flaky")
    assert (outcome.status, outcome.out) == (0, "try 3\n")


def test_a_cut_in_an_earlier_attempt_does_not_count(daemons: Daemons, gates: Gates) -> None:
    flood = '[ "$JOBPOOL_ATTEMPT" = 2 ] || seq 10000 >&2; echo "try $JOBPOOL_ATTEMPT"'
    daemon = daemons.start(
        tasks={"flaky": gates.task(flood, retries=1, backoff="1ms", max_output="1KiB")}
    )
    with started(daemon, "run", "flaky", "gate=" + gates.args("a")["gate"]) as run:
        gates.await_start("a")
        assert run.stderr and os.read(run.stderr.fileno(), 1)
        gates.release("a", status=1)
        gates.release("a")
        outcome = finish(run)
    assert (outcome.status, outcome.out) == (0, "try 2\n"), outcome.err


@pytest.mark.heavy
def test_cut_output_is_125(daemons: Daemons) -> None:
    script = f"echo head; head -c {scaled(50_000_000)} /dev/zero; echo tail"
    daemon = daemons.start(tasks={"flood": {"shell": script, "max_output": "1MiB"}})
    for outcome in daemon.cli("run", "flood"), daemon.cli("log", daemon.client.jobs()[0]["id"]):
        assert outcome.status == 125 and "max_output" in outcome.err
        assert outcome.stdout.startswith(b"head\n") and outcome.stdout.endswith(b"tail\n")


def test_failed_write_is_never_0(daemon: Daemon) -> None:
    job = daemon.client.run("sh", {"script": "echo hi"})["id"]
    for command in [
        "run sh 'script=echo hi'",
        "run echo",
        "submit true",
        f"log {job}",
        "list",
        "-h",
    ]:
        for redirection in (">/dev/full", ">&-"):
            outcome = shell(daemon, f"jobpool {command} {redirection}")
            assert outcome.status == 125 and "cannot write" in outcome.err, command


def test_reader_going_away_cancels(daemon: Daemon) -> None:
    outcome = shell(daemon, "jobpool run sh script=yes | head -n 1; exit ${PIPESTATUS[0]}")
    assert (outcome.status, outcome.out) == (128 + signal.SIGPIPE, "y\n")
    assert daemon.client.jobs()[0]["state"] == "cancelled"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_cancels_and_dies_of_it(daemon: Daemon, gates: Gates, number: int) -> None:
    with started(daemon, "run", "gate", "gate=" + gates.args("a")["gate"]) as process:
        pid = gates.await_start("a")
        process.send_signal(number)
        assert finish(process).status == -number
    assert not processes.alive(pid)
    assert daemon.client.jobs()[0]["state"] == "cancelled"


def test_second_interrupt_leaves_at_once(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(tasks={"stubborn": gates.task("trap '' TERM", kill_grace="1h")})
    with started(daemon, "run", "stubborn", "gate=" + gates.args("a")["gate"]) as process:
        pid = gates.await_start("a")

        def gone() -> bool:
            process.send_signal(signal.SIGINT)
            return process.poll() is not None

        eventually(gone)
        assert finish(process).status == -signal.SIGINT
    assert processes.alive(pid)
    os.kill(pid, signal.SIGKILL)


def test_lost_daemon_is_not_safe_to_resend(daemon: Daemon, gates: Gates) -> None:
    with started(daemon, "run", "gate", "gate=" + gates.args("a")["gate"]) as process:
        gates.await_start("a")
        daemon.kill()
        outcome = finish(process)
    assert outcome.status == 125 and "accepted" in outcome.err

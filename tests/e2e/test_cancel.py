"""Cancels and timeouts end the whole tree, and report an end only when it is true."""

import os
import signal

import pytest

from support import DEMO_PLUGIN, Daemon, Daemons, Gates, eventually, processes


def test_field_case_06_cancel_leaves_no_process(daemon: Daemon) -> None:
    script = (
        "sleep 99 & a=$!; setsid sleep 99 & b=$!; sleep 99 & kill -STOP $!; echo $$ $a $b $!; wait"
    )
    job = daemon.client.submit("sh", {"script": script})
    pids = daemon.client.call("output", id=job, follow=True)["data"].split()
    daemon.client.call("cancel", id=job)
    assert daemon.client.wait(job)["state"] == "cancelled"
    assert len(pids) == 4 and not any(processes.alive(int(pid)) for pid in pids)
    assert daemon.errors() == []


def test_field_case_07_a_job_that_ignores_sigterm_runs_until_it_is_killed(
    daemons: Daemons, gates: Gates
) -> None:
    tasks = {
        name: gates.task("trap '' TERM", kill_grace=grace, retries=5)
        for name, grace in (("long", "1h"), ("short", "50ms"))
    }
    client = daemons.start(tasks=tasks).client
    long, short = (client.submit(name, gates.args(name)) for name in tasks)
    pids = [gates.await_start(name) for name in tasks]
    for job in (long, short):
        reply = client.call("cancel", id=job)
        assert reply["state"] == "running" and reply["cancel_requested"]
    assert client.wait(short)["state"] == "cancelled" and not processes.alive(pids[1])
    assert client.state(long) == "running" and processes.alive(pids[0])
    os.kill(pids[0], signal.SIGKILL)
    assert client.wait(long)["state"] == "cancelled" and len(gates.started()) == 2


def test_a_cancel_outlasts_a_crash(daemons: Daemons, gates: Gates) -> None:
    task = gates.task("trap '' TERM", kill_grace="1h", idempotent=True)
    daemon = daemons.start(tasks={"deaf": task})
    job = daemon.client.submit("deaf", gates.args("a"))
    gates.await_start("a")
    daemon.client.call("cancel", id=job)
    assert daemon.restart(signal.SIGKILL).state(job) == "cancelled"


def test_a_job_that_has_not_started_is_cancelled_at_once(daemon: Daemon) -> None:
    client = daemon.client
    finished = client.wait(client.submit("true"))
    client.call("pause", pool="default")
    queued = client.submit("true")
    jobs = [client.submit("true", after=queued), client.submit("true", delay_ms=10**7), queued]
    for job in jobs:
        wait = client.send("wait", id=job)
        assert client.call("cancel", id=job)["state"] == client.result(wait)["state"] == "cancelled"
    assert client.pool()["queue_size"] == 0
    assert client.call("cancel", id=finished["id"]) == finished
    client = daemon.restart(signal.SIGKILL)
    assert [(client.state(job), client.get(job)["attempt"]) for job in jobs] == [
        ("cancelled", 0)
    ] * 3
    assert daemon.errors() == []


def test_a_cancel_never_reaches_the_next_job(daemons: Daemons) -> None:
    client = daemons.start(pool={"core_size": 1}).client
    for _ in range(50):
        victim = client.submit("true")
        following = client.send("run", task="true")
        client.call("cancel", id=victim)
        assert client.wait(victim)["state"] in ("cancelled", "succeeded")
        assert client.result(following)["state"] == "succeeded"


def test_a_timeout_ends_the_tree_even_if_the_job_then_exits_0(
    daemons: Daemons, gates: Gates
) -> None:
    task = gates.task("trap 'exit 0' TERM; setsid sleep 99 & echo $!", timeout="300ms")
    job = daemons.start(tasks={"slow": task}).client.run("slow", gates.args("a"))
    assert job["failure"]["kind"] == "timeout"
    assert not any(processes.alive(int(pid)) for pid in job["stdout"].split())


def test_time_in_the_queue_does_not_count_towards_a_timeout(daemons: Daemons) -> None:
    client = daemons.start(tasks={"quick": {"command": ["true"], "timeout": "1s"}}).client
    client.call("pause", pool="default")
    job = client.submit("quick")
    assert client.call("wait", id=job, timeout_ms=1050)["state"] == "queued"
    client.call("resume", pool="default")
    assert client.wait(job)["state"] == "succeeded"


def test_a_hung_plugin_is_ended_by_timeout_or_cancel(daemons: Daemons) -> None:
    hang = {"plugin": DEMO_PLUGIN, "function": "hang", "kill_grace": "20ms"}
    tasks = {"hang": hang, "timed": {**hang, "timeout": "20ms"}}
    client = daemons.start(pool={"core_size": 1}, tasks=tasks).client
    assert client.run("timed")["failure"]["kind"] == "timeout"
    job = client.submit("hang")
    client.await_job(job, state="running")
    client.call("cancel", id=job)
    assert client.wait(job)["state"] == "cancelled"
    assert client.run("noop")["state"] == "succeeded"


@pytest.mark.parametrize("in_process", [False, True])
def test_a_plugin_that_checks_is_told_to_stop(daemons: Daemons, in_process: bool) -> None:
    sleep = {
        "plugin": DEMO_PLUGIN,
        "function": "sleep",
        "in_process": in_process,
        "kill_grace": "1h",
    }
    client = daemons.start(tasks={"sleep": sleep, "timed": {**sleep, "timeout": "20ms"}}).client
    assert client.run("timed", {"ms": 10**7})["failure"]["kind"] == "timeout"
    job = client.submit("sleep", {"ms": 10**7})
    client.await_job(job, state="running")
    client.call("cancel", id=job)
    assert client.wait(job)["state"] == "cancelled"


@pytest.mark.parametrize("how", [signal.SIGQUIT, signal.SIGKILL])
def test_an_in_process_plugin_is_reported_once_while_it_hangs(daemons: Daemons, how: int) -> None:
    hang = {"plugin": DEMO_PLUGIN, "function": "hang", "in_process": True, "timeout": "300ms"}
    daemon = daemons.create(tasks={"hang": {**hang, "kill_grace": "20ms"}})
    daemon.env["TSAN_OPTIONS"] = "report_thread_leaks=0"  # such a stop cannot join its threads
    job = daemon.start().client.submit("hang")
    daemon.client.await_job(job, state="running", overdue=True)
    eventually(lambda: daemon.errors(job=job, kind="timeout"), "a report")
    assert daemon.client.run("true")["state"] == "succeeded"
    assert daemon.restart(how).state(job) == "failed"
    assert len(daemon.errors()) == 1


def test_unless_running_spares_a_running_job(daemons: Daemons, gates: Gates) -> None:
    client = daemons.start(pool={"core_size": 1}).client
    running, queued = (client.submit("gate", gates.args("a")) for _ in range(2))
    gates.await_start("a")
    assert client.call("cancel", id=queued, unless_running=True)["state"] == "cancelled"
    assert "cancel_requested" not in client.call("cancel", id=running, unless_running=True)
    gates.release("a")
    assert client.wait(running)["state"] == "succeeded"

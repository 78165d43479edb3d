"""The three stages of a stop: drain, finish, shutdown_now."""

import signal

import pytest

from support import TEST_PLUGIN, Daemon, Daemons, Gates, Json, eventually, processes

ONE = {"core_size": 1}
STUCK: Json = {"plugin": TEST_PLUGIN, "function": "stuck", "kill_grace": "50ms"}


def begin_stop(daemon: Daemon, how: str = "SIGTERM") -> None:
    client = daemon.client
    if how == "shutdown":
        assert client.call("shutdown") == {}
    else:
        daemon.send_signal(signal.Signals[how])
    eventually(lambda: client.call("stats")["daemon"]["state"] == "stopping" or None)


def one_running_two_queued(daemon: Daemon, gates: Gates, task: str = "gate") -> list[int]:
    jobs = [daemon.client.submit(task, gates.args(name)) for name in "abc"]
    gates.await_start("a")
    return jobs


@pytest.mark.parametrize("how", ["SIGTERM", "SIGINT", "shutdown"])
def test_shutdown_finishes_running_and_queued_jobs(
    daemons: Daemons, gates: Gates, how: str
) -> None:
    daemon = daemons.start(pool=ONE)
    client = daemon.client
    jobs = one_running_two_queued(daemon, gates)
    waits = [client.send("wait", id=job) for job in jobs]
    begin_stop(daemon, how)
    assert client.pool()["state"] == "shutdown"
    assert client.refused("submit", task="true").reason == "shutting_down"
    assert daemon.connect().state(jobs[0]) == "running"
    for name in "abc":
        gates.release(name)
    assert [client.result(wait)["state"] for wait in waits] == ["succeeded"] * 3
    assert client.read_to_end() == []
    assert daemon.await_exit() == 0
    assert not daemon.socket.exists()
    assert [job["state"] for job in daemon.start().client.jobs()] == ["succeeded"] * 3


@pytest.mark.parametrize("how", ["SIGQUIT", "second SIGTERM", "shutdown_now", "stop_timeout"])
def test_shutdown_now_ends_running_jobs_and_keeps_the_queued(
    daemons: Daemons, gates: Gates, how: str
) -> None:
    daemon = daemons.start(
        pool=ONE,
        tasks={"tree": gates.task("setsid sleep 99 & sleep 99 &")},
        **({"drain_timeout": "50ms", "stop_timeout": "100ms"} if how == "stop_timeout" else {}),
    )
    client = daemon.client
    running, *queued = one_running_two_queued(daemon, gates, "tree")
    waits = [client.send("wait", id=job) for job in (running, *queued)]
    client.call("stats")
    tree = processes.descendants(daemon.pid)
    if how == "shutdown_now":
        assert client.call("shutdown_now") == {"returned": queued}
    else:
        if how == "second SIGTERM":
            begin_stop(daemon)
        daemon.send_signal(signal.SIGQUIT if how == "SIGQUIT" else signal.SIGTERM)
    assert client.result(waits[0])["failure"]["kind"] == "interrupted"
    for wait, job in zip(waits[1:], queued):
        error = client.error(wait)
        assert (error.reason, error.data["id"]) == ("still_queued", job)
    assert daemon.await_exit() == 0
    assert not any(map(processes.alive, tree))

    gates.release("b")
    gates.release("c")
    client = daemon.start().client
    assert [client.wait(job)["state"] for job in queued] == ["succeeded"] * 2
    assert gates.started() == ["a", "b", "c"]
    assert [(line["job"], line["kind"]) for line in daemon.errors()] == [(running, "interrupted")]


def test_after_drain_timeout_running_jobs_finish_and_no_more_start(
    daemons: Daemons, gates: Gates
) -> None:
    daemon = daemons.start(pool=ONE, drain_timeout="50ms")
    client = daemon.client
    running = client.submit("gate", gates.args("a"))
    gates.await_start("a")
    queued = client.send("run", task="gate", args=gates.args("b"))
    begin_stop(daemon, "shutdown")
    left = client.error(queued)
    assert left.reason == "still_queued"
    gates.release("a")
    assert daemon.await_exit() == 0
    assert gates.started() == ["a"]
    gates.release("b")
    client = daemon.start().client
    assert client.state(running) == client.wait(left.data["id"])["state"] == "succeeded"
    assert daemon.errors() == []


@pytest.mark.parametrize("setting", [{"idempotent": True}, {"retries": 1, "backoff": "1ms"}])
def test_an_interrupted_job_that_may_repeat_runs_at_the_next_start(
    daemons: Daemons, gates: Gates, setting: Json
) -> None:
    daemon = daemons.start(tasks={"again": gates.task(**setting)})
    client = daemon.client
    run = client.send("run", task="again", args=gates.args("a"))
    gates.await_start("a")
    daemon.stop(signal.SIGQUIT)
    error = client.error(run)
    assert error.reason == "still_queued"
    gates.release("a")
    assert daemon.start().client.wait(error.data["id"])["state"] == "succeeded"
    assert gates.started() == ["a", "a"]


def test_clean_stops_never_use_up_an_idempotent_job(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(tasks={"again": gates.task(idempotent=True)})
    job = daemon.client.submit("again", gates.args("a"))
    for start in range(1, 6):
        gates.await_start("a", start)
        daemon.restart(signal.SIGQUIT)
    gates.release("a")
    assert daemon.client.wait(job)["state"] == "succeeded"


def test_jobs_that_cannot_start_do_not_hold_up_a_stop(daemons: Daemons) -> None:
    daemon = daemons.start(drain_timeout="1h", stop_timeout="2h")
    client = daemon.client
    client.call("pause", pool="default")
    delayed = client.submit("true", delay_ms=3_600_000)
    jobs = [delayed, client.submit("true", after=delayed), client.submit("true")]
    waits = [client.send("wait", id=job) for job in jobs]
    follow = client.send("output", id=delayed, follow=True)
    client.call("shutdown")
    assert [client.error(wait).data["id"] for wait in waits] == jobs
    assert client.error(follow).reason == "still_queued"
    assert daemon.await_exit() == 0
    assert daemon.start().client.wait(jobs[2])["state"] == "succeeded"


def test_shutdown_now_kills_what_ignores_it(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(
        tasks={"deaf": gates.task("trap '' TERM", kill_grace="50ms"), "stuck": STUCK}
    )
    daemon.client.submit("deaf", gates.args("a"))
    daemon.client.await_job(daemon.client.submit("stuck"), stdout_bytes=1)
    gates.await_start("a")
    tree = processes.descendants(daemon.pid)
    daemon.stop(signal.SIGQUIT)
    assert not any(map(processes.alive, tree))


def test_shutdown_now_does_not_wait_for_a_hung_in_process_plugin(daemons: Daemons) -> None:
    daemon = daemons.start(tasks={"stuck": {**STUCK, "in_process": True}})
    job = daemon.client.submit("stuck")
    daemon.client.await_job(job, stdout_bytes=1)
    assert daemon.restart(signal.SIGQUIT).get(job)["failure"]["kind"] == "interrupted"
    assert len(daemon.errors(job=job)) == 1


def test_a_reload_does_not_make_a_running_job_repeatable(daemon: Daemon, gates: Gates) -> None:
    job = daemon.client.submit("gate", gates.args("a"))
    gates.await_start("a")
    daemon.config["tasks"]["gate"]["idempotent"] = True
    daemon.reload()
    assert daemon.restart(signal.SIGQUIT).state(job) == "failed"


@pytest.mark.parametrize("now", [False, True])
def test_a_stop_covers_a_job_on_a_caller_thread(daemons: Daemons, gates: Gates, now: bool) -> None:
    daemon = daemons.start(pool={**ONE, "queue_capacity": 0, "rejection": "caller_runs"})
    first = daemon.client.submit("gate", gates.args("a"))
    caller = daemon.connect()
    run = caller.send("run", task="gate", args=gates.args("b"))
    behind = caller.send("submit", task="true")
    gates.await_start("b")
    gates.release("a")
    daemon.client.wait(first)
    begin_stop(daemon)
    if now:
        daemon.send_signal(signal.SIGQUIT)
    else:
        gates.release("b")
    assert caller.result(run)["state"] == ("failed" if now else "succeeded")
    assert caller.error(behind).reason == "shutting_down"
    assert daemon.await_exit() == 0


def test_field_case_04_a_blocked_submit_gets_shutting_down(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(pool={**ONE, "queue_capacity": 2, "rejection": "block"})
    one_running_two_queued(daemon, gates)
    blocked = daemon.connect()
    submits = [blocked.send_and_be_held("submit", task="true"), blocked.send("run", task="true")]
    begin_stop(daemon)
    assert [blocked.error(submit).reason for submit in submits] == ["shutting_down"] * 2
    assert len(daemon.client.jobs()) == 3


@pytest.mark.parametrize("policy", ["abort", "caller_runs", "discard", "discard_oldest", "block"])
def test_every_policy_answers_shutting_down(daemons: Daemons, gates: Gates, policy: str) -> None:
    daemon = daemons.start(pool={**ONE, "queue_capacity": 2, "rejection": policy})
    one_running_two_queued(daemon, gates)
    begin_stop(daemon)
    assert daemon.client.refused("run", task="true").reason == "shutting_down"
    assert daemon.client.refused("submit", task="true", delay_ms=5).reason == "shutting_down"
    assert [job["state"] for job in daemon.client.jobs()] == ["running", "queued", "queued"]


def test_what_becomes_due_during_a_stop_is_kept_for_the_next_start(
    daemons: Daemons, gates: Gates
) -> None:
    daemon = daemons.start(tasks={"flaky": gates.task(retries=1, backoff="1ms")})
    client = daemon.client
    failed, flaky = client.run("false")["id"], client.submit("flaky", gates.args("a"))
    unwanted = client.submit("true", after=flaky)
    gates.await_start("a")
    begin_stop(daemon)
    assert client.call("cancel", id=unwanted)["state"] == "cancelled"
    assert client.refused("retry", id=failed).reason == "shutting_down"
    assert client.refused("tune", pool="default").reason == "shutting_down"
    assert client.refused("reload").reason == "shutting_down"
    daemon.send_signal(signal.SIGHUP)
    gates.release("a", status=1)
    assert daemon.await_exit() == 0
    gates.release("a")
    assert daemon.start().client.wait(flaky)["attempt"] == 2

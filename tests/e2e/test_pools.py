"""How a pool decides, as a client sees it."""

import signal

import pytest

from support import Daemon, Daemons, Gates, Json, eventually, processes, run_program, scaled


def full_pool(daemons: Daemons, gates: Gates, rejection: str) -> tuple[Daemon, int, int]:
    """One worker, held at gate `running`, and a queue of one, holding gate `queued`."""
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 1, "rejection": rejection})
    running = daemon.client.submit("gate", gates.args("running"))
    queued = daemon.client.submit("gate", gates.args("queued"))
    gates.await_start("running")
    return daemon, running, queued


def test_worked_example_cold_and_warm(daemons: Daemons, gates: Gates) -> None:
    pool = {"core_size": 3, "max_size": 4, "queue_capacity": 10, "rejection": "caller_runs"}
    daemon = daemons.start(pool=pool)
    submitter, observer = daemon.connect(), daemon.client
    for label, pattern in {
        "cold": "1 2 3 14 15 | 4 5 6 7 20 | 8 9 10 11 | 12 13 16 17 | 18 19",
        "warm": "1 2 3 4 15 | 5 6 7 8 20 | 9 10 11 12 | 13 14 16 17 | 18 19",
    }.items():
        waves = [[f"{label}{n}" for n in wave.split()] for wave in pattern.split("|")]
        each = [{"task": "gate", "args": gates.args(f"{label}{n}")} for n in range(1, 21)]
        submits = submitter.send_many("submit", each)
        for wave, following in zip(waves, waves[1:] + [[]]):
            for name in wave:
                gates.await_start(name)
            running = {job["args"]["gate"]: job["id"] for job in observer.jobs(state="running")}
            assert list(running) == wave
            for place, name in enumerate(wave):  # equally long jobs end in the order they began
                gates.release(name)
                observer.wait(running[name])
                if place < len(following):
                    gates.await_start(following[place])
        admitted = [observer.get(submitter.result(s)["id"])["admitted_by"] for s in submits]
        cold = label == "cold"
        assert admitted == [
            *["core_worker" if cold else "queue"] * 3,
            *["queue"] * 10,
            "extra_worker" if cold else "queue",
            "caller",
            *["queue"] * 4,
            "caller",
        ]
        observer.await_pool(pool_size=4, active_count=0, queue_size=0)
    observer.await_pool(largest_pool_size=4, completed_task_count=36, rejected_count=4)


def test_abort_makes_no_job(daemons: Daemons, gates: Gates) -> None:
    daemon, running, queued = full_pool(daemons, gates, "abort")
    error = daemon.client.refused("submit", task="true", key="k")
    assert error.reason == "rejected" and "default" in error.message
    assert [job["id"] for job in daemon.client.jobs()] == [running, queued]
    assert daemon.client.pool()["rejected_count"] == 1
    assert [line["task"] for line in daemon.errors(hook="rejected")] == ["true"]

    assert daemon.client.call("cancel", id=queued)["state"] == "cancelled"
    assert "duplicate" not in daemon.client.call("submit", task="true", key="k")


@pytest.mark.parametrize("policy, victim", [("discard", 2), ("discard_oldest", 1)])
def test_field_case_01_every_wait_returns_under_a_discard_policy(
    daemons: Daemons, gates: Gates, policy: str, victim: int
) -> None:
    daemon, *_ = full_pool(daemons, gates, policy)
    client = daemon.client
    waits = [client.send("wait", id=job["id"]) for job in client.jobs()]
    waits.append(client.send("wait", id=client.submit("true")))
    discarded = client.result(waits.pop(victim))
    assert discarded["state"] == "discarded"
    assert [line["job"] for line in daemon.errors(hook="rejected")] == [discarded["id"]]
    gates.release("running")
    gates.release("queued")
    assert [client.result(wait)["state"] for wait in waits] == ["succeeded"] * 2
    client.call("retry", id=discarded["id"])
    assert client.wait(discarded["id"])["state"] == "succeeded"


def test_discard_oldest_takes_the_oldest_of_the_lowest_priority(daemons: Daemons) -> None:
    client = daemons.start(
        pool={"core_size": 1, "queue_capacity": 4, "rejection": "discard_oldest"}
    ).client
    client.call("pause", pool="default")
    jobs = [client.submit("true", priority=priority) for priority in (5, -1, 0, -1)]
    dependant = client.submit("true", after=jobs[1])
    client.submit("true")
    assert client.wait(dependant)["failure"]["kind"] == "dependency"
    assert [job["id"] for job in client.jobs(state="discarded")] == [jobs[1]]


def test_caller_runs_holds_only_its_own_connection(daemons: Daemons, gates: Gates) -> None:
    daemon, *_ = full_pool(daemons, gates, "caller_runs")
    caller = daemon.connect()
    submit = caller.send("submit", task="gate", args=gates.args("caller"))
    later = caller.send("stats")
    gates.await_start("caller")
    daemon.client.await_pool(running=2, active_count=1, pool_size=1, rejected_count=1)
    assert not caller.has_input()
    gates.release("caller", status=3)
    job = caller.result(submit)
    assert (job["admitted_by"], job["state"], job["exit_code"]) == ("caller", "failed", 3)
    caller.result(later)
    assert len(daemon.errors(job=job["id"], hook="after_execute")) == 1
    crashed = caller.run("crash")
    assert len(daemon.errors(job=crashed["id"], hook="uncaught")) == 1
    assert caller.run("echo", {"a": 1})["result"] == {"a": 1}


def test_a_caller_run_job_outlives_its_client_and_can_be_cancelled(
    daemons: Daemons, gates: Gates
) -> None:
    daemon, *_ = full_pool(daemons, gates, "caller_runs")
    caller = daemon.connect()
    caller.send("run", task="gate", args=gates.args("caller"))
    pid = gates.await_start("caller")
    caller.close()
    job = daemon.client.jobs()[-1]["id"]
    assert processes.alive(pid)
    daemon.client.call("cancel", id=job)
    assert daemon.client.wait(job)["state"] == "cancelled" and not processes.alive(pid)


def test_block_holds_only_its_own_connection_and_keeps_order(
    daemons: Daemons, gates: Gates
) -> None:
    daemon, *_ = full_pool(daemons, gates, "block")
    first, second = daemon.connect(), daemon.connect()
    submits = [first.send_and_be_held("submit", task="gate", args=gates.args("a"))]
    submits.append(first.send("submit", task="gate", args=gates.args("b")))
    run = second.send_and_be_held("run", task="gate", args=gates.args("c"))
    daemon.client.await_pool(queue_size=1, rejected_count=0)
    assert not first.has_input() and not second.has_input()
    for name in ("running", "queued", *"abc"):
        gates.release(name)
    second.result(run)
    for submit in submits:
        daemon.client.wait(first.result(submit)["id"])
    assert gates.started()[:3] == ["running", "queued", "a"] and len(gates.started()) == 5
    assert daemon.errors() == []


@pytest.mark.parametrize("change", ["cancel", "queue_capacity", "max_size", "rejection"])
def test_a_blocked_submit_goes_on_when_the_pool_changes(
    daemons: Daemons, gates: Gates, change: str
) -> None:
    daemon, _, queued = full_pool(daemons, gates, "block")
    blocked = daemon.connect()
    submit = blocked.send_and_be_held("submit", task="true")
    if change == "cancel":
        daemon.client.call("cancel", id=queued)
    else:
        value = "discard" if change == "rejection" else 2
        daemon.client.call("tune", pool="default", **{change: value})
    assert (blocked.result(submit)["state"] == "discarded") == (change == "rejection")


@pytest.mark.parametrize("policy", ["block", "caller_runs"])
def test_a_batch_and_a_long_pipeline_pass_through_a_small_pool(
    daemons: Daemons, policy: str
) -> None:
    client = daemons.start(pool={"core_size": 1, "queue_capacity": 1, "rejection": policy}).client
    client.write_messages([[client.request("run", task="noop") for _ in range(50)]])
    jobs = [reply["result"] for reply in client.read_message()]
    jobs += client.call_many("run", [{"task": "noop"}] * 100)
    assert [job["state"] for job in jobs] == ["succeeded"] * 150


@pytest.mark.heavy
def test_a_burst_into_idle_workers_is_never_rejected(daemons: Daemons) -> None:
    daemon = daemons.create(pool={"core_size": 4, "queue_capacity": 1, "prestart": True})
    daemon.config["tasks"]["noop"] |= {"in_process": True, "idempotent": True}
    daemon.write_config()
    client = daemon.start().client
    for _ in range(scaled(2000)):
        client.call_many("run", [{"task": "noop"}] * 4)
    assert client.pool()["rejected_count"] == 0


def test_one_job_at_a_time_is_never_rejected_by_a_hand_off(daemons: Daemons) -> None:
    client = daemons.start(pool={"core_size": 1, "queue_capacity": 0}).client
    assert all(client.run("noop")["state"] == "succeeded" for _ in range(200))


def test_threads_first_grows_before_it_queues(daemons: Daemons, gates: Gates) -> None:
    client = daemons.start(pool={"core_size": 1, "max_size": 3, "growth": "threads_first"}).client
    jobs = client.call_many("submit", [{"task": "gate", "args": gates.args("a")}] * 4)
    admitted = [job["admitted_by"] for job in jobs]
    assert admitted == ["core_worker", "extra_worker", "extra_worker", "queue"]


def test_idle_workers_and_their_runners_leave_after_keep_alive(
    daemons: Daemons, gates: Gates
) -> None:
    pool = {"core_size": 1, "max_size": 3, "queue_capacity": 0, "keep_alive": "20ms"}
    daemon = daemons.start(pool=pool)
    client = daemon.client
    client.call_many("submit", [{"task": "gate", "args": gates.args("a")}] * 3)
    gates.release("a", jobs=3)
    client.await_pool(completed_task_count=3, pool_size=1, largest_pool_size=3)
    client.call("tune", pool="default", allow_core_timeout=True)
    client.await_pool(pool_size=0)
    eventually(lambda: not processes.children(daemon.pid), "the runners to end")
    assert client.run("true")["state"] == "succeeded"


def test_prestarted_threads_carry_the_pools_prefix(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 3, "prestart": True, "thread_name_prefix": "io-"})
    assert daemon.client.pool()["pool_size"] == 3

    def names() -> set[str]:
        tasks = processes.threads(daemon.pid)
        return {processes.read(daemon.pid, f"task/{task}/comm").strip() for task in tasks}

    eventually(lambda: {"io-1", "io-2", "io-3"} <= names())
    daemon.client.run("false")
    assert daemon.errors()[0]["thread"] in ("io-1", "io-2", "io-3")


def test_a_full_pool_does_not_hold_up_another(daemons: Daemons, gates: Gates) -> None:
    client = daemons.start(
        pools={"slow": {"core_size": 1, "queue_capacity": 0}},
        tasks={"slow": gates.task(pool="slow")},
    ).client
    client.submit("slow", gates.args("a"))
    assert client.refused("submit", task="slow", args=gates.args("a")).reason == "rejected"
    assert client.run("true")["pool"] == "default"


def test_tune_applies_at_once_and_lasts_until_reload(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(pool={"core_size": 1})
    client = daemon.client
    client.call_many("submit", [{"task": "gate", "args": gates.args("a")}] * 3)
    settings: Json = {
        "queue_capacity": "unbounded",
        "allow_core_timeout": True,
        "prestart": True,
        "growth": "threads_first",
        "rejection": "block",
        "thread_name_prefix": "x-",
        "max_size": 5,
    }
    stats = client.call("tune", pool="default", core_size="3", keep_alive="1.5m", **settings)
    assert {**settings, "core_size": 3, "keep_alive_ms": 90_000}.items() <= stats.items()
    gates.await_start("a", 3)
    daemon.reload()
    gates.release("a", jobs=3)
    client.await_pool(core_size=1, max_size=1, pool_size=1, rejection="abort", succeeded=3)


def test_an_impossible_tune_is_refused_and_changes_nothing(daemon: Daemon) -> None:
    before = daemon.client.pool()
    changes: Json
    for changes, cause in [
        ({"core_size": 3, "max_size": 2}, "max_size"),
        ({"core_size": -1}, "core_size"),
        ({"core_size": 2**32 + 1}, "core_size"),
        ({"core_size": 0, "max_size": 0}, "max_size"),
        ({"max_size": 4, "rejection": "drop"}, "rejection"),
        ({"queue_capacity": 0, "rejection": "discard_oldest"}, "discard_oldest"),
        ({"keep_alive": "0s", "allow_core_timeout": True}, "keep_alive"),
        ({"keep_alive": 30}, "keep_alive"),
        ({"core_sise": 1}, "core_size"),
    ]:
        error = daemon.client.refused("tune", pool="default", **changes)
        assert error.reason == "invalid_params" and cause in error.message
        assert daemon.client.pool() == before


def test_a_paused_pool_queues_until_resume_or_restart(daemon: Daemon, gates: Gates) -> None:
    client = daemon.client
    running = client.submit("gate", gates.args("a"))
    gates.await_start("a")
    assert client.call("pause", pool="default")["paused"]
    queued = client.submit("true")
    gates.release("a")
    client.wait(running)
    daemon.reload()
    assert client.state(queued) == "queued" and "paused" in client.get(queued)["waiting_for"]
    assert not client.call("resume", pool="default")["paused"]
    assert client.wait(queued)["state"] == "succeeded"
    client.call("pause", pool="default")
    queued = client.submit("true")
    assert daemon.restart(signal.SIGQUIT).wait(queued)["state"] == "succeeded"


@pytest.mark.parametrize("capacity", [1_000_000, "unbounded"])
def test_field_case_02_check_warns_of_an_unreachable_max(daemons: Daemons, capacity: Json) -> None:
    daemon = daemons.create(pool={"core_size": 1, "max_size": 8, "queue_capacity": capacity})
    check = run_program("jobpoold", "--config", daemon.config_path, "--check", cwd=daemon.folder)
    assert check.status == 0 and "max_size: 8" in check.out
    assert "threads_first" in check.out + check.err
    assert not daemon.state_dir.exists()


def test_a_paused_pool_lets_no_caller_run(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 0, "rejection": "caller_runs"})
    daemon.client.call("pause", pool="default")
    caller = daemon.connect()
    run = caller.send_and_be_held("run", task="true")
    assert daemon.client.jobs() == []
    daemon.client.call("resume", pool="default")
    assert caller.result(run)["state"] == "succeeded"

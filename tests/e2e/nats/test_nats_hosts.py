"""What a host takes, what it gives back, and what happens when it is lost."""

import signal
from collections.abc import Iterator
from pathlib import Path

import pytest
from nats_support import Fleet, Wire, fleet_in, needs_nats
from support import Daemon, Daemons, Gates, User, eventually, processes

pytestmark = needs_nats

QUICK = ("--lost-after", "1s")
ONE_WORKER = {"core_size": 1}


@pytest.fixture
def fleet(scratch: Path, daemons: Daemons) -> Iterator[Fleet]:
    with fleet_in(scratch) as made:
        made.add_server()
        yield made


def redeliver(wire: Wire, task: str, job: int) -> None:
    """As when the acknowledgements of a running job are lost."""
    wire.request(f"$JS.ACK.jobpool-jobs.{task}.1.{job}.1.0.0", b"-NAK")


def deliveries(wire: Wire, task: str) -> int:
    return int(wire.consumer(task)["delivered"]["consumer_seq"])


def test_a_busy_host_hoards_nothing(fleet: Fleet, daemons: Daemons, gates: Gates) -> None:
    slow = daemons.start(tasks={"single": gates.task(max_concurrent=1)}, pool={"core_size": 3})
    slow.client.submit("gate", gates.args("local"))
    fleet.serve(slow)
    singles = [fleet.submit("single", **gates.args("single")) for _ in range(2)]
    gates.await_start("single")
    fleet.submit("gate", **gates.args("shared"))
    gates.await_start("shared")
    quick = [fleet.submit(task) for task in ("true", "noop", "true", "noop")]
    fleet.serve(daemons.start())
    assert fleet.cli("wait", *quick).status == 0
    assert len(slow.client.jobs()) == 3
    gates.release("single", jobs=2)
    assert fleet.cli("wait", *singles).status == 0


def test_a_paused_pool_takes_nothing(fleet: Fleet, daemons: Daemons) -> None:
    tasks = {"other": {"command": ["true"], "pool": "other"}}
    daemon = daemons.start(pools={"other": ONE_WORKER}, tasks=tasks)
    daemon.client.call("pause", pool="default")
    fleet.serve(daemon)
    job = fleet.submit("true")
    assert fleet.cli("run", "other").status == 0
    assert deliveries(fleet.wire(), "true") == 0
    daemon.client.call("resume", pool="default")
    assert fleet.cli("wait", job).status == 0


@pytest.mark.root
def test_a_host_takes_only_the_tasks_it_may_run(fleet: Fleet, daemons: Daemons) -> None:
    tasks = {"open": {"command": ["true"], "allow": {"users": ["nobody"]}}}
    daemon = daemons.start(socket_group="nogroup", tasks=tasks)
    fleet.submit("true")
    bridge = fleet.create_bridge(daemon)
    bridge.user = User("nobody")
    bridge.start()
    assert fleet.json("run", "open")["uid"] == bridge.user.uid
    assert "error" in fleet.wire().consumer("true")


@pytest.mark.parametrize("rejection", ["abort", "discard", "queued"])
def test_a_job_that_cannot_start_goes_back_unharmed(
    fleet: Fleet, daemons: Daemons, gates: Gates, rejection: str
) -> None:
    """The daemon fills up between the pull and the submit, while the claim is held up."""
    full = {} if rejection == "queued" else {"queue_capacity": 0, "rejection": rejection}
    daemon, wire = daemons.start(pool={**ONE_WORKER, **full}), fleet.wire()
    bridge = fleet.serve(daemon)
    records = wire.api("STREAM.INFO.jobpool-records")["config"]
    wire.api("STREAM.UPDATE.jobpool-records", **{**records, "max_msg_size": 1})
    job = fleet.submit("true")
    bridge.await_log("waiting for NATS")
    daemon.client.submit("gate", gates.args("local"))
    wire.api("STREAM.UPDATE.jobpool-records", **records)

    def given_back() -> bool:
        state = wire.api("STREAM.INFO.jobpool-records")["state"]
        return (state["last_seq"], state["messages"]) == (1, 0)

    eventually(given_back, "the claim to be made and deleted")
    gates.release("local")
    outcome = fleet.json("wait", job)
    assert (outcome["state"], outcome["attempt"]) == ("succeeded", 1)


def test_a_long_job_is_kept_alive(fleet: Fleet, daemons: Daemons) -> None:
    for _ in range(2):
        fleet.serve(daemons.start(), *QUICK)
    outcome = fleet.json("run", "sh", "script=sleep 2")
    assert (outcome["state"], outcome["attempt"]) == ("succeeded", 1)


def test_a_stray_redelivery_returns_to_its_host(
    fleet: Fleet, daemons: Daemons, gates: Gates
) -> None:
    owner, wire = fleet.serve(daemons.start(pool=ONE_WORKER)), fleet.wire()
    job = fleet.submit("gate", **gates.args("a"))
    gates.await_start("a")
    owner.kill()
    owner.start()
    other = fleet.serve(daemons.start())
    assert other.name != owner.name
    redeliver(wire, "gate", job)
    eventually(lambda: deliveries(wire, "gate") > 1)
    gates.release("a")
    outcome = fleet.json("wait", job)
    assert (outcome["state"], outcome["host"]) == ("succeeded", owner.name)
    assert gates.started() == ["a"]
    wire.await_empty_queue()


@pytest.mark.parametrize("store", ["kept", "replaced"])
def test_a_restarted_host_finds_the_same_job(
    fleet: Fleet, daemon: Daemon, gates: Gates, store: str
) -> None:
    bridge = fleet.serve(daemon, *QUICK)
    job = fleet.submit("gate", **gates.args("a"))
    gates.await_start("a")
    bridge.kill()
    gates.release("a", status=7)
    daemon.stop()
    if store == "replaced":
        daemon.state_dir.rename(daemon.folder / "old")
    bridge.spawn().await_log("waiting for the daemon")
    daemon.start()
    kind = fleet.json("wait", job)["failure"]["kind"]
    assert kind == {"kept": "exit", "replaced": "interrupted"}[store]
    assert gates.started() == ["a"]


def test_a_killed_daemon_settles_its_own_jobs(fleet: Fleet, daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(tasks={"safe": gates.task(idempotent=True)})
    fleet.serve(daemon)
    once, safe = (fleet.submit(task, **gates.args(task)) for task in ("gate", "safe"))
    gates.await_start("gate")
    gates.await_start("safe")
    daemon.restart(signal.SIGKILL)
    gates.await_start("safe", 2)
    gates.release("safe")
    assert fleet.json("wait", once)["failure"]["kind"] == "interrupted"
    assert fleet.cli("wait", safe).status == 0
    assert sorted(gates.started()) == ["gate", "safe", "safe"]


def test_a_lost_host_and_its_return(fleet: Fleet, daemons: Daemons, gates: Gates) -> None:
    tasks = {"safe": gates.task(idempotent=True), "again": gates.task(retries=1, backoff="1h")}
    lost = daemons.start(tasks=tasks, pool={"core_size": 3})
    bridge = fleet.serve(lost, *QUICK)
    names = ["again", "gate", "safe"]
    jobs = {name: fleet.submit(name, **gates.args(name)) for name in names}
    for name in names:
        gates.await_start(name)
    lost.kill()
    heir = fleet.serve(daemons.start(tasks=tasks), *QUICK)
    gates.await_start("safe", 2)
    gates.release("safe")
    assert fleet.json("wait", jobs["safe"])["host"] == heir.name
    for name in ("again", "gate"):
        outcome = fleet.json("wait", jobs[name])
        assert (outcome["failure"]["kind"], outcome["host"]) == ("interrupted", bridge.name)

    bridge.kill()
    client = lost.start().client
    bridge.start()
    states = {job["task"]: client.wait(job["id"])["state"] for job in client.jobs()}
    assert states == {"again": "cancelled", "gate": "failed", "safe": "cancelled"}
    assert gates.started().count("gate") == gates.started().count("again") == 1


def test_a_host_that_was_cut_off_ends_its_copy(
    fleet: Fleet, daemons: Daemons, gates: Gates
) -> None:
    bridge = fleet.serve(daemons.start(), *QUICK)
    ended, running = (fleet.submit("gate", **gates.args(name)) for name in "ab")
    gates.await_start("a")
    pid = gates.await_start("b")
    bridge.freeze()
    gates.release("a")
    fleet.serve(daemons.start(), *QUICK)
    reported = [fleet.json("wait", job) for job in (ended, running)]
    assert [outcome["failure"]["kind"] for outcome in reported] == ["interrupted"] * 2
    bridge.send_signal(signal.SIGCONT)
    eventually(lambda: not processes.alive(pid), "the copy to be cancelled")
    bridge.send_signal(signal.SIGTERM)
    assert bridge.await_exit() == 0
    assert [fleet.json("wait", job) for job in (ended, running)] == reported
    assert sorted(gates.started()) == ["a", "b"]


def test_an_expired_claim_starts_nothing(fleet: Fleet, daemons: Daemons, gates: Gates) -> None:
    bridge, wire = fleet.serve(daemons.start(), "--keep", "1s"), fleet.wire()
    job = fleet.submit("gate", **gates.args("a"))
    gates.await_start("a")
    bridge.kill()
    eventually(lambda: not wire.record("claim", job), "the claim to expire")
    heir = fleet.serve(daemons.start())
    redeliver(wire, "gate", job)
    heir.await_log("interrupted")
    assert gates.started() == ["a"]


def test_a_stopping_bridge_finishes_what_it_holds(
    fleet: Fleet, daemon: Daemon, gates: Gates
) -> None:
    bridge = fleet.serve(daemon)
    job = fleet.submit("gate", **gates.args("a"))
    gates.await_start("a")
    bridge.send_signal(signal.SIGTERM)
    bridge.await_log("stopping")
    fleet.submit("true")
    gates.release("a")
    assert bridge.await_exit() == 0
    assert fleet.json("show", job)["state"] == "succeeded"
    assert len(daemon.client.jobs()) == 1


def test_the_bridge_outlasts_its_server_and_consumer(
    fleet: Fleet, daemon: Daemon, gates: Gates
) -> None:
    server = fleet.servers[0]
    server.kill()
    bridge = fleet.create_bridge(daemon).spawn()
    server.start()
    job = fleet.submit("gate", **gates.args("a"))
    gates.await_start("a")
    server.kill()
    gates.release("a")
    bridge.await_log("lost the NATS server")
    server.start()
    assert fleet.cli("wait", job).status == 0
    assert fleet.wire().api("CONSUMER.DELETE.jobpool-jobs.true")["success"]
    assert fleet.cli("run", "true").status == 0


def test_a_second_bridge_for_one_daemon_refuses(fleet: Fleet, daemon: Daemon) -> None:
    fleet.serve(daemon)
    second = fleet.create_bridge(daemon).spawn()
    assert second.await_exit() == 125 and "already serves" in second.log()

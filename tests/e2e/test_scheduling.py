"""Priorities, delays, keys and max_concurrent."""

import signal
from datetime import datetime, timedelta, timezone

import pytest

from support import Daemon, Daemons, Gates, Json, to_wire


@pytest.mark.parametrize("restart", [False, True])
def test_higher_priority_starts_first_and_equals_in_order(
    daemons: Daemons, gates: Gates, restart: bool
) -> None:
    daemon = daemons.start(pool={"core_size": 1})
    daemon.client.call("pause", pool="default")
    priorities = [0, 5, -(2**31), 5, 0, 2**31 - 1, -3, 0]
    for name, priority in enumerate(priorities):
        gates.release(name)
        daemon.client.submit("gate", gates.args(name), priority=priority)
    if restart:
        daemon.restart(signal.SIGKILL)
    daemon.client.call("resume", pool="default")
    gates.await_start(2)
    assert gates.started() == list("51304762")


def test_a_delayed_job_starts_no_sooner_than_asked(daemon: Daemon) -> None:
    client = daemon.client
    far = client.call("submit", task="true", run_at="2999-01-01T02:00:00.5+02:00")
    assert (far["state"], far["run_at"]) == ("waiting", "2999-01-01T00:00:00.500Z")
    assert "2999" in far["waiting_for"]
    soon = datetime.now(timezone.utc) + timedelta(milliseconds=100)
    each: list[Json] = [
        {"delay_ms": 150},
        {"run_at": soon.isoformat()},
        {"delay_ms": 0},
        {"run_at": "1999-01-01T00:00:00Z"},
    ]
    jobs = client.call_many("run", [{"task": "true", **when} for when in each])
    assert all(job["state"] == "succeeded" for job in jobs)
    assert all(job["started_at"] >= job["run_at"] > job["submitted_at"] for job in jobs[:1])
    assert jobs[1]["started_at"] >= jobs[1]["run_at"]
    pending = client.call("submit", task="true", delay_ms=300)
    client = daemon.restart(signal.SIGKILL)
    assert client.wait(pending["id"])["started_at"] >= pending["run_at"]
    assert client.state(far["id"]) == "waiting"


def test_a_key_finds_the_first_job_at_every_stage(daemon: Daemon, gates: Gates) -> None:
    request = {"task": "gate", "args": gates.args("a"), "key": "k", "stdin": "in"}
    first, second = daemon.client.call_many("submit", [request] * 2)
    assert "duplicate" not in first and (second["id"], second["duplicate"]) == (first["id"], True)
    gates.await_start("a")
    run = daemon.client.send("run", **request)
    assert daemon.connect().call("submit", **request)["id"] == first["id"]
    gates.release("a", status=1)
    assert daemon.client.result(run)["state"] == "failed"
    for method in ("submit", "run"):
        again = daemon.restart(signal.SIGKILL).call(method, **{**request, "stdin": to_wire(b"in")})
        assert (again["id"], again["state"], again["duplicate"]) == (first["id"], "failed", True)
    assert gates.started() == ["a"]
    assert daemon.client.submit("true", key="k") > first["id"]


@pytest.mark.parametrize("delay_ms", [0, 10**7])
def test_a_key_with_other_args_or_stdin_is_an_error(daemon: Daemon, delay_ms: int) -> None:
    client = daemon.client
    job = client.submit("echo", {"a": 1, "b": 2}, key="k", delay_ms=delay_ms)
    client.call("wait", id=job, timeout_ms=0 if delay_ms else None)
    assert client.submit("echo", {"b": 2, "a": 1}, key="k") == job
    other: Json
    for other in ({"args": {"a": 1}}, {"args": {"a": 1, "b": 2}, "stdin": "x"}):
        assert client.refused("submit", task="echo", key="k", **other).reason == "key_conflict"


def test_racing_resends_make_one_job_for_each_key(daemon: Daemon) -> None:
    clients = [daemon.connect() for _ in range(4)]
    each = [{"task": "noop", "key": f"k{n % 100}"} for n in range(300)]
    sent = [client.send_many("submit", each) for client in clients]
    jobs = [client.result(request) for client, some in zip(clients, sent) for request in some]
    assert len({job["id"] for job in jobs}) == len({(job["id"], job["key"]) for job in jobs}) == 100
    assert sum("duplicate" not in job for job in jobs) == 100


def test_max_concurrent_holds_no_worker_and_blocks_no_other_task(
    daemons: Daemons, gates: Gates
) -> None:
    daemon = daemons.start(pool={"core_size": 3}, tasks={"two": gates.task(max_concurrent=2)})
    client = daemon.client
    jobs = {name: client.submit("two", gates.args(name)) for name in "abcde"}
    client.submit("two", gates.args("urgent"), priority=1)
    gates.await_start("a")
    gates.await_start("b")
    assert client.run("true")["state"] == "succeeded"
    assert "max_concurrent" in client.get(jobs["c"])["waiting_for"]
    client.call("cancel", id=jobs["c"])
    gates.release("a", status=1)
    gates.await_start("urgent")
    client.call("cancel", id=jobs["b"])
    gates.await_start("d")
    assert client.state(jobs["e"]) == "waiting"
    daemon.config["tasks"]["two"]["max_concurrent"] = 3
    daemon.reload()
    gates.await_start("e")
    assert gates.started()[2:] == ["urgent", "d", "e"]


def test_max_concurrent_holds_under_load_and_across_a_restart(daemons: Daemons) -> None:
    task = {"shell": "mkdir lock; rmdir lock", "max_concurrent": 1}
    daemon = daemons.start(pool={"core_size": 4}, tasks={"one": task}, drain_timeout="1ms")
    jobs = daemon.client.call_many("submit", [{"task": "one"}] * 60)
    client = daemon.restart()
    assert [client.wait(job["id"])["state"] for job in jobs] == ["succeeded"] * 60


@pytest.mark.parametrize("policy", ["abort", "discard"])
def test_a_job_turned_away_gives_back_its_max_concurrent_slot(
    daemons: Daemons, gates: Gates, policy: str
) -> None:
    client = daemons.start(
        pool={"core_size": 1, "queue_capacity": 0, "rejection": policy},
        tasks={"one": {"command": ["true"], "max_concurrent": 1}},
    ).client
    holder = client.submit("gate", gates.args("a"))
    client.reply(client.send("submit", task="one"))
    assert client.pool()["rejected_count"] == 1
    gates.release("a")
    client.wait(holder)
    assert client.run("one")["state"] == "succeeded"


def test_get_by_key_never_makes_a_job(daemon: Daemon) -> None:
    client = daemon.client
    assert client.refused("get", task="true", key="k").reason == "not_found"
    job = client.submit("true", key="k")
    assert client.call("get", task="true", key="k")["id"] == job
    assert daemon.restart().call("get", task="true", key="k")["id"] == job
    assert daemon.client.refused("get", task="gone", key="k").reason == "not_found"
    assert daemon.client.refused("get", id=job, key="k").reason == "invalid_params"

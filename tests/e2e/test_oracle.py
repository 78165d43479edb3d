"""Scenarios recorded from the JDK's ThreadPoolExecutor, replayed through the socket."""

import json
from contextlib import suppress

import pytest

from support import REPOSITORY, Daemon, Daemons, Gates, Json, eventually

RECORDED = (REPOSITORY / "tests/oracle/scenarios.jsonl").read_text().splitlines()
SAMPLE = [json.loads(line) for line in RECORDED[:16]]
COUNTS = ("pool_size", "active_count", "largest_pool_size", "completed_task_count")


def observe(daemon: Daemon, gates: Gates) -> Json:
    pool, jobs = daemon.client.pool(), daemon.client.jobs(task="gate")
    names = {
        state: [int(job["args"]["gate"]) for job in jobs if job["state"] == state]
        for state in ("running", "queued")
    }
    names["running"] = [name for name in names["running"] if str(name) in gates.started()]
    return {"state": pool["state"], **names, **{name: pool[name] for name in COUNTS}}


def execute(daemon: Daemon, gates: Gates, step: Json) -> None:
    caller, name = daemon.connect(), str(step["job"])
    submit = caller.send("submit", task="gate", args=gates.args(name))
    if step["job"] in step["then"]["running"]:
        gates.await_start(name)
    elif step["then"]["state"] != "running":
        assert caller.error(submit).reason == "shutting_down"
    elif step["throws"]:
        assert caller.error(submit).reason == "rejected"
    else:
        caller.result(submit)


@pytest.mark.parametrize("scenario", SAMPLE, ids=lambda scenario: f"seed{scenario['seed']}")
def test_the_pool_matches_the_jdk(daemons: Daemons, gates: Gates, scenario: Json) -> None:
    pool = {key: scenario[key] for key in ("core_size", "max_size", "queue_capacity", "rejection")}
    daemon = daemons.start(
        pool={**pool, "keep_alive": "1h"},
        pools={"other": {"core_size": 1}},
        tasks={"keeper": gates.task(pool="other")},
        drain_timeout="1h",
        stop_timeout="1h",
    )
    client = daemon.client
    client.submit("keeper", gates.args("keeper"))  # so that the daemon outlives the pool
    for step in scenario["steps"]:
        ids = {int(job["args"]["gate"]): job["id"] for job in client.jobs(task="gate")}
        match step["op"]:
            case "execute":
                execute(daemon, gates, step)
            case "finish":
                gates.release(step["job"])
            case "remove":
                client.call("cancel", id=ids[step["job"]])
            case "set_core":
                client.call("tune", pool="default", core_size=step["value"])
            case "set_max":
                client.call("tune", pool="default", max_size=step["value"])
            case "shutdown":
                client.call("shutdown")
            case "shutdown_now":  # the daemon exits, so the scenario ends here
                assert client.call("shutdown_now")["returned"] == [ids[n] for n in step["returns"]]
                assert daemon.await_exit() == 0
                return
        with suppress(AssertionError):
            eventually(lambda: bool(observe(daemon, gates) == step["then"]))
        assert observe(daemon, gates) == step["then"], step

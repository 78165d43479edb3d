"""`stats`, `metrics` and /metrics."""

import socket
from http.client import HTTPConnection

import pytest

from support import DEMO_PLUGIN, Daemon, Daemons, Gates


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def fetch(port: int, path: str, method: str = "GET") -> tuple[int, str]:
    connection = HTTPConnection("127.0.0.1", port)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def test_stats_count_jobs_by_pool_and_task(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(pool={"core_size": 1})
    client = daemon.client
    client.call_many("run", [{"task": task} for task in ("true", "true", "false")])
    client.call("cancel", id=client.submit("true", delay_ms=10**7))
    for delay in (None, None, None, 10**7):
        client.submit("gate", gates.args("a"), delay_ms=delay)
    client.await_pool(
        waiting=1,
        queued=2,
        running=1,
        succeeded=2,
        failed=1,
        cancelled=1,
        discarded=0,
        queue_size=2,
        queue_capacity=1_000_000,
        active_count=1,
        task_count=6,
        completed_task_count=3,
    )
    stats = client.call("stats")
    tasks = stats["tasks"]
    assert (tasks["true"]["succeeded"], tasks["true"]["cancelled"]) == (2, 1)
    assert (tasks["false"]["failed"], tasks["gate"]["queued"]) == (1, 2)
    assert (stats["daemon"]["pid"], stats["daemon"]["connections"]) == (daemon.pid, 1)


def test_percentiles_follow_the_times(daemons: Daemons) -> None:
    sleep = {"plugin": DEMO_PLUGIN, "function": "sleep"}
    client = daemons.start(pool={"core_size": 1}, tasks={"sleep": sleep}).client
    client.call_many("run", [{"task": "sleep", "args": {"ms": ms}} for ms in [200] * 2 + [0] * 8])
    for stats in (client.pool(), client.call("stats")["tasks"]["sleep"]):
        run, wait = stats["run_time_ms"], stats["queue_wait_ms"]
        assert run["count"] == wait["count"] == 10
        assert run["p50"] < run["p90"] <= run["p99"] <= run["max"] <= run["sum"]
        assert run["p90"] >= 170 and run["sum"] >= 400 and wait["p50"] >= 170


def test_metrics_are_served_over_http_without_job_data(daemons: Daemons) -> None:
    port = free_port()
    daemon = daemons.start(metrics_listen=f"127.0.0.1:{port}")
    daemon.client.run("sh", {"script": "echo secret >&2; exit 1"}, label="secret", key="secret")
    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.sendall(b"GET /met")
        status, text = fetch(port, "/metrics")
    assert status == 200 and "secret" not in text
    (failed,) = (line for line in text.splitlines() if '"sh"' in line and '"failed"' in line)
    assert failed.endswith(" 1") and failed in daemon.client.call("metrics")["text"]
    assert fetch(port, "/other")[0] == 404 and fetch(port, "/metrics", "POST")[0] == 405
    daemon.restart()
    assert fetch(port, "/metrics")[0] == 200


def test_a_metrics_port_in_use_stops_the_start(daemons: Daemons) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        daemon = daemons.create(metrics_listen=address)
        assert daemon.start_fails() == 1 and address in daemon.log()


def test_subscribe_reports_each_change_that_matches(daemon: Daemon) -> None:
    everything, failures, labelled = (daemon.connect() for _ in range(3))
    assert everything.call("subscribe") == {}
    failures.call("subscribe", state="failed", pool="default")
    labelled.call("subscribe", label="l", task="true")
    first = daemon.client.run("true", delay_ms=50)["id"]
    second = daemon.client.run("false", label="l")["id"]
    third = daemon.client.run("true", label="l")["id"]
    changes = [everything.notification() for _ in range(4)]
    assert [(job["id"], job["state"]) for job in changes] == [
        (first, state) for state in ("waiting", "queued", "running", "succeeded")
    ]
    assert failures.notification()["id"] == second and labelled.notification()["id"] == third


def test_a_reload_moves_the_metrics_or_else_changes_nothing(daemon: Daemon) -> None:
    port = free_port()
    daemon.config["metrics_listen"] = f"127.0.0.1:{port}"
    daemon.reload()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon.config["metrics_listen"] = f"127.0.0.1:{taken.getsockname()[1]}"
        daemon.write_config()
        assert daemon.client.refused("reload").reason == "invalid_config"
    assert fetch(port, "/metrics")[0] == 200
    del daemon.config["metrics_listen"]
    daemon.reload()
    with pytest.raises(ConnectionError):
        fetch(port, "/metrics")

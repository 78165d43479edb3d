"""Reload is all or nothing."""

import signal
from pathlib import Path

import pytest

from support import DEMO_PLUGIN, TEST_PLUGIN, Daemon, Daemons, Gates, Json, eventually


def test_field_case_03_each_resize_applies(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(pool={"core_size": 2, "max_size": 4})
    client = daemon.client
    client.call_many("submit", [{"task": "gate", "args": gates.args("a")}] * 10)
    client.await_pool(active_count=2)
    daemon.config["pools"]["default"] = {"core_size": 8, "max_size": 16}
    daemon.reload()
    client.await_pool(core_size=8, max_size=16, active_count=8, queue_size=2)
    daemon.config["pools"]["default"] = {"core_size": 1, "max_size": 1}
    daemon.write_config()
    daemon.send_signal(signal.SIGHUP)
    client.await_pool(core_size=1, max_size=1, active_count=8)
    gates.release("a", jobs=10)
    client.await_pool(pool_size=1, succeeded=10)


@pytest.mark.parametrize("fault", ["missing", "empty", "broken", "no plugin", "no function"])
def test_field_case_12_a_bad_config_leaves_the_old_one_serving(daemon: Daemon, fault: str) -> None:
    daemon.config["pools"]["default"]["core_size"] = 7
    daemon.config["tasks"]["new"] = {
        "plugin": "absent.so" if fault == "no plugin" else DEMO_PLUGIN,
        "function": "absent",
    }
    daemon.write_config({"empty": "", "broken": "tasks: [\n"}.get(fault))
    if fault == "missing":
        daemon.config_path.unlink()
    cause = "absent" if fault.startswith("no ") else "jobpool.yaml"
    daemon.send_signal(signal.SIGHUP)
    daemon.await_log(f"(?s)ready.*\n.*{cause}")
    error = daemon.client.refused("reload")
    assert error.reason == "invalid_config" and cause in error.message
    assert daemon.client.pool()["core_size"] == 2
    assert "new" not in daemon.client.call("tasks")["tasks"]
    assert daemon.client.run("echo")["state"] == "succeeded"


@pytest.mark.parametrize("key", ["socket", "state_dir"])
def test_a_setting_that_needs_a_restart_is_not_ignored_silently(daemon: Daemon, key: str) -> None:
    daemon.config[key] += "2"
    daemon.write_config()
    assert key in str(daemon.client.reply(daemon.client.send("reload")))
    assert daemon.connect().run("true")["state"] == "succeeded"


def test_a_running_job_finishes_under_its_old_definition(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(pool={"core_size": 1}, tasks={"t": gates.task("echo old")})
    running = daemon.client.submit("t", gates.args("a"))
    gates.await_start("a")
    daemon.config["tasks"]["t"] = gates.task("echo new", retries=3)
    assert daemon.reload() == {"warnings": []}
    gates.release("a", status=1)
    assert (daemon.client.output(running), daemon.client.wait(running)["attempt"]) == (b"old\n", 1)
    gates.release("a")
    assert daemon.client.run("t", gates.args("a"))["stdout"] == "new\n"


def test_an_added_pool_starts_and_a_removed_one_drains(daemon: Daemon, gates: Gates) -> None:
    client = daemon.client

    def configure(present: bool) -> None:
        for section, value in (("pools", {"core_size": 1}), ("tasks", gates.task(pool="extra"))):
            if present:
                daemon.config[section]["extra"] = value
            else:
                del daemon.config[section]["extra"]
        daemon.reload()

    configure(True)
    jobs = [client.submit("extra", gates.args("a")) for _ in range(3)]
    gates.await_start("a")
    configure(False)
    assert client.refused("submit", task="extra").reason == "unknown_task"
    configure(True)
    jobs.append(client.submit("extra", gates.args("a")))
    configure(False)
    gates.release("a", jobs=4)
    assert [client.wait(job)["state"] for job in jobs] == ["succeeded"] * 4
    eventually(lambda: "extra" not in client.call("stats")["pools"], "the pool to go")
    assert [job["id"] for job in client.jobs(pool="extra")] == jobs


def test_a_queued_job_never_runs_with_args_that_its_task_refuses(daemons: Daemons) -> None:
    def task(param: str) -> Json:
        return {"shell": f'echo "/${param}"', "params": {param: "string"}}

    daemon = daemons.start(tasks={"t": task("old")})
    for restart in (False, True):
        daemon.config["tasks"]["t"] = task("old")
        daemon.reload()
        daemon.client.call("pause", pool="default")
        job = daemon.client.submit("t", {"old": "x"})
        daemon.config["tasks"]["t"] = task("new")
        daemon.write_config()
        (daemon.restart() if restart else daemon.client).call("reload")
        daemon.client.call("resume", pool="default")
        now = daemon.client.call("wait", id=job, timeout_ms=500)
        if now["state"] in ("failed", "waiting"):
            assert "old" in str(now.get("failure") or now["waiting_for"])
        else:
            assert daemon.client.output(job) == b"/x\n"


@pytest.mark.parametrize("in_process", [False, True])
def test_a_plugin_picks_up_new_code_at_reload_only(daemons: Daemons, in_process: bool) -> None:
    task = {"plugin": "edition.so", "function": "edition", "in_process": in_process}
    daemon = daemons.create(pool={"core_size": 1}, tasks={"edition": task})
    code, plugin = Path(TEST_PLUGIN).read_bytes(), daemon.folder / "edition.so"
    plugin.write_bytes(code)
    assert daemon.start().client.run("edition")["result"] == "edition A"
    plugin.write_bytes(code.replace(b"edition A", b"edition B"))
    assert daemon.client.run("edition")["result"] == "edition A"
    daemon.reload()
    assert daemon.client.run("edition")["result"] == "edition B"


def test_the_error_log_can_be_moved(daemon: Daemon) -> None:
    daemon.error_log = daemon.folder / "elsewhere.jsonl"
    daemon.config["error_log"] = str(daemon.error_log)
    daemon.reload()
    assert daemon.errors(job=daemon.client.run("false")["id"])


@pytest.mark.parametrize("change", ["moved", "removed"])
def test_a_blocked_submit_follows_its_task(daemons: Daemons, gates: Gates, change: str) -> None:
    daemon = daemons.start(
        pools={"tight": {"core_size": 1, "queue_capacity": 0, "rejection": "block"}},
        tasks={"t": gates.task(pool="tight")},
    )
    daemon.client.submit("t", gates.args("a"))
    blocked = daemon.connect()
    submit = blocked.send_and_be_held("submit", task="t", args=gates.args("b"))
    del daemon.config["pools"]["tight"], daemon.config["tasks"]["t"]
    if change == "moved":
        daemon.config["tasks"]["t"] = gates.task()
    daemon.reload()
    if change == "moved":
        assert blocked.result(submit)["pool"] == "default"
    else:
        assert blocked.error(submit).reason == "unknown_task"


def test_waiting_jobs_follow_their_task_to_another_pool(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(
        pools={"tight": {"core_size": 1, "queue_capacity": 0}},
        tasks={"t": gates.task(pool="tight")},
    )
    client = daemon.client
    first = client.submit("t", gates.args("a"))
    for_room = client.submit("t", gates.args("b"), delay_ms=1)
    for_first = client.submit("t", gates.args("b"), after=first)
    eventually(lambda: "room" in client.get(for_room)["waiting_for"])
    daemon.config["tasks"]["t"]["pool"] = "default"
    daemon.reload()
    gates.release("b", jobs=2)
    assert client.wait(for_room)["pool"] == "default"
    gates.release("a")
    assert client.wait(for_first)["pool"] == "default"
    client.await_pool("tight", waiting=0, succeeded=1)
    assert [job["id"] for job in daemon.restart().jobs(pool="default")] == [for_room, for_first]

"""What the next start makes of a daemon that died."""

import errno
import fcntl
import os
import signal
from pathlib import Path

import pytest

from support import DEMO_PLUGIN, Daemon, Daemons, Gates, eventually, processes
from support.faults import KILL, inject


def test_queued_jobs_come_back_in_order_into_a_smaller_pool(daemon: Daemon, gates: Gates) -> None:
    names = [str(n) for n in range(20)]
    daemon.client.call("pause", pool="default")
    jobs = [daemon.client.submit("gate", gates.args(name)) for name in names]
    daemon.config["pools"]["default"] = {"core_size": 1, "queue_capacity": 2}
    daemon.write_config()
    client = daemon.restart(signal.SIGKILL)
    assert client.refused("submit", task="true").reason == "rejected"
    for name in names:
        gates.release(name)
    assert [client.wait(job)["state"] for job in jobs] == ["succeeded"] * 20
    assert gates.started() == names and len(daemon.errors()) == 1


def test_a_running_job_is_interrupted_unless_it_may_repeat(daemons: Daemons, gates: Gates) -> None:
    tasks = {
        "once": gates.task("echo so far; seq 100000 >&2"),
        "idempotent": gates.task(idempotent=True),
        "retried": gates.task(retries=1, backoff="1ms"),
    }
    daemon = daemons.start(pool={"core_size": 3}, tasks=tasks)
    once, idempotent, retried = (daemon.client.submit(name, gates.args(name)) for name in tasks)
    for name in tasks:
        gates.await_start(name)
    daemon.client.await_job(once, stdout_bytes=7, stderr_bytes=588_895)
    daemon.client.submit("true", delay_ms=10**7)  # whose commit saves that output too
    client = daemon.restart(signal.SIGKILL)
    assert client.output(once) == b"so far\n" and len(client.output(once, "stderr")) == 588_895
    for name in tasks:
        gates.release(name)
    assert client.get(once)["failure"]["kind"] == "interrupted"
    assert client.wait(idempotent)["state"] == client.wait(retried)["state"] == "succeeded"
    daemon.restart(signal.SIGKILL)
    assert sorted(gates.started()) == ["idempotent", "idempotent", "once", "retried", "retried"]
    for job, will_retry in ((once, False), (retried, True)):
        (line,) = daemon.errors(job=job)
        assert (line["hook"], line["kind"]) == ("recovery", "interrupted")
        assert (line["attempt"], line["will_retry"]) == (1, will_retry)


def test_jobs_die_with_the_daemon(daemons: Daemons, gates: Gates) -> None:
    task = gates.task("trap '' TERM HUP; setsid sleep 99 & sleep 99 &", kill_grace="1h")
    daemon = daemons.start(tasks={"tree": task})
    daemon.client.submit("tree", gates.args("a"))
    daemon.client.await_job(daemon.client.submit("hang"), state="running")
    gates.await_start("a")
    tree = processes.descendants(daemon.pid)
    daemon.kill()
    eventually(lambda: not any(map(processes.alive, tree)), "the jobs to end")


def test_a_start_waits_until_the_old_runners_are_gone(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(tasks={"again": gates.task(idempotent=True)})
    daemon.client.submit("again", gates.args("a"))
    old = gates.await_start("a")
    runner, lock = int(processes.status(old, "PPid")), daemon.state_dir / "runners.lock"
    assert lock in [path.resolve() for path in Path(f"/proc/{runner}/fd").iterdir()]
    os.kill(runner, signal.SIGSTOP)
    daemon.kill()
    with lock.open() as held:  # as a runner that is slow to end its job would
        fcntl.flock(held, fcntl.LOCK_EX)
        assert not processes.alive(old)
        daemon.spawn()
        daemon.await_log("waiting")
        assert gates.started() == ["a"]
    gates.await_start("a", 2)


def test_jobs_of_a_missing_task_wait_visibly_for_its_return(daemon: Daemon) -> None:
    daemon.client.call("pause", pool="default")
    kept, unwanted = daemon.client.submit("echo", {"a": 1}), daemon.client.submit("echo")
    task = daemon.config["tasks"].pop("echo")
    daemon.write_config()
    daemon.restart()
    client = daemon.restart(signal.SIGKILL)
    assert [job["id"] for job in client.jobs(task="echo", state="waiting")] == [kept, unwanted]
    assert "echo" in client.get(kept)["waiting_for"]
    assert client.call("cancel", id=unwanted)["state"] == "cancelled"
    daemon.config["tasks"]["echo"] = task
    daemon.reload()
    assert client.wait(kept)["result"] == {"a": 1}


def test_a_job_that_keeps_killing_the_daemon_is_failed(daemons: Daemons) -> None:
    killer = {"plugin": DEMO_PLUGIN, "function": "crash", "in_process": True, "idempotent": True}
    daemon = daemons.create(tasks={"killer": killer})
    daemon.env |= dict.fromkeys(("ASAN_OPTIONS", "TSAN_OPTIONS"), "handle_segv=0")
    daemon.wrapper = ["prlimit", "--core=0"]
    daemon.start().client.call("pause", pool="default")
    job = daemon.client.submit("killer")
    daemon.kill()
    for _ in range(3):
        daemon.spawn()
        assert daemon.await_exit() == -signal.SIGSEGV
    assert daemon.start().client.wait(job)["failure"]["kind"] == "interrupted"
    assert daemon.errors(job=job)[-1]["will_retry"] is False


@pytest.mark.parametrize("task", ["false", "crash"])
def test_a_crash_between_the_store_and_the_log_loses_no_line(daemons: Daemons, task: str) -> None:
    daemon = daemons.create()
    faults = inject(daemon)
    earlier = daemon.start().client.run("false")["id"]
    faults.log_write.arm(KILL, count=2)  # the second time, it dies while it recovers
    daemon.client.send("submit", task=task)
    assert daemon.await_exit() == -signal.SIGKILL
    daemon.spawn()
    assert daemon.await_exit() == -signal.SIGKILL
    assert len(daemon.errors()) == 1
    job = daemon.start().client.jobs()[-1]
    assert job["failure"]["kind"] == ("exit" if task == "false" else "crash")
    daemon.restart(signal.SIGKILL)
    assert [line["job"] for line in daemon.errors()] == [earlier, job["id"]]
    assert daemon.errors()[1]["kind"] == job["failure"]["kind"]


def test_ids_of_unsaved_runs_are_not_reused(daemons: Daemons) -> None:
    quick = {"plugin": DEMO_PLUGIN, "function": "noop", "in_process": True, "idempotent": True}
    daemon = daemons.create(tasks={"quick": quick})
    faults = inject(daemon)
    daemon.start().client.run("true")
    faults.store_write.arm(errno.EIO)
    last = daemon.client.run("quick")["id"]
    daemon.kill()
    faults.store_write.disarm()
    assert daemon.start().client.submit("true") > last

"""Running out of descriptors, threads or processes, and a wall clock that jumps."""

import errno
import resource

import pytest

from support import Daemon, Daemons, Gates, eventually
from support.faults import Fault, inject

YEAR = 365 * 86400


def test_field_case_10_idle_clients_cannot_starve_jobs_of_descriptors(daemons: Daemons) -> None:
    daemon = daemons.create()
    daemon.wrapper = ["prlimit", "--nofile=64:64"]
    daemon.start().client.call("stats")
    idle = [daemon.connect() for _ in range(100)]
    error = idle[-1].error(None)
    assert error.reason == "too_large" and "connections" in error.message
    job = daemon.client.run("sh", {"script": "seq 100000 >&2; exit 1"})
    assert job["failure"]["kind"] == "exit" and not job.get("output_truncated")
    assert daemon.errors(job=job["id"]) and daemon.restart().state(job["id"]) == "failed"


def test_running_out_of_descriptors_loses_no_job_and_heals(daemon: Daemon) -> None:
    daemon.client.call("stats")
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    job = daemon.client.submit("true")
    daemon.await_log("Too many open files")
    newcomer = daemon.connect()
    daemon.client.call("stats")
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    done = daemon.client.wait(job)
    assert (done["state"], done["attempt"], daemon.errors()) == ("succeeded", 1, [])
    if newcomer.has_input():
        assert "descriptors" in newcomer.error(None).message
    else:
        newcomer.call("stats")
    assert daemon.connect().run("true")["state"] == "succeeded"


@pytest.mark.parametrize("lacking", ["thread", "process"])
def test_running_out_of_threads_or_processes_loses_no_job_and_heals(
    daemons: Daemons, lacking: str
) -> None:
    daemon = daemons.create()
    fault: Fault = getattr(inject(daemon), lacking)
    client = daemon.start().client
    fault.arm(errno.EAGAIN)
    jobs = [client.submit(task) for task in ("true", "noop", "true")]
    unwanted = client.submit("true")
    eventually(lambda: fault.hits)
    daemon.await_log("temporarily unavailable|thread")
    client.call("cancel", id=unwanted)
    assert len(client.jobs()) == 4
    fault.disarm()
    assert [(job["state"], job["attempt"]) for job in map(client.wait, jobs)] == [
        ("succeeded", 1)
    ] * 3
    assert client.wait(unwanted)["state"] == "cancelled" and daemon.errors() == []


def test_a_caller_that_gets_no_thread_loses_no_job(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.create(pool={"core_size": 1, "queue_capacity": 0, "rejection": "caller_runs"})
    faults = inject(daemon)
    client = daemon.start().client
    client.submit("gate", gates.args("a"))
    faults.thread.arm(errno.EAGAIN)
    run = client.send("run", task="true")
    eventually(lambda: faults.thread.hits)
    faults.thread.disarm()
    gates.release("a")
    reply = client.reply(run)
    outcome = ["succeeded"] if "result" in reply else []
    assert [job["state"] for job in client.jobs(task="true")] == outcome


@pytest.mark.parametrize("shift", [YEAR, -YEAR])
def test_a_jump_of_the_wall_clock_disturbs_no_timer(
    daemons: Daemons, gates: Gates, shift: int
) -> None:
    daemon = daemons.create(
        pool={"core_size": 3, "keep_alive": "1h", "allow_core_timeout": True, "prestart": True},
        tasks={"long": gates.task(timeout="1h"), "short": gates.task(timeout="300ms")},
        keep_succeeded="1000d",
        keep_failed="1000d",
    )
    faults = inject(daemon)
    client = daemon.start().client
    long, short = (client.submit(name, gates.args(name)) for name in ("long", "short"))
    soon, far = (client.submit("true", delay_ms=delay) for delay in (300, 3_600_000))
    gates.await_start("long")
    faults.wall_shift = shift
    assert client.wait(short)["failure"]["kind"] == "timeout"
    assert 0 < daemon.errors()[0]["duration_ms"] < 3_600_000
    assert client.wait(soon)["state"] == "succeeded"
    assert (client.state(long), client.state(far)) == ("running", "waiting")
    assert client.pool()["pool_size"] == 3
    assert 0 < client.pool()["queue_wait_ms"]["sum"] < 3_600_000


def test_max_memory_is_enforced_or_else_reported_at_start(daemons: Daemons) -> None:
    hog = {"command": ["/usr/bin/python3", "-c", "b'x' * (200 << 20)"], "max_memory": "32MiB"}
    daemon = daemons.start(tasks={"hog": hog})
    assert "max_memory" in daemon.log() or daemon.client.run("hog")["failure"]["kind"] == "oom"

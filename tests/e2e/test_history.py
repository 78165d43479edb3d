"""Finished jobs leave memory, and are pruned from disk."""

import signal

import pytest

from support import DEMO_PLUGIN, Client, Daemons, eventually, processes
from support.disk import disk_use, files
from support.faults import inject

DAY = 86400


def await_pruned(client: Client, job: int) -> None:
    eventually(lambda: "error" in client.reply(client.send("get", id=job)), "the job to be pruned")
    assert client.refused("get", id=job).reason == "not_found"


def test_field_case_14_ids_differ_after_pruning_and_a_restart(daemons: Daemons) -> None:
    daemon = daemons.start(keep_succeeded="1ms")
    first = daemon.client.run("sh", {"script": "seq 100000"}, key="k")["id"]
    await_pruned(daemon.client, first)
    eventually(lambda: not files(daemon.state_dir / "output"), "its output to go")
    assert daemon.restart().submit("sh", {"script": ":"}, key="k") > first
    assert daemon.client.refused("submit", task="true", after=first).reason == "unknown_dependency"


def test_successes_and_failures_have_their_own_terms(daemons: Daemons) -> None:
    daemon = daemons.create()
    faults = inject(daemon)
    client = daemon.start().client
    failed, succeeded = client.run("false")["id"], client.run("true")["id"]
    waiting = client.submit("true", delay_ms=365 * DAY * 1000)
    faults.wall_shift = 2 * DAY
    await_pruned(daemon.restart(), succeeded)
    assert daemon.client.state(failed) == "failed"
    faults.wall_shift = 31 * DAY
    await_pruned(daemon.restart(), failed)
    assert daemon.client.state(waiting) == "waiting"


def test_a_pruned_dependency_still_counts_as_succeeded(daemons: Daemons) -> None:
    daemon = daemons.create()
    faults = inject(daemon)
    client = daemon.start().client
    done, later = client.run("true")["id"], client.submit("true", delay_ms=3 * DAY * 1000)
    job = client.submit("true", after=[done, later])
    faults.wall_shift = 2 * DAY
    await_pruned(daemon.restart(), done)
    faults.wall_shift = 4 * DAY
    assert daemon.restart(signal.SIGKILL).wait(job)["state"] == "succeeded"


@pytest.mark.parametrize("bulk", ["output", "stdin"])
def test_past_max_history_the_oldest_successes_go_first(daemons: Daemons, bulk: str) -> None:
    daemon = daemons.start(max_history="4MiB")
    client = daemon.client
    failed = client.run("false")["id"]
    script, stdin = ("printf %500000s", "") if bulk == "output" else (":", "x" * 500_000)
    jobs = [client.run("sh", {"script": script}, stdin=stdin)["id"] for _ in range(20)]
    await_pruned(client, jobs[10])
    eventually(lambda: disk_use(daemon.state_dir / "output") < 5 << 20, "the output to go")
    kept = [job["id"] for job in client.jobs()]
    assert kept[0] == failed and kept[-3:] == jobs[-3:]


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_finished_jobs_leave_memory(daemons: Daemons) -> None:
    quick = {"plugin": DEMO_PLUGIN, "function": "noop", "in_process": True, "idempotent": True}
    daemon = daemons.start(tasks={"quick": quick})
    sizes = []
    for _ in range(20):
        daemon.client.call_many("run", [{"task": "quick", "args": {"text": "x" * 10_000}}] * 200)
        daemon.client.run("true")
        sizes.append(processes.memory(daemon.pid, "RssAnon"))
    assert sizes[-1] - sizes[4] < 12 << 20  # the jobs in between held 30 MB


def test_a_pruned_failure_never_lets_its_dependant_run(daemons: Daemons) -> None:
    daemon = daemons.create()
    faults = inject(daemon)
    failed = daemon.start().client.run("false")["id"]
    faults.wall_shift = 20 * DAY
    dependant = daemon.client.run("true", after=failed)["id"]
    faults.wall_shift = 40 * DAY
    await_pruned(daemon.restart(), failed)
    assert daemon.client.refused("retry", id=dependant).reason == "not_retryable"


@pytest.mark.unsanitized
def test_the_write_ahead_log_is_reused(daemons: Daemons) -> None:
    daemon = daemons.start()
    for _ in range(50):
        daemon.client.run("true", stdin="x" * 1_000_000)
    assert (daemon.state_dir / "jobs.db-wal").stat().st_size < 30_000_000

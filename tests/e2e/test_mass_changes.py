"""One event that changes more jobs than a commit takes, or than is copied for it at once."""

import signal

import pytest

from support import SANITIZED, Daemon, processes, scaled

pytestmark = pytest.mark.heavy

MIB = 1 << 20
PAST_A_COMMIT = 20_000  # of dependency failures
PAST_A_PART = 70_000


def submit_family(daemon: Daemon, count: int) -> tuple[int, list[int]]:
    """A parent in a paused pool, and its dependants."""
    client = daemon.client
    client.call("pause", pool="default")
    parent = client.submit("noop")
    jobs = client.call_many("submit", [{"task": "noop", "after": parent}] * count)
    return parent, [job["id"] for job in jobs]


def test_a_mass_failure_takes_little_memory_and_its_retry_is_saved_whole(daemon: Daemon) -> None:
    parent, dependants = submit_family(daemon, PAST_A_PART)
    before = processes.memory(daemon.pid, "VmHWM")
    daemon.client.call("cancel", id=parent)
    assert daemon.client.wait(dependants[-1])["failure"]["kind"] == "dependency"
    assert SANITIZED or processes.memory(daemon.pid, "VmHWM") - before < 32 * MIB

    daemon.client.call("retry", id=parent)
    daemon.config["tasks"].pop("noop")  # so that nothing runs
    daemon.write_config()
    daemon.restart(signal.SIGKILL)
    daemon.await_log(f"recovered {PAST_A_PART + 1} unfinished jobs")


def test_a_crash_during_a_mass_failure_leaves_one_line_for_each(daemon: Daemon) -> None:
    parent, dependants = submit_family(daemon, PAST_A_COMMIT)
    daemon.client.call("cancel", id=parent)
    client = daemon.restart(signal.SIGKILL)
    assert client.wait(dependants[-1])["state"] == "failed"
    assert [line["job"] for line in daemon.errors(kind="dependency")] == dependants


def test_a_retry_during_a_mass_failure_saves_every_dependant(daemon: Daemon) -> None:
    parent, dependants = submit_family(daemon, PAST_A_COMMIT)
    client = daemon.client
    client.call("cancel", id=parent)
    client.call("retry", id=parent)
    assert not client.jobs(state="failed")
    assert client.pool()["waiting"] == len(dependants)


def test_a_retry_after_a_crash_spares_no_job_that_has_another_failed_parent(daemon: Daemon) -> None:
    client = daemon.client
    parents = [client.submit("noop", delay_ms=10**7) for _ in range(2)]
    jobs = client.call_many("submit", [{"task": "noop", "after": parents}] * scaled(PAST_A_PART))
    client.call_many("cancel", ({"id": parent} for parent in parents))
    client = daemon.restart(signal.SIGKILL)
    client.call("retry", id=parents[0])
    assert client.wait(jobs[-1]["id"])["failure"]["kind"] == "dependency"

"""`after`."""

import signal

import pytest

from support import Daemon, Daemons, Gates, scaled


def test_a_job_waits_for_all_its_dependencies(daemon: Daemon, gates: Gates) -> None:
    client = daemon.client
    done = client.run("true")["id"]
    first, second = (client.submit("gate", gates.args(name)) for name in "ab")
    job = client.submit("true", after=[done, first, second, first])
    gates.release("a")
    client.wait(first)
    assert client.state(job) == "waiting" and str(second) in client.get(job)["waiting_for"]
    gates.release("b")
    assert client.wait(job)["started_at"] >= client.get(second)["ended_at"]
    assert client.run("true", after=[])["state"] == "succeeded"


def test_an_unknown_dependency_is_refused(daemon: Daemon) -> None:
    job = daemon.client.submit("true", delay_ms=10**7)
    for unknown in (job + 1, 987654321):
        error = daemon.client.refused("submit", task="true", after=[job, unknown])
        assert error.reason == "unknown_dependency" and str(unknown) in error.message
    daemon.client.call("cancel", id=job)
    assert len(daemon.client.jobs()) == 1


@pytest.mark.parametrize("restart", [False, True])
def test_field_case_15_retrying_a_failed_dependency_revives_its_dependants(
    daemon: Daemon, gates: Gates, restart: bool
) -> None:
    client = daemon.client
    first, second = (client.submit("gate", gates.args(name)) for name in "ab")
    child = client.submit("true", after=[first, second])
    grandchild = client.submit("true", after=child)
    cancelled = client.submit("true", after=first)
    client.call("cancel", id=cancelled)
    gates.release("a", status=1)
    for job in (child, grandchild):
        failed = client.wait(job)
        assert (failed["failure"]["kind"], failed["attempt"]) == ("dependency", 0)
        assert len(daemon.errors(job=job, hook="after_execute", kind="dependency")) == 1
    assert str(first) in client.get(child)["failure"]["message"]
    gates.release("b")
    client.wait(second)
    if restart:
        client = daemon.restart(signal.SIGKILL)
    assert client.refused("retry", id=child).reason == "not_retryable"
    client.call("retry", id=first)
    assert client.state(child) == client.state(grandchild) == "waiting"
    gates.release("a")
    assert client.wait(grandchild)["state"] == "succeeded"
    assert client.state(cancelled) == "cancelled"


def test_a_dependant_of_two_failures_needs_both_retried(daemon: Daemon, gates: Gates) -> None:
    client = daemon.client
    gates.release("a", status=1, jobs=2)
    first, second = (client.run("gate", gates.args("a"))["id"] for _ in range(2))
    child = client.run("true", after=[first, second])
    assert child["failure"]["kind"] == "dependency"
    gates.release("a", jobs=2)
    client.call("retry", id=first)
    client.wait(first)
    assert client.wait(child["id"])["state"] == "failed"
    client.call("retry", id=second)
    assert client.wait(child["id"])["state"] == "succeeded"


def test_a_diamond_is_revived_whole(daemon: Daemon, gates: Gates) -> None:
    client = daemon.client
    top = client.submit("gate", gates.args("a"))
    left = client.submit("true", after=top)
    right = client.submit("true", after=client.submit("true", after=top))
    bottom = client.submit("true", after=[left, right, top])
    gates.release("a", status=1)
    assert client.wait(bottom)["state"] == "failed"
    client.call("retry", id=top)
    gates.release("a")
    assert (client.wait(bottom)["state"], client.get(bottom)["attempt"]) == ("succeeded", 1)


def test_a_dependant_waits_through_retries_and_its_own_delay(daemons: Daemons) -> None:
    flaky = {"shell": "[ $JOBPOOL_ATTEMPT = 3 ]", "retries": 2, "backoff": "5ms"}
    client = daemons.start(tasks={"flaky": flaky}).client
    job = client.run("true", after=client.submit("flaky"), delay_ms=200)
    assert job["state"] == "succeeded" and job["started_at"] >= job["run_at"]


def test_a_dependency_interrupted_by_a_crash_fails_its_dependant(
    daemon: Daemon, gates: Gates
) -> None:
    child = daemon.client.submit("true", after=daemon.client.submit("gate", gates.args("a")))
    gates.await_start("a")
    assert daemon.restart(signal.SIGKILL).wait(child)["failure"]["kind"] == "dependency"
    assert [line["kind"] for line in daemon.errors()] == ["interrupted", "dependency"]


@pytest.mark.heavy
def test_a_long_chain_fails_and_revives_without_recursion(daemons: Daemons) -> None:
    daemon = daemons.create()
    daemon.wrapper = ["prlimit", f"--stack={1 << 20}"]
    client = daemon.start().client
    head = client.submit("noop", delay_ms=10**7)
    length = scaled(20_000)
    chain = client.call_many("submit", ({"task": "noop", "after": head + n} for n in range(length)))
    assert chain[-1]["id"] == head + length
    client.call("cancel", id=head)
    assert client.wait(head + length)["failure"]["kind"] == "dependency"
    client.call("pause", pool="default")
    client.call("retry", id=head)
    assert client.state(head + length) == "waiting"

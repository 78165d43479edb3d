"""Seeded random operations, checked against a model of the job state machine."""

import os
import signal
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

import pytest

from support import FINAL_STATES, Client, Daemon, Daemons, Gates, Json, eventually

WORKERS = 2
SEEDS = range(int(os.environ.get("JOBPOOL_MODEL_SEEDS", 6)))
RETRIES = {"plain": 0, "retried": 1}
FOLLOWS: dict[str | None, set[str]] = {
    None: {"waiting", "queued", "failed"},
    "waiting": {"queued", "cancelled", "failed"},
    "queued": {"running", "cancelled"},
    "running": {"succeeded", "failed", "cancelled", "waiting"},
    "succeeded": set(),
    "failed": {"waiting", "queued"},
    "cancelled": {"waiting", "queued"},
}


@dataclass
class Job:
    id: int
    gate: str
    task: str
    priority: int
    after: list["Job"]
    state: str = "waiting"
    attempt: int = 0
    retries_used: int = 0
    by_dependency: bool = False
    failed_attempts: list[int] = field(default_factory=list)

    def doomed(self) -> bool:
        return any(job.state in ("failed", "cancelled") for job in self.after)

    def fail_attempt(self) -> None:
        self.failed_attempts.append(self.attempt)
        self.state = "waiting" if self.retries_used < RETRIES[self.task] else "failed"
        self.retries_used += 1


class Model:
    """Each operation is applied to both the daemon and the model, with the pool paused. `settle`
    then lets jobs start, so that priority alone decides which do."""

    def __init__(self, daemon: Daemon, gates: Gates, random: Random) -> None:
        self.daemon, self.gates, self.random = daemon, gates, random
        self.jobs: list[Job] = []
        self.announced: dict[int, str] = {}
        self.client.call("subscribe")
        self.client.call("pause", pool="default")

    @property
    def client(self) -> Client:
        return self.daemon.client

    def having(self, *states: str) -> list[Job]:
        return [job for job in self.jobs if job.state in states]

    def submit(self) -> None:
        gate, task = str(len(self.jobs)), self.random.choice(list(RETRIES))
        priority = self.random.randrange(100) * 1000 + len(self.jobs)  # never equal
        recent = self.jobs[-6:]
        after = self.random.sample(recent, min(len(recent), self.random.choice((0, 0, 1, 2))))
        ids = [job.id for job in after]
        made = self.client.submit(task, self.gates.args(gate), priority=priority, after=ids)
        self.jobs.append(Job(made, gate, task, priority, after))

    def finish(self) -> None:
        for job in self.having("running")[:1]:
            status = self.random.choice((0, 0, 1))
            self.gates.release(job.gate, status)
            if status:
                job.fail_attempt()
            else:
                job.state = "succeeded"

    def cancel(self) -> None:
        job = self.random.choice(self.jobs[-8:])
        self.client.call("cancel", id=job.id)
        if job.state not in FINAL_STATES:
            job.state = "cancelled"

    def retry(self) -> None:
        job = self.random.choice(self.having("failed", "cancelled") or self.jobs)
        if job.state not in ("failed", "cancelled") or job.doomed():
            assert self.client.refused("retry", id=job.id).reason == "not_retryable"
            return
        self.client.call("retry", id=job.id)
        for revived in self.jobs:
            if revived is job or (revived.by_dependency and not revived.doomed()):
                revived.state, revived.retries_used, revived.by_dependency = "waiting", 0, False

    def compare(self) -> None:
        expected = {job.id: (job.state, job.attempt) for job in self.jobs}

        def actual() -> Json:
            return {job["id"]: (job["state"], job["attempt"]) for job in self.client.jobs()}

        with suppress(AssertionError):
            eventually(lambda: bool(actual() == expected))
        assert actual() == expected
        while self.client.notifications:
            change = self.client.notification()
            assert change["state"] in FOLLOWS[self.announced.get(change["id"])], change
            self.announced[change["id"]] = change["state"]
        assert self.announced == {job.id: job.state for job in self.jobs}
        counts, pool = Counter(job.state for job in self.jobs), self.client.pool()
        assert all(pool[state] == counts[state] for state in ("waiting", "queued", "running"))

    def settle(self) -> None:
        for job in self.having("waiting"):
            if job.doomed():
                job.state, job.by_dependency = "failed", True
            elif all(dependency.state == "succeeded" for dependency in job.after):
                job.state = "queued"
        self.compare()
        free = WORKERS - len(self.having("running"))
        self.client.call("resume", pool="default")
        for job in sorted(self.having("queued"), key=lambda job: -job.priority)[:free]:
            job.state, job.attempt = "running", job.attempt + 1
            self.gates.await_start(job.gate, job.attempt)
        self.compare()
        self.client.call("pause", pool="default")


@pytest.mark.parametrize("seed", SEEDS)
def test_the_daemon_follows_the_model(daemons: Daemons, gates: Gates, seed: int) -> None:
    tasks = {name: gates.task(retries=count, backoff="1ms") for name, count in RETRIES.items()}
    daemon = daemons.start(pool={"core_size": WORKERS}, tasks=tasks)
    random = Random(seed)
    model = Model(daemon, gates, random)
    operations = (model.submit, model.finish, model.cancel, model.retry)
    for operation in [model.submit, *random.choices(operations, (4, 4, 1, 2), k=100)]:
        operation()
        model.settle()
    logged = [(line["job"], line["attempt"]) for line in daemon.errors(kind="exit")]
    assert sorted(logged) == [(job.id, n) for job in model.jobs for n in job.failed_attempts]
    assert Counter(gates.started()) == +Counter({job.gate: job.attempt for job in model.jobs})
    client = daemon.restart(signal.SIGKILL)
    assert all(client.state(job.id) == job.state for job in model.having(*FINAL_STATES))

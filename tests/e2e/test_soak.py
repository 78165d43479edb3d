"""Mixed jobs, failures, crashes, cancels, reloads, tuning and connection churn, for
$JOBPOOL_SOAK_SECONDS. The ordinary suite runs a short one."""

import os
import time
from collections import Counter
from random import Random

import pytest

from support import (
    DEMO_PLUGIN,
    FINAL_STATES,
    REPOSITORY,
    SANITIZED,
    Client,
    Daemon,
    Daemons,
    Json,
    eventually,
    processes,
)

SECONDS = float(os.environ.get("JOBPOOL_SOAK_SECONDS", 3))
POLICIES = ("abort", "caller_runs", "discard", "discard_oldest", "block")
TASKS = {
    "quick": {"plugin": DEMO_PLUGIN, "function": "echo", "in_process": True, "idempotent": True},
    "flaky": {"shell": "[ $JOBPOOL_ATTEMPT = 2 ]", "retries": 1, "backoff": "1ms"},
    "noisy": {"command": ["seq", "50000"], "max_output": "64KiB", "max_concurrent": 1},
    "slow": {"shell": "setsid sleep 99 & sleep 99", "timeout": "20ms"},
    "resident": {
        "resident": ["/usr/bin/python3", str(REPOSITORY / "daemon/runner/demo/resident.py")],
        "params": {"text": {"type": "string", "default": "a b"}},
        "restart_after": 20,
    },
}
WEIGHTS = {
    "quick": 30,
    "noop": 20,
    "true": 5,
    "fail": 5,
    "crash": 0.5,
    **dict.fromkeys(list(TASKS)[1:], 1),
}


class Soak:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon, self.random = daemon, Random(1)
        self.outcomes: Counter[str] = Counter()
        self.idle_threads = len(processes.threads(daemon.pid))

    def disturb(self, client: Client, job: int) -> None:
        core = self.random.randint(1, 4)
        match self.random.randrange(5):
            case 0:
                self.daemon.reload()
            case 1:
                client.call(
                    "tune",
                    pool="default",
                    core_size=core,
                    max_size=core + self.random.randint(0, 2),
                    queue_capacity=self.random.choice((5, 1000)),
                    rejection=self.random.choice(POLICIES),
                )
            case 2:
                client.call("pause", pool="default")
                client.call("resume", pool="default")
            case 3:
                client.call("list", task="quick")
                client.call("errors", limit=5)
            case 4:
                vanishing = Client(self.daemon.socket)
                vanishing.send("subscribe")
                vanishing.send("output", id=job, follow=True)
                vanishing.write(b'{"jsonrpc"')
                vanishing.close()

    def round(self) -> None:
        """Sends a burst on a new connection, and sees each job to its end."""
        client, choices = Client(self.daemon.socket), self.random.choices
        first = client.submit("noop", delay_ms=2)
        extras: Json = [
            {},
            {"priority": 1},
            {"delay_ms": 3},
            {"after": first},
            {"stdin": "x" * 999},
        ]
        tasks = choices(list(WEIGHTS), list(WEIGHTS.values()), k=60)
        each = [{"task": task, **self.random.choice(extras)} for task in tasks]
        each[0]["key"] = str(first)
        submits = client.send_many("submit", each)
        self.disturb(self.daemon.client, first)
        jobs = [first]
        for reply in map(client.reply, submits):
            if "result" in reply:
                jobs.append(reply["result"]["id"])
            else:
                assert reply["error"]["data"]["reason"] == "rejected"
        waits = client.send_many("wait", [{"id": job} for job in jobs])
        client.call_many("cancel", [{"id": job} for job in choices(jobs, k=3)])
        self.outcomes.update(client.result(wait)["state"] for wait in waits)
        client.close()

    def run(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.round()

    def rest(self) -> tuple[int, int]:
        """Sees every worker and process leave. Returns the memory and descriptors still held."""
        client, pid = self.daemon.client, self.daemon.pid
        client.call("tune", pool="default", keep_alive="1ms", allow_core_timeout=True)
        client.await_pool(pool_size=0, waiting=0, queued=0, running=0)
        eventually(lambda: len(processes.threads(pid)) <= self.idle_threads, "threads to leave")
        eventually(lambda: not processes.children(pid), "runners and zombies to go")
        eventually(lambda: bool(client.call("stats")["daemon"]["connections"] == 1))
        memory, descriptors = processes.memory(pid, "RssAnon"), processes.descriptor_count(pid)
        print(f"{memory >> 10} KiB, {descriptors} descriptors after", dict(self.outcomes))
        self.daemon.reload()
        return memory, descriptors


@pytest.mark.heavy
def test_soak_ends_flat_with_every_job_accounted_for(daemons: Daemons) -> None:
    daemon = daemons.start(tasks=TASKS, max_history="64MiB", max_error_log="1MiB")
    soak = Soak(daemon)
    soak.run(SECONDS / 4)
    warm_memory, warm_descriptors = soak.rest()
    soak.run(SECONDS * 3 / 4)
    memory, descriptors = soak.rest()
    pool = daemon.client.pool()
    assert +Counter({state: pool[state] for state in FINAL_STATES}) == soak.outcomes
    assert descriptors <= warm_descriptors + 6  # the store's readers open on first need
    assert SANITIZED or memory < warm_memory + (8 << 20)

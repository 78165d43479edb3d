"""Kills the daemon at random moments under mixed load, and checks a ledger kept by the client and
the jobs. $JOBPOOL_KILLS sets how often, and $JOBPOOL_SEED repeats a run's choices."""

import os
import signal
import threading
from collections import Counter
from contextlib import suppress
from itertools import count
from random import Random

import pytest

from support import DEMO_PLUGIN, FINAL_STATES, Client, Daemon, Daemons, Json, processes

KILLS = int(os.environ.get("JOBPOOL_KILLS", 30))

# Every process of a run holds the job's lock, so a second run that cannot take it overlaps.
SCRIPT = """exec 9>> locks/$JOBPOOL_JOB_ID
flock -n 9 || [ $? != 1 ] || echo $JOBPOOL_JOB_ID >> overlaps
echo $JOBPOOL_JOB_ID >> starts
setsid sleep 99 &
sleep "$seconds"
exit "$status"
"""
LOGGED: Json = {"shell": SCRIPT, "params": {"seconds": "number", "status": "int"}}
TASKS: Json = {
    "once": LOGGED,
    "idempotent": {**LOGGED, "idempotent": True},
    "retried": {**LOGGED, "retries": 2, "backoff": "1ms"},
    "quick": {"plugin": DEMO_PLUGIN, "function": "noop", "idempotent": True, "in_process": True},
}


class Ledger:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.labels = map(str, count())
        self.label_of: dict[int, str] = {}  # every id that a reply has shown
        self.kept: list[int] = []  # acknowledged, so never to be lost
        self.ended: dict[int, str] = {}  # seen in this final state, so never to change
        self.unanswered: dict[str, Json] = {}  # submits with a key, to be sent again

    def new_job(self) -> Json:
        choice = self.random.choice
        task = choice([*TASKS, "noop", "fail"])
        job: Json = {"task": task, "label": next(self.labels), "priority": choice((0, 0, 1))}
        if "shell" in TASKS.get(task, {}):
            job["args"] = {"seconds": choice((0, 0, 0.02)), "status": choice((0, 0, 1))}
        extras = [{}, {}, {"key": job["label"]}, {"delay_ms": 10}, {"after": self.kept[-2:]}]
        return job | choice(extras)

    def record(self, request: Json, job: Json) -> None:
        params = request["params"]
        if "label" in params:
            assert self.label_of.setdefault(job["id"], params["label"]) == params["label"]
            self.unanswered.pop(params["label"], None)
            repeatable = TASKS.get(params["task"], {}).get("idempotent") and "key" not in params
            if request["method"] == "run" and repeatable:
                return  # such a run need not wait for the disk
            self.kept.append(job["id"])
        if job["state"] in FINAL_STATES:
            assert self.ended.setdefault(job["id"], job["state"]) == job["state"]

    def exchange(self, client: Client) -> None:
        requests = [client.request("submit", **job) for job in self.unanswered.values()]
        for method in self.random.choices(("submit", "run"), (3, 1), k=6):
            job = self.new_job()
            requests.append(client.request(method, **job))
            if "key" in job:
                self.unanswered[job["label"]] = job
        if self.kept and self.random.random() < 0.3:
            requests.append(client.request("cancel", id=self.random.choice(self.kept[-10:])))
        client.write_messages(requests)
        by_id = {request["id"]: request for request in requests}
        while by_id:
            reply = client.read_message()
            assert "result" in reply, reply
            self.record(by_id.pop(reply["id"]), reply["result"])


def live_and_die(daemon: Daemon, ledger: Ledger) -> None:
    """One time in five the clock starts before the daemon is ready, to hit its recovery."""
    daemon.spawn()
    early = ledger.random.random() < 0.2
    assert early or daemon.await_ready(), daemon.log()
    for _ in range(0 if early else ledger.random.randrange(2)):  # work even on a busy machine
        ledger.exchange(daemon.client)
    lifetime = ledger.random.uniform(0, 0.03 if early else 0.15)
    killer = threading.Timer(lifetime, os.kill, (daemon.pid, signal.SIGKILL))
    killer.start()
    try:
        with suppress(ConnectionError):
            while not early:
                ledger.exchange(daemon.client)
    finally:
        killer.join()
    assert daemon.await_exit() == -signal.SIGKILL, daemon.log()


def check(daemon: Daemon, ledger: Ledger) -> None:
    client = daemon.client
    waits = client.call_many("wait", [{"id": job["id"]} for job in client.jobs()])
    jobs = {job["id"]: job for job in waits}
    assert set(ledger.kept) <= set(jobs), "an acknowledged job was lost"
    assert len({job["label"] for job in waits}) == len(jobs), "a request made two jobs"
    assert all(ledger.label_of.get(id, job["label"]) == job["label"] for id, job in jobs.items())
    assert {id: jobs[id]["state"] for id in ledger.ended} == ledger.ended
    assert not (daemon.folder / "overlaps").exists(), "two runs of a job overlapped"

    starts = Counter(map(int, (daemon.folder / "starts").read_text().split()))
    for id, job in jobs.items():
        if job["task"] in ("once", "retried"):
            assert starts[id] <= job["attempt"] <= (1 if job["task"] == "once" else 3), job
        if job["state"] == "succeeded" and "status" in job.get("args", {}):
            assert starts[id] and job["args"]["status"] == 0, job
        if job["attempt"]:
            assert all(jobs[other]["state"] == "succeeded" for other in job.get("after", [])), job

    lines = Counter(
        (line["job"], line["attempt"])
        for line in daemon.errors()
        if line["job"] in jobs and jobs[line["job"]]["task"] != "idempotent"
    )
    assert set(lines.values()) == {1}, f"logged twice: {lines.most_common(3)}"
    for id, job in jobs.items():
        if job["state"] == "failed" and job["task"] != "idempotent":
            assert (id, job["attempt"]) in lines, f"not logged: {job}"
    print(
        f"{KILLS} kills;",
        dict(Counter(job.get("failure", job).get("kind") or job["state"] for job in waits)),
    )


@pytest.mark.heavy
def test_random_kills_keep_every_promise(daemons: Daemons) -> None:
    seed = int(os.environ.get("JOBPOOL_SEED", Random().randrange(10**9)))
    print(f"JOBPOOL_SEED={seed}")
    daemon = daemons.create(pool={"core_size": 4}, tasks=TASKS)
    (daemon.folder / "locks").mkdir()
    others = processes.children(os.getpid())
    ledger = Ledger(Random(seed))
    for kill in range(KILLS):
        live_and_die(daemon, ledger)
        if kill % 10 == 9:  # otherwise the next start races the dying jobs
            processes.assert_no_children(but=others)
    daemon.start()
    for _ in range(10):
        ledger.exchange(daemon.client)
    check(daemon, ledger)

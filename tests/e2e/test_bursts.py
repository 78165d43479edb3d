"""A backlog of quick plugin jobs goes to the host several at a time, and nobody can tell."""

import random

import pytest

from support import TEST_PLUGIN, Daemon, Daemons, Json, eventually

MIXED: Json = {"plugin": TEST_PLUGIN, "function": "mixed", "idempotent": True, "kill_grace": "50ms"}


def run_backlog(daemon: Daemon, wishes: list[str]) -> list[int]:
    client = daemon.client
    client.call("pause", pool="default")
    each = ({"task": "mixed", "args": {"n": n, "do": wish}} for n, wish in enumerate(wishes))
    ids = [job["id"] for job in client.call_many("submit", each)]
    client.call("resume", pool="default")
    return ids


def starts(daemon: Daemon) -> list[int]:
    path = daemon.folder / "starts"
    return [int(line) for line in path.read_text().split()] if path.exists() else []


@pytest.mark.parametrize("workers, restart_after", [(1, "never"), (1, 150), (3, "never")])
def test_each_job_has_its_own_outcome(daemons: Daemons, workers: int, restart_after: Json) -> None:
    tasks = {"mixed": {**MIXED, "restart_after": restart_after}}
    daemon = daemons.start(pool={"core_size": workers}, tasks=tasks)
    choices = {"nothing": 400, "fail": 20, "print": 10, "long" * 80: 10, "crash": 1}
    wishes = random.Random(workers).choices(list(choices), list(choices.values()), k=2000)
    ids = run_backlog(daemon, wishes)
    jobs = daemon.client.call_many("wait", ({"id": job} for job in ids))
    for job, wish in zip(jobs, wishes):
        assert job["attempt"] == 1
        assert ("stdout_bytes" in job) == (wish == "print")
        if wish in ("fail", "crash"):
            assert job["failure"]["kind"] == {"fail": "error", "crash": "crash"}[wish]
        else:
            assert job["result"] == job["args"]
        if wish in ("fail", "print"):
            said = job["failure"]["message"] if wish == "fail" else daemon.client.output(job["id"])
            assert f'"n":{job["args"]["n"]},' in str(said)
    assert (starts(daemon) if workers == 1 else sorted(starts(daemon))) == ids
    assert len(daemon.errors()) == wishes.count("fail") + wishes.count("crash")
    daemon.client.await_pool(completed_task_count=2000, task_count=2000, queue_size=0)


def test_a_job_that_hangs_holds_up_no_other(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 2}, tasks={"mixed": MIXED})
    ids = run_backlog(daemon, ["nothing"] * 310 + ["hang"] + ["nothing"] * 500)
    hung = ids.pop(310)
    ended = daemon.client.call_many("wait", ({"id": job} for job in ids))
    assert {job["state"] for job in ended} == {"succeeded"}
    daemon.client.await_job(hung, state="running")
    daemon.client.call("cancel", id=hung)
    assert daemon.client.wait(hung)["state"] == "cancelled"


def test_jobs_behind_one_that_hangs_can_be_cancelled(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 1}, tasks={"mixed": MIXED})
    ids = run_backlog(daemon, ["nothing"] * 310 + ["hang"] + ["nothing"] * 200)
    eventually(lambda: ids[310] in starts(daemon), "the job to hang")
    daemon.client.call_many("cancel", ({"id": job} for job in ids[311:]))
    ended = daemon.client.call_many("wait", ({"id": job} for job in ids[311:]))
    assert {job["state"] for job in ended} == {"cancelled"}
    daemon.client.call("cancel", id=ids[310])
    assert daemon.client.wait(ids[310])["state"] == "cancelled"
    assert starts(daemon) == ids[:311]


def test_a_pause_and_a_stop_in_mid_burst_lose_no_job(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 4}, tasks={"mixed": MIXED})
    ids = run_backlog(daemon, (["nothing"] * 50 + ["print"]) * 100)
    client = daemon.client
    client.write_messages([client.request("pause", pool="default"), client.request("shutdown_now")])
    assert daemon.await_exit() == 0
    ended = daemon.start().client.call_many("wait", ({"id": job} for job in ids))
    assert [job for job in ended if job["state"] != "succeeded"] == []

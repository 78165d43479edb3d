"""Resident tasks: one program, fed job after job."""

import pytest

from support import Client, Daemon, Daemons, Json, processes

PROGRAM = """
import json, os, sys
replies = os.fdopen(4, "w")
for line in os.fdopen(3):
    job = json.loads(line)
    reply = {"id": job["id"], "result": os.getpid()}
    exec(job["args"].get("code", ""))
    sys.stdout.flush()
    print(json.dumps(reply), file=replies, flush=True)
"""
RESIDENT: Json = {"resident": ["/usr/bin/python3", "-S", "-c", PROGRAM], "kill_grace": "50ms"}


@pytest.fixture
def daemon(daemons: Daemons) -> Daemon:
    tasks = {
        "py": RESIDENT,
        "short": {**RESIDENT, "restart_after": 2},
        "timed": {**RESIDENT, "timeout": "1s"},
        "broken": {"resident": ["false"]},
    }
    return daemons.start(pool={"core_size": 1}, tasks=tasks)


def run(client: Client, code: str = "", task: str = "py", **params: Json) -> Json:
    return client.run(task, {"code": code}, **params)


def test_one_process_serves_many_jobs_and_a_print_is_only_output(daemon: Daemon) -> None:
    client = daemon.client
    pid = run(client)["result"]
    for text in ("one", '{"id":1,"error":"no"}'):
        job = run(client, "print(job['stdin'])", stdin=text)
        assert (job["result"], job["stdout"]) == (pid, text + "\n")
    failed = run(client, "reply = {'id': job['id'], 'error': 'out of ink'}")
    assert failed["failure"]["kind"] == "error" and "out of ink" in failed["failure"]["message"]
    assert run(client)["result"] == pid
    daemon.stop()
    assert not processes.alive(pid)


def test_it_is_restarted_after_a_set_number_of_jobs(daemon: Daemon) -> None:
    a, b, c = (run(daemon.client, task="short")["result"] for _ in range(3))
    assert a == b != c and not processes.alive(a)


@pytest.mark.parametrize(
    "task, code, kind",
    [
        ("py", "1 / 0", "crash"),
        ("py", "reply['id'] += 1", "error"),
        ("py", "print('garbage', file=replies, flush=True)", "error"),
        ("py", "reply['result'] = 'x' * (17 << 20)", "error"),
        ("timed", "import time; time.sleep(99)", "timeout"),
    ],
)
def test_it_is_restarted_after_a_mishap(daemon: Daemon, task: str, code: str, kind: str) -> None:
    pid = run(daemon.client, task=task)["result"]
    assert run(daemon.client, code, task)["failure"]["kind"] == kind
    assert not processes.alive(pid)
    assert run(daemon.client, task=task)["state"] == "succeeded"
    (line,) = daemon.errors()
    assert kind != "crash" or "ZeroDivisionError" in line["stderr_tail"]


def test_a_program_that_cannot_start_fails_its_jobs(daemon: Daemon) -> None:
    assert [daemon.client.run("broken")["failure"]["kind"] for _ in range(2)] == ["spawn"] * 2


def test_a_large_result_is_kept(daemon: Daemon) -> None:
    job = run(daemon.client, "reply['result'] = 'x' * (15 << 20)")
    assert len(job["result"]) == len(daemon.restart().get(job["id"])["result"]) == 15 << 20

"""Commands, shell scripts and plugins: what a job is given, and how it ends."""

import os
import signal
from pathlib import Path

import pytest

from support import DEMO_PLUGIN, Daemon, Daemons, Json, from_wire, processes, to_wire


def test_arguments_stay_data(daemons: Daemons) -> None:
    params = {"text": "string"}
    daemon = daemons.start(
        tasks={
            "command": {"command": ["printf", "--", "%s", "$text"], "params": params},
            "shell": {"shell": 'printf %s "$text"', "params": params},
        }
    )
    for text in (b"$(touch owned) `touch owned`", b"'; touch owned #\"\n*", b"-n", b"\xff", b""):
        for task in ("command", "shell"):
            job = daemon.client.run(task, {"text": to_wire(text)})
            assert (job["state"], from_wire(job["stdout"])) == ("succeeded", text)
    assert not (daemon.folder / "owned").exists()


def test_arguments_are_converted_and_checked(daemons: Daemons) -> None:
    params = {
        "n": {"type": "int", "min": 0, "max": 2**40},
        "x": {"type": "number", "default": 0.1},
        "flag": {"type": "bool", "default": False},
        "file": {"type": "path", "default": "/d"},
        "mode": {"type": "string", "choices": ["a", "b"], "default": "a"},
        "code": {"type": "string", "pattern": "[0-9]+", "default": "1"},
        "words": {"type": "list", "default": []},
    }
    command = ["printf", "%s|", *(f"${name}" for name in params)]
    client = daemons.start(tasks={"typed": {"command": command, "params": params}}).client
    good = {"n": "4294967297", "flag": "true", "file": "f g", "words": ["p q", "r"]}
    job = client.run("typed", good, cwd="/base")
    assert job["stdout"] == "4294967297|0.1|true|/base/f g|a|1|p q|r|"
    assert client.get(job["id"])["args"]["n"] == 4294967297
    bad: Json
    for bad in (
        {"n": "1.5"},
        {"n": -1},
        {"flag": "perhaps"},
        {"mode": "c"},
        {"code": "1\n2"},
        {"words": ["--force"]},
        {"words": [[]]},
        {"file": "/a\0b"},
        {"extra": 1},
    ):
        error = client.refused("submit", task="typed", args={"n": 1, **bad})
        assert error.reason == "invalid_args" and next(iter(bad)) in error.message
    assert client.refused("submit", task="typed").reason == "invalid_args"
    assert len(client.jobs()) == 1


def test_tasks_describes_each_task(daemons: Daemons) -> None:
    params = {"z": {"type": "int", "min": 1}, "a": {"type": "string", "default": "x"}}
    task = {"shell": ":", "description": "Do", "params": params, "timeout": "2s", "retries": 3}
    tasks = daemons.start(tasks={"t": {**task, "max_concurrent": 4}}).client.call("tasks")["tasks"]
    assert tasks["t"] == {
        "kind": "shell",
        "pool": "default",
        "idempotent": False,
        "retries": 3,
        "takes_any_args": False,
        "description": "Do",
        "timeout_ms": 2000,
        "max_concurrent": 4,
        "params": {
            "z": {"type": "int", "required": True, "min": 1},
            "a": {"type": "string", "required": False, "default": "x"},
        },
    }
    assert list(tasks["t"]["params"]) == ["z", "a"]
    assert tasks["echo"]["kind"] == "plugin" and tasks["echo"]["takes_any_args"]


def test_nothing_of_the_daemon_reaches_a_job(daemons: Daemons) -> None:
    daemon = daemons.create(
        tasks={
            "env": {"command": ["env"], "env": {"EXTRA": "a b"}},
            "descriptors": {"command": ["ls", "/proc/self/fd"]},
            "signals": {"command": ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]},
        }
    )
    daemon.env["SECRET"] = "1"
    daemon.wrapper = ["sh", "-c", 'trap "" USR1; exec "$@" 7</dev/null', "sh"]
    job = daemon.start().client.run("env")
    env = dict(line.split("=", 1) for line in job["stdout"].splitlines())
    assert set(env) == set("PATH HOME USER LANG JOBPOOL_JOB_ID JOBPOOL_ATTEMPT EXTRA".split())
    assert (env["JOBPOOL_JOB_ID"], env["JOBPOOL_ATTEMPT"]) == (str(job["id"]), "1")
    assert daemon.client.run("descriptors")["stdout"].split() == ["0", "1", "2", "3"]
    masks = daemon.client.run("signals")["stdout"].split()[1::2]
    assert [int(mask, 16) & 0x7FFFFFFF for mask in masks] == [0, 0]  # glibc owns 32 and 33


def test_the_working_folder(daemons: Daemons, scratch: Path) -> None:
    tasks = {"own": {"command": ["pwd"]}, "callers": {"command": ["pwd"], "cwd": "caller"}}
    daemon = daemons.start(tasks=tasks)
    odd = os.fsencode(scratch) + b"/\xff odd"
    os.mkdir(odd)
    assert daemon.client.run("own", cwd="/")["stdout"] == f"{daemon.folder}\n"
    daemon.client.call("pause", pool="default")
    job = daemon.client.submit("callers", cwd=to_wire(odd))
    assert daemon.restart().output(job) == odd + b"\n"
    failure = daemon.client.run("callers", cwd=f"{scratch}/gone")["failure"]
    assert failure["kind"] == "spawn" and "gone" in failure["message"]


def test_field_case_11_a_long_argument_is_refused_and_stdin_takes_it(daemon: Daemon) -> None:
    text = "x" * 200_000
    error = daemon.client.refused("submit", task="sh", args={"script": text})
    assert "stdin" in error.message and daemon.client.jobs() == []
    assert daemon.client.run("sh", {"script": "wc -c"}, stdin=text)["stdout"] == "200000\n"


def test_stdin_is_exact_and_need_not_be_read(daemon: Daemon) -> None:
    data = os.urandom(2 << 20)
    daemon.client.call("pause", pool="default")
    job = daemon.client.submit("sh", {"script": "cat"}, stdin=to_wire(data))
    client = daemon.restart()
    assert client.output(job) == data
    assert client.run("true", stdin=to_wire(data))["state"] == "succeeded"
    assert client.run("sh", {"script": "cat"})["stdout"] == ""


def test_field_case_08_a_job_ends_with_its_main_process(daemons: Daemons) -> None:
    client = daemons.start(pool={"core_size": 1}).client
    job = client.run("sh", {"script": "sleep 60 & echo $!; exit 0"})
    assert job["state"] == "succeeded" and not processes.alive(int(job["stdout"]))
    assert client.run("true")["state"] == "succeeded"


@pytest.mark.parametrize("in_process", [False, True])
def test_a_plugin_gives_a_result_or_an_error(daemons: Daemons, in_process: bool) -> None:
    tasks = {
        name: {"plugin": DEMO_PLUGIN, "function": name, "in_process": in_process}
        for name in ("echo", "fail", "checksum")
    }
    daemon = daemons.start(tasks=tasks)
    args = {"text": "é\0\n😀", "x": 0.1, "big": 2**62, "nested": [{"a": None}, True]}
    echo = daemon.client.run("echo", args)
    assert echo["result"] == args
    assert daemon.client.run("checksum", stdin="abc")["result"]["bytes"] == 3
    assert daemon.client.run("fail")["failure"]["kind"] == "error"
    assert [line["hook"] for line in daemon.errors()] == ["after_execute"]
    assert daemon.restart().get(echo["id"])["result"] == args


def test_a_plugin_crash_is_uncaught_and_its_worker_is_replaced(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 1})
    crash, after = daemon.client.call_many("run", [{"task": "crash"}, {"task": "false"}])
    assert (crash["failure"]["kind"], crash["failure"]["signal"]) == ("crash", signal.SIGSEGV)
    first, second = daemon.errors()
    assert (first["job"], first["hook"], first["signal"]) == (crash["id"], "uncaught", 11)
    assert "crash" in str(first["backtrace"])
    assert second["job"] == after["id"] and second["thread"] != first["thread"]
    daemon.client.await_pool(pool_size=1, completed_task_count=2)


def test_a_runner_that_dies_takes_its_jobs_tree_along(daemon: Daemon) -> None:
    script = "setsid sleep 99 & echo $! $$ > pids; kill -KILL $PPID; wait"
    job = daemon.client.run("sh", {"script": script})
    assert job["failure"]["kind"] == "crash"
    assert not any(
        processes.alive(int(pid)) for pid in (daemon.folder / "pids").read_text().split()
    )
    assert [line["hook"] for line in daemon.errors()] == ["uncaught"]


def test_a_runner_that_dies_while_idle_costs_no_job(daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 1})
    for task in ("true", "noop"):
        daemon.client.run(task)
        for runner in processes.descendants(daemon.pid):
            processes.kill(runner)
        assert daemon.client.run(task)["state"] == "succeeded"
    assert daemon.errors() == []

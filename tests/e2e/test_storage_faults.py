"""A full disk, a failed write and a failed sync, at each write in turn."""

import errno
import resource
import signal

import pytest

from support import Daemon, Daemons, Gates, Json, eventually
from support.faults import ALWAYS, KILL, Fault, Faults, inject

TABLE_LEAF = 13  # the first byte of such a page in SQLite's file format
LEDGER = {"shell": 'echo "$name" >> starts; exit 1', "params": {"name": "string"}}


def start(daemons: Daemons, **config: Json) -> tuple[Daemon, Faults]:
    daemon = daemons.create(**config)
    faults = inject(daemon)
    return daemon.start(), faults


def storage(daemon: Daemon) -> str:
    return str(daemon.client.call("stats")["daemon"]["storage"])


def await_health(daemon: Daemon) -> None:
    eventually(lambda: storage(daemon) == "ok", "the store to recover")


def strike_one_job(daemon: Daemon, fault: Fault, name: str) -> Json:
    """Submits a job, and mends the disk once the fault has struck. Returns the reply."""
    client = daemon.client
    reply = client.reply(client.send("submit", task="ledger", args={"name": name}, label=name))
    if "result" in reply:
        eventually(lambda: fault.hits or client.state(reply["result"]["id"]) == "failed")
    fault.disarm()
    await_health(daemon)
    return reply


def assert_promises(daemon: Daemon, replies: dict[str, Json]) -> None:
    jobs = {job["label"]: daemon.client.wait(job["id"]) for job in daemon.client.jobs()}
    starts = (daemon.folder / "starts").read_text().split()
    assert len(starts) == len(set(starts)) and set(starts) <= set(jobs)
    for name, reply in replies.items():
        if "result" in reply:
            assert jobs[name]["id"] == reply["result"]["id"]
        elif "error" in reply:
            assert reply["error"]["data"]["reason"] == "storage"
            assert name not in jobs or reply["error"]["data"]["outcome"] == "unknown"
    assert sorted(line["job"] for line in daemon.errors()) == [job["id"] for job in jobs.values()]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "call, error, count",
    [
        ("store_write", errno.ENOSPC, ALWAYS),
        ("store_write", errno.EIO, 1),
        ("store_sync", errno.EIO, ALWAYS),
    ],
    ids=["full disk", "failed write", "failed sync"],
)
def test_a_fault_at_each_write_keeps_the_promises(
    daemons: Daemons, call: str, error: int, count: int
) -> None:
    daemon, faults = start(daemons, tasks={"ledger": LEDGER})
    fault: Fault = getattr(faults, call)
    replies: dict[str, Json] = {}
    while not replies or fault.hits:
        name = str(len(replies))
        fault.arm(error, skip=len(replies), count=count)
        reply = replies[name] = strike_one_job(daemon, fault, name)
        if "result" in reply:
            assert daemon.client.wait(reply["result"]["id"])["failure"]["kind"] == "exit"
        else:
            outcome = reply["error"]["data"]["outcome"]
            assert outcome == ("unknown" if call == "store_sync" else "not_saved")
    assert "error" in replies["0"] and sum("result" in reply for reply in replies.values()) > 1
    daemon.restart(signal.SIGKILL)
    assert_promises(daemon, replies)


@pytest.mark.heavy
@pytest.mark.parametrize("call", ["store_write", "store_sync"])
def test_dying_at_each_write_keeps_the_promises(daemons: Daemons, call: str) -> None:
    daemon, faults = start(daemons, tasks={"ledger": LEDGER})
    fault: Fault = getattr(faults, call)
    replies: dict[str, Json] = {}
    while not replies or fault.hits:
        name, client = str(len(replies)), daemon.client
        fault.arm(KILL, skip=len(replies), count=1)
        replies[name] = {}
        try:
            submit = client.send("submit", task="ledger", args={"name": name}, label=name)
            replies[name] = client.reply(submit)
            client.wait(replies[name]["result"]["id"])
        except ConnectionError:
            pass
        fault.disarm()
        client = daemon.restart(signal.SIGKILL)
        client.call_many("wait", [{"id": job["id"]} for job in client.jobs()])
    assert len(replies) > 2
    assert_promises(daemon, replies)


def test_on_a_full_disk_queries_go_on_and_no_outcome_is_dropped(
    daemons: Daemons, gates: Gates
) -> None:
    daemon, faults = start(daemons, pool={"core_size": 1})
    client = daemon.client
    old = client.run("false")["id"]
    running, queued = (client.submit("gate", gates.args(name)) for name in "ab")
    gates.await_start("a")
    faults.store_write.arm(errno.ENOSPC)
    for method in ("submit", "run"):
        error = client.refused(method, task="true", key="k")
        assert (error.reason, error.data["outcome"]) == ("storage", "not_saved")
    assert "full" in storage(daemon) or "space" in storage(daemon)
    gates.release("a", status=3)
    client.await_pool(completed_task_count=2)
    hits = faults.store_write.hits
    eventually(lambda: faults.store_write.hits > hits, "another try")
    assert [job["id"] for job in client.jobs()] == [old, running, queued]
    assert client.state(running) == "running" and client.output(old) == b""
    assert "store" in client.get(running)["waiting_for"]
    assert gates.started() == ["a"]

    faults.store_write.disarm()
    assert client.wait(running)["exit_code"] == 3
    gates.release("b")
    assert client.wait(queued)["state"] == "succeeded"
    assert "duplicate" not in client.run("true", key="k") and storage(daemon) == "ok"
    assert [line["job"] for line in daemon.errors()] == [old, running]


def test_a_resend_with_a_key_settles_an_unknown_outcome(daemons: Daemons) -> None:
    daemon, faults = start(daemons, tasks={"ledger": LEDGER})
    request = {"task": "ledger", "args": {"name": "a"}, "key": "k"}
    faults.store_sync.arm(errno.EIO)
    for sent in daemon.client.send_many("submit", [request] * 2):
        assert daemon.client.error(sent).reason == "storage"
    faults.store_sync.disarm()
    await_health(daemon)
    assert daemon.client.call("run", **request)["failure"]["kind"] == "exit"
    assert len(daemon.restart(signal.SIGKILL).jobs()) == 1
    assert (daemon.folder / "starts").read_text() == "a\n"


def test_a_stop_on_a_full_disk_ends_and_loses_no_job(daemons: Daemons, gates: Gates) -> None:
    daemon, faults = start(daemons, pool={"core_size": 1})
    running, queued = daemon.client.submit("gate", gates.args("a")), daemon.client.submit("true")
    gates.await_start("a")
    faults.store_write.arm(errno.ENOSPC)
    daemon.send_signal(signal.SIGQUIT)
    assert daemon.await_exit() in (0, 1)
    faults.store_write.disarm()
    assert daemon.start().client.wait(queued)["state"] == "succeeded"
    assert [(line["job"], line["kind"]) for line in daemon.errors()] == [(running, "interrupted")]


def test_a_first_start_on_a_full_disk_spoils_nothing(daemons: Daemons) -> None:
    for skip in (0, 1, 3, 8):
        daemon = daemons.create()
        faults = inject(daemon)
        faults.store_write.arm(errno.ENOSPC, skip=skip)
        assert daemon.start_fails() == 1 and "damaged" not in daemon.log()
        faults.store_write.disarm()
        assert daemon.start().client.run("true")["state"] == "succeeded"


def test_output_that_cannot_be_written_is_reported_as_cut(daemons: Daemons) -> None:
    daemon, faults = start(daemons)
    faults.output_write.arm(errno.ENOSPC, skip=1)
    job = daemon.client.run("sh", {"script": "seq 300000"})
    assert faults.output_write.hits and job["exit_code"] == 0 and job["output_truncated"]
    whole = "".join(f"{n}\n" for n in range(1, 300001)).encode()
    assert whole.startswith(daemon.client.output(job["id"]))


def test_a_limit_on_file_size_is_a_failed_write_and_not_a_fatal_signal(daemon: Daemon) -> None:
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    assert daemon.client.refused("submit", task="true", stdin="x" * (2 << 20)).reason == "storage"
    await_health(daemon)
    assert daemon.client.run("true")["state"] == "succeeded"


@pytest.mark.parametrize("method", ["cancel", "retry"])
def test_a_change_that_cannot_be_saved_is_not_acknowledged(daemons: Daemons, method: str) -> None:
    daemon, faults = start(daemons)
    client = daemon.client
    job = (
        client.submit("false", delay_ms=10**7)
        if method == "cancel"
        else client.run("false")["id"]
    )
    faults.store_write.arm(errno.ENOSPC)
    error = client.refused(method, id=job)
    assert (error.reason, error.data["outcome"]) == ("storage", "unknown")
    faults.store_write.disarm()
    done = client.wait(job)
    assert daemon.restart(signal.SIGKILL).get(job) == done


def test_a_refused_pipeline_leaves_no_trace(daemons: Daemons, gates: Gates) -> None:
    daemon, faults = start(
        daemons,
        pool={"core_size": 1, "queue_capacity": 1, "rejection": "caller_runs"},
        tasks={"one": gates.task(max_concurrent=1)},
    )
    client = daemon.client
    parent = client.submit("true", delay_ms=10**7)
    faults.store_write.arm(errno.ENOSPC)
    each: list[Json] = [
        *[{"task": "one", "args": gates.args("a")}] * 2,
        {"task": "true", "after": [parent, parent + 1]},
        {"task": "true", "delay_ms": 1},
        *[{"task": "gate", "args": gates.args("a")}] * 3,
    ]
    for request in client.send_many("submit", each):
        assert client.error(request).reason in ("storage", "unknown_dependency")
    faults.store_write.disarm()
    await_health(daemon)
    gates.release("b")
    assert client.run("one", gates.args("b"))["state"] == "succeeded"
    client.await_pool(waiting=1, queued=0, running=0, succeeded=1, discarded=0, cancelled=0)
    assert len(daemon.restart(signal.SIGKILL).jobs()) == 2
    assert gates.started() == ["b"] and daemon.errors() == []


def test_damage_found_while_serving_is_an_error_and_not_a_missing_job(daemon: Daemon) -> None:
    each = [{"task": "noop", "key": str(n), "args": {"a": "needle" * 20}} for n in range(300)]
    job = daemon.client.call_many("run", each)[0]["id"]
    daemon.stop()
    store = bytearray(daemon.store.read_bytes())
    for page in range(4096, len(store), 4096):
        if store[page] == TABLE_LEAF and b"needle" in store[page : page + 4096]:
            store[page] = 0xFF
            break
    daemon.store.write_bytes(store)
    client = daemon.start().client
    for error in (
        client.refused("get", id=job),
        client.refused("list", limit=1000),
        client.refused("submit", **each[0]),
        client.refused("submit", task="true", after=job),
    ):
        assert error.reason == "storage" and ".recover" in error.message

"""A client that misbehaves costs the others nothing."""

import json
import resource
import socket
import threading
from contextlib import suppress
from time import sleep

import pytest

from support import DEMO_PLUGIN, Daemon, Daemons, Gates, eventually, processes, scaled

QUICK = {"plugin": DEMO_PLUGIN, "function": "noop", "in_process": True, "idempotent": True}


def await_connections(daemon: Daemon, count: int) -> None:
    def now() -> int:
        return int(daemon.client.call("stats")["daemon"]["connections"])

    eventually(lambda: now() == count, f"{count} connections")


def test_a_byte_at_a_time(daemon: Daemon) -> None:
    slow = daemon.connect()
    request = slow.request("run", task="echo", args={"a": "é€"})
    for byte in json.dumps(request, ensure_ascii=False).encode() + b"\n":
        slow.write(bytes([byte]))
        daemon.client.pool()
    assert slow.result(request["id"])["result"] == {"a": "é€"}


def test_clients_that_vanish_leave_nothing_behind(daemon: Daemon, gates: Gates) -> None:
    job = daemon.client.submit("gate", gates.args("a"))
    gates.await_start("a")
    cursor = daemon.client.call("errors")["cursor"]
    descriptors = processes.descriptor_count(daemon.pid)
    for half_close in (False, True) * 10:
        client = daemon.connect()
        client.send("subscribe")
        client.send("wait", id=job, timeout_ms=10**7)
        client.send("output", id=job, follow=True)
        client.send("errors", after=cursor, follow=True)
        client.write_messages([[client.request("wait", id=job), client.request("stats")]])
        client.call("stats")
        client.write(b'{"jsonrpc":"2.0","method":"submit","params":{"task":"true"')
        if half_close:
            client.socket.shutdown(socket.SHUT_WR)
            client.error(None)
        client.close()
    await_connections(daemon, 1)
    eventually(lambda: processes.descriptor_count(daemon.pid) <= descriptors)
    gates.release("a", status=1)
    assert daemon.client.wait(job)["state"] == "failed" and len(daemon.client.jobs()) == 1


def test_requests_sent_just_before_a_close_are_carried_out(daemon: Daemon) -> None:
    client = daemon.connect()
    client.send_many("run", [{"task": "noop"}] * 100)
    client.close()
    daemon.client.await_pool(succeeded=100)


@pytest.mark.parametrize("policy", ["block", "caller_runs"])
def test_a_held_client_that_vanishes_is_freed(daemons: Daemons, gates: Gates, policy: str) -> None:
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 0, "rejection": policy})
    holder = daemon.client.submit("gate", gates.args("a"))
    held = daemon.connect()
    held.send_many("submit", [{"task": "gate", "args": gates.args("a")}] * 2)
    await_connections(daemon, 2)
    held.close()
    await_connections(daemon, 1)
    gates.release("a", jobs=3)
    daemon.client.wait(holder)
    assert daemon.client.run("true")["state"] == "succeeded"


@pytest.mark.parametrize("unread_reply", [False, True])
def test_field_case_09_a_client_killed_in_wait_leaves_the_daemon_idle(
    daemon: Daemon, unread_reply: bool
) -> None:
    job = daemon.client.submit("true", delay_ms=10**7)
    waiter = daemon.connect()
    waiter.send("wait", id=job)
    waiter.call("stats")
    if unread_reply:  # which makes the close a reset
        waiter.send("stats")
        eventually(waiter.has_input)
    waiter.close()
    await_connections(daemon, 1)

    def activity() -> list[str]:
        """The main thread's time on a CPU and its count of wake-ups."""
        return processes.read(daemon.pid, "stat").split()[13:15] + [
            processes.status(daemon.pid, "voluntary_ctxt_switches")
        ]

    def rests() -> bool:
        before = activity()
        sleep(0.3)
        return activity() == before

    eventually(rests, "the daemon to rest")


@pytest.mark.heavy
@pytest.mark.parametrize("line", [b"junk\n", b'{"jsonrpc":"2.0","method":"stats"}\n', b"\n"])
def test_others_are_served_during_an_endless_flood(daemon: Daemon, line: bytes) -> None:
    flooder = daemon.connect()

    def flood() -> None:
        with suppress(OSError):
            while True:
                flooder.socket.sendall(line * 10_000)

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        assert all(daemon.client.run("noop")["state"] == "succeeded" for _ in range(10))
    finally:
        flooder.socket.shutdown(socket.SHUT_RDWR)
        thread.join()
    flooder.close()
    await_connections(daemon, 1)


def test_a_slow_reader_gets_every_reply(daemon: Daemon) -> None:
    job = daemon.client.run("echo", {"a": "x" * 100_000})["id"]
    slow = daemon.connect()
    requests = slow.send_many("get", [{"id": job}] * 400)
    slow.socket.shutdown(socket.SHUT_WR)
    daemon.client.run("true")
    assert [reply["id"] for reply in slow.read_to_end() if "result" in reply] == requests


def test_a_client_that_never_reads_does_not_hold_up_a_stop(daemon: Daemon) -> None:
    job = daemon.client.run("echo", {"a": "x" * 1_000_000})["id"]
    deaf = daemon.connect()
    deaf.send_many("get", [{"id": job}] * 10)
    eventually(deaf.has_input)
    daemon.stop()


@pytest.mark.heavy
def test_a_subscriber_that_never_reads_is_dropped_and_slows_no_job(daemons: Daemons) -> None:
    daemon = daemons.start(tasks={"quick": QUICK})
    deaf = daemon.connect()
    deaf.call_many("subscribe", [{}] * 10)
    for _ in range(3):  # each makes 30 notifications of a megabyte
        assert daemon.client.run("quick", {"a": "x" * 1_000_000})["state"] == "succeeded"
    with deaf.socket.makefile("rb") as stream:
        last = json.loads(stream.readlines()[-1])
    assert last["id"] is None and last["error"]["data"]["limit"] == "unread_bytes"


@pytest.mark.heavy
def test_ten_thousand_connections_with_jobs_flowing(daemons: Daemons) -> None:
    count = scaled(10_000)
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count + 2000:
        pytest.skip("the hard limit on descriptors is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    daemon = daemons.create(tasks={"quick": QUICK})
    daemon.wrapper = ["prlimit", "--nofile=1024:"]
    daemon.start()
    clients = [daemon.connect() for _ in range(count)]
    runs = [client.send("run", task="quick") for client in clients]
    assert all(client.result(run)["state"] == "succeeded" for client, run in zip(clients, runs))
    await_connections(daemon, count + 1)
    assert daemon.client.run("sh", {"script": "ulimit -n"})["stdout"] == "1024\n"


@pytest.mark.heavy
def test_a_slow_reader_gets_every_reply_that_falls_due_at_once(daemon: Daemon) -> None:
    daemon.client.call("pause", pool="default")
    job = daemon.client.submit("noop", {"a": "x" * 500_000})
    slow = daemon.connect()
    waits = slow.send_many("wait", [{"id": job}] * scaled(160))
    slow.call("stats")
    daemon.client.call("resume", pool="default")
    daemon.client.wait(job)
    assert all(slow.result(wait)["state"] == "succeeded" for wait in waits)

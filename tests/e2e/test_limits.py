"""Input past each limit gets a refusal that names it, from a daemon under a 512 MiB cap."""

import itertools
import json
from contextlib import suppress

import pytest

from support import (
    SANITIZED,
    TEST_PLUGIN,
    Client,
    Daemon,
    Daemons,
    Gates,
    Json,
    RpcError,
    eventually,
    processes,
    scaled,
)

MIB = 1 << 20
FAR = 10**7


def start_capped(daemons: Daemons, **config: Json) -> Daemon:
    daemon = daemons.create(**config)
    daemon.wrapper = [] if SANITIZED else ["prlimit", f"--as={512 * MIB}"]
    return daemon.start()


@pytest.fixture
def daemon(daemons: Daemons) -> Daemon:
    return start_capped(daemons)


def assert_too_large(error: RpcError, word: str) -> None:
    assert error.reason == "too_large" and word in error.data["limit"].lower()


def echo(args: bytes) -> bytes:
    return (
        b'{"jsonrpc":"2.0","id":1,"method":"run","params":{"task":"echo","args":{"a":%s}}}\n' % args
    )


def refusal(client: Client, line: bytes) -> RpcError:
    client.write(line)
    error = RpcError(client.read_message()["error"])
    assert client.run("true")["state"] == "succeeded"
    return error


def test_request_size(daemon: Daemon) -> None:
    client = daemon.client
    job = client.run("sh", {"script": "wc -c"}, stdin="x" * (16 * MIB - 200))
    assert int(job["stdout"]) == 16 * MIB - 200
    assert_too_large(refusal(client, echo(b'"%s"' % (b"x" * 16 * MIB))), "request")


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_an_endless_line_is_not_kept(daemon: Daemon) -> None:
    client = daemon.connect()
    with suppress(ConnectionError):
        for _ in range(600):
            client.write(b"x" * MIB)
    assert_too_large(client.error(None), "request")
    assert daemon.client.run("true")["state"] == "succeeded"


def test_nesting(daemon: Daemon) -> None:
    daemon.client.write(echo(b"[" * 60 + b"]" * 60))
    assert daemon.client.result(1)["state"] == "succeeded"
    assert daemon.client.run("echo", {"a": '\\"[' * 1000})["state"] == "succeeded"
    for depth in (64, 1_000_000):
        assert_too_large(refusal(daemon.client, echo(b"[" * depth + b"]" * depth)), "json_shape")


def test_values_in_a_request(daemon: Daemon) -> None:
    assert_too_large(refusal(daemon.client, echo(b"[%s{}]" % (b"{}," * 5_000_000))), "json_shape")


def test_batch_length(daemon: Daemon) -> None:
    client = daemon.client
    batch = [client.request("get", id=1) for _ in range(10_000)]
    client.write_messages([batch])
    assert len(client.read_message()) == 10_000
    batch.append(client.request("submit", task="noop"))
    assert_too_large(refusal(client, json.dumps(batch).encode() + b"\n"), "batch")
    assert client.jobs(task="noop") == []


@pytest.mark.heavy
def test_replies_held_for_a_batch(daemon: Daemon) -> None:
    client = daemon.client
    job = client.submit("echo", {"a": "x" * MIB}, delay_ms=FAR)
    gets = [client.request("get", id=job) for _ in range(40)]
    client.write_messages([[*gets, client.request("submit", task="true")]])
    replies = sorted(client.read_message(), key=lambda reply: int(reply["id"]))
    assert ["result" in reply for reply in replies] == [True] * 31 + [False] * 9 + [True]
    assert_too_large(RpcError(replies[31]["error"]), "batch_reply_bytes")
    assert len(client.get(job)["args"]["a"]) == MIB


def test_names_and_dependencies(daemon: Daemon) -> None:
    client = daemon.client
    job = client.submit("true", label="x" * 1024, key="x" * 1024)
    for name in ("label", "key"):
        error = client.refused("submit", task="true", **{name: "é" * 513})
        assert error.reason == "too_large" and name in error.message
    line = json.dumps({**client.request("stats"), "id": "x" * 1025}).encode() + b"\n"
    assert "1024" in refusal(client, line).message
    assert_too_large(client.refused("submit", task="true", after=[job] * 100_001), "dependencies")


def test_subscriptions(daemon: Daemon) -> None:
    daemon.client.call_many("subscribe", [{}] * 16)
    assert_too_large(daemon.client.refused("subscribe"), "subscriptions")


def connect_and_wait(daemon: Daemon, job: int, times: int) -> Client:
    """Returns once that many requests are in flight on a new connection."""
    client = daemon.connect()
    client.write(b'{"jsonrpc":"2.0","id":0,"method":"wait","params":{"id":%d}}\n' % job * times)
    client.call("stats")
    assert not client.has_input()
    return client


@pytest.mark.heavy
def test_open_requests(daemon: Daemon) -> None:
    job = daemon.client.submit("true", delay_ms=FAR)
    client = connect_and_wait(daemon, job, 100_000)
    assert client.refused("wait", id=job).data["limit"] == "open_requests"
    client.close()
    assert daemon.client.call("cancel", id=job)["state"] == "cancelled"


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_open_requests_in_all(daemon: Daemon) -> None:
    job = daemon.client.submit("true", delay_ms=FAR)
    greedy = [connect_and_wait(daemon, job, 50_000) for _ in range(10)]
    assert_too_large(greedy[0].refused("wait", id=job), "open_requests_in_all")
    modest = connect_and_wait(daemon, job, 16)
    assert_too_large(modest.refused("wait", id=job), "open_requests_in_all")
    assert daemon.client.run("true")["state"] == "succeeded"
    greedy.pop().close()
    eventually(lambda: bool(daemon.client.call("stats")["daemon"]["connections"] == 11))
    assert modest.run("true")["state"] == "succeeded"
    for client in greedy:
        client.close()


def test_bytes_held_by_queued_jobs(daemons: Daemons) -> None:
    daemon = start_capped(daemons, max_queued_bytes="4MiB")
    request = {"task": "true", "stdin": "x" * 1_000_000, "delay_ms": FAR}
    jobs = daemon.client.call_many("submit", [request] * 4)
    assert_too_large(daemon.client.refused("submit", **request), "max_queued_bytes")
    assert_too_large(daemon.restart().refused("submit", **request), "max_queued_bytes")
    daemon.client.call("cancel", id=jobs[0]["id"])
    daemon.client.call("submit", **request)


@pytest.mark.unsanitized
@pytest.mark.parametrize("extra", ["none", "delay_ms", "after", "key", "priority"])
def test_tiny_jobs_count_as_queued_bytes(daemons: Daemons, extra: str) -> None:
    limit = 12 * MIB
    daemon = start_capped(daemons, max_queued_bytes=f"{limit}B")
    client, numbers = daemon.client, itertools.count(1)
    client.call("pause", pool="default")
    parents = [client.submit("true") for _ in range(3)]
    before = processes.memory(daemon.pid)

    def request(number: int) -> Json:
        values = {"delay_ms": FAR, "after": parents, "key": str(number), "priority": number}
        return {"task": "true", **({extra: values[extra]} if extra in values else {})}

    with pytest.raises(RpcError) as refusal:
        while next(numbers) < limit / 100:
            client.call_many("submit", map(request, itertools.islice(numbers, 500)))
    assert_too_large(refusal.value, "max_queued_bytes")
    assert limit / 2 < processes.memory(daemon.pid) - before < limit + 4 * MIB  # the store's cache


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_the_default_for_queued_bytes_fits_the_cap(daemon: Daemon) -> None:
    request = daemon.client.request("submit", task="true", stdin="x" * 8 * MIB, delay_ms=FAR)
    line = json.dumps(request).encode() + b"\n"
    for _ in range(64):
        daemon.client.write(line)
        if "error" in (reply := daemon.client.read_message()):
            break
    assert_too_large(RpcError(reply["error"]), "max_queued_bytes")
    assert daemon.restart().jobs()


def test_connections(daemons: Daemons) -> None:
    daemon = start_capped(daemons, max_connections=3)
    clients = [daemon.client, daemon.connect(), daemon.connect()]
    extra = daemon.connect()
    assert_too_large(extra.error(None), "max_connections")
    assert extra.read_to_end() == []
    clients.pop().close()
    eventually(lambda: bool(daemon.client.call("stats")["daemon"]["connections"] == 2))
    assert daemon.connect().run("true")["state"] == "succeeded"


def test_caller_threads(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(pool={"core_size": 1, "queue_capacity": 0, "rejection": "caller_runs"})
    request = {"task": "gate", "args": gates.args("a")}
    clients = [daemon.connect() for _ in range(70)]
    runs = [client.send("run", **request) for client in clients]
    gates.await_start("a", 65)
    assert daemon.client.pool()["running"] == 65
    gates.release("a", jobs=70)
    for client, run in zip(clients, runs):
        reply = client.reply(run)
        assert "result" in reply or "caller" in reply["error"]["message"]


@pytest.mark.heavy
@pytest.mark.parametrize("shape", ["pipeline", "batch", "waits"])
def test_unread_replies(daemon: Daemon, shape: str) -> None:
    """Small requests ask for a gigabyte of replies, and nobody reads them."""
    daemon.client.call("pause", pool="default")
    job = daemon.client.submit("echo", {"a": "x" * MIB})
    client = daemon.connect()
    requests = [
        client.request("wait" if shape == "waits" else "get", id=job) for _ in range(scaled(1000))
    ]
    messages: Json = [requests] if shape == "batch" else requests
    client.socket.sendall("".join(json.dumps(message) + "\n" for message in messages).encode())
    daemon.client.call("stats")
    daemon.client.call("resume", pool="default")
    assert daemon.client.wait(job)["state"] == daemon.client.run("true")["state"] == "succeeded"
    client.close()


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_a_list_of_large_jobs_is_paged(daemon: Daemon) -> None:
    for _ in range(6):
        daemon.client.run("echo", {"a": "x" * 2 * MIB})
    page = daemon.client.call("list")
    assert page["more"] and len(page["jobs"]) < 6 == len(daemon.client.jobs())


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_a_page_of_long_errors_ends_early(daemons: Daemons) -> None:
    tasks = {"mixed": {"plugin": TEST_PLUGIN, "function": "mixed", "idempotent": True}}
    client = start_capped(daemons, tasks=tasks).client
    start = client.call("errors")["cursor"]
    client.call_many("run", [{"task": "mixed", "args": {"fail": "x" * 4000}}] * 4500)
    latest = client.call("errors", limit=4500)
    assert latest["more"] and len(latest["errors"]) < 4500
    first = client.call("errors", limit=4500, after=start)
    rest = client.call("errors", limit=4500, after=first["cursor"])
    assert rest["errors"] and len(first["errors"]) + len(rest["errors"]) == 4500


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_unfinished_requests_on_many_connections(daemon: Daemon) -> None:
    daemon.client.call("stats")
    clients = [daemon.connect() for _ in range(40)]
    for client in clients:
        with suppress(ConnectionError):
            client.write(b"x" * 15 * MIB)
    assert daemon.client.run("true")["state"] == "succeeded"
    refused = [client for client in clients if client.has_input()]
    assert {client.error(None).data["limit"] for client in refused} == {"buffered_bytes"}


@pytest.mark.parametrize(
    "config, limit",
    [
        ({"pool": {"max_size": 32_769}}, "32768"),
        ({"tasks": {"t": {"shell": "#" * (120 * 1024 + 1)}}}, "122880"),
        ({"tasks": {"t": {"shell": ":", "params": {f"p{n}": "int" for n in range(257)}}}}, "256"),
    ],
    ids=["workers", "script", "params"],
)
def test_sizes_in_the_config(daemon: Daemon, daemons: Daemons, config: Json, limit: str) -> None:
    too_large = daemons.create(**config).config
    daemon.config.update(pools=too_large["pools"], tasks=too_large["tasks"])
    with pytest.raises(RpcError, match=rf"\b{limit}\b"):
        daemon.reload()
    assert daemon.client.run("true")["state"] == "succeeded"

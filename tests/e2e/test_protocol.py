"""JSON-RPC framing, errors, and the shape of a job."""

import json
import re
import socket

import pytest

from support import Client, Daemon, Daemons, Gates, Json

STATS = b'{"jsonrpc":"2.0","id":"next","method":"stats"}\n'


def assert_connection_goes_on(client: Client) -> None:
    client.write(STATS)
    reply = client.read_message()
    assert reply["id"] == "next" and "pools" in reply["result"]


def test_a_bad_line_gets_its_error_and_the_connection_goes_on(daemon: Daemon) -> None:
    expected = {
        (-32700, "parse_error"): [
            b"hello",
            b'{"jsonrpc":"2.0","id":1,"method":"stats"',
            b'{"jsonrpc":"2.0","id":1,"method":"stats"} trailing',
            b'{"jsonrpc":"2.0","id":1,"method":"\xff\xfe"}',
            b'{"jsonrpc":"2.0","id":1,"method":"\\ud800"}',
            b'{"jsonrpc":"2.0","id":1,"method":"stats","method":"shutdown"}',
            b'{"jsonrpc":"2.0","id":1,\0"method":"stats"}',
            b"\xc3",
        ],
        (-32600, "invalid_request"): [
            b"1",
            b"null",
            b'"stats"',
            b"[]",
            b"{}",
            b'{"id":1,"method":"stats"}',
            b'{"jsonrpc":"1.0","id":1,"method":"stats"}',
            b'{"jsonrpc":"2.0","id":1}',
            b'{"jsonrpc":"2.0","id":1,"method":7}',
            b'{"jsonrpc":"2.0","id":{},"method":"stats"}',
            b'{"jsonrpc":"2.0","id":true,"method":"stats"}',
        ],
        (-32601, "unknown_method"): [
            b'{"jsonrpc":"2.0","id":1,"method":"stat"}',
            b'{"jsonrpc":"2.0","id":1,"method":""}',
            b'{"jsonrpc":"2.0","id":1,"method":"shutdown\\u0000x"}',
        ],
        (-32602, "invalid_params"): [b'{"jsonrpc":"2.0","id":1,"method":"get","params":[1]}'],
    }
    client = daemon.client
    for wanted, lines in expected.items():
        for line in lines:
            client.write(line + b"\n")
            error = client.read_message()["error"]
            assert (error["code"], error["data"]["reason"]) == wanted, line
            assert error["message"]
            assert_connection_goes_on(client)


def test_a_bad_param_is_named_and_makes_no_job(daemon: Daemon) -> None:
    job = daemon.client.run("true")["id"]
    good: Json = {"submit": {"task": "true"}, "wait": {"id": job}, "output": {"id": job}}
    bad: list[tuple[str, str, list[Json]]] = [
        ("submit", "task", [None, 7, ["true"]]),
        ("submit", "args", [[], "x", 1]),
        ("submit", "priority", [1.5, "high", 2**31, 2**32 + 1, -(2**31) - 1]),
        ("submit", "delay_ms", [-1, "soon", 2**63 - 1]),
        ("submit", "run_at", ["tomorrow", "2030-02-30T00:00:00Z", "2030-01-01T00:00:00", 5]),
        ("submit", "after", ["x", [None], [[job]], {}]),
        ("submit", "cwd", ["relative", 7, "/a\0b"]),
        ("submit", "stdin", [7, {"base64": "!!!"}, {"hex": "00"}]),
        ("submit", "label", [7, []]),
        ("submit", "key", [[], {}]),
        ("submit", "priorty", [1]),
        ("get", "id", [None, "one", 1.5, []]),
        ("wait", "timeout_ms", [-1, "long"]),
        ("output", "stream", ["stdin", 1]),
        ("output", "offset", [-1]),
        ("output", "follow", ["maybe"]),
        ("list", "state", ["done"]),
        ("list", "limit", [-1, "all"]),
        ("subscribe", "state", ["done"]),
        ("errors", "since", ["yesterday"]),
        ("errors", "after", ["not a cursor"]),
        ("stats", "verbose", [True]),
        ("pause", "pool", [7]),
    ]
    for method, name, values in bad:
        for value in values:
            error = daemon.client.refused(method, **{**good.get(method, {}), name: value})
            assert error.code == -32602 and name in error.message, (method, name, value)
    both = daemon.client.refused("submit", task="true", delay_ms=1, run_at="2030-01-01T00:00:00Z")
    assert both.reason == "invalid_params"
    assert [found["id"] for found in daemon.client.jobs()] == [job]


def test_unknown_names_have_their_own_reasons(daemon: Daemon) -> None:
    client = daemon.client
    job = client.run("true")["id"]
    error = client.refused("submit", task="ehco")
    assert error.reason == "unknown_task" and "echo" in error.message
    assert client.refused("submit", task="true\0x").code == -32602
    assert client.refused("pause", pool="nowhere").reason == "unknown_pool"
    for method in ("get", "wait", "cancel", "retry", "output"):
        assert client.refused(method, id=job + 2**32).reason == "not_found"


def test_request_ids_come_back_as_sent(daemon: Daemon) -> None:
    for sent in (0, -1, 2**53 + 1, 1.5, "", 'a"\\\n\0é😀', None):
        for method, params in (("tasks", {}), ("run", {"task": "noop"})):
            request = {"jsonrpc": "2.0", "id": sent, "method": method, "params": params}
            daemon.client.write_messages([request])
            reply = daemon.client.read_message()
            assert reply["id"] == sent and "result" in reply


def test_null_params_count_as_absent(daemon: Daemon) -> None:
    names = "args stdin cwd label priority delay_ms run_at key after".split()
    assert daemon.client.call("run", task="true", **dict.fromkeys(names))["state"] == "succeeded"


def test_blank_lines_and_crlf_are_accepted(daemon: Daemon) -> None:
    daemon.client.write(b"\n\r\n  \n" + STATS.replace(b"\n", b"\r\n"))
    assert "result" in daemon.client.read_message()
    assert_connection_goes_on(daemon.client)


def test_a_notification_is_carried_out_and_never_answered(daemon: Daemon) -> None:
    client = daemon.client
    client.write_messages(
        [
            {"jsonrpc": "2.0", "method": "submit", "params": {"task": "true", "label": "a"}},
            {"jsonrpc": "2.0", "method": "submit", "params": {"task": "missing"}},
            {"jsonrpc": "2.0", "method": "missing"},
            [{"jsonrpc": "2.0", "method": "run", "params": {"task": "true", "label": "b"}}],
        ]
    )
    client.socket.shutdown(socket.SHUT_WR)
    assert client.read_to_end() == []
    other = daemon.connect()
    other.await_pool(succeeded=2)
    assert [job["label"] for job in other.jobs()] == ["a", "b"]


def test_a_batch_is_answered_whole_once_its_slowest_ends(daemon: Daemon, gates: Gates) -> None:
    client = daemon.client
    slow = client.request("run", task="gate", args=gates.args("a"))
    quick, bad = client.request("tasks"), client.request("missing")
    client.write_messages([[slow, quick, {"jsonrpc": "2.0", "method": "stats"}, bad, 7, []]])
    gates.await_start("a")
    assert_connection_goes_on(client)
    gates.release("a")
    replies = client.read_message()
    by_id = {reply["id"]: reply for reply in replies}
    assert len(replies) == 5
    assert by_id[slow["id"]]["result"]["state"] == "succeeded"
    assert "gate" in by_id[quick["id"]]["result"]["tasks"]
    assert by_id[bad["id"]]["error"]["code"] == -32601
    assert by_id[None]["error"]["code"] == -32600


def test_a_pipeline_is_admitted_in_order(daemon: Daemon) -> None:
    jobs = daemon.client.call_many("run", ({"task": "echo", "args": {"n": n}} for n in range(2000)))
    assert [job["result"] for job in jobs] == [{"n": n} for n in range(2000)]
    ids = [job["id"] for job in jobs]
    assert ids == sorted(set(ids))


@pytest.mark.parametrize("ending", [b"\n", b""])
def test_a_half_closed_client_gets_its_replies(daemon: Daemon, gates: Gates, ending: bytes) -> None:
    client = daemon.client
    request = client.request("run", task="gate", args=gates.args("a"))
    client.write(STATS + json.dumps(request).encode() + ending)
    client.socket.shutdown(socket.SHUT_WR)
    gates.await_start("a")
    gates.release("a")
    stats, run = client.read_to_end()
    assert stats["id"] == "next" and run["result"]["state"] == "succeeded"


def test_a_job_has_the_documented_fields(daemon: Daemon) -> None:
    label = 'é "x"\n\x1b[31m\'); DROP TABLE jobs; --'
    sent = {"label": label, "key": label, "priority": -7}
    job = daemon.client.wait(daemon.client.submit("sh", {"script": "echo hi"}, **sent))
    expected = {
        **sent,
        "task": "sh",
        "pool": "default",
        "state": "succeeded",
        "attempt": 1,
        "args": {"script": "echo hi"},
        "admitted_by": "core_worker",
        "exit_code": 0,
        "stdout_bytes": 3,
    }
    assert {name: job.get(name) for name in expected} == expected
    times = [job["submitted_at"], job["started_at"], job["ended_at"]]
    assert times == sorted(times)
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", time) for time in times)
    assert daemon.restart().jobs(label=label) == [daemon.client.get(job["id"])] == [job]


def test_wait_returns_the_job_as_it_stands_when_time_is_up(daemon: Daemon, gates: Gates) -> None:
    job = daemon.client.submit("gate", gates.args("a"))
    gates.await_start("a")
    patient = daemon.client.send("wait", id=job, timeout_ms=3_600_000)
    for timeout in (0, 20):
        assert daemon.client.call("wait", id=job, timeout_ms=timeout)["state"] == "running"
    gates.release("a")
    assert daemon.client.result(patient)["state"] == "succeeded"


def test_list_filters_and_pages_over_live_and_finished_jobs(daemons: Daemons) -> None:
    other = {"command": ["true"], "pool": "other"}
    client = daemons.start(pools={"other": {"core_size": 1}}, tasks={"other": other}).client
    ids = []
    for n in range(24):
        task, label = ("true", "false", "other")[n % 3], f"l{n % 2}"
        ids.append(client.submit(task, label=label, delay_ms=3_600_000 if n % 4 == 0 else None))
    jobs = [client.wait(job) if n % 4 else client.get(job) for n, job in enumerate(ids)]
    filters: Json
    for filters in (
        {},
        {"state": "waiting"},
        {"state": "failed"},
        {"state": "running"},
        {"task": "other"},
        {"pool": "default"},
        {"label": "l0"},
        {"label": "l%"},
        {"state": "succeeded", "task": "true", "pool": "default", "label": "l1"},
    ):
        wanted = [job["id"] for job in reversed(jobs) if filters.items() <= job.items()]
        found: list[int] = []
        more = True
        while more:
            page = client.call("list", limit=4, before=found[-1] if found else None, **filters)
            found += [job["id"] for job in page["jobs"]]
            more = page["more"]
            assert more == (len(found) < len(wanted)), filters
        assert found == wanted, filters

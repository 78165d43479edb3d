"""A job's output: live, exact and bounded."""

import os

import pytest

from support import SANITIZED, Daemon, Daemons, Gates, Json, from_wire, processes, scaled, to_wire
from support.disk import disk_use, files


@pytest.mark.parametrize("size", [1, 4096, 65536, 65537, 3 << 20])
def test_both_streams_are_exact_and_survive_a_restart(daemon: Daemon, size: int) -> None:
    data = os.urandom(size)
    job = daemon.client.run("sh", {"script": "tee /dev/stderr"}, stdin=to_wire(data))
    client = daemon.restart()
    for stream in ("stdout", "stderr"):
        assert from_wire(job[stream]) == data[:65536] and job[f"{stream}_bytes"] == size
        assert job.get(f"{stream}_more", False) == (size > 65536)
        assert client.output(job["id"], stream) == data
    middle = client.call("output", id=job["id"], offset=size // 2)
    assert from_wire(middle["data"]) == data[size // 2 :][: 1 << 20]
    beyond = client.call("output", id=job["id"], offset=size + 10)
    assert (beyond["data"], beyond["eof"]) == ("", True)


def test_follow_gives_output_while_the_job_runs(daemons: Daemons, gates: Gates) -> None:
    task = gates.task(r"printf 'caf\xc3'; trap 'printf \\xa9' EXIT")
    client = daemons.start(tasks={"talk": task}).client
    client.call("pause", pool="default")
    job = client.submit("talk", gates.args("a"))
    assert client.call("output", id=job)["eof"] is False
    follow = client.send("output", id=job, follow=True)
    client.call("resume", pool="default")
    first = client.result(follow)
    assert not first["eof"] and not first["truncated"]
    assert from_wire(first["data"]).startswith(b"caf")
    rest = client.send("output", id=job, offset=4, follow=True)
    silent = client.send("output", id=job, stream="stderr", follow=True)
    gates.release("a")
    assert from_wire(client.result(rest)["data"]) == b"\xa9"
    assert client.output(job).decode() == "café"
    assert client.result(silent)["eof"]


def test_raw_output_follows_its_reply(daemon: Daemon) -> None:
    client, data = daemon.client, b"\0\n\xff" * 10000
    job = client.run("sh", {"script": "cat"}, stdin=to_wire(data))["id"]
    raw, stats = client.send("output", id=job, raw=True), client.send("stats")
    assert client.read_bytes(client.result(raw)["size"]) == data
    client.result(stats)
    client.write_messages([[client.request("output", id=job, raw=True)]])
    assert client.read_message()[0]["error"]["code"] == -32602


def test_a_new_attempt_is_read_from_its_start(daemons: Daemons) -> None:
    task = {"shell": "seq $JOBPOOL_ATTEMPT $((20000 / JOBPOOL_ATTEMPT)); exit 1"}
    client = daemons.start(tasks={"count": task}).client
    job = client.run("count")["id"]
    old = client.call("output", id=job)
    client.call("retry", id=job)
    client.wait(job)
    new = client.call("output", id=job, offset=old["next_offset"], attempt=old["attempt"])
    assert (new["attempt"], new["offset"]) == (2, 0)
    assert new["data"].split() == [str(n) for n in range(2, 10001)]


def test_a_job_without_output_costs_no_file(daemon: Daemon) -> None:
    assert daemon.client.output(daemon.client.run("true")["id"]) == b""
    assert files(daemon.state_dir / "output") == []


@pytest.mark.parametrize("limit", [100, 100_000])
@pytest.mark.parametrize("excess", [0, 1, 777_777])
def test_max_output_keeps_head_and_tail_at_their_offsets(
    daemons: Daemons, limit: int, excess: int
) -> None:
    daemon = daemons.start(tasks={"cat": {"command": ["cat"], "max_output": f"{limit}B"}})
    data = os.urandom(limit + excess)
    job = daemon.client.run("cat", stdin=to_wire(data))
    assert job.get("output_truncated", False) == (excess > 0) and job["stdout_bytes"] == len(data)
    assert data.startswith(from_wire(job["stdout"])) and (job.get("stdout_more") or not excess)
    client = daemon.restart()
    kept: list[range] = []
    chunk: Json = {"next_offset": 0, "eof": False}
    while not chunk["eof"]:
        chunk = client.call("output", id=job["id"], offset=chunk["next_offset"])
        start, end = chunk["offset"], chunk["next_offset"]
        assert from_wire(chunk["data"]) == data[start:end] and chunk["truncated"] == (excess > 0)
        kept.append(range(start, end))
    assert 0 in kept[0] and len(data) - 1 in kept[-1] and sum(map(len, kept)) == limit


@pytest.mark.heavy
def test_field_case_17_a_flood_of_output_takes_flat_memory_and_bounded_disk(
    daemons: Daemons,
) -> None:
    size = scaled(500_000_000)
    task = {"shell": f"echo head; head -c {size} /dev/zero; echo tail", "max_output": "4MiB"}
    daemon = daemons.start(tasks={"flood": task})
    job = daemon.client.run("flood")
    assert (job["stdout_bytes"], job["output_truncated"]) == (size + 10, True)
    kept = daemon.client.output(job["id"])
    assert kept.startswith(b"head\n") and kept.endswith(b"tail\n")
    assert disk_use(daemon.state_dir / "output") <= 5 << 20
    for pid in {daemon.pid} | processes.descendants(daemon.pid):
        assert SANITIZED or processes.memory(pid, "VmHWM") < 64 << 20

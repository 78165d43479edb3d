"""Three daemons and three NATS nodes, with one of each kind of process killed under load."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from nats_support import Fleet, Server, fleet_in, needs_nats
from support import PATIENCE, Daemons, Gates, Json, eventually, start_program
from support.programs import SANITIZER_REPORT

pytestmark = needs_nats

IN_FULL = "JOBPOOL_NATS_JOBS" in os.environ
JOBS = int(os.environ.get("JOBPOOL_NATS_JOBS", 400))
WORKERS = 4


def leader_of(fleet: Fleet, stream: str) -> Server:
    info = fleet.wire().query(f"STREAM.INFO.jobpool-{stream}")
    assert info["config"]["num_replicas"] == 3
    return next(server for server in fleet.servers if server.name == info["cluster"]["leader"])


def start_bulk(fleet: Fleet, task: str) -> "subprocess.Popen[bytes]":
    inputs = fleet.scratch / f"{task}.in"
    inputs.write_text("".join(f"{task}-{number}\n" for number in range(JOBS // 2)))
    words = ["submit", *fleet.connection, task, "--each", "name", "--wait", "--json"]
    out, err = (inputs.with_suffix(suffix) for suffix in (".out", ".err"))
    with inputs.open("rb") as stdin, out.open("wb") as stdout, err.open("wb") as stderr:
        return start_program(
            "jobpool-nats", *words, cwd=fleet.scratch, stdin=stdin, stdout=stdout, stderr=stderr
        )


@pytest.mark.heavy
@pytest.mark.parametrize("stream", ["records", "jobs"] if IN_FULL else ["records"])
def test_every_job_has_one_outcome_and_none_starts_twice(
    scratch: Path, daemons: Daemons, gates: Gates, stream: str, capsys: pytest.CaptureFixture[str]
) -> None:
    """The node that is killed leads `stream`."""
    ledger = scratch / "starts"
    ledger.touch()
    task: Json = {"shell": f'echo "$name" >> {ledger}; sleep 0.02', "params": {"name": "string"}}
    tasks = {"once": task, "safe": {**task, "idempotent": True}}
    hosts = [daemons.create(pool={"core_size": WORKERS}) for _ in range(3)]
    for host in hosts:
        host.config["tasks"] = {**tasks, "gate": gates.task()}
        host.write_config()
        host.start().client.call("pause", pool="default")

    def await_starts(share: float) -> None:
        """Only a standstill runs out of patience."""

        def count() -> int:
            return ledger.read_bytes().count(b"\n")

        while (before := count()) < share * JOBS:
            eventually(lambda: count() > before, "another job to start")

    with fleet_in(scratch) as fleet:
        fleet.add_cluster()
        bridges = [fleet.create_bridge(host, "--lost-after", "2s").spawn() for host in hosts]
        for bridge in bridges:
            bridge.await_ready()
        victim = leader_of(fleet, stream)
        wire = fleet.wire(next(server for server in fleet.servers if server is not victim))

        # One long job on each host, so that every kill is sure to hit something.
        pinned = []
        for number, host in enumerate(hosts):
            host.client.call("resume", pool="default")
            pinned.append(fleet.submit("gate", **gates.args(number)))
            gates.await_start(number)
            host.client.call("pause", pool="default")
        bulks = [start_bulk(fleet, name) for name in tasks]
        for host in hosts:
            host.client.call("resume", pool="default")

        await_starts(0.1)
        hosts[0].kill()
        await_starts(0.2)
        hosts[0].start()
        await_starts(0.3)
        bridges[1].kill()
        await_starts(0.5)
        bridges[1].start()
        await_starts(0.6)
        victim.kill()
        await_starts(0.8)
        victim.start()
        await_starts(0.95)
        gates.release(1)
        gates.release(2)
        assert {bulk.wait(2 * PATIENCE) for bulk in bulks} <= {0, 1}
        wire.await_empty_queue()
        assert wire.await_outcome(pinned[0])["failure"]["kind"] == "interrupted"
        assert gates.started() == ["0", "1", "2"]
        long_jobs = [wire.await_outcome(job)["state"] for job in pinned]
        info = wire.query("STREAM.INFO.jobpool-records", subjects_filter="jobpool.outcome.*")

    starts, ids, ends = Counter(ledger.read_text().split()), set(), Counter[str]()
    for name in tasks:
        complaints = (scratch / f"{name}.err").read_text()
        assert not SANITIZER_REPORT.search(complaints), complaints
        jobs = [json.loads(line) for line in (scratch / f"{name}.out").read_text().splitlines()]
        assert sorted(job["line"] for job in jobs) == list(range(1, JOBS // 2 + 1)), complaints
        for job in jobs:
            ids.add(job["id"])
            started = starts[f"{name}-{job['line'] - 1}"]
            end = job["failure"]["kind"] if job["state"] == "failed" else job["state"]
            ends[end] += 1
            assert end == "succeeded" or (name, end) == ("once", "interrupted"), job
            assert started >= 1 or end == "interrupted", job
            assert started <= 1 or name == "safe", job
    assert len(ids) == JOBS
    assert info["state"]["subjects"] == {f"jobpool.outcome.{job}": 1 for job in [*ids, *pinned]}
    if IN_FULL:
        with capsys.disabled():
            reruns = sum(count > 1 for count in starts.values())
            print(f"{dict(ends)}; idempotent jobs run again: {reruns}; long jobs: {long_jobs}")

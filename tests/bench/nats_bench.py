"""How jobpool-nats scales, and how fast one bridge can go. Run it as `make bench-nats`.

Each run has a fresh nats-server and fresh daemons. The queue is filled while the pools are paused,
and the clock runs from their resumption until the queue is empty, which is after the last outcome
has been recorded.
"""

import argparse
import io
import statistics
import tempfile
import time
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from nats_support import Fleet
from support import DEMO_PLUGIN, Daemons, Gates, Json


def rate(hosts: int, workers: int, task: Json, jobs: int) -> float:
    """In jobs a second."""
    with ExitStack() as cleanup:
        cleanup.enter_context(redirect_stdout(io.StringIO()))  # the processes' logs
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="jp-")))
        maker = Daemons(scratch, cleanup.enter_context(Gates(scratch / "gates")), cleanup)
        pool = {"core_size": workers, "prestart": True}
        daemons = [maker.start(pool=pool, tasks={"work": task}) for _ in range(hosts)]
        fleet = Fleet(scratch, cleanup)
        fleet.add_server()
        for daemon in daemons:
            daemon.client.call("pause", pool="default")
            fleet.serve(daemon)
        wire = fleet.wire()
        for _ in range(jobs):
            wire.publish("work", b"{}")

        start = time.monotonic()
        for daemon in daemons:
            daemon.client.call("resume", pool="default")
        while wire.api("STREAM.INFO.jobpool-jobs")["state"]["messages"]:
            time.sleep(0.01)
        elapsed = time.monotonic() - start

        succeeded = sum(daemon.client.pool()["succeeded"] for daemon in daemons)
        assert succeeded == jobs, f"{succeeded} of {jobs} jobs succeeded"
    return jobs / elapsed


def report(name: str, rates: list[float]) -> float:
    median = statistics.median(rates)
    print(f"{name:52}{median:9,.1f} jobs/s  ({min(rates):,.1f} to {max(rates):,.1f})", flush=True)
    return median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each case; the median is shown")
    parser.add_argument("--sleeping-jobs", type=int, default=800)
    parser.add_argument("--noop-jobs", type=int, default=20000)
    options = parser.parse_args()
    runs = range(options.runs)

    sleep = {"command": ["sleep", "0.1"]}
    pairs = [[rate(hosts, 4, sleep, options.sleeping_jobs) for hosts in (1, 4)] for _ in runs]
    one = report("sleep 0.1, 1 daemon of 4 workers", [pair[0] for pair in pairs])
    four = report("sleep 0.1, 4 daemons of 4 workers", [pair[1] for pair in pairs])
    print(f"{'four daemons against one':52}{four / one:9.2f}x", flush=True)

    noop = {"plugin": DEMO_PLUGIN, "function": "noop", "in_process": True}
    for workers in (2, 64):
        rates = [rate(1, workers, noop, options.noop_jobs) for _ in runs]
        report(f"no-op plugin, 1 bridge, {workers} workers", rates)


if __name__ == "__main__":
    main()

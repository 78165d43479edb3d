"""The benchmarks with a fixed target. Each takes the scale and yields its figures."""

import itertools
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

import rig
from rig import FAIL, IN_PROCESS, NOOP, Figure
from support import REPOSITORY, Daemon, Json, RpcError, processes, start_program

MIB = 2**20


def within(what: str, seconds: float, limit: float) -> Figure:
    return Figure(what, rig.duration(seconds), f"under {rig.duration(limit)}", seconds < limit)


def wake_ups(daemon: Daemon, when: str) -> Figure:
    def switches() -> int:
        family = {daemon.pid} | processes.descendants(daemon.pid)
        threads = [thread for pid in family for thread in processes.threads(pid)]
        return sum(int(processes.status(each, "voluntary_ctxt_switches")) for each in threads)

    time.sleep(1)  # for the last commit
    before = switches()
    time.sleep(3)
    count = switches() - before
    return Figure(f"Wake-ups in 3 s, {when}", str(count), "0", count == 0)


def idle(scale: float) -> Iterator[Figure]:
    tasks = {"noop": NOOP, "true": {"command": rig.TRUE}}
    starts = []
    for _ in range(9):
        with rig.configured(tasks) as daemon:
            starts.append(rig.start_serving(daemon))
    yield within("From exec to the first reply, on an empty store", median(starts), 0.02)
    with rig.serving(tasks) as daemon:
        yield wake_ups(daemon, "after the start")
        memory = processes.memory(daemon.pid) / MIB
        yield Figure("Resident memory", f"{memory:.1f} MiB", "under 8 MiB", memory < 8)
        rig.drive(daemon, "noop", rig.sized(1000, scale))
        yield wake_ups(daemon, "after some jobs")


def flood(scale: float) -> Iterator[Figure]:
    for method in ("run", "submit"):
        options = ["--in-flight=10000", *["--submit"] * (method == "submit")]
        with rig.serving({"noop": IN_PROCESS}) as daemon, ThreadPoolExecutor() as threads:
            jobs = rig.sized(500_000, scale)
            load = threads.submit(rig.drive, daemon, "noop", jobs, *options)
            latencies: list[float] = []
            while not load.done() or len(latencies) < 2:
                watch = rig.Stopwatch()
                daemon.client.call("stats")
                latencies.append(watch.seconds())
                time.sleep(0.001)
            load.result()
        what = f"`stats` at the 99th percentile, beside 10,000 `{method}` requests in flight"
        yield within(what, quantiles(latencies, n=100, method="inclusive")[98], 0.01)


def was_pruned(daemon: Daemon, job: int) -> bool:
    try:
        return not daemon.client.get(job)
    except RpcError as error:
        return error.reason == "not_found"


def aged(scale: float) -> Iterator[Figure]:
    jobs, sample = rig.sized(5_000_000, scale), rig.sized(500_000, scale)
    with rig.serving({"noop": IN_PROCESS}) as daemon:
        fresh = rig.drive(daemon, "noop", sample)["rate"]
    # Too small for that many jobs, so that pruning has to keep pace however fast they come.
    with rig.serving({"noop": IN_PROCESS}, max_history=f"{jobs * 32 // MIB + 1}MiB") as daemon:
        first = daemon.client.run("noop")["id"]
        rig.drive(daemon, "noop", jobs)
        assert was_pruned(daemon, first), "nothing was pruned"
        later = rig.drive(daemon, "noop", sample)["rate"]
    measured = f"{later:,.0f}/s, {later / fresh:.0%} of a fresh store's {fresh:,.0f}/s"
    yield Figure(f"`run` after {jobs:,} jobs, while pruning", measured, "80%", later >= 0.8 * fresh)


def backlog(scale: float) -> Iterator[Figure]:
    jobs = rig.sized(1_000_000, scale)
    with rig.serving({"noop": NOOP}, {"queue_capacity": "unbounded"}) as daemon:
        before = processes.memory(daemon.pid)
        rig.queue_up(daemon, jobs)
        each = (processes.memory(daemon.pid) - before) / jobs
        yield Figure(f"Memory per job, {jobs:,} queued", f"{each:.0f} B", "300 B", each <= 300)
        yield within("From exec to the first reply, after `kill -9`", rig.recover(daemon, jobs), 3)


def history(scale: float) -> Iterator[Figure]:
    """Two halves that share no task, pool or label, so that many pairs of filters match much alone
    and nothing together. The only failure is the oldest job."""
    half = rig.sized(500_000, scale)
    tasks = {"a": IN_PROCESS, "b": {**IN_PROCESS, "pool": "other"}, "fail": FAIL}
    choices = {
        "state": ("succeeded", "failed", "queued"),
        "task": ("a", "b", "fail"),
        "pool": ("default", "other"),
        "label": ("a", "b", "unused"),
    }
    with rig.serving(tasks, pools={"default": {}, "other": {}}) as daemon:
        oldest = daemon.client.run("fail")["id"]
        for task in "ab":
            rig.drive(daemon, task, half, "--label", task)
        client = daemon.restart()

        def timed(method: str, params: Json) -> float:
            watch = rig.Stopwatch()
            client.call(method, **params)
            return watch.seconds()

        def typical(method: str, params: Json) -> float:
            return median(timed(method, params) for _ in range(3))

        yield within(f"`get`, {2 * half:,} in history", typical("get", {"id": oldest}), 0.01)
        filters = [
            {name: value for name, value in zip(choices, values) if value}
            for values in itertools.product(*(("", *values) for values in choices.values()))
        ]
        seconds, index = max((typical("list", each), i) for i, each in enumerate(filters))
        worst = " ".join(f"{name}={value}" for name, value in filters[index].items()) or "none"
        yield within(f"`list`, the slowest of {len(filters)} filters ({worst})", seconds, 0.01)


def resident(scale: float) -> Iterator[Figure]:
    params = {"n": "int", "text": {"type": "string", "default": "three short words"}}
    example = str(REPOSITORY / "daemon/runner/demo/resident.py")
    script = "import json, sys; print(json.dumps({'words': len(sys.argv[-1].split())}))"
    tasks = {
        "resident": {"resident": [sys.executable, example], "params": params},
        "command": {"command": [sys.executable, "-c", script, "--", "$text"], "params": params},
    }
    with rig.serving(tasks) as daemon:
        slow = rig.drive(daemon, "command", rig.sized(200, scale))["rate"]
        fast = rig.drive(daemon, "resident", rig.sized(20_000, scale))["rate"]
    what = "The example resident task against starting Python for each job"
    measured = f"{fast:,.0f}/s against {slow:,.0f}/s: {fast / slow:.0f}x"
    yield Figure(what, measured, "50x", fast >= 50 * slow)


def stream_through_cli(daemon: Daemon, size: int) -> float:
    words = ("--socket", daemon.socket, "run", "all", f"size={size}")
    watch = rig.Stopwatch()
    with start_program("jobpool", *words, cwd=daemon.folder, stdin=subprocess.DEVNULL) as run:
        received = int(subprocess.check_output(["wc", "--bytes"], stdin=run.stdout))
        assert (run.wait(), received) == (0, size), (run.returncode, received)
    return watch.seconds()


def output(scale: float) -> Iterator[Figure]:
    size = rig.sized(10**9, scale)
    zeros = {"command": ["head", "-c", "$size", "/dev/zero"], "params": {"size": "int"}}

    def speed(what: str, seconds: float) -> Figure:
        rate = size / seconds / 1e6
        return Figure(f"{size / 1e6:,.0f} MB {what}", f"{rate:,.0f} MB/s", "500 MB/s", rate >= 500)

    with rig.serving({"all": {**zeros, "max_output": f"{size // MIB + 1}MiB"}, "cut": zeros}) as d:
        stream_through_cli(d, size // 10)
        small = processes.memory(d.pid, "VmHWM") / MIB
        yield speed("kept whole, through `jobpool run` into a pipe", stream_through_cli(d, size))
        watch = rig.Stopwatch()
        assert d.client.run("cut", {"size": size})["stdout_bytes"] == size
        yield speed("under the default `max_output`", watch.seconds())
        large = processes.memory(d.pid, "VmHWM") / MIB
    measured = f"{large:.1f} MiB, against {small:.1f} MiB for a tenth"
    yield Figure("The daemon's peak memory", measured, "within 4 MiB", large - small <= 4)


BENCHMARKS: dict[str, Callable[[float], Iterator[Figure]]] = {
    benchmark.__name__: benchmark
    for benchmark in (idle, flood, aged, backlog, history, resident, output)
}

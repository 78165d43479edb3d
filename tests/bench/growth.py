"""Each feature at its usual size and at ten times that. A case takes the size, and times its steps
with `with timed("what"):`. Linear work then takes ten times as long, and quadratic work a hundred.
"""

import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import NamedTuple

import rig
from rig import FAIL, IN_PROCESS, NOOP, Figure
from support import Client, Daemon, Json

WORST_RATIO = 20  # room for noise, caches and logarithms
WINDOW = 1000
TASKS = {"noop": NOOP, "fail": FAIL}


class Timings:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, what: str) -> Iterator[None]:
        watch = rig.Stopwatch()
        yield
        self.seconds[what] = watch.seconds()


def pipeline(client: Client, method: str, each: Iterable[Json]) -> Iterator[Json]:
    """Yields the results, a window at a time, so that the client's memory stays out of the time."""
    rest = iter(each)
    while window := list(itertools.islice(rest, WINDOW)):
        yield from client.call_many(method, window)


def submit(daemon: Daemon, each: Iterable[Json], task: str = "noop") -> list[int]:
    requests = ({"task": task, **params} for params in each)
    return [job["id"] for job in pipeline(daemon.client, "submit", requests)]


def submit_each(daemon: Daemon, task: str, jobs: int, *options: str, status: int = 0) -> None:
    lines = rig.numbered_lines(jobs)
    rig.cli(daemon, "submit", task, "--each", "n", *options, stdin=lines, status=status)


def submit_singly(daemon: Daemon, option: str, values: Iterable[object]) -> None:
    for value in values:
        rig.cli(daemon, "submit", "noop", f"{option}={value}")


@contextmanager
def paused(daemon: Daemon) -> Iterator[None]:
    daemon.client.call("pause", pool="default")
    yield
    daemon.client.call("resume", pool="default")


def shuffled(count: int) -> list[int]:
    return random.Random(count).sample(range(count), count)


def run_both_ways(task: Json, jobs: int, timed: Timings, state: str) -> None:
    with rig.serving({"task": task}) as daemon, timed("socket"):
        submit(daemon, [{}] * jobs, "task")
        rig.await_outcome(daemon.client, jobs, state)
    with rig.serving({"task": task}) as daemon, timed("CLI"):
        submit_each(daemon, "task", jobs, "--wait", status=int(state != "succeeded"))
        rig.await_outcome(daemon.client, jobs, state)


def failures(jobs: int, timed: Timings) -> None:
    run_both_ways(FAIL, jobs, timed, "failed")


def retries(jobs: int, timed: Timings) -> None:
    run_both_ways({**FAIL, "retries": 3, "backoff": "1ms"}, jobs, timed, "failed")


def attempts(count: int, timed: Timings) -> None:
    task = {**FAIL, "retries": count, "backoff": "1ms", "max_backoff": "1ms"}
    with rig.serving({"fail": task}) as daemon, timed("socket"):
        assert daemon.client.run("fail")["attempt"] == count + 1


def keys(jobs: int, timed: Timings) -> None:
    keyed = [{"key": f"key-{number}"} for number in shuffled(jobs)]
    with rig.serving(TASKS) as daemon:
        with timed("socket, new"):
            first = submit(daemon, keyed)
            rig.await_outcome(daemon.client, jobs)
        with timed("socket, sent again"):
            assert submit(daemon, keyed) == first
        with timed("CLI, a process for every hundredth"):
            submit_singly(daemon, "--key", (params["key"] for params in keyed[::100]))
        rig.await_outcome(daemon.client, jobs)


def priorities(jobs: int, timed: Timings) -> None:
    values = shuffled(jobs)
    with rig.serving(TASKS) as daemon:
        with paused(daemon):
            with timed("socket, queued"):
                submit(daemon, ({"priority": value} for value in values))
            with timed("CLI, a process for every hundredth"):
                submit_singly(daemon, "--priority", values[::100])
        with timed("executed"):
            rig.await_outcome(daemon.client, jobs + len(values[::100]))


def delays(jobs: int, timed: Timings) -> None:
    with rig.serving(TASKS) as daemon:
        with timed("socket, accepted"):
            submit(daemon, ({"delay_ms": 3_600_000 + 10 * number} for number in shuffled(jobs)))
        with timed("CLI, accepted"):
            submit_each(daemon, "noop", jobs, "--delay=1h")
        assert daemon.client.pool()["waiting"] == 2 * jobs
    with rig.serving(TASKS) as daemon:
        due = time.time() + 1.5 * timed.seconds["socket, accepted"] + 0.1
        submit(daemon, [{"run_at": datetime.fromtimestamp(due, timezone.utc).isoformat()}] * jobs)
        time.sleep(max(0, due - time.time()))
        with timed("executed, all due at once"):
            rig.await_outcome(daemon.client, jobs)


def chain(jobs: int, timed: Timings) -> None:
    for head, outcome in {"noop": "succeeded", "fail": "failed"}.items():
        with rig.serving(TASKS) as daemon:
            with paused(daemon), timed("socket, accepted"):
                # A pipeline cannot wait for each id, so it guesses them and checks afterwards.
                first = daemon.client.submit(head)
                ids = submit(daemon, ({"after": first + number} for number in range(jobs)))
                assert ids == list(range(first + 1, first + 1 + jobs)), "the ids have gaps"
            with timed(f"all {outcome}"):
                rig.await_outcome(daemon.client, jobs + 1, outcome)


def dependencies(jobs: int, timed: Timings) -> None:
    with rig.serving(TASKS) as daemon:
        with paused(daemon):
            first = daemon.client.submit("noop")
            with timed("socket, all after one"):
                ids = submit(daemon, [{"after": first}] * jobs)
            with timed("socket, one after all"):
                daemon.client.submit("noop", after=ids)
            with timed("CLI, all after one"):
                submit_each(daemon, "noop", jobs, f"--after={first}")
        with timed("executed"):
            rig.await_outcome(daemon.client, 2 * jobs + 2)


def max_concurrent(jobs: int, timed: Timings) -> None:
    with rig.serving({"noop": {**NOOP, "max_concurrent": 1}}) as daemon:
        with paused(daemon):
            with timed("socket, accepted"):
                submit(daemon, [{}] * jobs)
            with timed("CLI, accepted"):
                submit_each(daemon, "noop", jobs)
        with timed("both lots executed"):
            rig.await_outcome(daemon.client, 2 * jobs)


def arguments(size: int, timed: Timings) -> None:
    jobs, text = 100, "x" * size
    with rig.serving(TASKS) as daemon:
        with timed(f"socket, {jobs} jobs"):
            submit(daemon, [{"args": {"text": text}}] * jobs)
            rig.await_outcome(daemon.client, jobs)
        lines = f"{text}\n".encode() * jobs
        with timed(f"CLI, {jobs} jobs"):
            rig.cli(daemon, "submit", "noop", "--each", "text", "--wait", stdin=lines)


def connections(count: int, timed: Timings) -> None:
    with rig.serving(TASKS) as daemon:
        with timed("socket, each connects and runs 5 jobs"):
            clients = [daemon.connect() for _ in range(count)]
            for _ in range(5):
                for client, request in [(one, one.send("run", task="noop")) for one in clients]:
                    assert client.result(request)["state"] == "succeeded"
        with timed("CLI, 10 jobs for each idle connection"):
            submit_each(daemon, "noop", 10 * count, "--wait")


def fill_pool(task: Json, count: int, timed: Timings) -> None:
    with rig.serving({"noop": task}, {"core_size": count}) as daemon:
        with timed("socket, started and given 20 jobs each"):
            rig.drive(daemon, "noop", 20 * count, "--in-flight", count)
        assert daemon.client.pool()["pool_size"] == count
        with timed("CLI, 20 jobs each"):
            submit_each(daemon, "noop", 20 * count, "--wait")
        with timed("stopped"):
            daemon.stop()


def workers(count: int, timed: Timings) -> None:
    fill_pool(IN_PROCESS, count, timed)


def runners(count: int, timed: Timings) -> None:
    fill_pool(NOOP, count, timed)


def tasks(count: int, timed: Timings) -> None:
    names = [f"task{number}" for number in range(count)]
    with rig.configured({name: IN_PROCESS for name in names}) as daemon:
        timed.seconds["started"] = rig.start_serving(daemon)
        with timed("socket, a job of each"):
            submit(daemon, ({"task": name} for name in names))
            rig.await_outcome(daemon.client, count)
        with timed("socket, `tasks`, `stats`, `metrics` and `reload`"):
            for method in ("tasks", "stats", "metrics", "reload"):
                daemon.client.call(method)
        with timed("CLI, `tasks` and `stats`"):
            rig.cli(daemon, "tasks")
            rig.cli(daemon, "stats")


def listing(jobs: int, timed: Timings) -> None:
    with rig.serving(TASKS) as daemon:
        rig.drive(daemon, "noop", jobs, "--submit")
        with timed("socket"):
            assert len(daemon.client.jobs()) == jobs
        with timed("CLI"):
            assert rig.cli(daemon, "list", f"--limit={jobs}").count(b"\n") >= jobs


def errors(jobs: int, timed: Timings) -> None:
    page = rig.sized(jobs, 0.1)  # the whole log would pass the limit on a page's bytes
    with rig.serving(TASKS) as daemon:
        oldest = submit(daemon, [{}] * jobs, "fail")[0]
        rig.await_outcome(daemon.client, jobs, "failed")
        client = daemon.restart()  # by which time every line is written
        with timed("socket, the last tenth"):
            assert len(client.call("errors", limit=page)["errors"]) == page
        with timed("socket, a search for the oldest"):
            assert len(client.call("errors", job=oldest)["errors"]) == 1
        with timed("socket, the summary"):
            assert client.call("errors", summary=True)["causes"][0]["count"] == jobs
        with timed("CLI, the last tenth"):
            assert rig.cli(daemon, "errors", f"--limit={page}").count(b"\n") >= page


def subscribe(jobs: int, timed: Timings) -> None:
    with rig.serving(TASKS) as daemon, timed("socket, every change of state"):
        daemon.client.call("subscribe")
        for start in range(0, jobs, WINDOW):
            pending = set(submit(daemon, [{}] * min(WINDOW, jobs - start)))
            while pending:
                if (job := daemon.client.notification())["state"] == "succeeded":
                    pending.remove(job["id"])


@contextmanager
def queued(jobs: int) -> Iterator[tuple[Daemon, list[int]]]:
    """Yields the ids in no order. They are taken to be consecutive; the caller's count tells."""
    with rig.serving(TASKS, {"queue_capacity": "unbounded"}) as daemon:
        rig.queue_up(daemon, jobs)
        newest = daemon.client.call("list", limit=1)["jobs"][0]["id"]
        yield daemon, [newest - number for number in shuffled(jobs)]


def cancel(jobs: int, timed: Timings) -> None:
    with queued(jobs) as (daemon, ids), timed("socket"):
        for job in pipeline(daemon.client, "cancel", ({"id": job} for job in ids)):
            assert job["state"] == "cancelled"
    with queued(jobs) as (daemon, ids), timed("CLI, 50,000 ids to a process"):
        rest = iter(ids)
        while words := list(itertools.islice(rest, 50_000)):
            rig.cli(daemon, "cancel", *words)
        rig.await_outcome(daemon.client, jobs, "cancelled")


def recovery(jobs: int, timed: Timings) -> None:
    with queued(jobs) as (daemon, _):
        timed.seconds["serving again after `kill -9`"] = rig.recover(daemon, jobs)


class Case(NamedTuple):
    run: Callable[[int, Timings], None]
    usual: int
    unit: str


CASES = {
    "failures": Case(failures, 10_000, "failing jobs"),
    "retries": Case(retries, 2_500, "jobs with 3 retries"),
    "attempts": Case(attempts, 200, "retries of one job"),
    "keys": Case(keys, 10_000, "keys"),
    "priorities": Case(priorities, 10_000, "priorities"),
    "delays": Case(delays, 10_000, "delayed jobs"),
    "chain": Case(chain, 10_000, "jobs in a chain"),
    "dependencies": Case(dependencies, 10_000, "dependants"),
    "max-concurrent": Case(max_concurrent, 10_000, "jobs behind `max_concurrent: 1`"),
    "arguments": Case(arguments, 100_000, "bytes of arguments"),
    "connections": Case(connections, 1_000, "connections"),
    "workers": Case(workers, 500, "workers"),
    "runners": Case(runners, 50, "workers with runners"),
    "tasks": Case(tasks, 1_000, "tasks"),
    "list": Case(listing, 10_000, "listed jobs"),
    "errors": Case(errors, 10_000, "logged errors"),
    "subscribe": Case(subscribe, 10_000, "watched jobs"),
    "cancel": Case(cancel, 100_000, "cancelled jobs"),
    "recovery": Case(recovery, 100_000, "queued jobs"),
}


def measure(case: Case, scale: float) -> Iterator[Figure]:
    size, usual, tenfold = rig.sized(case.usual, scale), Timings(), Timings()
    case.run(size, usual)
    case.run(10 * size, tenfold)
    for step, small in usual.seconds.items():
        large = tenfold.seconds[step]
        yield Figure(
            f"{size:,} and {10 * size:,} {case.unit}: {step}",
            f"{rig.duration(small)} and {rig.duration(large)}: {large / small:.1f}x",
            f"under {WORST_RATIO}x",
            large / small < WORST_RATIO,
        )

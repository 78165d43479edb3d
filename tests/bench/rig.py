"""What the benchmarks share: scratch folders, a daemon, timed programs and the printed report."""

import argparse
import io
import json
import os
import platform
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

from support import DEMO_PLUGIN, PATIENCE, Client, Daemon, Json, start_program
from support.programs import Word

NOOP: Json = {"plugin": DEMO_PLUGIN, "function": "noop", "idempotent": True}
IN_PROCESS: Json = {**NOOP, "in_process": True}
FAIL: Json = {**NOOP, "function": "fail"}
# With exactly one argument, true would load its locale to look for --help.
TRUE = ["/bin/true", "--"]


class Figure(NamedTuple):
    what: str
    measured: str
    target: str = ""
    met: bool = False


def parser_for(description: str | None, names: Collection[str]) -> argparse.ArgumentParser:
    def known(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(names)}")
        return name

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", type=known, default=names, help=" ".join(names))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size (1)")
    parser.add_argument(
        "--scratch", type=Path, default="/var/tmp", help="a folder on a real disk (/var/tmp)"
    )
    return parser


def prepare(scratch: Path) -> str:
    """Directs every scratch folder there, and describes the machine."""
    filesystem = first_line("findmnt", "--noheadings", "--output=FSTYPE", f"--target={scratch}")
    if filesystem in ("tmpfs", "ramfs"):
        sys.exit(f"{scratch} is in memory, where a sync costs nothing; choose another --scratch")
    tempfile.tempdir = str(scratch.resolve())
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()}), "
        f"{memory:.0f} GiB, Linux {platform.release()}, {filesystem}; "
        f"load average {os.getloadavg()[0]:.1f} at the start."
    )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="jobpool-bench-") as folder:
        yield Path(folder)


@contextmanager
def configured(tasks: Json, pool: Json = {}, **top: Json) -> Iterator[Daemon]:
    """A daemon on an empty store, not yet started. What is not named has its default."""
    with scratch_folder() as folder:
        daemon = Daemon(folder / "d", {"pools": {"default": pool}, "tasks": tasks, **top})
        try:
            yield daemon
        finally:
            with redirect_stdout(io.StringIO()):
                daemon.close()


@contextmanager
def serving(tasks: Json, pool: Json = {}, **top: Json) -> Iterator[Daemon]:
    with configured(tasks, pool, **top) as daemon:
        yield daemon.start()


def poll(probe: Callable[[], object], what: str, patience: float = PATIENCE) -> None:
    """Keeps a short, even pace, since the wait may be part of a timing."""
    deadline = time.monotonic() + patience
    while not probe():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.0005)


def start_serving(daemon: Daemon) -> float:
    """Starts it, and returns the seconds until it answered a request."""

    def answers() -> Json:
        assert daemon.running(), daemon.log()
        with suppress(FileNotFoundError, ConnectionRefusedError):
            return daemon.client.call("stats")

    watch = Stopwatch()
    daemon.spawn()
    poll(answers, "the daemon to answer")
    return watch.seconds()


def queue_up(daemon: Daemon, jobs: int) -> None:
    """Pauses the pool and submits jobs of the task noop."""
    daemon.client.call("pause", pool="default")
    drive(daemon, "noop", jobs, "--submit", "--no-wait")


def recover(daemon: Daemon, jobs: int) -> float:
    """Kills it with that many jobs queued, and returns the seconds that the next start takes."""
    daemon.kill()
    seconds = start_serving(daemon)
    pool = daemon.client.pool()
    found = sum(pool[state] for state in ("waiting", "queued", "running", "succeeded"))
    assert found == jobs, f"{found} of {jobs} jobs came back"
    return seconds


def await_outcome(client: Client, jobs: int, state: str = "succeeded") -> None:
    """Waits until the pool has no more to do, and checks how that many jobs ended."""

    def finished() -> bool:
        pool = client.pool()
        return not (pool["waiting"] or pool["queued"] or pool["running"])

    poll(finished, "the jobs to end", patience=4 * PATIENCE)
    assert (count := client.pool()[state]) == jobs, f"{count} of {jobs} jobs {state}"


def installed(name: str) -> str:
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or sys.exit(f"{name} is not installed; see docs/performance.md")


def first_line(name: str, *words: str) -> str:
    return subprocess.check_output([installed(name), *words], text=True).strip().splitlines()[0]


def execute(
    folder: Path,
    program: str,
    *words: Word,
    stdin: bytes = b"",
    env: Mapping[str, str] = {},
    status: int = 0,
) -> bytes:
    """Runs a program, given by its path or its place in the build, and returns its stdout."""
    with start_program(program, *words, cwd=folder, env=env) as process:
        try:
            stdout, stderr = process.communicate(stdin)
        finally:
            process.kill()
    assert process.returncode == status, f"{program} exited {process.returncode}: {stderr[-999:]!r}"
    return stdout


def cli(daemon: Daemon, *words: Word, stdin: bytes = b"", status: int = 0) -> bytes:
    env = {"JOBPOOL_SOCKET": str(daemon.socket)}
    return execute(daemon.folder, "jobpool", *words, stdin=stdin, env=env, status=status)


def drive(daemon: Daemon, task: str, jobs: int, *options: Word) -> Json:
    """The load driver's figures."""
    words: list[Word] = ["jobpool", daemon.socket, "--task", task, "--jobs", jobs, *options]
    return json.loads(execute(daemon.folder, "bench/load", *words))


def sized(size: int, scale: float) -> int:
    return max(1, round(size * scale))


def numbered_lines(count: int) -> bytes:
    return b"".join(b"%d\n" % number for number in range(count))


class Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()

    def seconds(self) -> float:
        return time.perf_counter() - self._start


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def print_line(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*titles: str) -> None:
    print_line(titles)
    print("|" + "---|" * len(titles))

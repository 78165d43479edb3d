"""One timed run of each system, on a fresh server. Each returns its figures: `rate`, and where
single jobs are timed, `p50_us` and `p99_us`. A job that does not succeed raises an error."""

import json
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import rig
from support import BUILD, Json, start_program
from support.programs import Word

JAVA = os.environ.get("JAVA", "java")
PROCESS_WORKERS = 2


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def listens(address: Path | int) -> bool:
    is_port = isinstance(address, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as probe:
        return probe.connect_ex(("127.0.0.1", address) if is_port else str(address)) == 0


def drive_peer(
    folder: Path, name: str, address: Path | int, server: Sequence[Word], *options: Word
) -> Json:
    program, log = rig.installed(str(server[0])), folder / "log"
    with log.open("wb") as output, start_program(
        program, *server[1:], cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
    ) as process:
        try:
            rig.poll(lambda: process.poll() is not None or listens(address), f"{name} to listen")
            assert process.poll() is None, log.read_text()
            return json.loads(rig.execute(folder, "bench/load", name, address, *options))
        finally:
            process.kill()


def load_options(jobs: int, in_flight: int, workers: int) -> list[Word]:
    return ["--jobs", jobs, "--in-flight", in_flight, "--workers", workers]


def gearman(jobs: int, in_flight: int, workers: int, threads: int) -> Json:
    with rig.scratch_folder() as folder:
        port = free_port()
        server = f"gearmand --listen=127.0.0.1 --port={port} --threads={threads} --backlog=1024"
        server += " --worker-wakeup=1 --config-file=/dev/null --log-file=stderr --pid-file=pid"
        options = load_options(jobs, in_flight, workers)
        return drive_peer(folder, "gearman", port, server.split(), *options)


def redis(jobs: int, in_flight: int, workers: int) -> Json:
    with rig.scratch_folder() as folder:
        server = "redis-server --port 0 --unixsocket sock --appendonly yes --appendfsync always"
        options = load_options(jobs, in_flight, workers)
        return drive_peer(
            folder, "redis", folder / "sock", [*server.split(), "--save", ""], *options
        )


def beanstalkd(jobs: int, in_flight: int, workers: int) -> Json:
    with rig.scratch_folder() as folder:
        server = "beanstalkd -l unix:sock -b . -f0"
        options = load_options(jobs, in_flight, workers)
        return drive_peer(folder, "beanstalkd", folder / "sock", server.split(), *options)


def jobpool(jobs: int, in_flight: int, workers: int, submit: bool, in_process: bool) -> Json:
    tasks = {"noop": {**rig.NOOP, "in_process": in_process}}
    with rig.serving(tasks, {"core_size": workers}) as daemon:
        return rig.drive(daemon, "noop", jobs, "--in-flight", in_flight, *["--submit"] * submit)


def true_task(idempotent: bool) -> Json:
    task = {"command": [*rig.TRUE, "$n"], "params": {"n": "string"}, "idempotent": idempotent}
    return {"true": task}


def jobpool_each(jobs: int, idempotent: bool) -> Json:
    lines = rig.numbered_lines(jobs)
    with rig.serving(true_task(idempotent), {"core_size": PROCESS_WORKERS}) as daemon:
        watch = rig.Stopwatch()
        rig.cli(daemon, "submit", "true", "--each", "n", "--wait", stdin=lines)
        rate = jobs / watch.seconds()
        rig.await_outcome(daemon.client, jobs)
    return {"rate": rate}


def spawn(folder: Path, at_once: int, jobs: int, *command: Word, **env: str) -> Json:
    return json.loads(rig.execute(folder, "bench/spawn", at_once, jobs, *command, env=env))


def jobpool_per_job(jobs: int) -> Json:
    with rig.serving(true_task(False), {"core_size": PROCESS_WORKERS}) as daemon:
        command = (BUILD / "jobpool", "submit", "true", "n=0")
        watch = rig.Stopwatch()
        figures = spawn(daemon.folder, 1, jobs, *command, JOBPOOL_SOCKET=str(daemon.socket))
        rig.await_outcome(daemon.client, jobs)
        return {**figures, "rate": jobs / watch.seconds()}


@contextmanager
def spooler(folder: Path, jobs: int) -> Iterator[dict[str, str]]:
    """Yields the environment that reaches it. At the end, checks that every job succeeded."""
    env = {"TS_SOCKET": f"{folder}/sock", "TMPDIR": str(folder), "TS_MAXFINISHED": str(jobs)}

    def tsp(*words: Word) -> bytes:
        return rig.execute(folder, rig.installed("tsp"), *words, env=env)

    try:
        tsp("-S", PROCESS_WORKERS)
        yield env
        rig.poll(lambda: b"[run=0/" in tsp("-l"), "task-spooler to finish")
        rows = [line.split() for line in tsp("-l").splitlines()[1:]]
        assert [(row[1], row[3]) for row in rows] == [(b"finished", b"0")] * jobs
    finally:
        tsp("-K")


def task_spooler(jobs: int, submitters: int) -> Json:
    tsp = rig.installed("tsp")
    with rig.scratch_folder() as folder, spooler(folder, jobs) as env:
        watch = rig.Stopwatch()
        figures = spawn(folder, submitters, jobs, tsp, "-n", *rig.TRUE, "0", **env)
        rig.execute(folder, tsp, "-w", env=env)
        return {**figures, "rate": jobs / watch.seconds()}


def from_lines(program: str, jobs: int) -> Json:
    """xargs or GNU parallel."""
    lines = rig.numbered_lines(jobs)
    command = (rig.installed(program), f"-P{PROCESS_WORKERS}", "-n1", *rig.TRUE)
    with rig.scratch_folder() as folder:
        rig.execute(folder, *command, stdin=b"0\n")  # parallel fills a cache on its first run
        watch = rig.Stopwatch()
        rig.execute(folder, *command, stdin=lines)
        return {"rate": jobs / watch.seconds()}


def bare_spawn(jobs: int) -> Json:
    with rig.scratch_folder() as folder:
        return spawn(folder, PROCESS_WORKERS, jobs, *rig.TRUE, "0")


def executor(jobs: int, producers: int, workers: int) -> Json:
    return json.loads(rig.execute(BUILD, "bench/executor_bench", producers, workers, jobs))


def jdk(jobs: int, producers: int, workers: int, array: bool) -> Json:
    source = Path(__file__).resolve().with_name("ExecutorBench.java")
    words: list[Word] = [source, producers, workers, jobs, *["array"] * array]
    return json.loads(rig.execute(BUILD, rig.installed(JAVA), *words))

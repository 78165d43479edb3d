"""Measures jobpool against its peers and prints a Markdown table. See docs/performance.md."""

import argparse
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median

import rig
import systems
from support import BUILD, Json

SWEEP_SHARE = 0.2  # of a run's jobs
Setting = dict[str, int]


@dataclass
class System:
    name: str
    measure: Callable[..., Json]  # takes the number of jobs, and one value from each sweep
    version: Sequence[str] = ()  # the command that prints it
    sweep: Mapping[str, Sequence[int]] = field(default_factory=dict)
    target: float | None = None  # the least ratio of jobpool's rate to this one's
    share: float = 1  # of the row's jobs, so that a slow system does not take all the time


@dataclass
class Row:
    work: str
    jobs: int
    ours: System
    peers: Sequence[System]


def jobpool(in_flight: int, submit: bool = False, in_process: bool = False) -> System:
    measure = partial(systems.jobpool, in_flight=in_flight, submit=submit, in_process=in_process)
    return System("jobpool", measure, sweep={"workers": (1, 2, 4, 16) if in_flight > 1 else (1, 2)})


def peer_workers(in_flight: int) -> Sequence[int]:
    return (16, 64, 256) if in_flight > 1 else (1, 4, 16)


def gearman(in_flight: int, target: float) -> System:
    measure = partial(systems.gearman, in_flight=in_flight)
    sweep = {"workers": peer_workers(in_flight), "threads": (1, 4)}
    return System("Gearman, in memory", measure, ("gearmand", "--version"), sweep, target)


def redis(in_flight: int, target: float) -> System:
    measure = partial(systems.redis, in_flight=in_flight)
    sweep = {"workers": peer_workers(in_flight)}
    return System("Redis, synced", measure, ("redis-server", "--version"), sweep, target)


def task_spooler(submitters: Sequence[int], target: float) -> System:
    sweep = {"submitters": submitters}
    return System("task-spooler", systems.task_spooler, ("tsp", "-V"), sweep, target)


def from_lines(program: str, target: float | None = None, share: float = 1) -> System:
    measure = partial(systems.from_lines, program)
    return System(f"`{program}`", measure, (program, "--version"), target=target, share=share)


def executor_row(producers: int, workers: int) -> Row:
    jdk = partial(systems.jdk, producers=producers, workers=workers)
    version = (systems.JAVA, "--version")
    return Row(
        f"The executor library, empty tasks, {producers} producing and {workers} working",
        3_000_000,
        System("jobpool", partial(systems.executor, producers=producers, workers=workers)),
        [
            System("JDK, LinkedBlockingQueue", partial(jdk, array=False), version, target=2),
            System("JDK, ArrayBlockingQueue", partial(jdk, array=True), version),
        ],
    )


BEANSTALKD = System(
    "beanstalkd, synced",
    partial(systems.beanstalkd, in_flight=256),
    ("beanstalkd", "-v"),
    {"workers": (1, 16, 64)},
    share=0.02,
)

ROWS = {
    "run-in-process": Row(
        "`run`, 256 in flight, idempotent plugin, `in_process`",
        120_000,
        jobpool(256, in_process=True),
        [gearman(256, target=3)],
    ),
    "run": Row(
        "`run`, 256 in flight, idempotent plugin in its runner",
        120_000,
        jobpool(256),
        [gearman(256, target=2)],
    ),
    "run-single": Row(
        "`run`, one at a time, idempotent plugin, `in_process`",
        10_000,
        jobpool(1, in_process=True),
        [gearman(1, target=2)],
    ),
    "submit": Row(
        "`submit`, 256 in flight, synced, idempotent plugin in its runner",
        120_000,
        jobpool(256, submit=True),
        [redis(256, target=2), BEANSTALKD],
    ),
    "submit-single": Row(
        "`submit`, one at a time, synced", 5_000, jobpool(1, submit=True), [redis(1, target=1)]
    ),
    "each": Row(
        "`/bin/true` through `--each --wait`, 2 workers",
        2_000,
        System("jobpool", partial(systems.jobpool_each, idempotent=False)),
        [task_spooler((1, 2, 4), target=2), from_lines("parallel", share=0.25)],
    ),
    "each-idempotent": Row(
        "The same, idempotent",
        3_000,
        System("jobpool", partial(systems.jobpool_each, idempotent=True)),
        [from_lines("xargs", target=1), System("bare `posix_spawn`", systems.bare_spawn)],
    ),
    "per-process": Row(
        "One client process for each `/bin/true` job",
        1_500,
        System("jobpool", systems.jobpool_per_job),
        [task_spooler((1,), target=1)],
    ),
    "executor-1x2": executor_row(1, 2),
    "executor-4x8": executor_row(4, 8),
}


def run_once(system: System, jobs: int, setting: Setting) -> Json:
    return system.measure(rig.sized(jobs, system.share), **setting)


def describe(system: System, setting: Setting) -> str:
    values = ", ".join(f"{name}: {value}" for name, value in setting.items())
    return f"{system.name} ({values})" if values else system.name


def best_setting(system: System, jobs: int, verbose: bool) -> Setting:
    def trial(setting: Setting) -> float:
        rate = float(run_once(system, rig.sized(jobs, SWEEP_SHARE), setting)["rate"])
        if verbose:
            print(f"sweep: {describe(system, setting)}: {rate:,.0f}/s", file=sys.stderr)
        return rate

    settings = [dict(zip(system.sweep, each)) for each in itertools.product(*system.sweep.values())]
    return max(settings, key=trial) if len(settings) > 1 else settings[0]


def figure_cells(runs: Sequence[Json]) -> list[str]:
    rates = [run["rate"] for run in runs]
    latencies = [
        rig.duration(median(run[name] for run in runs) / 1e6) if name in runs[0] else ""
        for name in ("p50_us", "p99_us")
    ]
    return [f"{median(rates):,.0f}", f"{min(rates):,.0f} to {max(rates):,.0f}", *latencies]


def ratio_cells(ours: Sequence[Json], theirs: Sequence[Json], target: float | None) -> list[str]:
    ratio = median(run["rate"] for run in ours) / median(run["rate"] for run in theirs)
    judgement = [f"{target}x", rig.verdict(ratio >= target)] if target else ["", ""]
    return [f"{ratio:.2f}x", *judgement]


def compare(row: Row, options: argparse.Namespace) -> None:
    jobs = rig.sized(row.jobs, options.scale)
    if options.workers and row.ours.sweep:
        row.ours.sweep = {"workers": [options.workers]}
    entrants = [(one, best_setting(one, jobs, options.verbose)) for one in (row.ours, *row.peers)]
    rounds = [
        [run_once(system, jobs, setting) for system, setting in entrants]
        for _ in range(options.runs)
    ]
    ours, *others = zip(*rounds)
    rig.print_line([row.work, describe(*entrants[0]), *figure_cells(ours), "", "", ""])
    for (peer, setting), runs in zip(entrants[1:], others):
        ratio = ratio_cells(ours, runs, peer.target)
        rig.print_line(["", describe(peer, setting), *figure_cells(runs), *ratio])


def main() -> None:
    parser = rig.parser_for(__doc__, ROWS.keys())
    parser.add_argument("--runs", type=int, default=5, help="of each system in each row (5)")
    parser.add_argument("--only-jobpool", action="store_true", help="leave the peers out")
    parser.add_argument("--workers", type=int, help="jobpool's pool size, where it is swept")
    parser.add_argument("--verbose", action="store_true", help="show the sweeps on stderr")
    options = parser.parse_args()
    machine = rig.prepare(options.scratch)
    rows = [ROWS[name] for name in options.names]
    if options.only_jobpool:
        for row in rows:
            row.peers = []
    commands = [peer.version for row in rows for peer in row.peers if peer.version]
    commands.insert(0, (str(BUILD / "jobpoold"), "--version"))
    versions = [rig.first_line(*command) for command in dict.fromkeys(commands)]

    rig.print_heading("Work", "System", "Jobs/s", "Range", "p50", "p99", "Ratio", "Target", "Met")
    for row in rows:
        compare(row, options)
    print(f"\nMedians of {options.runs} alternating runs at scale {options.scale:g} on {machine}\n")
    print("\n".join(f"- {version}" for version in versions))


if __name__ == "__main__":
    main()

"""Runs the recipes of docs/cookbook.md as printed."""

import gzip
import re
import sys
from collections.abc import Callable

import pytest
from cli_support import run_with_path
from support import REPOSITORY, Daemon, Daemons, Outcome

RECIPES = {
    section.splitlines()[0]: re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)
    for section in (REPOSITORY / "docs/cookbook.md").read_text().split("\n## ")[1:]
}
LOGS = ["a.log", "it's\nodd.log"]


def web_app(daemon: Daemon, outcome: Outcome) -> None:
    assert outcome.out == "succeeded\n"
    assert (daemon.folder / "invoice-1042.txt").read_text() == "Invoice for order 1042\n"


def batch(daemon: Daemon, outcome: Outcome) -> None:
    for name in LOGS:
        assert gzip.decompress((daemon.folder / f"logs/{name}.gz").read_bytes()) == name.encode()


def pipeline(daemon: Daemon, outcome: Outcome) -> None:
    assert (daemon.folder / "all.txt").read_text() == "a\nb\nc\nd\n"


def personal_queue(daemon: Daemon, outcome: Outcome) -> None:
    assert f"\n{1 + len(LOGS)}\nPOOL" in outcome.out
    assert daemon.client.pool()["core_size"] == 4


def timer(daemon: Daemon, outcome: Outcome) -> None:
    assert (daemon.folder / "backup.tar.gz").stat().st_size > 0


CHECKS: dict[str, Callable[[Daemon, Outcome], None]] = {
    "A web app hands off work": web_app,
    "A batch of files": batch,
    "A pipeline": pipeline,
    "In place of pueue or task-spooler": personal_queue,
    "Every night": timer,
}


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(daemons: Daemons, title: str) -> None:
    (_, config), (language, code), *_ = RECIPES[title]
    daemon = daemons.create()
    daemon.write_config(f"socket: {daemon.socket}\nstate_dir: {daemon.state_dir}\n{config}")
    (daemon.folder / "logs").mkdir()
    for name in LOGS:
        (daemon.folder / "logs" / name).write_text(name)
    (daemon.folder / "north.txt").write_text("d\na\n")
    (daemon.folder / "south.txt").write_text("c\nb\n")
    daemon.start()
    if language == "ini":
        [command] = re.findall("^ExecStart=(.*)", code, re.MULTILINE)
        outcome = run_with_path(daemon, *command.split())
    else:
        interpreter = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}[language]
        outcome = run_with_path(daemon, *interpreter, code)
    assert (outcome.status, outcome.err) == (0, "")
    CHECKS[title](daemon, outcome)

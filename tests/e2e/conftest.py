"""Fixtures for every end-to-end test. $JOBPOOL_BUILD names the folder with the binaries."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import SANITIZED, Daemon, Daemons, Gates, processes  # noqa: E402


def pytest_configure() -> None:
    """Run in the background or under nohup, we would pass these on as ignored."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if item.get_closest_marker("root") and os.geteuid() != 0:
            item.add_marker(pytest.mark.skip(reason="needs root"))
        if item.get_closest_marker("unsanitized") and SANITIZED:
            item.add_marker(pytest.mark.skip(reason="a sanitizer distorts memory use"))


@pytest.fixture(autouse=True)
def no_process_left() -> Iterator[None]:
    """Orphans become our children, so whatever outlives a test is seen here."""
    processes.adopt_orphans()
    before = processes.children(os.getpid())
    yield
    processes.assert_no_children(but=before)


@pytest.fixture
def scratch() -> Iterator[Path]:
    """A folder that other users can enter, with a path short enough for a socket."""
    folder = Path(tempfile.mkdtemp(prefix="jp-", dir="/tmp"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def gates(scratch: Path) -> Iterator[Gates]:
    with Gates(scratch / "gates") as made:
        yield made


@pytest.fixture
def daemons(scratch: Path, gates: Gates) -> Iterator[Daemons]:
    """Makes daemons. At the end each is stopped, and must exit 0 with no sanitizer report."""
    with ExitStack() as cleanup:
        yield Daemons(scratch, gates, cleanup)


@pytest.fixture
def daemon(daemons: Daemons) -> Daemon:
    """A running daemon with the standard tasks."""
    return daemons.start()

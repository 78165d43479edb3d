"""Other processes, as /proc shows them."""

import ctypes
import os
import signal
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from .waiting import eventually

PR_SET_CHILD_SUBREAPER = 36


def read(pid: int, name: str) -> str:
    """A file of /proc/PID; empty once the process is gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def status(pid: int, field: str) -> str:
    fields = dict(line.split(":", 1) for line in read(pid, "status").splitlines())
    return fields.get(field, "").strip()


def alive(pid: int) -> bool:
    return status(pid, "State")[:1] not in ("", "Z", "X")


def threads(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except (FileNotFoundError, ProcessLookupError):
        return []


def children(pid: int) -> set[int]:
    lists = (read(pid, f"task/{thread}/children") for thread in threads(pid))
    return {int(child) for text in lists for child in text.split()}


def descendants(pid: int) -> set[int]:
    return {found for child in children(pid) for found in {child} | descendants(child)}


def descriptor_count(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def memory(pid: int, field: str = "VmRSS") -> int:
    """In bytes. The field VmHWM is the peak."""
    return int(status(pid, field).split()[0]) * 1024


def adopt_orphans() -> None:
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def assert_no_children(but: Collection[int] = ()) -> None:
    """Waits for our children to end, reaping them. Those that do not are killed and reported."""

    def remaining() -> set[int]:
        found = children(os.getpid()).difference(but)
        for child in found:
            with suppress(ChildProcessError):
                os.waitpid(child, os.WNOHANG)
        return found

    try:
        eventually(lambda: not remaining())
    except AssertionError:
        left = {pid for child in remaining() for pid in {child} | descendants(child)}
        commands = {pid: read(pid, "cmdline").replace("\0", " ") for pid in left}
        for pid in left:
            kill(pid)
        raise AssertionError(f"processes were left behind: {commands}") from None


def kill(pid: int) -> None:
    """Returns once it is dead."""
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not alive(pid), f"process {pid} to die")

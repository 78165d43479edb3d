"""The controls of faults.c."""

import ctypes
import mmap
import os

from .build import BUILD
from .daemon import Daemon

KILL = -1  # in place of an errno: the daemon dies at that call
ALWAYS = 1 << 62


class Fault(ctypes.Structure):
    _fields_ = [(name, ctypes.c_long) for name in ("skip", "count", "error", "hits")]
    hits: int

    def arm(self, error: int, skip: int = 0, count: int = ALWAYS) -> None:
        """After `skip` more calls, the next `count` fail."""
        self.error, self.skip, self.hits = error, skip, 0
        self.count = count

    def disarm(self) -> None:
        self.count = 0


class Faults(ctypes.Structure):
    store_write: Fault
    store_sync: Fault
    log_write: Fault
    output_write: Fault
    thread: Fault
    process: Fault
    syncs_begun: int
    syncs_allowed: int  # a sync of the store waits until this reaches its number
    sync_off: int
    wall_shift: int  # seconds
    _fields_ = [
        (name, Fault if kind is Fault else ctypes.c_long) for name, kind in __annotations__.items()
    ]


def inject(daemon: Daemon) -> Faults:
    """Call before the daemon starts. The controls last across its restarts."""
    path = daemon.folder / "faults"
    path.write_bytes(bytes(ctypes.sizeof(Faults)))
    with path.open("r+b") as file:
        faults = Faults.from_buffer(mmap.mmap(file.fileno(), 0))
    faults.syncs_allowed = ALWAYS
    daemon.env |= {
        "JOBPOOL_FAULTS": str(path),
        "LD_PRELOAD": str(BUILD / "tests/e2e/support/faults.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    return faults

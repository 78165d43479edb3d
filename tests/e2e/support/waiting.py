"""Waiting for what sends no event."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 30.0  # seconds; only a failing test waits this long


def eventually(probe: Callable[[], T | None], what: str = "the condition") -> T:
    """Returns the first true value that `probe` gives."""
    deadline = time.monotonic() + PATIENCE
    pause = 0.001
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value

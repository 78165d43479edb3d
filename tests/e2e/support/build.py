"""The build under test."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("JOBPOOL_BUILD", REPOSITORY / "build")).resolve()
DEMO_PLUGIN = str(BUILD / "plugins/demo.so")
TEST_PLUGIN = str(BUILD / "tests/e2e/support/plugin.so")

_daemon = (BUILD / "jobpoold").read_bytes()
SANITIZED = b"__asan_init" in _daemon or b"__tsan_init" in _daemon


def scaled(size: int) -> int:
    """The size of a heavy test: a tenth on a sanitized build."""
    return max(1, size // 10) if SANITIZED else size

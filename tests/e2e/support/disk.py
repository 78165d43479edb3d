"""What a daemon keeps on disk."""

from contextlib import suppress
from pathlib import Path


def files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def disk_use(folder: Path) -> int:
    total = 0
    for path in files(folder):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total

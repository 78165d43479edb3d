"""Running the project's programs."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .build import BUILD
from .users import User
from .waiting import PATIENCE

Word = str | bytes | int | Path
Stream = int | IO[bytes]

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: ")


@dataclass
class Outcome:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def out(self) -> str:
        return self.stdout.decode(errors="backslashreplace")

    @property
    def err(self) -> str:
        return self.stderr.decode(errors="backslashreplace")


def start_program(
    name: str,
    *words: Word,
    cwd: Path,
    env: Mapping[str, str] = {},
    user: User | None = None,
    wrapper: Sequence[str] = (),
    stdin: Stream = subprocess.PIPE,
    stdout: Stream = subprocess.PIPE,
    stderr: Stream = subprocess.PIPE,
) -> "subprocess.Popen[bytes]":
    """Starts a program of the build in a session of its own, with a small environment and with
    `cwd` as its home. `wrapper` is a command to run it under, such as prlimit."""
    program = BUILD / name
    if user:  # who may be unable to reach the build
        folder = Path(tempfile.mkdtemp(prefix=".bin-", dir=cwd))
        folder.chmod(0o755)
        program = Path(shutil.copy(program, folder))
    inherited = {key: value for key, value in os.environ.items() if key.endswith("SAN_OPTIONS")}
    return subprocess.Popen(
        [*wrapper, program, *(str(word) if isinstance(word, int) else word for word in words)],
        cwd=cwd,
        env={"PATH": "/usr/bin:/bin", "HOME": str(cwd), "LANG": "C.UTF-8", **inherited, **env},
        user=user.uid if user else None,
        group=user.gid if user else None,
        extra_groups=user.groups if user else None,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )


def run_program(
    name: str,
    *words: Word,
    cwd: Path,
    env: Mapping[str, str] = {},
    user: User | None = None,
    stdin: bytes = b"",
) -> Outcome:
    """Runs a program of the build to its end."""
    with start_program(name, *words, cwd=cwd, env=env, user=user) as process:
        try:
            stdout, stderr = process.communicate(stdin, PATIENCE)
        finally:
            process.kill()
    outcome = Outcome(process.returncode, stdout, stderr)
    assert not SANITIZER_REPORT.search(outcome.err), outcome.err
    return outcome

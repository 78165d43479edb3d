"""Running `jobpool` in the background, from a shell, and on a terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from support import BUILD, PATIENCE, Daemon, Outcome, start_program
from support.programs import SANITIZER_REPORT, Stream, Word


@contextmanager
def started(
    daemon: Daemon,
    *words: Word,
    env: Mapping[str, str] = {},
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = subprocess.PIPE,
    stderr: Stream = subprocess.PIPE,
) -> Iterator["subprocess.Popen[bytes]"]:
    env = {"JOBPOOL_SOCKET": str(daemon.socket), **env}
    with start_program(
        "jobpool", *words, cwd=daemon.folder, env=env, stdin=stdin, stdout=stdout, stderr=stderr
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process: "subprocess.Popen[bytes]") -> Outcome:
    stdout, stderr = process.communicate(timeout=PATIENCE)
    outcome = Outcome(process.returncode, stdout or b"", stderr or b"")
    assert not SANITIZER_REPORT.search(outcome.err), outcome.err
    return outcome


def run_with_path(daemon: Daemon, *command: str) -> Outcome:
    """Runs any command in the daemon's folder, where `jobpool` is ours and finds the daemon."""
    env = {**os.environ, "PATH": f"{BUILD}:/usr/bin:/bin", "JOBPOOL_SOCKET": str(daemon.socket)}
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    return finish(
        subprocess.Popen(command, cwd=daemon.folder, env=env, stdin=null, stdout=pipe, stderr=pipe)
    )


def shell(daemon: Daemon, script: str) -> Outcome:
    return run_with_path(daemon, "bash", "-c", script)


def ids(outcome: Outcome) -> list[int]:
    return [int(line) for line in outcome.out.splitlines()]


class Terminal:
    """A pseudo-terminal. `text` is everything written to it so far."""

    def __init__(self, columns: int = 80) -> None:
        self.master, self.device = pty.openpty()
        fcntl.ioctl(self.device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self._bytes = b""

    @property
    def text(self) -> str:
        return self._bytes.decode(errors="replace")

    @contextmanager
    def running(
        self, daemon: Daemon, *words: Word, stdin: Stream | None = None, **env: str
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """On leaving, it reads until the program has ended."""
        tty = self.device
        env = {"TERM": "xterm", **env}
        with started(
            daemon, *words, env=env, stdin=stdin or tty, stdout=tty, stderr=tty
        ) as process:
            os.close(tty)
            try:
                yield process
                with suppress(OSError):  # EIO, once nobody has it open
                    while True:
                        self._read()
                process.wait(PATIENCE)
            finally:
                os.close(self.master)

    def _read(self) -> None:
        assert select.select([self.master], [], [], PATIENCE)[0], self.text
        self._bytes += os.read(self.master, 65536)

    def await_text(self, text: str) -> None:
        while text not in self.text:
            self._read()

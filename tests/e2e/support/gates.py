"""Jobs that block until the test releases them."""

import os
import select
from pathlib import Path

from .client import Json
from .waiting import PATIENCE


class Gates:
    """A gate is a FIFO. A job of `task()` announces itself, then waits at the gate named by its
    `gate` arg, and exits with the status it is released with:

        job = client.submit("gate", gates.args("a"))
        gates.await_start("a")
        gates.release("a")
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._starts: list[tuple[str, int]] = []
        self._fifos: dict[str, int] = {}
        folder.mkdir()
        folder.chmod(0o755)
        self._announcements = self._fifo(".started")

    def __enter__(self) -> "Gates":
        return self

    def __exit__(self, *error: object) -> None:
        for fifo in self._fifos.values():
            os.close(fifo)

    def _fifo(self, name: str) -> int:
        """Held open for both reading and writing, so that neither side blocks in open()."""
        if name not in self._fifos:
            path = self.folder / name
            os.mkfifo(path)
            path.chmod(0o666)
            self._fifos[name] = os.open(path, os.O_RDWR)
        return self._fifos[name]

    def task(self, first: str = ":", **settings: Json) -> Json:
        """The task's config. `first` is shell text to run before the job announces itself."""
        script = (
            f'{first}\necho "$gate $$" > {self.folder}/.started\n'
            f'read -r -n 1 status < {self.folder}/"$gate"\nexit "$status"'
        )
        return {"shell": script, "params": {"gate": "string"}, **settings}

    def args(self, name: object) -> Json:
        self._fifo(str(name))
        return {"gate": str(name)}

    def release(self, name: object, status: int = 0, jobs: int = 1) -> None:
        """Lets that many jobs through, now or when they arrive. `status` is one digit."""
        os.write(self._fifo(str(name)), b"%d" % status * jobs)

    def _collect(self, timeout: float) -> bool:
        if not select.select([self._announcements], [], [], timeout)[0]:
            return False
        for line in os.read(self._announcements, 1 << 20).decode().splitlines():
            name, pid = line.rsplit(" ", 1)
            self._starts.append((name, int(pid)))
        return True

    def started(self) -> list[str]:
        """The gate of every start so far, in order."""
        self._collect(0)
        return [name for name, _ in self._starts]

    def await_start(self, name: object, count: int = 1) -> int:
        """Waits for the count-th start at this gate, and returns that job's pid."""
        while len(pids := [pid for gate, pid in self._starts if gate == str(name)]) < count:
            assert self._collect(PATIENCE), f"no start {count} at {name}; saw {self.started()}"
        return pids[count - 1]

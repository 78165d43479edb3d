"""Syncs come first. `kill -9` cannot show that, so these tests cut the power: they put the store
back to how it was at its last sync."""

from collections.abc import Callable
from time import sleep

import pytest

from support import Daemon, Daemons, Gates, Json, eventually
from support.faults import ALWAYS, inject

SLOW_SYNC = 0.1  # seconds in which a daemon that does not wait for a sync would show it


class Disk:
    def __init__(self, daemon: Daemon, syncing: bool) -> None:
        self.daemon, self.faults = daemon, inject(daemon)
        self.faults.sync_off = not syncing
        daemon.start().client.run("true")
        self.faults.syncs_allowed = self.faults.syncs_begun
        self.synced = self.contents()

    def contents(self) -> dict[str, bytes]:
        names = ("jobs.db", "jobs.db-wal")
        return {name: (self.daemon.state_dir / name).read_bytes() for name in names}

    def sync_until(self, happened: Callable[[], bool]) -> None:
        """Lets the daemon finish one slow sync after another."""
        while True:
            eventually(lambda: happened() or self.faults.syncs_begun > self.faults.syncs_allowed)
            sleep(SLOW_SYNC)
            if happened():
                return
            self.synced = self.contents()
            self.faults.syncs_allowed += 1

    def cut_power(self) -> None:
        self.daemon.kill()
        for name, data in self.synced.items():
            (self.daemon.state_dir / name).write_bytes(data)
        (self.daemon.state_dir / "jobs.db-shm").unlink(missing_ok=True)
        self.faults.syncs_allowed = ALWAYS
        self.daemon.start()


@pytest.fixture(params=["syncing", "syncing off"])
def disk(request: pytest.FixtureRequest, daemons: Daemons, gates: Gates) -> Disk:
    """Each test runs again with syncing turned off, where it must see its promise broken."""
    daemon = daemons.create(tasks={"idempotent": gates.task(idempotent=True)})
    return Disk(daemon, request.param == "syncing")


def assert_promise(disk: Disk, kept: bool) -> None:
    assert kept == (not disk.faults.sync_off)


@pytest.mark.parametrize("task", ["gate", "idempotent"])
def test_the_sync_precedes_the_reply(disk: Disk, gates: Gates, task: str) -> None:
    client = disk.daemon.client
    submit = client.send("submit", task=task, args=gates.args("a"))
    disk.sync_until(client.has_input)
    job = client.result(submit)["id"]
    disk.cut_power()
    assert_promise(disk, job in [found["id"] for found in disk.daemon.client.jobs()])


def test_the_sync_precedes_the_start(disk: Disk, gates: Gates) -> None:
    disk.daemon.client.send("submit", task="gate", args=gates.args("a"), delay_ms=300)
    disk.sync_until(lambda: bool(gates.started()))
    disk.cut_power()
    assert_promise(disk, bool(disk.daemon.errors(kind="interrupted")))


@pytest.mark.parametrize("witness", ["wait", "get", "list", "subscribe", "dependant"])
def test_the_sync_precedes_any_sight_of_the_end(disk: Disk, gates: Gates, witness: str) -> None:
    client = disk.daemon.client
    submit = client.send("submit", task="gate", args=gates.args("a"))
    disk.sync_until(client.has_input)
    job = client.result(submit)["id"]
    disk.sync_until(lambda: bool(gates.started()))
    watcher = disk.daemon.connect()
    found: list[Json] = []
    if witness == "wait":
        watcher.send("wait", id=job)
    elif witness == "list":
        watcher.send("list", task="gate", state="succeeded")
    elif witness == "subscribe":
        watcher.call("subscribe", state="succeeded")
    elif witness == "dependant":
        client.send("submit", task="idempotent", args=gates.args("b"), after=job)
        disk.sync_until(client.has_input)

    def listed() -> bool:
        """Asks again and again without blocking, as `list` may wait for a sync."""
        if not found and watcher.has_input():
            found.extend(watcher.read_message()["result"]["jobs"])
            watcher.send("list", task="gate", state="succeeded")
        return bool(found)

    seen = {
        "get": lambda: client.state(job) == "succeeded",
        "list": listed,
        "dependant": lambda: "b" in gates.started(),
    }
    gates.release("a")
    disk.sync_until(seen.get(witness, watcher.has_input))
    disk.cut_power()
    assert_promise(disk, bool(disk.daemon.client.jobs(task="gate", state="succeeded")))

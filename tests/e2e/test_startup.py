"""Starting, and refusing to start."""

import os
import select
import socket
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from support import PATIENCE, Daemon, Daemons, Gates, User


def mode(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


def test_socket_and_state_are_private_whatever_the_umask(daemons: Daemons) -> None:
    daemon = daemons.create()
    daemon.wrapper = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    daemon.start().client.run("sh", {"script": "seq 100000; exit 1"})
    assert mode(daemon.socket) == 0o600
    for path in [daemon.state_dir, *daemon.state_dir.glob("jobs.db*"), daemon.error_log]:
        assert mode(path) & 0o077 == 0, path


def test_it_starts_with_its_standard_input_and_output_closed(daemons: Daemons) -> None:
    daemon = daemons.create()
    daemon.wrapper = ["sh", "-c", 'exec "$@" <&- >&-', "sh"]
    assert daemon.start().client.run("sh", {"script": "cat"}, stdin="hi")["stdout"] == "hi"


def test_a_config_error_stops_it_with_file_line_key_and_remedy(daemons: Daemons) -> None:
    daemon = daemons.create()
    daemon.write_config("socket: sock\nstate_dir: state\npools:\n  default:\n    core_sise: 2\n")
    assert daemon.start_fails() == 78
    assert "jobpool.yaml:5" in daemon.log() and "core_sise" in daemon.log()
    assert "core_size" in daemon.log()
    assert not daemon.socket.exists() and not daemon.store.exists()


@pytest.mark.parametrize("shared", ["socket", "state_dir"])
def test_a_second_daemon_refuses_to_start_and_harms_nothing(
    daemon: Daemon, daemons: Daemons, gates: Gates, shared: str
) -> None:
    job = daemon.client.submit("gate", gates.args("a"))
    gates.await_start("a")
    second = daemons.create(**{shared: daemon.config[shared]})
    assert second.start_fails() == 1
    assert daemon.config[shared] in second.log()
    gates.release("a")
    assert daemon.connect().wait(job)["state"] == "succeeded"
    assert daemon.restart().state(job) == "succeeded"
    assert daemon.errors() == []


def test_field_case_13_it_starts_over_a_stale_socket(daemon: Daemon) -> None:
    daemon.kill()
    assert daemon.socket.is_socket()
    client = daemon.start().client
    assert client.wait(client.submit("true"))["state"] == "succeeded"


def listen_at(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen()
    return listener


def test_it_waits_for_a_socket_that_outlives_its_daemon_by_a_moment(daemons: Daemons) -> None:
    daemon = daemons.create()
    with listen_at(daemon.socket) as lingering:
        daemon.spawn()
        assert select.select([lingering], [], [], PATIENCE)[0], "the daemon's probe"
    assert daemon.await_ready(), daemon.log()


def test_the_socket_of_another_program_is_left_alone(daemons: Daemons) -> None:
    daemon = daemons.create()
    with listen_at(daemon.socket):
        inode = daemon.socket.stat().st_ino
        assert daemon.start_fails() == 1
    assert "already serving" in daemon.log() and daemon.socket.stat().st_ino == inode


def test_a_file_in_the_place_of_the_socket_is_left_alone(daemons: Daemons) -> None:
    daemon = daemons.create()
    daemon.socket.write_text("precious")
    assert daemon.start_fails() == 1
    assert str(daemon.socket) in daemon.log() and daemon.socket.read_text() == "precious"


def test_a_socket_path_that_is_too_long_is_not_cut_short(daemons: Daemons) -> None:
    daemon = daemons.create(socket="s" * 120)
    assert daemon.start_fails() in (1, 78)
    assert "socket" in daemon.log() and not list(daemon.folder.glob("ss*"))


@pytest.mark.parametrize("key", ["socket", "state_dir"])
def test_a_path_that_cannot_be_made_is_named(daemons: Daemons, key: str) -> None:
    daemon = daemons.create(**{key: "jobpool.yaml/below"})
    assert daemon.start_fails() == 1
    assert "jobpool.yaml" in daemon.log()


def test_a_store_from_a_newer_version_is_refused_untouched(daemon: Daemon) -> None:
    daemon.client.run("true")
    daemon.stop()
    with closing(sqlite3.connect(daemon.store)) as store:
        assert store.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        assert store.execute("PRAGMA user_version").fetchone()[0] > 0
        store.execute("PRAGMA user_version = 9999")
    before = daemon.store.read_bytes()
    assert daemon.start_fails() == 78
    assert "newer" in daemon.log() and daemon.store.read_bytes() == before


@pytest.mark.parametrize("damage", ["header", "pages", "truncated"])
def test_a_damaged_store_is_reported_and_never_overwritten(daemon: Daemon, damage: str) -> None:
    daemon.client.call_many("submit", [{"task": "true", "delay_ms": 3_600_000}] * 2000)
    daemon.stop()
    good = daemon.store.read_bytes()
    damaged = {
        "header": b"x" * 100 + good[100:],
        "pages": good[:16384] + b"x" * (len(good) - 16384),
        "truncated": good[: len(good) // 2],
    }[damage]
    daemon.store.write_bytes(damaged)
    assert daemon.start_fails() == 78
    assert str(daemon.store) in daemon.log() and ".recover" in daemon.log()
    assert daemon.store.read_bytes() == damaged


@pytest.mark.root
def test_it_works_for_an_ordinary_user(daemons: Daemons) -> None:
    daemon = daemons.create()
    daemon.config["tasks"] = {"who": {"command": ["id", "-un"]}}
    daemon.write_config()
    daemon.user = User("nobody")
    client = daemon.start().connect(daemon.user)
    assert client.run("who")["stdout"] == "nobody\n"
    assert os.stat(daemon.store).st_uid == daemon.user.uid
    assert client.call("pause", pool="default")["paused"]

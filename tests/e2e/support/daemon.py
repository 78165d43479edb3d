"""A real daemon in a scratch folder."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

from .build import DEMO_PLUGIN
from .client import Client, Json
from .gates import Gates
from .programs import SANITIZER_REPORT, Outcome, Word, run_program, start_program
from .users import User
from .waiting import PATIENCE, eventually


class Daemon:
    """`config`, `env`, `user` and `wrapper` may be changed between starts."""

    def __init__(self, folder: Path, config: Json) -> None:
        self.folder = folder
        self.config_path = folder / "jobpool.yaml"
        self.socket = folder / "sock"
        self.state_dir = folder / "state"
        self.store = self.state_dir / "jobs.db"
        self.error_log = self.state_dir / "errors.jsonl"
        self.config: Json = {"socket": str(self.socket), "state_dir": str(self.state_dir), **config}
        self.env: dict[str, str] = {}
        self.user: User | None = None
        self.wrapper: Sequence[str] = ()
        self.process: subprocess.Popen[bytes] | None = None
        self._logs: list[Path] = []
        self._clients: list[Client] = []
        self._client: Client | None = None
        folder.mkdir()
        folder.chmod(0o755)
        self.write_config()

    def write_config(self, text: str | bytes | None = None) -> None:
        """Writes `config` (JSON is YAML), or else the text given."""
        if text is None:
            text = json.dumps(self.config, indent=2, ensure_ascii=False)
        self.config_path.write_bytes(text.encode() if isinstance(text, str) else text)
        self.config_path.chmod(0o644)

    def reload(self) -> Json:
        """Writes `config` and puts it into use."""
        self.write_config()
        return self.client.call("reload")

    # Its process

    def spawn(self) -> None:
        """Starts it on the config file as it stands, without waiting."""
        assert not self.process
        if self.user:
            os.chown(self.folder, self.user.uid, self.user.gid)
        self._logs.append(self.folder / f"stderr.{len(self._logs) + 1}")
        with self._logs[-1].open("ab") as log:
            self.process = start_program(
                "jobpoold",
                "--config",
                self.config_path,
                cwd=self.folder,
                env=self.env,
                user=self.user,
                wrapper=self.wrapper,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def await_ready(self) -> bool:
        """False if it exited instead."""

        def ready() -> bool:
            return bool(re.search(r"\bready\b", self.log()))

        eventually(lambda: ready() or not self.running(), "the daemon to start")
        return ready()

    def start(self) -> "Daemon":
        self.spawn()
        assert self.await_ready(), self.log()
        return self

    def start_fails(self) -> int:
        """Expects it to refuse to start, and returns its exit status."""
        self.spawn()
        assert not self.await_ready(), "the daemon started"
        return self.await_exit()

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def send_signal(self, number: int) -> None:
        assert self.process
        self.process.send_signal(number)

    def await_exit(self) -> int:
        """Returns its exit status: -N for signal N."""
        assert self.process
        process, self.process, self._client = self.process, None, None
        try:
            return process.wait(PATIENCE)
        finally:
            process.kill()
            process.wait()

    def stop(self, how: int = signal.SIGTERM) -> None:
        self.send_signal(how)
        assert self.await_exit() == 0, self.log()

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        assert self.await_exit() == -signal.SIGKILL, self.log()

    def restart(self, how: int = signal.SIGTERM) -> Client:
        """Returns the new `client`."""
        if how == signal.SIGKILL:
            self.kill()
        else:
            self.stop(how)
        return self.start().client

    def close(self) -> None:
        try:
            if self.process:
                self.stop(signal.SIGQUIT)
        finally:
            for client in self._clients:
                client.close()
            logs = "".join(log.read_text(errors="replace") for log in self._logs)
            print(logs[-20000:])  # pytest shows it if the test failed
        assert not SANITIZER_REPORT.search(logs), logs

    # Talking to it

    def connect(self, user: User | None = None) -> Client:
        with user.acting() if user else nullcontext():
            self._clients.append(Client(self.socket))
        return self._clients[-1]

    @property
    def client(self) -> Client:
        """One connection for each start of the daemon."""
        self._client = self._client or self.connect()
        return self._client

    def cli(
        self,
        *words: Word,
        stdin: bytes = b"",
        cwd: Path | None = None,
        env: Mapping[str, str] = {},
        user: User | None = None,
    ) -> Outcome:
        """Runs `jobpool` against this daemon."""
        env = {"JOBPOOL_SOCKET": str(self.socket), **env}
        cwd = cwd or self.folder
        return run_program("jobpool", *words, cwd=cwd, env=env, user=user, stdin=stdin)

    # What it wrote

    def log(self) -> str:
        """Its stderr since the latest start."""
        return self._logs[-1].read_text(errors="replace")

    def await_log(self, pattern: str) -> None:
        eventually(lambda: re.search(pattern, self.log()), f"{pattern!r} on stderr")

    def errors(self, **fields: Json) -> list[Json]:
        """The error log's lines with these fields, oldest first, rotated files included."""
        rotated = self.error_log.parent.glob(self.error_log.name + ".[0-9]*")
        files = [*sorted(rotated, key=lambda path: -int(path.suffix[1:])), self.error_log]
        text = b"".join(path.read_bytes() for path in files if path.exists())
        lines = [json.loads(line.decode()) for line in text.split(b"\n")[:-1]]
        return [line for line in lines if fields.items() <= line.items()]


class Daemons:
    """Keywords are the config's top-level keys. `pool` is the default pool's settings (2 workers
    unless given), and `tasks` adds to or replaces the standard tasks:

        true, false      those commands
        sh               runs its arg `script` with bash
        gate             see Gates
        noop, echo, fail, crash, hang    the demo plugin's functions
    """

    def __init__(self, scratch: Path, gates: Gates, cleanup: ExitStack) -> None:
        self._scratch, self._gates, self._cleanup = scratch, gates, cleanup
        self._count = 0

    def create(self, pool: Json = None, pools: Json = {}, tasks: Json = {}, **top: Json) -> Daemon:
        """A folder and a config file; `start` runs the daemon."""
        standard = {
            "true": {"command": ["true"]},
            "false": {"command": ["false"]},
            "sh": {"command": ["bash", "-c", "--", "$script"], "params": {"script": "string"}},
            "gate": self._gates.task(),
        }
        for function in ("noop", "echo", "fail", "crash", "hang"):
            standard[function] = {"plugin": DEMO_PLUGIN, "function": function}
        pools = {"default": pool or {"core_size": 2}, **pools}
        self._count += 1
        folder = self._scratch / f"d{self._count}"
        daemon = Daemon(folder, {**top, "pools": pools, "tasks": {**standard, **tasks}})
        self._cleanup.callback(daemon.close)
        return daemon

    def start(self, **config: Json) -> Daemon:
        return self.create(**config).start()

"""NATS servers on loopback, bridges, and a bare NATS client."""

import base64
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest
from support import BUILD, PATIENCE, Daemon, Json, Outcome, User, eventually
from support.programs import SANITIZER_REPORT, Word, run_program, start_program

NATS_SERVER = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin")
FIRST_ROUTE_PORT = 16222

needs_nats = pytest.mark.skipif(
    not NATS_SERVER or not (BUILD / "jobpool-nats").exists(),
    reason="needs nats-server, and a build with libnats",
)


def own_address() -> str:
    """A loopback address of this process's own, where fixed ports collide with nobody's."""
    return "127.%d.%d.%d" % tuple((os.getpid() + (1 << 16)).to_bytes(3, "big"))


class Logged:
    """A process whose stderr goes to a new file at each start."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder
        self.process: subprocess.Popen[bytes] | None = None
        self._logs: list[Path] = []

    def _next_log(self) -> Path:
        self._logs.append(self.folder / f"stderr.{len(self._logs) + 1}")
        return self._logs[-1]

    def log(self) -> str:
        return self._logs[-1].read_text(errors="replace")

    def await_log(self, pattern: str) -> re.Match[str]:
        return eventually(lambda: re.search(pattern, self.log()), f"{pattern!r} in {self.folder}")

    def send_signal(self, number: int) -> None:
        assert self.process
        self.process.send_signal(number)

    def freeze(self) -> None:
        """Its threads go on for a while after the signal is sent."""
        assert self.process
        self.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def await_exit(self) -> int:
        assert self.process
        status = self.process.wait(PATIENCE)
        self.process = None
        return status

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        assert self.await_exit() == -signal.SIGKILL, self.log()

    def close(self) -> None:
        logs = "".join(log.read_text(errors="replace") for log in self._logs)
        print(f"--- {self.folder.name}\n{logs[-3000:]}")  # pytest shows it if the test failed
        if self.process:
            self.kill()
        assert not SANITIZER_REPORT.search(logs), logs


class Server(Logged):
    def __init__(self, folder: Path, settings: Json, host: str) -> None:
        super().__init__(folder)
        self.name, self.host, self.port = folder.name, host, -1
        self._settings = {"jetstream": {"store_dir": str(folder)}, **settings}

    @property
    def url(self) -> str:
        return f"nats://{self.host}:{self.port}"

    def start(self) -> None:
        config = {"server_name": self.name, "host": self.host, "port": self.port, **self._settings}
        (self.folder / "nats.conf").write_text(json.dumps(config, indent=1) + "\n")
        with self._next_log().open("ab") as log:
            command = [str(NATS_SERVER), "-c", str(self.folder / "nats.conf")]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log)
        self.port = int(self.await_log(r"(?s)client connections on \S+:(\d+).*is ready")[1])


class Bridge(Logged):
    def __init__(self, folder: Path, words: list[Word]) -> None:
        super().__init__(folder)
        self._words = words
        self.name = ""
        self.user: User | None = None

    def spawn(self) -> "Bridge":
        with self._next_log().open("ab") as log:
            self.process = start_program(
                "jobpool-nats",
                *self._words,
                cwd=self.folder,
                user=self.user,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def await_ready(self) -> "Bridge":
        self.name = self.await_log(r"ready: .* as (\S+)\n")[1]
        return self

    def start(self) -> "Bridge":
        return self.spawn().await_ready()


class Wire:
    """What any NATS client can do, spoken straight to the socket."""

    def __init__(self, server: Server) -> None:
        self._server, self._requests = server, 0
        self._connect()

    def _connect(self) -> None:
        self._socket = socket.create_connection((self._server.host, self._server.port), PATIENCE)
        self._lines = self._socket.makefile("rb")
        self._socket.sendall(b'CONNECT {"verbose":false}\r\nSUB _INBOX.%d.* 1\r\n' % id(self))

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def request(self, subject: str, body: bytes = b"") -> Json:
        self._requests += 1
        inbox = b"_INBOX.%d.%d" % (id(self), self._requests)
        self._socket.sendall(b"PUB %s %s %d\r\n%s\r\n" % (subject.encode(), inbox, len(body), body))
        return json.loads(next(self._messages())[1] or "null")

    def _messages(self) -> Iterator[tuple[list[bytes], bytes]]:
        """The words of each MSG line, and its body, until the connection ends."""
        while words := self._lines.readline().split():
            if words[0] == b"PING":
                self._socket.sendall(b"PONG\r\n")
            elif words[0] == b"MSG":
                yield words, self._lines.read(int(words[-1]) + 2).strip()

    @contextmanager
    def answering(self, subjects: str, answer: Callable[[str, bytes], Json]) -> Iterator[None]:
        """Stands in for a service on those subjects. The connection is of no use afterwards."""

        def serve() -> None:
            for (_, subject, _, inbox, _), body in self._messages():
                reply = json.dumps(answer(subject.decode(), body)).encode()
                self._socket.sendall(b"PUB %s %d\r\n%s\r\n" % (inbox, len(reply), reply))

        self._socket.sendall(b"SUB %s 2\r\nPING\r\n" % subjects.encode())
        assert b"PONG\r\n" in self._lines  # so the subscription is in place
        with ThreadPoolExecutor(1) as thread:
            served = thread.submit(serve)
            try:
                yield
            finally:
                self._socket.shutdown(socket.SHUT_RD)
            served.result()

    def api(self, subject: str, **body: Json) -> Json:
        return self.request("$JS.API." + subject, json.dumps(body).encode() if body else b"")

    def query(self, subject: str, **body: Json) -> Json:
        """A read of the API, sent until it is served, as an election drops requests."""

        def attempt() -> Json:
            self._socket.settimeout(1)
            try:
                answer = self.api(subject, **body)
            except TimeoutError:
                self.close()
                self._connect()
                return None
            self._socket.settimeout(PATIENCE)
            return answer.get("error", {}).get("code") != 503 and answer

        return eventually(attempt, f"an answer to {subject}")

    def publish(self, task: str, body: bytes) -> int:
        return int(self.request(f"jobpool.jobs.{task}", body)["seq"])

    def record(self, kind: str, job: int) -> Json:
        answer = self.query("STREAM.MSG.GET.jobpool-records", last_by_subj=f"jobpool.{kind}.{job}")
        return "message" in answer and json.loads(base64.b64decode(answer["message"]["data"]))

    def await_outcome(self, job: int) -> Json:
        return eventually(partial(self.record, "outcome", job), f"the outcome of job {job}")

    def consumer(self, task: str) -> Json:
        return self.api(f"CONSUMER.INFO.jobpool-jobs.{task}")

    def await_empty_queue(self) -> None:
        def empty() -> bool:
            return not self.query("STREAM.INFO.jobpool-jobs")["state"]["messages"]

        eventually(empty, "the queue to empty")


class Fleet:
    """Starts servers and bridges, and ends them at the close."""

    def __init__(self, scratch: Path, cleanup: ExitStack) -> None:
        self.scratch, self._cleanup = scratch, cleanup
        self.servers: list[Server] = []
        self.bridges: list[Bridge] = []
        self.connection: list[Word] = []  # the options with which jobpool-nats connects

    def add_server(self, host: str = "", **settings: Json) -> Server:
        server = Server(self.scratch / f"n{len(self.servers)}", settings, host or own_address())
        self._cleanup.callback(server.close)
        server.start()
        self.servers.append(server)
        self.connection = ["--server", ",".join(each.url for each in self.servers)]
        return server

    def add_cluster(self) -> None:
        ends = [f"{own_address()}:{FIRST_ROUTE_PORT + index}" for index in range(3)]
        for end in ends:
            routes = [f"nats://{other}" for other in ends if other != end]
            self.add_server(cluster={"name": "test", "listen": end, "routes": routes})

    def create_bridge(self, daemon: Daemon, *words: Word) -> Bridge:
        words = ("serve", *self.connection, "--socket", daemon.socket, *words)
        self.bridges.append(Bridge(self.scratch / f"b{len(self.bridges)}", list(words)))
        self._cleanup.callback(self.bridges[-1].close)
        return self.bridges[-1]

    def serve(self, daemon: Daemon, *words: Word) -> Bridge:
        return self.create_bridge(daemon, *words).start()

    def wire(self, server: Server | None = None) -> Wire:
        wire = Wire(server or self.servers[0])
        self._cleanup.callback(wire.close)
        return wire

    def cli(self, command: str, *words: Word, stdin: bytes = b"") -> Outcome:
        words = (command, *self.connection, *words)
        return run_program("jobpool-nats", *words, cwd=self.scratch, stdin=stdin)

    def json(self, command: str, *words: Word) -> Json:
        outcome = self.cli(command, "--json", *words)
        assert outcome.stdout, outcome.err
        return json.loads(outcome.stdout)

    def submit(self, task: str, *words: Word, **args: str) -> int:
        outcome = self.cli("submit", task, *words, *(f"{name}={args[name]}" for name in args))
        assert outcome.status == 0, outcome.err
        return int(outcome.stdout)


@contextmanager
def fleet_in(scratch: Path) -> Iterator[Fleet]:
    with ExitStack() as cleanup:
        yield Fleet(scratch, cleanup)

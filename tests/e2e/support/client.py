"""A pipelining JSON-RPC client."""

import base64
import json
import select
import socket
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .waiting import PATIENCE, eventually

Json = Any

FINAL_STATES = ("succeeded", "failed", "cancelled", "discarded")


def to_wire(data: bytes) -> Json:
    return {"base64": base64.b64encode(data).decode()}


def from_wire(value: Json) -> bytes:
    return value.encode() if isinstance(value, str) else base64.b64decode(value["base64"])


class RpcError(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error)
        self.code: int = error["code"]
        self.message: str = error["message"]
        self.data: Json = error["data"]
        self.reason: str = self.data["reason"]


class Client:
    """Reading past the end of the connection raises ConnectionError."""

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self.notifications: deque[Json] = deque()
        self.replies: dict[Json, Json] = {}  # by id: received and not yet asked for
        self._received = bytearray()
        self._last_id = 0

    def close(self) -> None:
        self.socket.close()

    # Bytes and lines

    def _receive(self) -> None:
        data = self.socket.recv(1 << 18)
        if not data:
            raise ConnectionError("the daemon closed the connection")
        self._received += data

    def write(self, data: bytes) -> None:
        """Takes in replies meanwhile, so that a long pipeline cannot deadlock."""
        rest = memoryview(data)
        poller = select.poll()
        poller.register(self.socket, select.POLLIN | select.POLLOUT)
        while rest:
            ready = poller.poll(PATIENCE * 1000)
            assert ready, "the daemon stopped reading"
            if ready[0][1] & select.POLLIN:
                self._receive()
            else:
                sent = self.socket.send(rest)
                rest = rest[sent:]

    def read_bytes(self, size: int) -> bytes:
        while len(self._received) < size:
            self._receive()
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def read_message(self) -> Json:
        """The next line, whatever it is. It must be valid UTF-8 and JSON."""
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            self._receive()
        return json.loads(self.read_bytes(end + 1).decode())

    def read_to_end(self) -> list[Json]:
        """Every message until the daemon closes the connection."""
        messages = []
        try:
            while True:
                messages.append(self.read_message())
        except ConnectionError:
            return messages

    # Requests and replies

    def request(self, method: str, /, **params: Json) -> Json:
        """A request with a fresh id, not yet sent."""
        self._last_id += 1
        return {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}

    def write_messages(self, messages: Iterable[Json]) -> None:
        self.write("".join(json.dumps(message) + "\n" for message in messages).encode())

    def send(self, method: str, /, **params: Json) -> int:
        """Returns the request's id, for `result` or `error`."""
        return self.send_many(method, [params])[0]

    def send_many(self, method: str, each: Iterable[Json]) -> list[int]:
        requests = [self.request(method, **params) for params in each]
        self.write_messages(requests)
        return [request["id"] for request in requests]

    def send_and_be_held(self, method: str, /, **params: Json) -> int:
        """For a request that holds up its connection: returns once the daemon has reached it."""
        before, request = self.request("stats"), self.request(method, **params)
        self.write_messages([before, request])
        self.result(before["id"])
        return int(request["id"])

    def _sort_next_message(self) -> None:
        message = self.read_message()
        assert message["jsonrpc"] == "2.0"
        if "method" in message:
            assert message["method"] == "job"
            self.notifications.append(message["params"])
        else:
            assert message["id"] not in self.replies, f"a second reply: {message}"
            self.replies[message["id"]] = message

    def reply(self, request: int | None) -> Json:
        while request not in self.replies:
            self._sort_next_message()
        return self.replies.pop(request)

    def result(self, request: int) -> Json:
        reply = self.reply(request)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def error(self, request: int | None) -> RpcError:
        reply = self.reply(request)
        assert "error" in reply, f"expected an error: {reply}"
        return RpcError(reply["error"])

    def has_input(self) -> bool:
        """Whether anything has arrived that was not asked for yet."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(self.replies or self.notifications or self._received or poller.poll(0))

    def notification(self) -> Json:
        while not self.notifications:
            self._sort_next_message()
        return self.notifications.popleft()

    def call(self, method: str, /, **params: Json) -> Json:
        return self.result(self.send(method, **params))

    def call_many(self, method: str, each: Iterable[Json]) -> list[Json]:
        """One pipeline; the results are in the order of the requests."""
        return [self.result(request) for request in self.send_many(method, each)]

    def refused(self, method: str, /, **params: Json) -> RpcError:
        return self.error(self.send(method, **params))

    # Jobs

    def submit(self, task: str, args: Json = None, **params: Json) -> int:
        """Returns the job's id."""
        return int(self.call("submit", task=task, args=args or {}, **params)["id"])

    def run(self, task: str, args: Json = None, **params: Json) -> Json:
        return self.call("run", task=task, args=args or {}, **params)

    def get(self, job: int) -> Json:
        return self.call("get", id=job)

    def state(self, job: int) -> str:
        return str(self.get(job)["state"])

    def wait(self, job: int) -> Json:
        return self.call("wait", id=job)

    def await_job(self, job: int, **fields: Json) -> Json:
        """Waits until the job shows these fields, and returns it."""

        def probe() -> Json:
            now = self.get(job)
            return now if fields.items() <= now.items() else None

        return eventually(probe, f"job {job} to show {fields}")

    def jobs(self, **filters: Json) -> list[Json]:
        """Every page of `list`, oldest first."""
        page = self.call("list", limit=10000, **filters)
        found = page["jobs"]
        while page["more"]:
            page = self.call("list", limit=10000, before=found[-1]["id"], **filters)
            found += page["jobs"]
        return list(reversed(found))

    def output(self, job: int, stream: str = "stdout") -> bytes:
        """All that is kept of a stream, once the job has ended."""
        data, chunk = bytearray(), {"next_offset": 0, "eof": False}
        while not chunk["eof"]:
            offset = chunk["next_offset"]
            chunk = self.call("output", id=job, stream=stream, offset=offset, follow=True)
            data += from_wire(chunk["data"])
        return bytes(data)

    def pool(self, name: str = "default") -> Json:
        return self.call("stats")["pools"][name]

    def await_pool(self, name: str = "default", **fields: Json) -> None:
        """Waits until the pool's stats show these fields."""
        try:
            eventually(lambda: bool(fields.items() <= self.pool(name).items()))
        except AssertionError:
            now = self.pool(name)
            assert {field: now[field] for field in fields} == fields

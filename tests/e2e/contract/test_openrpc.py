"""proto/openrpc.json and the daemon agree, in both directions.

A tour validates each request and reply. The schemas allow no unlisted field, so the daemon says
nothing undescribed; and the tour must meet every method, param and field that is described."""

import json
import re
from collections.abc import Iterator

import jsonschema  # type: ignore[import]
from support import DEMO_PLUGIN, REPOSITORY, Daemon, Daemons, Gates, Json, RpcError, eventually

DOCUMENT = json.loads((REPOSITORY / "proto/openrpc.json").read_text())
METHODS = {method["name"]: method for method in DOCUMENT["methods"]}
ERRORS = DOCUMENT["components"]["errors"]
MANUAL = (REPOSITORY / "docs/protocol.md").read_text()
RESOLVER = jsonschema.RefResolver.from_schema(DOCUMENT)


def resolve(part: Json) -> Json:
    return RESOLVER.resolve(part["$ref"])[1] if "$ref" in part else part


def params_schema(method: str) -> Json:
    params = [resolve(param) for param in METHODS[method]["params"]]
    return {
        "properties": {param["name"]: param["schema"] for param in params},
        "required": [param["name"] for param in params if param.get("required")],
        "additionalProperties": False,
    }


def result_schema(method: str) -> Json:
    return resolve(METHODS[method]["result"])["schema"]


def fields(schema: Json, owner: str, values: list[Json] | None = None) -> Iterator[str]:
    """Names the fields that `schema` describes, or those of them that occur in `values`."""

    def within(children: list[Json]) -> list[Json] | None:
        return None if values is None else children

    owner, schema = schema.get("$ref", owner).split("/")[-1], resolve(schema)
    objects = [value for value in values or [] if isinstance(value, dict)]
    lists = [value for value in values or [] if isinstance(value, list)]
    for name, member in schema.get("properties", {}).items():
        children = [value[name] for value in objects if name in value]
        if values is None or children:
            yield f"{owner}.{name}"
            yield from fields(member, f"{owner}.{name}", within(children))
    if member := schema.get("additionalProperties"):
        yield from fields(member, owner, within([v for value in objects for v in value.values()]))
    if member := schema.get("items"):
        yield from fields(member, owner, within([item for value in lists for item in value]))
    for choice in schema.get("oneOf", []):
        yield from fields(choice, owner, values)


class Tour:
    def __init__(self, daemon: Daemon) -> None:
        self.client = daemon.client
        self.met: set[str] = set()

    def check(self, schema: Json, owner: str, value: Json) -> None:
        jsonschema.Draft7Validator(schema, resolver=RESOLVER).validate(value)
        self.met |= {owner, *fields(schema, owner, [value])}

    def __call__(self, method: str, /, **params: Json) -> Json:
        self.check(params_schema(method), f"{method} params", params)
        result = self.client.call(method, **params)
        self.check(result_schema(method), f"{method} result", result)
        return result

    def unmet(self) -> set[str]:
        described = set()
        for method in METHODS:
            for part, schema in ("params", params_schema), ("result", result_schema):
                described |= {f"{method} {part}", *fields(schema(method), f"{method} {part}")}
        return described - self.met


def tour_submitting(call: Tour) -> None:
    first = call("run", task="echo", args={"word": "hello"})["id"]
    for method in "submit", "run":
        extras = {"stdin": {"base64": "/w=="}, "cwd": "/", "label": "tour", "priority": 2}
        for _ in "first", "duplicate":
            job = call(method, task="true", args={}, key=method, after=[first], **extras)
        call("get", id=call(method, task="true", delay_ms=1, after=job["id"])["id"])
        call(method, task="true", run_at="2001-01-01T00:00:00Z")
    call("get", id=first)
    call("get", task="true", key="run")
    call("list", state="succeeded", task="true", pool="default", label="tour", limit=1, before=99)


def tour_output(call: Tour) -> None:
    job = call("run", task="loud")["id"]
    call("output", id=job, stream="stderr", offset=1, follow=True, attempt=1)
    call.client.read_bytes(call("output", id=job, raw=True)["size"])


def tour_failures(call: Tour, gates: Gates) -> None:
    call("run", task="crash")
    job = call("run", task="flaky")["id"]
    call("retry", id=job)
    call("wait", id=job)
    cursor = call("errors", limit=1)["cursor"]
    call("run", task="sh", args={"script": "kill -9 $$"})
    call("errors", after=cursor, follow=True)
    call("errors", task="flaky", pool="default", kind="exit", hook="after_execute", job=job)
    call("errors", since="2001-01-01T00:00:00Z")
    call("errors", summary=True)

    job = call("submit", task="deaf", args=gates.args("deaf"))["id"]
    gates.await_start("deaf")
    call("cancel", id=job, unless_running=True)
    call("cancel", id=job)
    gates.release("deaf")
    call("wait", id=job)


def tour_a_long_error_log(call: Tour, daemon: Daemon) -> None:
    line = json.dumps({**daemon.errors()[0], "message": "x" * 60000}, separators=(",", ":"))
    with daemon.error_log.open("a") as log:
        log.write(f"{line}\n" * 300)
    daemon.reload()
    call("errors", limit=300)


def tour_administering(call: Tour) -> None:
    call("tasks")
    call("metrics")
    call("stats")
    sizes = {"core_size": 1, "max_size": 2, "queue_capacity": "unbounded", "keep_alive": "1s"}
    habits = {"allow_core_timeout": True, "prestart": True, "thread_name_prefix": "tour-"}
    call("tune", pool="default", growth="threads_first", rejection="block", **sizes, **habits)
    call("pause", pool="default")
    call("wait", id=call("submit", task="true")["id"], timeout_ms=1)
    call("resume", pool="default")
    call("reload")


def test_the_daemon_says_all_that_is_described_and_no_more(daemons: Daemons, gates: Gates) -> None:
    described = {"description": "for the tour"}
    params = {
        "size": {"type": "int", "min": 1, "max": 3, "default": 2, **described},
        "word": {"type": "string", "pattern": "[a-z]", "choices": ["a"], "default": "a"},
    }
    tasks = {
        "loud": {"shell": "seq 100000; seq 100000 >&2", "max_output": "256KiB"},
        "flaky": {"shell": "echo no >&2; false", "retries": 1, "backoff": "1ms"},
        "deaf": gates.task("trap '' TERM", kill_grace="1h"),
        "ornate": {"command": ["true"], "params": params, "max_concurrent": 1, **described},
        "stuck": {"plugin": DEMO_PLUGIN, "function": "hang", "in_process": True, "timeout": "1ms"},
    }
    daemon = daemons.start(tasks=tasks)
    call = Tour(daemon)
    call("subscribe", state="succeeded", task="true", pool="default", label="tour")
    tour_submitting(call)
    call.check(result_schema("get"), "notification", call.client.notification())
    tour_output(call)
    tour_failures(call, gates)
    tour_a_long_error_log(call, daemon)
    tour_administering(call)

    # This job also keeps the daemon from exiting between the two stops.
    stuck = call("submit", task="stuck")["id"]
    eventually(lambda: "overdue" in call("get", id=stuck))
    call("shutdown")
    call("shutdown_now")
    daemon.kill()
    assert call.unmet() == set()


def offered(refusal: RpcError) -> set[str]:
    """The names that the daemon offers in place of one that resembles none of them."""
    return set(re.findall(r"\w+", re.split("choose from|one of|$", refusal.message)[1]))


def test_the_daemon_has_no_other_methods(daemon: Daemon) -> None:
    assert offered(daemon.client.refused("zzzzzzzz")) == set(METHODS)


def test_the_daemon_takes_no_other_params_and_needs_the_required(daemon: Daemon) -> None:
    samples = {"task": "true", "id": 1, "pool": "default"}
    for method in METHODS:
        schema = params_schema(method)
        required = {name: samples[name] for name in schema["required"]}
        refusal = daemon.client.refused(method, **required, zzzzzzzz=1)
        assert refusal.reason == "invalid_params", method
        assert offered(refusal) | set(required) == set(schema["properties"]), refusal.message
        if required:
            assert daemon.client.refused(method).reason == "invalid_params", method


def test_errors_carry_the_described_codes(daemon: Daemon) -> None:
    client = daemon.client
    done = client.run("echo", {"a": 1}, key="k")["id"]
    daemon.write_config("tasks: [")
    refusals = [
        client.refused("dance"),
        client.refused("wait"),
        client.refused("submit", task="sh"),
        client.refused("submit", task="dance"),
        client.refused("pause", pool="dance"),
        client.refused("submit", task="true", after=done + 1),
        client.refused("submit", task="echo", key="k"),
        client.refused("submit", task="true", label="x" * 100000),
        client.refused("get", id=done + 1),
        client.refused("retry", id=done),
        client.refused("reload"),
    ]
    for line in b"{\n", b"1\n":
        client.write(line)
        refusals.append(client.error(None))
    assert len({refusal.reason for refusal in refusals}) == len(refusals)
    for refusal in refusals:
        assert ERRORS[refusal.reason]["code"] == refusal.code, refusal.reason


def test_the_manual_lists_the_same_methods_and_errors() -> None:
    table = MANUAL.split("## Methods")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(cells))) == set(METHODS)
    rows = re.findall(r"^\| (-32\d+) \| (.*?) \|", MANUAL, re.MULTILINE)
    codes = {reason: int(code) for code, cell in rows for reason in re.findall(r"\w+", cell)}
    assert codes == {reason: error["code"] for reason, error in ERRORS.items()}


def test_the_version_is_the_daemons(daemon: Daemon) -> None:
    assert daemon.client.call("stats")["daemon"]["version"] == DOCUMENT["info"]["version"]

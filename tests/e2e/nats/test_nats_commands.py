"""jobpool's commands across hosts, and what the queue refuses."""

import json
import signal
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from nats_support import Fleet, fleet_in, needs_nats
from support import PATIENCE, Daemon, Daemons, Gates, Json, eventually, start_program

pytestmark = needs_nats


@pytest.fixture
def fleet(scratch: Path, daemons: Daemons) -> Iterator[Fleet]:
    with fleet_in(scratch) as made:
        made.add_server()
        yield made


def test_run_behaves_as_it_does_locally(fleet: Fleet, daemon: Daemon) -> None:
    fleet.serve(daemon)
    for words, stdin in [
        (["sh", r"script=cat; printf 'e\xc3\0' >&2; exit 3"], b"in\xff\0"),
        (["sh", "script=kill -USR1 $$"], b""),
        (["echo", "a=1", "b:=[0.1]"], b""),
        (["fail"], b""),
        (["sh", "wrong=1"], b""),
    ]:
        local = daemon.cli("run", *words, stdin=stdin)
        remote = fleet.cli("run", *words, stdin=stdin)
        assert (remote.status, remote.stdout) == (local.status, local.stdout), remote.err
        assert remote.stderr == local.stderr or local.status != 3
    assert len(daemon.errors(task="fail")) == 2


def test_an_outcome_is_fetched_after_its_host_has_gone(fleet: Fleet, daemon: Daemon) -> None:
    job = fleet.submit("sh", "--label", "mine", script="echo kept; exit 4")
    assert fleet.cli("wait", job, "--timeout", "1ms").status == 124
    assert "--follow" in fleet.cli("log", job).err
    bridge = fleet.serve(daemon)
    assert fleet.cli("wait", job).status == 4
    bridge.kill()
    daemon.stop()
    outcome = fleet.json("wait", job)
    assert (outcome["id"], outcome["host"], outcome["label"]) == (job, bridge.name, "mine")
    assert fleet.cli("log", job).out == "kept\n"
    missing = fleet.cli("wait", job + 1)
    assert missing.status == 125 and "no job" in missing.err


def test_bulk_submit_waits_for_every_job(fleet: Fleet, daemon: Daemon) -> None:
    fleet.serve(daemon)
    scripts = "".join(f"exit {int(line % 10 == 0)}\n" for line in range(40)).encode()
    outcome = fleet.cli("submit", "sh", "--each", "script", "--wait", "--json", stdin=scripts)
    jobs = [json.loads(line) for line in outcome.out.splitlines()]
    assert outcome.status == 1 and len(jobs) == 40
    assert {job["line"] for job in jobs if job["state"] == "failed"} == {1, 11, 21, 31}


def test_words_after_dashes_fill_the_list(fleet: Fleet, daemons: Daemons) -> None:
    assert fleet.cli("submit", "any.cmd", "--", "echo", "lost").status == 64
    task = {"command": ["env", "--", "$words"], "params": {"words": "list"}}
    fleet.serve(daemons.start(tasks={"any.cmd": task}))
    assert fleet.cli("run", "any.cmd", "--", "echo", "a b").out == "a b\n"


def test_what_outgrows_a_message_is_cut_and_reported(fleet: Fleet, daemon: Daemon) -> None:
    fleet.serve(daemon)
    whole = fleet.cli("run", "sh", "script=head -c 700000 /dev/zero")
    assert (whole.status, whole.stdout) == (0, bytes(700000))
    cut = fleet.cli("run", "sh", "script=seq 300000; echo why >&2")
    assert cut.status == 125 and cut.err.startswith("why\n") and "was cut" in cut.err
    assert len(cut.stdout) > 800000
    assert "".join(f"{n}\n" for n in range(1, 300001)).startswith(cut.out)

    near_limit = json.dumps({"args": {"text": "x" * (2**20 - 100)}}).encode()
    job = fleet.wire().publish("echo", near_limit)
    outcome = fleet.json("wait", job)
    assert (outcome["state"], outcome["result_dropped"]) == ("succeeded", True)
    assert fleet.cli("log", job).status == 125

    refused = fleet.cli("submit", "true", stdin=b"x" * 2**20)
    assert refused.status == 64 and "max_payload" in refused.err


def test_options_that_cannot_be_honoured_are_refused(fleet: Fleet) -> None:
    for command, *words in [
        ("submit", "true", "--priority", "5"),
        ("run", "true", "--after", "1"),
        ("stats", "--prometheus"),
    ]:
        outcome = fleet.cli(command, *words)
        assert outcome.status == 64 and "across hosts" in outcome.err
    long_name = fleet.cli("submit", "я" * 50)
    assert long_name.status == 64 and "counts as three" in long_name.err
    assert fleet.wire().api("STREAM.INFO.jobpool-jobs")["state"]["last_seq"] == 0
    for option, value in [("--replicas", "0"), ("--keep", "30"), ("--queue", "a.b")]:
        outcome = fleet.cli("serve", option, value)
        assert outcome.status == 64 and option in outcome.err


def test_a_delayed_job_holds_no_host(fleet: Fleet, daemons: Daemons) -> None:
    daemon = daemons.start(pool={"core_size": 1})
    fleet.serve(daemon)
    far = fleet.submit("true", "--delay", "1h")
    near = fleet.json("run", "true", "--delay", "300ms")
    started, submitted = (datetime.fromisoformat(near[f]) for f in ("started_at", "submitted_at"))
    assert started - submitted >= timedelta(milliseconds=300)
    assert len(daemon.client.jobs()) == 1 and not fleet.wire().record("claim", far)


def test_a_key_names_one_job(fleet: Fleet, daemon: Daemon) -> None:
    fleet.serve(daemon)
    first = fleet.json("run", "echo", "a=1", "--key", "clé *>.")["id"]
    again = fleet.json("submit", "echo", "a=1", "--key", "clé *>.")
    assert (again["id"], again["duplicate"], again["state"]) == (first, True, "succeeded")
    assert fleet.cli("submit", "echo", "a=2", "--key", "clé *>.").status == 64
    wire = fleet.wire()
    twin = wire.publish("echo", json.dumps({"key": "clé *>."}).encode())
    assert wire.await_outcome(twin)["state"] == "discarded"
    assert len(daemon.client.jobs()) == 1


def test_cancel_reaches_queued_and_running_jobs(fleet: Fleet, daemon: Daemon, gates: Gates) -> None:
    queued = fleet.submit("gate", **gates.args("never"))
    assert fleet.cli("cancel", queued).status == 0
    fleet.serve(daemon)
    words = ["run", *fleet.connection, "--no-stdin", "gate", "gate=" + gates.args("a")["gate"]]
    with start_program("jobpool-nats", *words, cwd=fleet.scratch) as run:
        gates.await_start("a")
        run.send_signal(signal.SIGINT)
        assert run.wait(PATIENCE) == -signal.SIGINT
    assert fleet.json("show", queued + 1)["state"] == "cancelled"
    fleet.wire().await_empty_queue()
    assert gates.started() == ["a"]


def test_bad_messages_get_a_recorded_failure(fleet: Fleet, daemon: Daemon) -> None:
    bridge, wire = fleet.serve(daemon), fleet.wire()
    for body, kind, cause in [
        (b"", "invalid_request", "not JSON"),
        (b'{"args": \xff\x1b', "invalid_request", "not JSON"),
        (b"[]", "invalid_request", "object"),
        (b'{"\\u001b[2J": 1}', "invalid_request", "unknown"),
        (b'{"task": "true"}', "invalid_request", "subject"),
        (b'{"priority": 1}', "invalid_request", "across hosts"),
        (b'{"run_at": "soon"}', "invalid_request", "run_at"),
        (b'{"key": 7}', "invalid_request", "key"),
        (b'{"args": 7}', "invalid_args", "args"),
        (b'{"args": {"script": "true", "extra": 1}}', "invalid_args", "extra"),
    ]:
        failure = wire.await_outcome(wire.publish("sh", body))["failure"]
        assert failure["kind"] == kind and cause in failure["message"], body
    good = wire.publish("sh", b'{"args": {"script": "echo hi"}, "priority": 0, "key": null}')
    assert wire.await_outcome(good)["stdout"] == "hi\n"
    wire.await_empty_queue()
    assert bridge.log().count(" failed (invalid_") == 10 and "\x1b" not in bridge.log()


def test_a_full_queue_refuses_and_drops_nothing(fleet: Fleet, daemon: Daemon) -> None:
    fleet.submit("true")
    daemon.client.call("pause", pool="default")
    fleet.serve(daemon, "--max-jobs", "3")
    outcome = fleet.cli("submit", "echo", "--each", "n", stdin=b"1\n2\n3\n4\n")
    assert outcome.out.split() == ["2", "3"] and outcome.status != 0
    refused = fleet.cli("submit", "true")
    assert refused.status == 75 and "full" in refused.err
    daemon.client.call("resume", pool="default")
    assert fleet.cli("wait", 1, 2, 3).status == 0


def test_stats_show_a_task_that_no_host_serves(fleet: Fleet, daemon: Daemon) -> None:
    bridge = fleet.serve(daemon)
    assert fleet.cli("run", "false").status == 1
    submitted = fleet.cli("submit", "later")
    assert submitted.status == 0 and "no host" in submitted.err

    def census() -> dict[str, Json] | None:
        now: dict[str, Json] = fleet.json("stats")
        return now if now["hosts"] else None

    stats = eventually(census)
    assert list(stats["pools"]) == [f"{bridge.name}/default"]
    assert {"served": False, "queued": 1}.items() <= stats["tasks"]["later"].items()
    assert {"hosts": [bridge.name], "failed": 1}.items() <= stats["tasks"]["false"].items()
    assert "no host serves later (1 queued)" in fleet.cli("stats").out

    daemon.config["tasks"]["later"] = {"command": ["true"]}
    daemon.reload()
    assert fleet.cli("wait", int(submitted.out)).status == 0


def test_streams_that_could_lose_jobs_are_refused(fleet: Fleet) -> None:
    wire = fleet.wire()
    fleet.submit("true")
    config = wire.api("STREAM.INFO.jobpool-jobs")["config"]
    wire.api("STREAM.UPDATE.jobpool-jobs", **{**config, "discard": "old"})
    assert 'discard must be "new"' in fleet.cli("submit", "true").err
    wire.api("STREAM.DELETE.jobpool-jobs")
    outcome = fleet.cli("submit", "true")
    assert outcome.status == 125 and "ids of old ones" in outcome.err


def test_a_stream_that_another_client_is_creating_is_waited_for(fleet: Fleet) -> None:
    """A cluster can call such a stream both taken and missing. This mock of JetStream does so until
    the second attempt to create it."""
    attempts: defaultdict[str, list[Json]] = defaultdict(list)

    def answer(subject: str, body: bytes) -> Json:
        verb, stream = subject.split(".")[-2:]
        if verb == "CREATE":
            attempts[stream].append(json.loads(body))
            return {"error": {"err_code": 10058, "description": "stream name already in use"}}
        if len(attempts[stream]) < 2:
            return {"error": {"err_code": 10059, "description": "stream not found"}}
        return {"config": attempts[stream][0]}

    fleet.servers[0].kill()
    with fleet.wire(fleet.add_server(jetstream="disabled")).answering("$JS.API.STREAM.>", answer):
        outcome = fleet.cli("stats", "--json")
    assert outcome.status == 0, outcome.err
    assert sorted(attempts) == ["jobpool-jobs", "jobpool-records"]


def test_a_reused_id_does_not_swallow_its_job(fleet: Fleet, daemon: Daemon) -> None:
    wire = fleet.wire()
    fleet.submit("true")
    wire.request("jobpool.claim.1", b'{"submitted_at": "2001-01-01T00:00:00.000Z", "host": "x"}')
    fleet.serve(daemon).await_log("job 1 stays in the queue")
    assert not daemon.client.jobs() and not wire.record("outcome", 1)


def test_without_a_server_the_client_says_so(fleet: Fleet) -> None:
    fleet.servers[0].kill()
    outcome = fleet.cli("submit", "true")
    assert outcome.status == 69 and "--server" in outcome.err
    fleet.add_server(jetstream="disabled")
    outcome = fleet.cli("submit", "true")
    assert outcome.status == 69 and "-js" in outcome.err

"""Who may do what, by the peer's credentials."""

import os
import pwd
import subprocess

import pytest

from support import DEMO_PLUGIN, Daemon, Daemons, Gates, Json, User

pytestmark = pytest.mark.root

ALICE, BOB = User("www-data", "staff"), User("nobody", "staff")


@pytest.fixture
def daemon(daemons: Daemons, gates: Gates) -> Daemon:
    who: Json = {"command": ["id", "-un"]}
    tasks = {
        "by_user": {**who, "allow": {"users": ["www-data"]}},
        "by_primary_group": {**who, "allow": {"groups": ["nogroup"]}},
        "by_extra_group": {**who, "allow": {"groups": ["staff"]}},
        "unprivileged": {**who, "user": "daemon"},
        "explicit_root": {**who, "user": "root"},
        "restricted": {**who, "user": "daemon", "allow": {"users": ["nobody"]}},
        "shared": gates.task("echo secret >&2", allow={"groups": ["staff"]}),
    }
    return daemons.start(socket_group="staff", tasks=tasks)


def test_only_the_socket_group_can_connect(daemon: Daemon, daemons: Daemons) -> None:
    assert daemon.socket.stat().st_mode & 0o777 == 0o660
    for target, user in ((daemon, User("nobody")), (daemons.start(), BOB)):
        with pytest.raises(PermissionError):
            target.connect(user)
    with BOB.acting(), pytest.raises(PermissionError):
        os.listdir(daemon.state_dir)


def test_allow_decides_who_may_run_a_task(daemon: Daemon) -> None:
    everyones = {"by_extra_group", "unprivileged", "shared"}
    for user, own in ((ALICE, {"by_user"}), (BOB, {"by_primary_group", "restricted"})):
        client = daemon.connect(user)
        assert set(client.call("tasks")["tasks"]) == everyones | own
        for task in set(daemon.config["tasks"]) - everyones - own:
            assert client.refused("submit", task=task).reason == "forbidden"
        for task in (everyones | own) - {"shared"}:
            job = client.run(task)
            runs_as = daemon.config["tasks"][task].get("user", "root")
            assert (job["uid"], job["stdout"]) == (user.uid, runs_as + "\n")
        assert "explicit_root" not in client.refused("submit", task="explicit_rot").message


def test_a_reload_withdraws_access_from_open_connections(daemon: Daemon, gates: Gates) -> None:
    alice = daemon.connect(ALICE)
    gates.release("a", status=1)
    job = alice.run("shared", gates.args("a"))["id"]
    daemon.config["tasks"]["shared"]["allow"] = {"users": ["nobody"]}
    daemon.reload()
    assert alice.refused("submit", task="shared", args=gates.args("a")).reason == "forbidden"
    assert alice.refused("retry", id=job).reason == "forbidden"


def test_only_administrators_steer_the_daemon(daemon: Daemon) -> None:
    alice = daemon.connect(ALICE)
    for method in ("tune", "pause", "resume"):
        assert alice.refused(method, pool="default").reason == "forbidden"
    for method in ("reload", "shutdown", "shutdown_now"):
        assert alice.refused(method).reason == "forbidden"
    assert (alice.pool()["state"], alice.pool()["paused"]) == ("running", False)


def test_users_reach_only_their_own_jobs(daemon: Daemon, gates: Gates) -> None:
    alice, bob = daemon.connect(ALICE), daemon.connect(BOB)
    bob.call("subscribe")
    follow = bob.send("errors", after=bob.call("errors")["cursor"], follow=True)
    gates.release("finished", status=1)
    finished = alice.run("shared", gates.args("finished"), label="secret", key="k")["id"]
    running = alice.submit("shared", gates.args("running"), label="secret")
    requests: list[tuple[str, Json]] = []
    for job in (finished, running):
        requests += [(method, {"id": job}) for method in "get wait output cancel retry".split()]
        requests.append(("submit", {"task": "unprivileged", "after": job}))
    for method, params in requests:
        error = bob.refused(method, **params)
        assert error.reason == "forbidden"
        assert not any(word in str(error) for word in ("secret", "shared", "www-data"))
    assert bob.jobs() == bob.jobs(label="secret") == bob.call("errors")["errors"] == []
    assert bob.call("errors", summary=True)["causes"] == []
    assert "secret" not in str([bob.call("stats"), bob.call("metrics")])

    gates.release("own", status=1)
    own = bob.run("shared", gates.args("own"), key="k")["id"]
    assert {job["id"] for job in bob.notifications} == {own}
    assert [line["job"] for line in bob.result(follow)["errors"]] == [own]
    assert [job["id"] for job in alice.jobs()] == [finished, running]
    assert [job["id"] for job in daemon.client.jobs()] == [finished, running, own]
    assert daemon.client.call("cancel", id=running)["uid"] == ALICE.uid


def test_a_tasks_user_gets_that_users_ids_and_nothing_of_roots(daemons: Daemons) -> None:
    script = 'id; echo "$USER $HOME"; cat state/jobs.db || echo denied'
    plugin = {"plugin": DEMO_PLUGIN, "function": "echo", "user": "daemon"}
    tasks = {"who": {"shell": script, "user": "daemon"}, "plugin": plugin}
    client = daemons.start(tasks=tasks).client
    expected = subprocess.check_output(["id", "daemon"], text=True)
    expected += f"daemon {pwd.getpwnam('daemon').pw_dir}\ndenied\n"
    assert client.run("who")["stdout"] == expected
    assert client.run("plugin", {"a": 1})["result"] == {"a": 1}


def test_an_unprivileged_daemon_refuses_a_task_with_another_user(daemons: Daemons) -> None:
    daemon = daemons.create()
    daemon.config["tasks"] = {"who": {"command": ["id"], "user": "daemon"}}
    daemon.write_config()
    daemon.user = BOB
    assert daemon.start_fails() == 78 and "root" in daemon.log()


def test_one_user_cannot_take_all_connections(daemons: Daemons) -> None:
    daemon = daemons.start(socket_group="staff", max_connections_per_user=2)
    for _ in range(2):
        daemon.connect(ALICE).call("stats")
    assert daemon.connect(ALICE).error(None).data["limit"] == "max_connections_per_user"
    daemon.connect(BOB).call("stats")


@pytest.mark.parametrize("owner", [None, User("daemon")], ids=["root", "outside the group"])
def test_a_reload_grants_and_withdraws_the_socket(daemons: Daemons, owner: User | None) -> None:
    daemon = daemons.create()
    daemon.config["tasks"] = {"who": {"command": ["id"]}}
    daemon.write_config()
    daemon.user = owner
    daemon.start().config["socket_group"] = "staff"
    daemon.reload()
    assert bool(daemon.connect(ALICE).call("tasks")["tasks"]) == bool(owner)
    del daemon.config["socket_group"]
    daemon.reload()
    with pytest.raises(PermissionError):
        daemon.connect(ALICE)

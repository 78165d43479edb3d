"""The commands that look at jobs and at the daemon, and those that change them."""

import json
import os
import re

import pytest
from cli_support import Terminal, finish, ids, run_with_path, shell, started
from support import REPOSITORY, Daemon, Daemons, Gates, User, processes

ESCAPE = re.compile("\x1b\\[[0-9;]*m")


def test_help_and_manual_cover_every_command_and_option(daemons: Daemons) -> None:
    daemon = daemons.create()
    manual = (REPOSITORY / "daemon/cli/jobpool.1.scd").read_text()
    commands = daemon.cli("complete", "--", "").out.split()
    assert {"run", "top", "shutdown"} <= set(commands)
    for command in commands:
        outcome = daemon.cli(command, "--help")
        assert outcome.status == 0 and outcome.out.startswith(f"Usage: jobpool {command}")
        assert max(map(len, outcome.out.splitlines())) <= 80, command
        assert f"*{command}*" in manual
        for option in re.findall(r"^  ... (--[a-z-]+)", outcome.out, re.MULTILINE):
            assert re.search(rf"{option}\b", manual), option
    assert re.fullmatch(r"jobpool \d+\.\d+\.\d+\n", daemon.cli("--version").out)


def test_every_command_takes_json(daemon: Daemon) -> None:
    job = daemon.client.run("false")["id"]
    waiting = daemon.client.submit("true", delay_ms=3600_000)
    for command, key in [
        ("", "running"),
        ("top", "pools"),
        ("list", "jobs"),
        ("list --state running", "jobs"),
        ("errors", "hook"),
        ("errors --summary", "causes"),
        ("tasks", "tasks"),
        ("tasks sh", "params"),
        ("stats", "daemon"),
        (f"show {job}", "failure"),
        (f"wait {job}", "failure"),
        (f"retry {job}", "state"),
        (f"cancel {waiting}", "state"),
        ("tune default keep_alive=5s", "keep_alive_ms"),
        ("pause", "paused"),
        ("resume default", "paused"),
        ("reload", "warnings"),
        ("shutdown --now", "returned"),
    ]:
        assert key in json.loads(daemon.cli(*command.split(), "--json").out), command
    assert daemon.await_exit() == 0


def test_wait_for_several(daemon: Daemon) -> None:
    good, bad = daemon.client.submit("true"), daemon.client.submit("sh", {"script": "exit 9"})
    assert daemon.cli("wait", good, good).status == 0
    assert daemon.cli("wait", bad).status == 9
    both = daemon.cli("wait", good, bad)
    assert both.status == 1 and f"job {bad} failed" in both.err
    assert daemon.cli("wait", 2**53).status == 125


def test_cancel_reports_the_end_only_when_true(daemons: Daemons, gates: Gates) -> None:
    daemon = daemons.start(tasks={"stubborn": gates.task("trap '' TERM", kill_grace="1h")})
    job = daemon.client.submit("stubborn", gates.args("a"))
    pid = gates.await_start("a")
    assert daemon.cli("cancel", "--no-wait", job).out == f"job {job} is being cancelled\n"
    impatient = daemon.cli("cancel", "--timeout", "10ms", job)
    assert (impatient.status, impatient.out) == (124, "")
    with started(daemon, "cancel", job) as process:
        gates.release("a", status=1)
        outcome = finish(process)
    assert (outcome.status, outcome.out) == (0, f"job {job} was cancelled\n")
    assert not processes.alive(pid)
    late = daemon.cli("cancel", daemon.client.run("true")["id"])
    assert late.status == 125 and "succeeded" in late.err


def test_retry_failed_filters_and_tolerates_revived_dependants(daemon: Daemon) -> None:
    client = daemon.client
    chain = [client.submit("sh", {"script": "test -e mended"}, label="x")]
    for _ in range(3):
        chain.append(client.submit("true", after=chain[-1], label="x"))
    other = client.run("false")["id"]
    assert client.wait(chain[-1])["failure"]["kind"] == "dependency"
    blocked = daemon.cli("retry", "--failed", "--task", "true")
    assert (blocked.status, blocked.out) == (1, "")
    (daemon.folder / "mended").touch()
    outcome = daemon.cli("retry", "--failed", "--label", "x")
    assert (outcome.status, sorted(ids(outcome))) == (0, chain)
    assert daemon.cli("wait", *chain).status == 0
    assert client.get(other)["attempt"] == 1
    assert daemon.cli("retry", chain[0]).status == 125


def test_list_pages_and_filters(daemon: Daemon) -> None:
    made = daemon.client.call_many("submit", [{"task": "noop", "delay_ms": 10**7}] * 2100)
    failed = daemon.client.run("false", label="x")["id"]
    newest_first = [failed, *sorted((job["id"] for job in made), reverse=True)]
    assert ids(daemon.cli("list", "--ids")) == newest_first
    page = json.loads(daemon.cli("list", "--json", "--limit", 2050).out)
    assert ([job["id"] for job in page["jobs"]], page["more"]) == (newest_first[:2050], True)
    default = daemon.cli("list")
    assert len(default.out.splitlines()) == 101 and "--all" in default.err
    for option in "--state=failed", "--task=false", "--label=x":
        assert ids(daemon.cli("list", "-q", option)) == [failed]
    assert daemon.cli("list", "--state", "sleepy").status == 64


def test_show_says_why(daemon: Daemon) -> None:
    waiting = daemon.client.call("submit", task="true", delay_ms=3600_000)
    assert waiting["waiting_for"] in daemon.cli("show", waiting["id"]).out
    failed = daemon.client.run("sh", {"script": "echo no\\ disk >&2; exit 4"})
    assert re.search(r"failure +exit: .*4\nstderr +no disk", daemon.cli("show", failed["id"]).out)


def test_errors_filter_sum_up_and_follow(daemon: Daemon) -> None:
    first = daemon.client.run("fail")["id"]
    for _ in range(2):
        daemon.client.run("false")
    for options, rows in [
        ("--kind error", 1),
        ("--task false", 2),
        (f"--job {first}", 1),
        ("--since 1h", 3),
        ("--since 2090-01-01", 0),
        ("--limit 2", 2),
    ]:
        assert len(daemon.cli("errors", "--json", *options.split()).out.splitlines()) == rows
    assert re.match(r" *2 +false +exit", daemon.cli("errors", "--summary").out.splitlines()[1])
    with started(daemon, "errors", "-f", "--json", "--task", "fail") as process:
        assert process.stdout and json.loads(process.stdout.readline())["job"] == first
        second = daemon.client.run("fail")["id"]
        assert json.loads(process.stdout.readline())["job"] == second


def test_tasks_and_stats(daemon: Daemon) -> None:
    daemon.client.run("false")
    assert re.search(r"^sh +command +default +script=string", daemon.cli("tasks").out, re.M)
    assert re.search(r"^script +string +required", daemon.cli("tasks", "sh").out, re.M)
    assert re.search(r"^false +0 +0 +0 +0 +1 ", daemon.cli("stats").out, re.M)
    assert daemon.cli("stats", "--prometheus").out.startswith("# HELP jobpool_")


def test_tune_pause_resume_reload(daemons: Daemons) -> None:
    daemon = daemons.start(pools={"other": {"core_size": 1}})
    assert daemon.cli("tune", "default", "core_size=3", "max_size=5").status == 0
    assert daemon.cli("tune", "default", "core_size=9").status == 64
    assert daemon.client.pool()["core_size"] == 3
    assert daemon.cli("pause").out.count("paused") == 2
    assert daemon.cli("resume", "other").status == 0
    assert [daemon.client.pool(name)["paused"] for name in ("default", "other")] == [True, False]
    daemon.config["pools"]["other"]["max_size"] = 8
    daemon.write_config()
    warned = daemon.cli("reload")
    assert warned.status == 0 and "threads_first" in warned.err
    daemon.write_config("pools: {default: {core_sise: 1}}\ntasks: {t: {command: [env]}}")
    broken = daemon.cli("reload")
    assert broken.status == 125 and "core_size" in broken.err


def test_shutdown_waits_for_the_exit(daemon: Daemon, gates: Gates) -> None:
    daemon.client.submit("gate", gates.args("a"))
    assert daemon.cli("shutdown", "--no-wait").status == 0
    with started(daemon, "shutdown", "--json") as process:
        assert process.stdout and process.stdout.readline() == b"{}\n"
        assert daemon.cli("submit", "true").status == 75
        assert process.poll() is None
        gates.release("a")
        assert finish(process).status == 0
    assert daemon.await_exit() == 0


def test_an_empty_socket_path_names_no_socket(daemon: Daemon) -> None:
    outcome = daemon.cli("list", "--socket", "")
    assert outcome.status == 69 and "No such file" in outcome.err


@pytest.mark.root
def test_forbidden_is_77(daemon: Daemon) -> None:
    assert daemon.cli("list", user=User("nobody")).status == 77
    daemon.socket.chmod(0o666)
    assert daemon.cli("pause", "default", user=User("nobody")).status == 77


def test_colour_and_width_on_a_terminal(daemon: Daemon) -> None:
    daemon.client.run("fail", {"long": "é" * 300})
    for no_colour in "", "1":
        terminal = Terminal(columns=70)
        with terminal.running(daemon, "list", NO_COLOR=no_colour):
            pass
        assert ("\x1b[31m" in terminal.text, "\x1b" in terminal.text) == (not no_colour,) * 2
        assert max(map(len, ESCAPE.sub("", terminal.text).splitlines())) == 70


def test_top_follows_the_daemon(daemon: Daemon, gates: Gates) -> None:
    terminal = Terminal()
    with terminal.running(daemon, "top", "--interval", "100ms") as process:
        terminal.await_text("Throughput")
        daemon.client.submit("gate", gates.args("latecomer"))
        terminal.await_text("gate=latecomer")
        os.write(terminal.master, b"q")
    assert process.returncode == 0


def test_top_cuts_a_pool_name_between_characters(daemons: Daemons) -> None:
    daemon = daemons.start(pools={"обработчики-отчётов": {"core_size": 1}})
    terminal = Terminal()
    with terminal.running(daemon, "top"):
        terminal.await_text("Recent failures")
        os.write(terminal.master, b"q")
    assert re.search("обработчики[^-]", terminal.text)


def test_bash_completion(daemon: Daemon) -> None:
    script = REPOSITORY / "daemon/cli/completion/jobpool.bash"
    for line, expected in [
        ("su", "submit"),
        ("run -l x fa", "fail false"),
        ("run sh ", "script="),
        ("run sh script=", ""),
        ("submit gate a=b --each ", "gate"),
        ("list --st", "--state"),
        ("pause ", "default"),
    ]:
        outcome = shell(
            daemon,
            f". {script}; COMP_LINE='jobpool {line}'; COMP_POINT=${{#COMP_LINE}}\n"
            '_jobpool jobpool; echo "${COMPREPLY[@]}"',
        )
        assert sorted(outcome.out.split()) == expected.split(), line


def test_zsh_completion(daemon: Daemon) -> None:
    script = REPOSITORY / "daemon/cli/completion/_jobpool"
    stubs = "compset() { false }; compadd() { print $candidates }"
    for words, expected in ("run ''", "crash"), ("run sh ''", "script="):
        line = f"words=(jobpool {words}); CURRENT=$#words; complete() {{ . {script} }}; complete"
        assert expected in run_with_path(daemon, "zsh", "-fc", f"{stubs}; {line}").out.split()

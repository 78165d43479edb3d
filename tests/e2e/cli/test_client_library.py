"""The C client library, through client_user.c."""

from support import Daemon, run_program


def test_client_library(daemon: Daemon) -> None:
    env = {"JOBPOOL_SOCKET": str(daemon.socket)}
    outcome = run_program("tests/e2e/cli/client_user", cwd=daemon.folder, env=env)
    assert (outcome.status, outcome.err) == (0, "")
    assert daemon.await_exit() == 0

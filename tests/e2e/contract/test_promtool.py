"""Prometheus' own linter has nothing to say about the metrics."""

import shutil
import subprocess

import pytest
from support import Daemons


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool: make deps-ci")
def test_promtool_is_silent(daemons: Daemons) -> None:
    daemon = daemons.start(pools={"idle": {"queue_capacity": "unbounded"}})
    for task in "true", "false", "crash":
        daemon.client.run(task)
    metrics = daemon.cli("stats", "--prometheus").stdout
    assert b'task="crash"' in metrics and b'pool="idle"' in metrics
    said = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True)
    assert (said.returncode, said.stdout, said.stderr) == (0, b"", b"")

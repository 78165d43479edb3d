"""What the end-to-end tests share. The fixtures in conftest.py hand these out."""

from .build import BUILD, DEMO_PLUGIN, REPOSITORY, SANITIZED, TEST_PLUGIN, scaled
from .client import FINAL_STATES, Client, Json, RpcError, from_wire, to_wire
from .daemon import Daemon, Daemons
from .gates import Gates
from .programs import Outcome, run_program, start_program
from .users import User
from .waiting import PATIENCE, eventually

__all__ = [
    "BUILD",
    "DEMO_PLUGIN",
    "FINAL_STATES",
    "PATIENCE",
    "REPOSITORY",
    "SANITIZED",
    "TEST_PLUGIN",
    "Client",
    "Daemon",
    "Daemons",
    "Gates",
    "Json",
    "Outcome",
    "RpcError",
    "User",
    "eventually",
    "from_wire",
    "run_program",
    "scaled",
    "start_program",
    "to_wire",
]

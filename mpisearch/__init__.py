"""Distributed game-tree search for Connect Four and its relatives."""

import importlib
import sys
from typing import TYPE_CHECKING

if sys.platform == "win32":
    sys.exit("mpisearch: native Windows is not supported; use WSL (`wsl --install`)")

from mpisearch.contracts import Job, Probe
from mpisearch.errors import ClusterError, InputError, StorageError
from mpisearch.positions.game_position import GamePosition
from mpisearch.positions.position import Position
from mpisearch.results import (
    Answer,
    Choice,
    Estimate,
    Grade,
    PresentTest,
    Progress,
    Review,
    ReviewedMove,
    Solution,
    TimeLimitReached,
    TotalCost,
    Verification,
    WorkerStats,
)
from mpisearch.rules.board import Board
from mpisearch.rules.game import CompiledGame, Game
from mpisearch.rules.hexapawn import Hexapawn
from mpisearch.rules.tictactoe import TicTacToe
from mpisearch.schedule.custom import Policy
from mpisearch.version import __version__ as __version__

if TYPE_CHECKING:
    from mpisearch.agent import connectx_agent
    from mpisearch.connect.sample import sample
    from mpisearch.solver import Solver

# These bring NumPy, so they are imported on first use.
_LAZY = {
    "connectx_agent": "mpisearch.agent",
    "sample": "mpisearch.connect.sample",
    "Solver": "mpisearch.solver",
}

__all__ = [
    "Answer",
    "Board",
    "Choice",
    "ClusterError",
    "CompiledGame",
    "Estimate",
    "Game",
    "GamePosition",
    "Grade",
    "Hexapawn",
    "InputError",
    "Job",
    "Policy",
    "Position",
    "PresentTest",
    "Probe",
    "Progress",
    "Review",
    "ReviewedMove",
    "Solution",
    "Solver",
    "StorageError",
    "TicTacToe",
    "TimeLimitReached",
    "TotalCost",
    "Verification",
    "WorkerStats",
    "connectx_agent",
    "sample",
]


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_LAZY]

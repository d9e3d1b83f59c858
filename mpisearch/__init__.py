"""Distributed game-tree search for Connect Four and its relatives."""

import sys

if sys.platform == "win32":
    sys.exit("mpisearch: native Windows is not supported; use WSL (`wsl --install`)")

from mpisearch.agent import connectx_agent
from mpisearch.errors import ClusterError, InputError, StorageError, TimeLimitReached
from mpisearch.games.board import Board
from mpisearch.games.game import Game
from mpisearch.games.game_position import GamePosition
from mpisearch.games.hexapawn import Hexapawn
from mpisearch.games.position import Position
from mpisearch.games.tictactoe import TicTacToe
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
    TotalCost,
    WorkerStats,
)
from mpisearch.runs.sample import sample
from mpisearch.solver import Solver

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Board",
    "Choice",
    "ClusterError",
    "Estimate",
    "Game",
    "GamePosition",
    "Grade",
    "Hexapawn",
    "InputError",
    "Position",
    "PresentTest",
    "Progress",
    "Review",
    "ReviewedMove",
    "Solution",
    "Solver",
    "StorageError",
    "TicTacToe",
    "TimeLimitReached",
    "TotalCost",
    "WorkerStats",
    "connectx_agent",
    "sample",
]

"""Distributed game-tree search for Connect Four and its relatives."""

from mpisearch.errors import ClusterError, InputError
from mpisearch.games.board import Board
from mpisearch.games.position import Position
from mpisearch.results import Answer, Progress, Solution, WorkerStats
from mpisearch.solver import Solver

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Board",
    "ClusterError",
    "InputError",
    "Position",
    "Progress",
    "Solution",
    "Solver",
    "WorkerStats",
]

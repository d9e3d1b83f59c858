"""An agent for Kaggle's ConnectX."""

import functools
from collections.abc import Mapping
from typing import Any

from mpisearch.errors import InputError, log
from mpisearch.positions.position import Position
from mpisearch.rules.board import Board
from mpisearch.solver import Solver

TIME_SHARE = 0.6  # of the time allowed for a move
LONGEST_SECONDS = 5.0


def _field(source: Any, name: str, default: Any = None) -> Any:
    value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
    if value is None and default is None:
        raise InputError(f"the agent needs `{name}`")
    return default if value is None else value


@functools.cache
def _solver() -> Solver:
    """The solver for all moves, so that its table lasts. Under mpiexec, each rank has its own."""
    return Solver(ranks=1)


@functools.cache
def _mention_book_once() -> None:
    log.warning("mpisearch is playing from its opening book")


def connectx_agent(observation: Any, configuration: Any) -> int:
    """The column to play, from 0. The first move on a new board compiles, in the overage time."""
    board = Board(*(int(_field(configuration, name)) for name in ("columns", "rows", "inarow")))
    position = Position.from_grid(_field(observation, "board"), board, first_mark=1)
    if (mark := _field(observation, "mark", position.to_move)) != position.to_move:
        raise InputError(f"the mark is {mark}, but player {position.to_move} is to move")
    if position.is_over:
        raise InputError("the game is already over")
    seconds = min(_field(configuration, "actTimeout", 2) * TIME_SHARE, LONGEST_SECONDS)
    choice = _solver().best(position, time=seconds)
    if choice.from_book:
        _mention_book_once()
    return int(choice.best_move) - 1

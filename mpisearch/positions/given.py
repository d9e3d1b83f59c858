"""From what a caller gave to a position of the right class."""

from collections.abc import Mapping
from typing import Any

from mpisearch.errors import InputError
from mpisearch.games.connect import ConnectGame
from mpisearch.games.custom import CustomGame
from mpisearch.games.interface import AnyGame
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.game_position import GamePosition
from mpisearch.positions.marking import UNMARKED, Marking
from mpisearch.positions.position import Position, is_openspiel_state, position_of, read_any_grid
from mpisearch.positions.record import read_game
from mpisearch.rules.board import Board
from mpisearch.rules.game import State


def as_position(
    position: Any,
    board: Board | None = None,
    marking: Marking = UNMARKED,
    *,
    zero_based: bool = False,
) -> AnyPosition:
    """A position of any game. Text, objects and arrays are read as connect-k."""
    if isinstance(position, str | Mapping):
        return read_game(position, board, zero_based=zero_based, marking=marking).position
    is_array = isinstance(position, list | tuple) or hasattr(position, "__array__")
    if is_array or is_openspiel_state(position):
        return read_any_grid(position, board, marking)
    if not isinstance(position, AnyPosition):
        raise InputError(f"expected a Position or a GamePosition, not {type(position).__name__}")
    if isinstance(position, Position) and board not in (None, position.board):
        raise InputError(f"the position is on {position.board}, not {board}")
    return position


def position_at(game: AnyGame, state: State, ply: int = 0) -> AnyPosition:
    """The position with this state of its own. `ply` is for a state that does not tell it."""
    if isinstance(game, ConnectGame):
        return position_of(game.board, state)
    assert isinstance(game, CustomGame)
    return GamePosition(game.rules, state, ply)


def connect_only(position: object, subject: str) -> Position:
    """The position, for something that only connect-k has. Any other game is refused."""
    if not isinstance(position, Position):
        raise InputError(f"{subject} are for connect-k only")
    return position

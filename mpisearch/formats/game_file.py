"""A game that is kept in a file, or in any other form that the API takes."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from mpisearch.errors import InputError
from mpisearch.formats.lines import read_text
from mpisearch.positions.marking import Marking
from mpisearch.positions.position import STANDARD_BOARD, Position
from mpisearch.positions.record import Played, play_from, read_game
from mpisearch.rules.board import Board

MAX_BYTES = 8 << 20  # an indented episode on 20x20 has half of that


def read_game_file(name: str, board: Board | None = None, **options: Any) -> Played:
    """`read_game` of a file. The name `-` is stdin. Lines that start with `#` are comments."""
    lines = read_text(name, MAX_BYTES, "a file holds one game").splitlines()
    text = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
    try:
        if not text.strip():
            raise InputError("it is empty")
        return read_game(text, board, **options)
    except InputError as error:
        raise InputError(f"{'stdin' if name == '-' else name}: {error}") from None


def as_game(game: Any, board: Board | None, start: Position | None, marking: Marking) -> Played:
    """A game from any form that the API takes. Text, perhaps a stranger's, never names a file."""
    if isinstance(game, str | os.PathLike | Mapping):
        if start is not None:
            raise InputError("with a start, give the moves as a list of columns")
        if isinstance(game, os.PathLike):
            return read_game_file(os.path.abspath(game), board, marking=marking)
        return read_game(game, board, marking=marking)
    if not isinstance(game, Iterable):
        raise InputError(f"expected a game's moves, not a {type(game).__name__}")
    if start is not None and board not in (None, start.board):
        raise InputError(f"the start is on {start.board}, not {board}")
    return play_from(start or Position(board or STANDARD_BOARD), game)

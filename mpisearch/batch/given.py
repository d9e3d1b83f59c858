"""Batches of what callers of the API have: positions, text, arrays or OpenSpiel states."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from mpisearch.batch.records import printed_scores
from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.positions import openspiel
from mpisearch.positions.position import STANDARD_BOARD, Position
from mpisearch.positions.record import is_bare_moves, read_mapping, read_position
from mpisearch.results import Answer

if TYPE_CHECKING:
    import numpy as np

Given = Position | str | InputError


def with_board(
    positions: Iterable[Given], board: Board | None, *, zero_based: bool = False
) -> tuple[Board, Iterator[Given]] | None:
    """The batch's board and its positions, or None if it is empty. The first may set the board."""
    stream = _each(positions)
    head = [_read(first, board, zero_based) for first in itertools.islice(stream, 1)]
    if not head:
        return None
    board = board or (head[0].board if isinstance(head[0], Position) else STANDARD_BOARD)
    # Large batches are plain moves, so those are passed on without a call.
    rest = (p if type(p) is str and p.isalnum() else _read(p, board, zero_based) for p in stream)
    return board, itertools.chain(head, rest)


def _each(positions: Iterable[Any]) -> Iterator[Any]:
    """Iterate over positions. Text and mappings are refused: their parts are not positions."""
    if isinstance(positions, str | bytes | Mapping | os.PathLike | Position):
        raise InputError(f"expected a list of positions, not one {type(positions).__name__}")
    return iter(positions)


def _read(position: Given, board: Board | None, zero_based: bool) -> Given:
    """Move strings are left for the workers to read."""
    try:
        if isinstance(position, str):
            if is_bare_moves(position):
                return position
            return read_position(position, board, zero_based=zero_based)
        if isinstance(position, Mapping):
            return read_mapping(position, board, zero_based=zero_based).position
        return Position.from_grid(position, board) if openspiel.is_state(position) else position
    except InputError as error:
        return error


def read_grids(grids: Any, board: Board | None, layout: str | None) -> list[Position]:
    positions = []
    for index, grid in enumerate(_each(grids)):
        try:
            positions.append(Position.from_grid(grid, board, layout=layout))
        except InputError as error:
            raise InputError(f"board {index}: {error}") from None
        board = positions[0].board
    return positions


def score_array(answers: Iterable[Answer], width: int, *, analyze: bool) -> np.ndarray:
    import numpy as np

    scores = np.array([printed_scores(answer, width) for answer in answers], np.int16)
    return scores.reshape((-1, width) if analyze else -1)

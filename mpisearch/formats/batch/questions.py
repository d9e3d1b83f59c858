"""Positions to grade a bot on, each with its moves' scores if the file has them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mpisearch.errors import InputError
from mpisearch.formats.batch.records import FULL_COLUMN, Record
from mpisearch.formats.batch.source import Source
from mpisearch.formats.lines import open_input
from mpisearch.games.board import Board
from mpisearch.games.game_position import as_position
from mpisearch.games.position import STANDARD_BOARD, Position

# A position, with each legal move's score if that is known.
Question = tuple[Position, dict[int, int] | None]


def question_in(record: Record, board: Board, *, zero_based: bool = False) -> Question:
    if isinstance(position := record.item, InputError):
        raise position
    if isinstance(position, str):
        position = Position.from_moves(position, board, zero_based=zero_based)
    if position.is_over or not record.move_scores:
        return position, None
    scores = {move: s for move, s in enumerate(record.move_scores, 1) if s != FULL_COLUMN}
    if list(scores) != position.legal_moves():
        raise InputError(f"the scores must be {FULL_COLUMN} for the full columns, and no others")
    return position, scores


def questions_in(
    source: Source, on_error: Callable[[str], None] | None = None
) -> Iterator[Question]:
    """Without `on_error`, a bad line raises."""
    for record in source:
        try:
            yield question_in(record, source.reading.board, zero_based=source.reading.zero_based)
        except InputError as error:
            message = f"{source.unit} {record.line}: {error}"
            if on_error is None:
                raise InputError(message) from None
            on_error(message)


def as_questions(positions: Any, board: Board | None) -> tuple[Board, Iterable[Question]]:
    """From what the API takes: a file's path, or positions and their text."""
    if isinstance(positions, str | os.PathLike):
        return board or STANDARD_BOARD, _from_file(os.path.abspath(positions), board)
    stream = iter(positions)
    head = [_connect_position(first, board) for first in itertools.islice(stream, 1)]
    board = head[0].board if head else STANDARD_BOARD
    rest = (_connect_position(position, board) for position in stream)
    return board, ((position, None) for position in itertools.chain(head, rest))


def _connect_position(given: Any, board: Board | None) -> Position:
    if not isinstance(position := as_position(given, board), Position):
        raise InputError("grading is for connect-k only")
    return position


def _from_file(name: str, board: Board | None) -> Iterator[Question]:
    with open_input(name) as stream:
        yield from questions_in(Source(stream, board or STANDARD_BOARD, need_score=False))

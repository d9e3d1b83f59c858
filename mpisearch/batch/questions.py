"""Positions to grade a player on, each with its moves' scores if those are known."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from mpisearch.batch.given import with_game
from mpisearch.batch.records import FULL_COLUMN, position_in
from mpisearch.batch.source import Source
from mpisearch.errors import InputError, log
from mpisearch.formats.lines import open_input
from mpisearch.games.connect import ConnectGame
from mpisearch.positions.marking import Marking
from mpisearch.positions.position import STANDARD_BOARD, Position
from mpisearch.rules.board import Board

Question = tuple[Position, dict[int, int] | None]


@contextlib.contextmanager
def open_questions(
    given: Any,
    board: Board | None,
    *,
    zero_based: bool,
    marking: Marking,
    trust_scores: bool,
    on_error: Callable[[str], None] | None,
    **file_options: Any,
) -> Iterator[tuple[Board, Iterator[Question]]]:
    """From a file's name, an open `Source`, or positions and their text."""
    with contextlib.ExitStack() as stack:
        if isinstance(given, str | os.PathLike):
            stream = stack.enter_context(open_input(os.path.abspath(given)))
            file_options |= {"zero_based": zero_based, "marking": marking}
            given = Source(stream, board or STANDARD_BOARD, **file_options)
        if isinstance(given, Source):
            yield given.reading.board, _in_source(given, trust_scores, on_error)
        elif named := [name for name, value in file_options.items() if value is not None]:
            raise InputError(f"`{named[0]}` is for a file of positions")
        else:
            found = with_game(given, board, None, marking, zero_based=zero_based)
            game, items = found or (None, ())
            board = game.board if isinstance(game, ConnectGame) else STANDARD_BOARD
            yield board, ((position_in(item, board, zero_based), None) for item in items)


def _in_source(
    source: Source, trust_scores: bool, on_error: Callable[[str], None] | None
) -> Iterator[Question]:
    """The questions in a file. Without `on_error`, a bad line raises.

    Nothing in a file shows that its scores are exact: outcomes, other scales and the values of a
    shallow search all look like them. So they are used only at the user's word.
    """
    board, zero_based, told = source.reading.board, source.reading.zero_based, trust_scores
    for record in source:
        if record.move_scores and not told:
            told = True
            log.warning("solving each position again; if its scores are exact, pass --trust-scores")
        try:
            position = position_in(record.item, board, zero_based)
            scores = _exact_scores(position, record.move_scores) if trust_scores else None
        except InputError as error:
            message = f"{source.unit} {record.line}: {error}"
            if on_error is None:
                raise InputError(message) from None
            on_error(message)
        else:
            yield position, scores


def _exact_scores(position: Position, by_column: tuple[int, ...]) -> dict[int, int] | None:
    """A record's scores, unless they are missing or could be mere outcomes, as `--weak` writes."""
    scores = {move: score for move, score in enumerate(by_column, 1) if score != FULL_COLUMN}
    largest = max(map(abs, scores.values()), default=0)
    if position.is_over or largest <= 1:
        return None
    if list(scores) != position.legal_moves():
        raise InputError(f"the scores must be {FULL_COLUMN} for the full columns, and no others")
    if largest > (limit := (position.board.width * position.board.height + 1 - position.ply) // 2):
        raise InputError(f"an exact score here is from {-limit} to {limit}; drop --trust-scores")
    return scores

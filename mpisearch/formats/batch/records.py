"""One position of a batch, with the scores that its file expects of it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.position import Position
from mpisearch.results import Answer

FULL_COLUMN = -1000
UNKNOWN_KIND = (
    "this is not a kind of file that we read. We read a position on each line (moves, a FEN, a "
    "link with pos=, a JSON object or a row of the UCI data set), a CSV or Parquet table with a "
    "`moves` or `fen` column or a column for each cell, and our own .npz"
)


class Reading(NamedTuple):
    """What a reader must know besides the line."""

    board: Board
    need_score: bool = False
    zero_based: bool = False
    first_mark: int | None = None  # the first player's number, in a table of cells

    @property
    def columns(self) -> range:
        return range(1 - self.zero_based, self.board.width + 1 - self.zero_based)

    @property
    def score_headings(self) -> list[str]:
        return [f"score_{column}" for column in self.columns]


class Columns(NamedTuple):
    """What the input holds besides its positions."""

    headings: Sequence[str] = ()  # of a table
    of_position: Collection[int] = ()  # which of those columns give the position
    keys: Sequence[str] = ()  # of the first lines of JSON


class Record(NamedTuple):
    line: int
    item: str | Position | InputError  # a move string is left for a worker to read
    expected: tuple[int, ...] = ()  # the score, or each column's, or the score and then those
    outcome_only: bool = False
    cells: Sequence[Any] = ()  # of a table's row
    fields: Mapping[str, Any] = MappingProxyType({})  # the other keys of a JSON object
    move_scores: tuple[int, ...] = ()  # each column's, if the input has them
    bounds: bool = False  # whether `expected` is the least and the greatest score

    @property
    def name(self) -> str:
        return self.item.fen() if isinstance(self.item, Position) else str(self.item)


def printed_scores(answer: Answer, width: int) -> tuple[int, ...]:
    if answer.moves is None:
        return (answer.score,)
    return tuple(answer.moves.get(column, FULL_COLUMN) for column in range(1, width + 1))


def _outcomes(scores: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(score if score == FULL_COLUMN else max(-1, min(score, 1)) for score in scores)


def agrees(answer: Answer, record: Record, width: int, *, weak: bool) -> bool:
    expected = record.expected
    if record.bounds:
        lower, upper = _outcomes(expected) if weak else expected
        return lower <= answer.score <= upper
    found: tuple[int, ...] = (answer.score,)
    if len(expected) > 1 and answer.moves is not None:
        found = (answer.score, *printed_scores(answer, width))[-len(expected) :]
    elif len(expected) > 1:
        expected = expected[:1] if len(expected) > width else (max(expected),)
    if weak or record.outcome_only:
        return _outcomes(expected) == _outcomes(found)
    return expected == found

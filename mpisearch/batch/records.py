"""What a batch reads: a record for each position, and the columns of a table that hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mpisearch.errors import InputError
from mpisearch.games.connect import connect_game
from mpisearch.games.interface import AnyGame
from mpisearch.positions.given import connect_only
from mpisearch.positions.position import STANDARD_BOARD, Position
from mpisearch.positions.record import Options
from mpisearch.results import Answer
from mpisearch.rules.board import Board

FULL_COLUMN = -1000
HEAD_LINES = 20  # the format and the marks are told from so many
NO_SCORE = "--check needs a score after the position"
UNKNOWN_KIND = (
    "this is not a kind of file that we read. We read a position on each line (moves, a FEN, a "
    "link with pos=, a JSON object or a row of the UCI data set), a CSV or Parquet table with a "
    "`moves` or `fen` column or a column for each cell, and an .npz with `boards`"
)


@dataclass(frozen=True)
class Reading(Options):
    """What a reader must know besides the line. A batch's board is always given."""

    board: Board = STANDARD_BOARD
    need_score: bool = False
    other_game: AnyGame | None = None  # in the place of connect-k on `board`

    @property
    def game(self) -> AnyGame:
        return self.other_game or connect_game(self.board)

    def scores(self, answer: Answer) -> tuple[object, ...]:
        """What is printed of an answer: its score, or else one for each of `score_headings`."""
        if self.other_game and answer.moves is not None:
            return (" ".join(f"{move}:{score}" for move, score in answer.moves.items()),)
        return printed_scores(answer, self.board.width)

    @property
    def columns(self) -> range:
        return range(1 - self.zero_based, self.board.width + 1 - self.zero_based)

    @property
    def score_headings(self) -> list[str]:
        return ["move_scores"] if self.other_game else [f"score_{n}" for n in self.columns]


class Columns(NamedTuple):
    """What the input holds besides its positions."""

    headings: Sequence[str] = ()  # of a table
    of_position: Sequence[int] = ()  # the column of the moves, or that of each cell
    keys: Sequence[str] = ()  # of the first lines of JSON


@dataclass(slots=True)
class Record:
    line: int
    item: str | Position | InputError  # a move string is left for a worker to read
    expected: tuple[int, ...] = ()  # the score, or each column's, or the score and then those
    outcome_only: bool = False
    cells: Sequence[Any] = ()  # of a table's row
    fields: Mapping[str, Any] = field(default_factory=dict)  # the other keys of a JSON object
    move_scores: tuple[int, ...] = ()  # each column's, if the input has them
    bounds: bool = False  # whether `expected` is the least and the greatest score

    @property
    def name(self) -> str:
        return self.item.fen() if isinstance(self.item, Position) else str(self.item)


def position_in(item: object, board: Board, zero_based: bool) -> Position:
    """A batch's item as a position on its board. One that is an error is raised."""
    if isinstance(item, InputError):
        raise item
    if isinstance(item, str):
        return Position.from_moves(item, board, zero_based=zero_based)
    item = connect_only(item, "grades")
    if item.board != board:
        raise InputError(f"the position is on {item.board}, not {board}")
    return item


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

"""One position of a batch, with the scores that its file expects of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.games.position import Position
from mpisearch.results import Answer

FULL_COLUMN = -1000


class Record(NamedTuple):
    line: int
    item: str | Position | InputError  # a move string is left for a worker to read
    expected: tuple[int, ...] = ()  # the score, or each column's, or the score and then those
    outcome_only: bool = False
    cells: Sequence[str] = ()  # of a table's row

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
    found: tuple[int, ...] = (answer.score,)
    if len(expected) > 1 and answer.moves is not None:
        found = (answer.score, *printed_scores(answer, width))[-len(expected) :]
    elif len(expected) > 1:
        expected = expected[:1] if len(expected) > width else (max(expected),)
    if weak or record.outcome_only:
        return _outcomes(expected) == _outcomes(found)
    return expected == found

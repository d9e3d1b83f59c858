"""The lines of a batch: `MOVES`, `MOVES SCORE` or `MOVES S1 ... SW`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.results import Answer

FULL_COLUMN = -1000
_SCORE = re.compile(r"[+-]?[0-9]{1,4}")


class Record(NamedTuple):
    line: int
    moves: str | InputError
    expected: tuple[int, ...] = ()


def read_records(
    lines: Iterable[tuple[int, str | InputError]], width: int, *, need_score: bool
) -> Iterator[Record]:
    """Empty lines and `#` comments are skipped."""
    for number, line in lines:
        if isinstance(line, InputError):
            yield Record(number, line)
        elif fields := line.partition("#")[0].split():
            moves, *scores = fields
            if len(scores) not in (0, 1, width) or not all(map(_SCORE.fullmatch, scores)):
                rest = " ".join(scores)[:40]
                cause = f"after the moves, expected a score or one for each column, not {rest!r}"
                yield Record(number, InputError(cause))
            elif need_score and not scores:
                yield Record(number, InputError("--check needs a score after the moves"))
            else:
                yield Record(number, moves, tuple(map(int, scores)) if need_score else ())


def printed_scores(answer: Answer, width: int) -> tuple[int, ...]:
    if answer.moves is None:
        return (answer.score,)
    return tuple(answer.moves.get(column, FULL_COLUMN) for column in range(1, width + 1))


def agrees(answer: Answer, expected: tuple[int, ...], width: int, *, weak: bool) -> bool:
    if weak:
        expected = tuple(s if s == FULL_COLUMN else max(-1, min(s, 1)) for s in expected)
    if answer.moves is not None and len(expected) == width:
        return expected == printed_scores(answer, width)
    return max(expected) == answer.score

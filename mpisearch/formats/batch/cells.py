"""Tables with a column for each cell of the board."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from mpisearch.errors import InputError
from mpisearch.formats.batch.records import Reading
from mpisearch.games.board import Board
from mpisearch.games.grids import mark_in

FEWEST_CELLS = 16  # so many numbered columns are meant as a board, even if they do not fit
_NAMED = re.compile(r"([a-t])([0-9]{1,2})")  # a1, at the bottom left
_NUMBERED = re.compile(r"(\D*)([0-9]{1,3})(?:(\D+)([0-9]{1,3}))?(\D*)")  # pos_01 or r0c0
_ROW_WORD = re.compile(r"(?<![a-z])(r|row|y)[^a-z]*$")


def cell_columns(names: Sequence[str], board: Board, *, in_a_run: bool = True) -> list[int] | None:
    """Each cell's column, top left first and row by row. None if the headings name no cells.

    `in_a_run` allows headings that only count the cells, as pos_01 does.
    """
    sets = defaultdict[object, list[tuple[tuple[int, ...], int]]](list)  # of (place, column)
    for column, name in enumerate(names):
        if match := _NAMED.fullmatch(name):
            sets["a1"].append(((board.height - int(match[2]), ord(match[1]) - ord("a")), column))
        if (match := _NUMBERED.fullmatch(name)) and match[3]:
            words, place = match.group(1, 3, 5), (int(match[2]), int(match[4]))
            if not _ROW_WORD.search(match[3]):
                sets[words, "row first"].append((place, column))
            if not _ROW_WORD.search(match[1]):
                sets[words, "column first"].append((place[::-1], column))
        elif match and in_a_run:
            sets[match.group(1, 5)].append(((int(match[2]),), column))
    orders = [
        list(itertools.product(*(range(first, first + side) for side in sides)))
        for sides in ([board.height, board.width], [board.height * board.width])
        for first in (0, 1)
    ]
    fitting = [each for each in map(sorted, sets.values()) if [p for p, _ in each] in orders]
    if len(fitting) > 1:
        raise InputError("the header could mean two boards; keep one set of cells, named like r0c0")
    n = max((len(dict(each)) for each in sets.values()), default=0)
    if not fitting and in_a_run and n >= FEWEST_CELLS:
        raise InputError(f"{n} columns of cells do not fit {board}; use --board, or rename some")
    return [column for _, column in fitting[0]] if fitting else None


def first_mark(
    names: Sequence[str], columns: list[int], rows: Iterable[Sequence[Any]], reading: Reading
) -> int:
    """The first player's number. Under a1 to g6, public data sets have it both ways."""
    if reading.first_mark or names[columns[-reading.board.width]] != "a1":
        return reading.first_mark or 1
    counts = [Counter(mark_in(row[c]) for c in columns if c < len(row)) for row in rows]
    leads = {count[1] - count[2] for count in counts if not count[-1]} & {1, -1}
    leads |= {1 for count in counts if count[-1] and count[1] == count[-1] + 1}
    if len(leads) != 1:
        raise InputError("the first rows do not show which number began; pass --first-mark 1 or 2")
    return 1 if 1 in leads else 2

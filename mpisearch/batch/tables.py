"""From a row of named values to a record: the one path for CSV, Parquet, JSON lines and .npz."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mpisearch.batch.readers import names_of, plain_moves, read_cell
from mpisearch.batch.records import FULL_COLUMN, Columns, Reading, Record
from mpisearch.errors import InputError
from mpisearch.positions.marking import Marking, mark_in
from mpisearch.positions.record import Played, by_name, parse_json, read_object

KAGGLE_FULL_COLUMN = -99
FEWEST_CELLS = 16  # so many numbered columns are meant as a board, even if they do not fit
_NAMED = re.compile(r"([a-t])([0-9]{1,2})")  # a1, at the bottom left
_NUMBERED = re.compile(r"(\D*)([0-9]{1,3})(?:(\D+)([0-9]{1,3}))?(\D*)")  # pos_01 or r0c0
_ROW_WORD = re.compile(r"(?<![a-z])(r|row|y)[^a-z]*$")
_SCORE = re.compile(r"([+-]?[0-9]{1,4})([.,]0+)?")


def read_row(number: int, row: dict[str, Any], reading: Reading, key: str | None = None) -> Record:
    """Read a row whose names are in lower case, and take its position out of it.

    `key` is the name of the position, if the file has shown it.
    """
    reading = reading.with_row(row)
    if not (key and isinstance(found := row[key], str)):
        key, found = read_object({key: row[key]} if key else row, reading)
    found = read_cell(found, reading) if isinstance(found, str) else found
    record = Record(number, plain_moves(found, reading) if isinstance(found, Played) else found)
    listed, width = row.get("move score", []), reading.board.width
    if isinstance(listed, list) and len(listed) == width:
        full = (FULL_COLUMN if score == KAGGLE_FULL_COLUMN else score for score in listed)
        record.move_scores = _scores_in(full)
    if reading.need_score:  # otherwise a score that is not ours is only data
        score = _scores_in([row["score"]]) if "score" in row else ()
        if "score" in row and not score:
            raise InputError(f"{str(row['score'])[:20]!r} is not a score")
        if listed != [] and not record.move_scores:
            raise InputError(f"`move score` must be a list of {width} whole numbers")
        record.expected = score + record.move_scores
    if not record.move_scores and (analysis := _analysis_in(row, reading)):
        record.move_scores = _scores_in(analysis)
    del row[key]
    return record


def _scores_in(values: Iterable[Any]) -> tuple[int, ...]:
    """Whole numbers, however a table or a spreadsheet spells them. Empty if any is not one."""
    scores = []
    for value in values:
        if type(value) is not int:
            if not (match := _SCORE.fullmatch(str(value).replace("\u2212", "-"))):
                return ()
            value = int(match[1])
        scores.append(value)
    return tuple(scores)


def _analysis_in(row: Mapping[str, Any], reading: Reading) -> list[Any]:
    """Each column's score, as `--analyze` writes it to JSON or to a table."""
    if isinstance(moves := row.get("moves"), list) and all(isinstance(m, dict) for m in moves):
        scores = {str(each.get("move")): each.get("score") for each in moves}
        return [scores.get(str(column), FULL_COLUMN) for column in reading.columns if scores]
    return list(map(row.get, reading.score_headings)) if "score_1" in row else []


def read_json_line(number: int, line: str, reading: Reading) -> Record:
    record = read_row(number, row := by_name(fields := parse_json(line)), reading)
    record.fields = {name: value for name, value in fields.items() if name.strip().lower() in row}
    return record


class Table:
    """Reads the rows under `columns`, whose first rows are `head`."""

    def __init__(self, columns: Columns, head: Sequence[Sequence[Any]], reading: Reading) -> None:
        self.columns, self._names = columns, names_of(columns.headings)
        self._grid = columns.of_position if len(columns.of_position) > 1 else ()
        self._key = "board" if self._grid else None
        if len(columns.of_position) == 1:
            self._key = self._names[columns.of_position[0]]
        rows = [dict(zip(self._names, cells, strict=False)) for cells in head]
        self.marking = marking = reading.marking.among(rows)
        is_said = any(marking.with_row(row).said for row in rows)
        is_named = self._grid and self._names[self._grid[-reading.board.width]] == "a1"
        if is_named and not (marking.first_mark or marking.layout or is_said):
            self.marking = self._by_counts(head)

    def _by_counts(self, head: Sequence[Sequence[Any]]) -> Marking:
        """Learn who began from the first rows. Under a1 to g6, public data sets have 1 or 2."""
        counts = [Counter(mark_in(row[c]) for c in self._grid if c < len(row)) for row in head]
        if any(mark.isalpha() for count in counts for mark in count):
            return self.marking
        leads = {count["1"] - count["2"] - count["-1"] for count in counts} & {1, -1}
        if len(leads) != 1 or (-1 in leads and any(count["-1"] for count in counts)):
            raise InputError(
                "the first rows do not show which number began; pass --first-mark, "
                "or --layout canonical if 1 is always the side to move"
            )
        return self.marking._replace(first_mark="1" if 1 in leads else "2")

    def record(self, number: int, cells: Sequence[Any], reading: Reading) -> Record:
        row = dict(zip(self._names, cells, strict=True))
        if self._grid:
            row["board"] = [cells[column] for column in self._grid]
        record = read_row(number, row, reading, self._key)
        record.cells = cells
        return record


def cell_columns(
    names: Sequence[str], reading: Reading, *, in_a_run: bool = True
) -> list[int] | None:
    """Each cell's column, top left first and row by row. None if the headings name no cells.

    `in_a_run` allows headings that only count the cells, as pos_01 does.
    """
    from mpisearch.positions.arrays import LAYOUTS

    board, layout = reading.board, LAYOUTS[reading.marking.layout or "rows"]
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
    size = [math.prod(layout.shape(board))]
    orders = [
        list(itertools.product(*(range(first, first + side) for side in sides)))
        for sides in [size] + [layout.shape(board)] * (layout.axes == ("H", "W"))
        for first in (0, 1)
    ]
    fitting = [each for each in map(sorted, sets.values()) if [p for p, _ in each] in orders]
    if len(fitting) > 1:
        raise InputError("the header could mean two boards; keep one set of cells, named like r0c0")
    n = max((len(dict(each)) for each in sets.values()), default=0)
    if not fitting and in_a_run and n >= FEWEST_CELLS:
        raise InputError(
            f"{n} columns of cells do not fit {board}; use --board or --layout, or rename some"
        )
    return [column for _, column in fitting[0]] if fitting else None

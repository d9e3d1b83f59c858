"""CSV and its relatives, with a header that names a `moves` column or the cells."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from mpisearch.batch.readers import (
    NO_MOVES,
    OUTCOMES,
    UCI_MARKS,
    expect_outcome,
    names_of,
    unquoted,
)
from mpisearch.batch.records import Columns, Reading, Record
from mpisearch.batch.tables import Table, cell_columns
from mpisearch.errors import InputError
from mpisearch.formats.lines import MAX_LINE, Line, LineReader
from mpisearch.positions.marking import BLANKS, mark_in
from mpisearch.rules.notation import EMPTY_BOARD, is_move_list, refuse_spreadsheet_number

DELIMITERS = "\t;,|"
MAX_ROW_LINES = 100
_COMMON_MARKS = BLANKS | {"-1", *"012bxory"}
_FAILED_FORMULA = re.compile(r"\s*#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)")
_NUMBER = re.compile(r"[+-]?[0-9]")


class Header(NamedTuple):
    line: str
    delimiter: str
    columns: Columns
    is_uci: bool = False  # whether the cells hold that data set's x, o and b


def _split(text: str, delimiter: str, *, strict: bool = False) -> list[str] | None:
    """The stripped cells. None if a quote is left open, or with `strict` is out of place."""
    if '"' not in text and delimiter != " ":  # large batches spend their time here
        return [cell.strip() for cell in text.split(delimiter)]
    lines = [text.strip(" ") + "\n", ""]
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        cells = next(rows)
    except csv.Error:
        return None
    return [cell.strip() for cell in cells] if rows.line_num == 1 else None


def _headings(line: str, delimiter: str) -> list[str]:
    return _split(line.rstrip(f" {delimiter}"), delimiter) or []


def moves_header(line: str) -> Header | None:
    """This line as a header, if it has a `moves` or `fen` column."""
    for delimiter in "" if re.match(rf"\s*(\{{|#(?![{DELIMITERS}]))", line) else DELIMITERS:
        names = names_of(headings := _headings(line, delimiter))
        if found := [names.index(name) for name in ("moves", "fen") if name in names]:
            return Header(line, delimiter, Columns(headings, found[:1]))
    return None


def cells_header(line: str, following: Sequence[str], reading: Reading) -> Header | None:
    """A game in cell notation can look like such a header, but no row of cells follows it."""
    for delimiter in f"{DELIMITERS} ":
        if len(headings := _headings(line, delimiter)) < 4:
            continue
        rows = [names_of(_split(row, delimiter) or []) for row in following]
        marks = [mark for row in rows for mark in map(mark_in, row) if mark in _COMMON_MARKS]
        could_be = 4 * len(marks) > len(headings) * len(rows) if rows else not is_move_list(line)
        # The UCI data set's marks are in its order, whatever numbers stand above them.
        is_uci = "b" in marks and sum(mark in UCI_MARKS for mark in marks) > len(marks) / 2
        if could_be and (cells := cell_columns(names_of(headings), reading, in_a_run=not is_uci)):
            return Header(line, delimiter, Columns(headings, cells), is_uci)
    return None


class DelimitedTable(Table):
    def __init__(
        self, header: Header, head: list[str], lines: LineReader, reading: Reading
    ) -> None:
        self._header, self._delimiter, columns, is_uci = header
        rows = [names_of(_split(line, self._delimiter) or []) for line in head]
        names = names_of(columns.headings)
        self._lines, self._leads = lines, columns.of_position == [0]  # whether the moves come first
        self._outcome_column = None
        needed = [names[columns.of_position[0]], *["score"] * reading.need_score]
        if reading.need_score and is_uci and "score" not in names:
            cells = (pair for row in rows for pair in enumerate(row[: len(names)]))
            self._outcome_column = next((c for c, cell in cells if cell in OUTCOMES), -1)
            needed.pop()
        for name in needed:
            if (count := names.count(name)) != 1:
                raise InputError(f"the header needs one column named {name}, and has {count}")
        super().__init__(columns, rows, reading)
        self._names = [name.replace("move score", "") for name in names]  # text, so only data
        self.has_units = bool(rows) and _are_units(rows, columns.of_position)

    def __call__(self, number: int, line: str, reading: Reading) -> Record | None:
        width = len(self._names)
        if line == self._header:  # files that were joined
            return None
        if line.lstrip().startswith("#"):
            is_whole = len(_split(line, self._delimiter) or ()) == width
            if _FAILED_FORMULA.match(line):
                raise InputError("the row starts with a spreadsheet's error, such as #N/A")
            if is_whole and not self._leads and re.match(r"\s*#\S", line):
                raise InputError("this could be a comment or a row: add a space, or quote the cell")
            return None
        cells = self._whole_row(line)
        # Unless the moves come first, any cell may be the one that a short row has lost.
        may_be_short = self._leads and cells != [EMPTY_BOARD]
        if any(cells[width:]) or (len(cells) < width and not may_be_short):
            refuse_spreadsheet_number(line.strip())
            raise InputError(f"the row has {len(cells)} cells, but the header has {width}")
        cells = cells[:width] + [""] * (width - len(cells))
        values, column = list(map(unquoted, cells)), self.columns.of_position[0]
        if not self._grid:
            cells[column] = values[column]
            if not values[column]:
                raise InputError(NO_MOVES)
        record = self.record(number, values, reading)
        record.cells = cells
        if self._outcome_column is not None:
            expect_outcome(record, values[self._outcome_column].lower())
        return record

    def _whole_row(self, text: str) -> list[str]:
        """A quoted cell may run over several lines, but a stray quote must not swallow rows."""
        further: list[Line] = []
        while (cells := _split(text, self._delimiter, strict=bool(further))) is None:
            if following := self._lines.take():
                further.append(following)
            too_long = len(text) > MAX_LINE or len(further) > MAX_ROW_LINES
            if following is None or isinstance(following[1], InputError) or too_long:
                self._lines.put_back(further)
                raise InputError("a quote is not closed")
            text += "\n" + following[1]
        return cells


def _are_units(rows: list[list[str]], columns: Sequence[int]) -> bool:
    """Whether the first row has `-` as its position, no number, and a cell unlike plain data."""
    first, second, (column, *others) = rows[0], rows[1] if rows[1:] else [], columns
    if others:  # cells, of which the next row shows whether `-` is an empty one
        return all(first[c : c + 1] == ["-"] for c in columns) and "-" not in second
    if first[column : column + 1] != [EMPTY_BOARD] or any(map(_NUMBER.match, first)):
        return False
    pairs = enumerate(zip(first, second + first[len(second) :], strict=False))
    return any(not a[:1].isalpha() or _NUMBER.match(b) for i, (a, b) in pairs if i != column)

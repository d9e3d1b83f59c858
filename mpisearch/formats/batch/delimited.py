"""CSV and its relatives, with a header that names a `moves` column or the cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.formats.batch.cells import cell_columns, position_in_cells
from mpisearch.formats.batch.readers import read_cell, unquoted
from mpisearch.formats.batch.records import Columns, Reading, Record
from mpisearch.formats.lines import MAX_LINE, Line, LineReader
from mpisearch.games.board import Board
from mpisearch.games.notation import is_move_list
from mpisearch.games.position import Position

DELIMITERS = "\t;,|"
POSITION_HEADINGS = "moves", "fen"
MAX_ROW_LINES = 100
_SCORE = re.compile(r"([+-]?[0-9]{1,4})([.,]0+)?")
_CELL = re.compile(r"\s*'?[-\u2212]?[012]([.,]0*([eE][+]0+)?)?\s*")


class Header(NamedTuple):
    line: str
    delimiter: str
    headings: list[str]
    cells: list[int] | None = None  # the columns of the board's cells, if it has no moves


def _score_in(cell: str) -> int | None:
    match = _SCORE.fullmatch(cell.replace("\u2212", "-"))
    return int(match[1]) if match else None


def _split(text: str, delimiter: str) -> list[str] | None:
    """None if a quote is still open at the end."""
    rows = csv.reader([text + "\n", ""], delimiter=delimiter, skipinitialspace=True)
    try:
        cells = next(rows)
    except csv.Error as error:
        raise InputError(f"the row cannot be read: {error}") from None
    return cells if rows.line_num == 1 else None


def _names(headings: Sequence[str]) -> list[str]:
    return [unquoted(heading.strip()).lower() for heading in headings]


def header_in(line: str) -> Header | None:
    """If this line is a header with a column of moves."""
    is_comment = re.match(rf"\s*#(?![{DELIMITERS}])", line)
    for delimiter in "" if is_comment else DELIMITERS:
        headings = _split(line, delimiter) or []
        if set(_names(headings)) & set(POSITION_HEADINGS):
            while not headings[-1].strip():
                headings.pop()
            return Header(line, delimiter, [heading.strip() for heading in headings])
    return None


def cell_header_in(line: str, following: Sequence[str], board: Board) -> Header | None:
    """A game in cell notation can look like such a header, but no row of numbers follows it."""
    for delimiter in f"{DELIMITERS} ":
        headings = [heading.strip() for heading in _split(line.strip("\n "), delimiter) or []]
        while headings and not headings[-1]:
            headings.pop()
        if len(headings) < 4:
            continue
        rows = [_split(row, delimiter) or [] for row in following if row.strip()]
        numbers = (sum(bool(_CELL.fullmatch(cell)) for cell in row) for row in rows)
        could_be = max(numbers) > len(headings) / 2 if rows else not is_move_list(line)
        if could_be and (cells := cell_columns(_names(headings), board)):
            return Header(line, delimiter, headings, cells)
    return None


class Table:
    def __init__(self, header: Header, lines: LineReader, reading: Reading) -> None:
        self._header, self._delimiter, self.headings, self._cells = header
        self._lines, names = lines, _names(self.headings)
        chosen = [] if self._cells else [next(n for n in POSITION_HEADINGS if n in names)]
        for name in *chosen, *["score"] * reading.need_score:
            if (count := names.count(name)) != 1:
                raise InputError(f"the header needs one column named {name}, and has {count}")
        self.columns = Columns(self.headings, self._cells or [names.index(chosen[0])])
        self._leads = bool(chosen) and names[0] == chosen[0]  # whether the moves come first
        self._score_column = names.index("score") if reading.need_score else None
        self._move_score_columns = [names.index(n) for n in reading.score_headings if n in names]

    def is_comment(self, line: str) -> bool:
        """Unless it could as well be a row whose first cell starts with #."""
        if self._leads or not re.match(r"\s*#\S", line):
            return True
        return len(_split(line, self._delimiter) or ()) != len(self.headings)

    def read_row(self, number: int, line: str, reading: Reading) -> Record | None:
        if line == self._header:  # files that were joined
            return None
        if line.lstrip().startswith("#"):
            raise InputError(
                "this could be a comment or a row: put a space after the #, or quote the cell"
            )
        cells = self._whole_row(line.strip(" ") if self._delimiter == " " else line)
        width = len(self.headings)
        if any(cell.strip() for cell in cells[width:]):
            raise InputError(f"the row has {len(cells)} cells, but the header has {width}")
        if len(cells) < width and not self._leads:  # any cell may be the one that was lost
            raise InputError(f"the row has {len(cells)} cells, but the header has {width}")
        cells = [cell.strip() for cell in cells[:width]] + [""] * (width - len(cells))
        item = self._position_in(cells, reading)
        expected: tuple[int, ...] = ()
        if self._score_column is not None:
            if (score := _score_in(cells[self._score_column])) is None:
                raise InputError(f"{cells[self._score_column][:20]!r} is not a score")
            expected = (score,)
        found = (_score_in(cells[column]) for column in self._move_score_columns)
        scores = tuple(score for score in found if score is not None)
        move_scores = scores if len(scores) == reading.board.width else ()
        return Record(number, item, expected, cells=cells, move_scores=move_scores)

    def _position_in(self, cells: list[str], reading: Reading) -> str | Position:
        if self._cells:
            return position_in_cells(
                [unquoted(cells[c]) for c in self._cells], reading.board, reading.first_mark
            )
        (column,) = self.columns.of_position
        cells[column] = unquoted(cells[column])
        if not cells[column]:
            raise InputError("the moves are missing; the empty board is written -")
        return read_cell(cells[column], reading)

    def _whole_row(self, text: str) -> list[str]:
        """A quoted cell may run over several lines."""
        further: list[Line] = []
        while (cells := _split(text, self._delimiter)) is None:
            if following := self._lines.take():
                further.append(following)
            too_long = len(text) > MAX_LINE or len(further) > MAX_ROW_LINES
            if following is None or isinstance(following[1], InputError) or too_long:
                break
            text += "\n" + following[1]
        # A stray quote must not swallow rows up to the next quote.
        if cells is None or (further and not self._is_strictly_quoted(text)):
            self._lines.put_back(further)
            raise InputError("a quote is not closed")
        return cells

    def _is_strictly_quoted(self, text: str) -> bool:
        try:
            next(csv.reader([text], delimiter=self._delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            return False
        return True

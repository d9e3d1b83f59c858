"""CSV and its relatives, with a header that names a `moves` column."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence

from mpisearch.errors import InputError
from mpisearch.formats.batch.readers import read_cell, unquoted
from mpisearch.formats.batch.records import Record
from mpisearch.formats.lines import MAX_LINE, Line, LineReader
from mpisearch.games.board import Board

DELIMITERS = "\t;,|"
POSITION_HEADINGS = "moves", "fen"
MAX_ROW_LINES = 100
_SCORE = re.compile(r"([+-]?[0-9]{1,4})([.,]0+)?")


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


def header_in(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and the headings, if this line is a header."""
    is_comment = re.match(rf"\s*#(?![{DELIMITERS}])", line)
    for delimiter in "" if is_comment else DELIMITERS:
        headings = _split(line, delimiter) or []
        if set(_names(headings)) & set(POSITION_HEADINGS):
            while not headings[-1].strip():
                headings.pop()
            return delimiter, [heading.strip() for heading in headings]
    return None


class Table:
    def __init__(self, header: str, lines: LineReader, need_score: bool) -> None:
        found = header_in(header)
        assert found is not None
        self._delimiter, self.headings = found
        self._header, self._lines = header, lines
        names = _names(self.headings)
        chosen = next(name for name in POSITION_HEADINGS if name in names)
        for name in chosen, *["score"] * need_score:
            if (count := names.count(name)) != 1:
                raise InputError(f"the header needs one column named {name}, and has {count}")
        self.position_column = names.index(chosen)
        self._score_column = names.index("score") if need_score else None

    def is_comment(self, line: str) -> bool:
        """Unless it could as well be a row whose first cell starts with #."""
        if not self.position_column or not re.match(r"\s*#\S", line):
            return True
        return len(_split(line, self._delimiter) or ()) != len(self.headings)

    def read_row(self, number: int, line: str, board: Board) -> Record | None:
        if line == self._header:  # files that were joined
            return None
        if line.lstrip().startswith("#"):
            raise InputError(
                "this could be a comment or a row: put a space after the #, or quote the cell"
            )
        cells = self._whole_row(line)
        width = len(self.headings)
        if any(cell.strip() for cell in cells[width:]):
            raise InputError(f"the row has {len(cells)} cells, but the header has {width}")
        if len(cells) < width and self.position_column:  # any cell may be the one that was lost
            raise InputError(f"the row has {len(cells)} cells, but the header has {width}")
        cells = [cell.strip() for cell in cells[:width]] + [""] * (width - len(cells))
        if not (text := unquoted(cells[self.position_column])):
            raise InputError("the moves are missing; the empty board is written -")
        cells[self.position_column] = text
        expected: tuple[int, ...] = ()
        if self._score_column is not None:
            if not (
                match := _SCORE.fullmatch(score := cells[self._score_column].replace("\u2212", "-"))
            ):
                raise InputError(f"{score[:20]!r} is not a score")
            expected = (int(match[1]),)
        return Record(number, read_cell(text, board), expected, cells=cells)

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

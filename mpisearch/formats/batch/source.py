"""A batch's input, in whichever format it turns out to be."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from io import RawIOBase
from typing import TYPE_CHECKING

from mpisearch.errors import InputError
from mpisearch.formats.batch import readers
from mpisearch.formats.batch.delimited import Header, Table, cell_header_in, header_in
from mpisearch.formats.batch.objects import read_json_line
from mpisearch.formats.batch.records import Columns, Reading, Record
from mpisearch.formats.lines import PAUSE_SECONDS, Line, LineReader, open_input
from mpisearch.games.board import Board
from mpisearch.games.connect import rules

if TYPE_CHECKING:
    from mpisearch.formats.batch.parquet import ParquetInput

Reader = Callable[[int, str, Reading], Record | None]

_READERS: dict[str, Reader] = {
    "moves": readers.read_moves_line,
    "games": readers.read_game_line,
    "fen": readers.read_fen_line,
    "uci": readers.read_uci_line,
    "kaggle": read_json_line,
    "jsonl": read_json_line,
}
TABLE_FORMATS = "csv", "tsv"
FORMATS = *_READERS, *TABLE_FORMATS, "parquet"
HEAD_LINES = 20  # a header must be among so many
PARQUET_MARK = b"PAR1"
_BLANK = re.compile(r"""(?:[\s,;|]|"")*""")


class Source:
    """With `every_line`, each line is one record, and is read without regard to the others."""

    def __init__(
        self,
        stream: RawIOBase,
        board: Board,
        *,
        need_score: bool,
        format: str | None = None,
        zero_based: bool = False,
        every_line: bool = False,
    ) -> None:
        self.reading, self.columns = Reading(board, need_score, zero_based), Columns()
        self._stream, self._lines = stream, LineReader(stream)
        self._board, self._format, self._every_line = board, format, every_line
        self._read: Reader | None = self._read_alone if every_line else None
        self._table: Table | None = None
        self._ready: Iterator[Record] | None = None  # they come before any further line
        self._comment = ""  # the last one above the first line
        self.parquet: ParquetInput | None = None

    @property
    def unit(self) -> str:
        return "row" if self.parquet else "line"

    @property
    def ended(self) -> bool:
        return self._lines.ended and self._ready is None

    def __iter__(self) -> Iterator[Record]:
        while not self.ended:
            yield from self.burst()

    def start(self) -> None:
        """Wait for the first lines, and learn the format and `columns` from them."""
        while self._read is None and not self._lines.ended:
            self._open_parquet() if self._is_parquet() else self._read_head()

    def burst(self) -> Iterator[Record]:
        """Records until the input pauses. Empty rows and `#` comments are skipped."""
        self.start()
        if self._ready is not None:
            yield from self._ready
            self._ready = None
        if (read := self._read) is None:
            return
        for number, line in self._lines.burst(0 if self._every_line else PAUSE_SECONDS):
            if isinstance(line, InputError):
                yield Record(number, line)
            elif line[:1].isalnum() or self._every_line or not self._is_nothing(line):
                try:
                    record = (record := read(number, line, self.reading)) and record.checked(
                        self.reading
                    )
                except InputError as error:
                    record = Record(number, error.with_traceback(None))
                if record:
                    yield record

    def count_records(self, name: str) -> int:
        """By a second reading of the file, which parses no row. A row of many lines counts high."""
        if self.parquet:
            return int(self.parquet.rows)
        with open_input(name) as stream:
            twin = Source(stream, self._board, need_score=False, format=self._format)
            twin.start()
            count = len(list(twin._ready or ()))
            while numbered := twin._lines.take():
                line = numbered[1]
                count += (
                    not isinstance(line, str) or line[:1].isalnum() or not twin._is_nothing(line)
                )
        return count

    def _is_nothing(self, line: str) -> bool:
        if not line.lstrip().startswith("#"):
            return bool(_BLANK.fullmatch(line))
        return self._table.is_comment(line) if self._table else not header_in(line)

    def _read_alone(self, number: int, line: str, reading: Reading) -> Record | None:
        if _BLANK.fullmatch(line) or line.lstrip().startswith("#"):
            raise InputError("the line holds no position; the empty board is written -")
        if line.lstrip().startswith("{"):
            detected: Reader = read_json_line
        else:
            detected = readers.read_uci_line if self._is_uci(line) else readers.read_text_line
        return _READERS.get(self._format or "", detected)(number, line, reading)

    def _is_parquet(self) -> bool:
        if self._format or not self._stream.seekable():
            return self._format == "parquet"
        with contextlib.suppress(OSError):  # reading it as text will name the fault
            return os.pread(self._stream.fileno(), len(PARQUET_MARK), 0) == PARQUET_MARK
        return False

    def _open_parquet(self) -> None:
        from mpisearch.formats.batch.parquet import ParquetInput

        self._lines.give_up()
        try:
            self.parquet = ParquetInput(self._stream, self.reading)
            self.columns, self._ready = self.parquet.columns, iter(self.parquet)
        except InputError as error:
            self._ready = iter([Record(1, error)])

    def _read_head(self) -> None:
        """Choose the reader, and pass over any title and header."""
        head: list[Line] = []  # without the leading comments, and otherwise whole
        for line in self._lines.burst():
            if head or isinstance(line[1], InputError) or not self._is_nothing(line[1]):
                head.append(line)
            elif line[1].lstrip().startswith("#"):
                self._comment = line[1]
            if len(head) == HEAD_LINES:
                break
        if not head:
            return
        try:
            self._read, titles, first_row = self._choose_reader(
                ["" if isinstance(text, InputError) else text for _, text in head]
            )
        except InputError as error:
            self._lines.give_up()
            cause = head[0][1] if isinstance(head[0][1], InputError) else error
            self._ready = iter([Record(head[0][0], cause)])
            return
        self._lines.put_back(head[first_row:])
        misplaced = InputError("this position lies above the header")
        self._ready = (
            Record(number, text if isinstance(text, InputError) else misplaced)
            for number, text in head[:titles]
            if isinstance(text, InputError)
            or (not self._is_nothing(text) and self._is_position(text))
        )

    def _choose_reader(self, head: list[str]) -> tuple[Reader, int, int]:
        """Also how many lines are titles, and the index of the first row."""
        may_be_table = self._format in (None, *TABLE_FORMATS)
        if may_be_table and (found := self._find_header(head)):
            return self._as_table(*found)
        if self._format in (None, "uci") and (
            rows := [i for i, t in enumerate(head) if self._is_uci(t)]
        ):
            return readers.read_uci_line, rows[0], rows[0]
        is_json = any(text.lstrip().startswith("{") for text in head)
        if may_be_table and not is_json and (found := self._find_cell_header(head)):
            return self._as_table(*found)
        if self._format in TABLE_FORMATS:
            raise InputError("found no header with a column named moves, or one for each cell")
        if not self._format and (head[0].lstrip().startswith("[") or head[0].strip() == "{"):
            raise InputError("JSON must come as one object on each line")
        reader = _READERS.get(self._format or "jsonl" * is_json)
        if reader is read_json_line:
            self.columns = Columns(keys=self._keys_in(head))
        if reader:
            return reader, 0, 0
        for index, text in enumerate(head):
            if text.lower().split()[:2] == ["moves", "score"]:
                return readers.read_text_line, index, index + 1
        if any(readers.is_spaced(text, self._board) for text in head) and not any(
            re.match(r"\s*[0-9]{3}|\S+\s+-", text) for text in head
        ):
            return readers.read_game_line, 0, 0
        return readers.read_text_line, 0, 0

    def _find_header(self, head: list[str]) -> tuple[Header, int] | None:
        headers = [(header, i) for i, text in enumerate(head) if (header := header_in(text))]
        if not self._format:  # on a wide board, "fen" is three moves
            headers = [
                h for h in headers if not (h[0].line.isalpha() and self._is_position(h[0].line))
            ]
        # A lone "Moves" may be a title.
        return max(headers, key=lambda found: len(found[0].line.strip()) > 7, default=None)

    def _find_cell_header(self, head: list[str]) -> tuple[Header, int] | None:
        for index, text in enumerate(head):
            if header := cell_header_in(text, head[index + 1 :], self._board):
                return header, index
        with contextlib.suppress(InputError):  # NumPy writes its header as a comment
            if header := cell_header_in(self._comment.lstrip("# "), head, self._board):
                return header, -1
        return None

    def _as_table(self, header: Header, index: int) -> tuple[Reader, int, int]:
        self._table = Table(header, self._lines, self.reading)
        self.columns = self._table.columns
        return self._table.read_row, max(index, 0), index + 1

    def _keys_in(self, head: list[str]) -> list[str]:
        keys: dict[str, None] = {}
        for text in head:
            with contextlib.suppress(InputError):
                keys |= dict.fromkeys(read_json_line(0, text, self.reading).fields)
        return list(keys)

    def _is_uci(self, text: str) -> bool:
        return readers.count_uci_cells(text) > max(self._board.width * self._board.height // 2, 3)

    def _is_position(self, text: str) -> bool:
        try:
            rules(self._board).parse(re.split(r"[\s,;]", text.strip())[0])
        except InputError:
            return readers.count_uci_cells(text) > 3
        return not re.search(r"\s[A-Za-z]", text.strip())

"""A batch's input, in whichever format it turns out to be."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from io import RawIOBase
from typing import TYPE_CHECKING

from mpisearch.errors import InputError
from mpisearch.formats.batch.delimited import Header, Table, header_in
from mpisearch.formats.batch.detection import (
    READERS,
    TABLE_FORMATS,
    Detected,
    Reader,
    detect,
    is_position,
    reader_for_line,
)
from mpisearch.formats.batch.objects import read_json_line
from mpisearch.formats.batch.records import Columns, Reading, Record
from mpisearch.formats.lines import PAUSE_SECONDS, Line, LineReader, open_input
from mpisearch.games.board import Board

if TYPE_CHECKING:
    from mpisearch.formats.batch.npz import NpzInput
    from mpisearch.formats.batch.parquet import ParquetInput

FORMATS = *READERS, *TABLE_FORMATS, "parquet", "npz"
HEAD_LINES = 20  # a header must be among so many
_MARKS = {b"PAR1": "parquet", b"PK\3\4": "npz"}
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
        encoding: str | None = None,
        first_mark: int | None = None,
    ) -> None:
        self.reading, self.columns = Reading(board, need_score, zero_based, first_mark), Columns()
        self._stream, self._lines = stream, LineReader(stream, encoding)
        self._board, self._format, self._every_line = board, format, every_line
        self._read: Reader | None = self._read_alone if every_line else None
        self._table: Table | None = None
        self._ready: Iterator[Record] | None = None  # they come before any further line
        self._comment = ""  # the last one above the first line
        self.binary: ParquetInput | NpzInput | None = None

    @property
    def unit(self) -> str:
        return "row" if self.binary else "line"

    @property
    def ended(self) -> bool:
        return self._lines.ended and self._ready is None

    def __iter__(self) -> Iterator[Record]:
        while not self.ended:
            yield from self.burst()

    def start(self) -> None:
        """Wait for the first lines, and learn the format and `columns` from them."""
        while self._read is None and not self._lines.ended:
            if kind := self._binary_kind():
                self._open_binary(kind)
            else:
                self._read_head()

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
                    if record := read(number, line, self.reading):
                        record.checked(self.reading)
                except InputError as error:
                    record = Record(number, error.with_traceback(None))
                if record:
                    yield record

    def count_records(self, name: str) -> int:
        """By a second reading of the file, which parses no row. A row of many lines counts high."""
        if self.binary:
            return int(self.binary.rows)
        with open_input(name) as stream:
            twin = Source(stream, self._board, need_score=False, format=self._format)
            twin.start()
            count = len(list(twin._ready or ()))
            for _, line in iter(twin._lines.take, None):
                count += isinstance(line, InputError) or not twin._is_nothing(line)
        return count

    def _is_nothing(self, line: str) -> bool:
        if not line.lstrip().startswith("#"):
            return bool(_BLANK.fullmatch(line))
        return self._table.is_comment(line) if self._table else not header_in(line)

    def _read_alone(self, number: int, line: str, reading: Reading) -> Record | None:
        if _BLANK.fullmatch(line) or line.lstrip().startswith("#"):
            raise InputError("the line holds no position; the empty board is written -")
        read = READERS[self._format] if self._format else reader_for_line(line, self._board)
        return read(number, line, reading)

    def _binary_kind(self) -> str | None:
        if self._format or not self._stream.seekable():
            return self._format if self._format in _MARKS.values() else None
        with contextlib.suppress(OSError):  # reading it as text will name the fault
            return _MARKS.get(os.pread(self._stream.fileno(), 4, 0))
        return None

    def _open_binary(self, kind: str) -> None:
        self._lines.give_up()
        try:
            if kind == "npz":
                from mpisearch.formats.batch.npz import NpzInput

                self.binary = NpzInput(self._stream, self.reading)
            else:
                from mpisearch.formats.batch.parquet import ParquetInput

                self.binary = ParquetInput(self._stream, self.reading)
            self.columns, self._ready = self.binary.columns, iter(self.binary)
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
        texts = ["" if isinstance(text, InputError) else text for _, text in head]
        try:
            detected = detect(texts, self._comment, self._board, self._format)
            self._read = self._adopt(detected, texts)
        except InputError as error:
            self._lines.give_up()
            cause = head[0][1] if isinstance(head[0][1], InputError) else error
            self._ready = iter([Record(head[0][0], cause)])
            return
        self._lines.put_back(head[detected.first_row :])
        misplaced = InputError("this position lies above the header")
        self._ready = (
            Record(number, text if isinstance(text, InputError) else misplaced)
            for number, text in head[: detected.titles]
            if isinstance(text, InputError)
            or (not self._is_nothing(text) and is_position(text, self._board))
        )

    def _adopt(self, detected: Detected, head: list[str]) -> Reader:
        if isinstance(detected.format, Header):
            self._table = Table(detected.format, self._lines, self.reading)
            self.columns = self._table.columns
            return self._table.read_row
        keys: dict[str, None] = {}
        for text in head if detected.format is read_json_line else ():
            with contextlib.suppress(InputError):
                keys |= dict.fromkeys(read_json_line(0, text, self.reading).fields)
        self.columns = Columns(keys=list(keys))
        return detected.format

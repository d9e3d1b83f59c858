"""A batch's input, in whichever format it turns out to be."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from io import RawIOBase

from mpisearch.errors import InputError
from mpisearch.formats.batch import readers
from mpisearch.formats.batch.delimited import Table, header_in
from mpisearch.formats.batch.records import Record
from mpisearch.formats.lines import Line, LineReader
from mpisearch.games.board import Board
from mpisearch.games.connect import rules

Reader = Callable[[int, str, Board], Record | None]

_READERS: dict[str, Reader] = {
    "moves": readers.read_moves_line,
    "fen": readers.read_fen_line,
    "uci": readers.read_uci_line,
    "kaggle": readers.read_json_line,
    "jsonl": readers.read_json_line,
}
TABLE_FORMATS = "csv", "tsv"
FORMATS = *_READERS, *TABLE_FORMATS
HEAD_LINES = 20  # a header must be among so many
_BLANK = re.compile(r"""(?:[\s,;|]|"")*""")


class Source:
    def __init__(
        self, stream: RawIOBase, board: Board, *, need_score: bool, format: str | None = None
    ) -> None:
        self._lines = LineReader(stream)
        self._board, self._need_score, self._format = board, need_score, format
        self._read: Reader | None = None
        self.table: Table | None = None

    @property
    def ended(self) -> bool:
        return self._lines.ended

    def __iter__(self) -> Iterator[Record]:
        while not self.ended:
            yield from self.burst()

    def burst(self) -> Iterator[Record]:
        """Records until the input pauses. Empty rows and `#` comments are skipped."""
        if self._read is None:
            yield from self._start()
            return
        for number, line in self._lines.burst():
            if isinstance(line, InputError):
                yield Record(number, line)
            elif line[:1].isalnum() or not self._is_nothing(line):
                try:
                    record = self._read(number, line, self._board)
                    if record and self._need_score and not record.expected:
                        raise InputError("--check needs a score after the position")
                except InputError as error:
                    record = Record(number, error.with_traceback(None))
                if record:
                    yield record

    def _is_nothing(self, line: str) -> bool:
        if not line.lstrip().startswith("#"):
            return bool(_BLANK.fullmatch(line))
        return self.table.is_comment(line) if self.table else not header_in(line)

    def _start(self) -> Iterator[Record]:
        """Choose the reader, and pass over any title and header."""
        head: list[Line] = []  # without the leading comments, and otherwise whole
        for line in self._lines.burst():
            if head or isinstance(line[1], InputError) or not self._is_nothing(line[1]):
                head.append(line)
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
            yield Record(head[0][0], head[0][1] if isinstance(head[0][1], InputError) else error)
            return
        self._lines.put_back(head[first_row:])
        for number, text in head[:titles]:
            if isinstance(text, InputError):
                yield Record(number, text)
            elif not self._is_nothing(text) and self._is_position(text):
                yield Record(number, InputError("this position lies above the header"))

    def _choose_reader(self, head: list[str]) -> tuple[Reader, int, int]:
        """Also how many lines are titles, and the index of the first row."""
        if self._format in (None, *TABLE_FORMATS):
            headers = [index for index, text in enumerate(head) if header_in(text)]
            if not self._format:  # on a wide board, "fen" is three moves
                headers = [
                    i for i in headers if not (head[i].isalpha() and self._is_position(head[i]))
                ]
            if headers:
                # A lone "Moves" may be a title.
                index = next((i for i in headers if len(head[i].strip()) > 7), headers[0])
                self.table = Table(head[index], self._lines, self._need_score)
                return self.table.read_row, index, index + 1
            if self._format:
                raise InputError("found no header with a column named moves")
        if self._format in (None, "uci"):
            most = self._board.width * self._board.height // 2
            rows = [
                i for i, text in enumerate(head) if readers.count_uci_cells(text) > max(most, 3)
            ]
            if rows:
                return readers.read_uci_line, rows[0], rows[0]
        if self._format:
            return _READERS[self._format], 0, 0
        if head[0].lstrip().startswith("[") or head[0].strip() == "{":
            raise InputError("JSON must come as one object on each line")
        if any(text.lstrip().startswith("{") for text in head):
            return readers.read_json_line, 0, 0
        for index, text in enumerate(head):
            if text.lower().split() == ["moves", "score"]:
                return readers.read_text_line, index, index + 1
        return readers.read_text_line, 0, 0

    def _is_position(self, text: str) -> bool:
        try:
            rules(self._board).parse(re.split(r"[\s,;]", text.strip())[0])
        except InputError:
            return readers.count_uci_cells(text) > 3
        return not re.search(r"\s[A-Za-z]", text.strip())

"""A batch's input, in the format that its first lines show. docs/formats.md states the rules."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from io import RawIOBase
from typing import TYPE_CHECKING

from mpisearch.batch import readers
from mpisearch.batch.delimited import Header, Table, cells_header, moves_header
from mpisearch.batch.records import UNKNOWN_KIND, Columns, Reading, Record
from mpisearch.errors import InputError
from mpisearch.formats.lines import PAUSE_SECONDS, UNDECODED, Line, LineReader, open_input
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.positions.grids import LETTER_MARKS
from mpisearch.positions.record import OBJECT_KEYS, foreign_part

if TYPE_CHECKING:
    from mpisearch.batch.npz import NpzInput
    from mpisearch.batch.parquet import ParquetInput

Reader = Callable[[int, str, Reading], Record | None]

_READERS: dict[str | None, Reader] = {
    "games": readers.read_game_line,
    "uci": readers.read_uci_line,
    **dict.fromkeys(["kaggle", "jsonl"], readers.read_json_line),
}
_SIGNATURES = {b"PAR1": "parquet", b"PK\3\4": "npz"}
FORMATS = "moves", "games", "fen", "uci", "kaggle", "jsonl", "csv", "tsv", "parquet", "npz"
HEAD_LINES = 20  # the format is told from so many
_NOTHING = re.compile(r"""(?:[\s,;|]|"")*|\s*#.*""")  # an empty row, or a comment
_POSITION_START = re.compile(r"""[\s"'=<]*(\w|-(?![-.\w]))""")
_JSON_KEY = re.compile(rf'(?i)"\s*({"|".join(OBJECT_KEYS)})\s*"\s*:')
_NAME_THE_ENCODING = "some bytes do not decode; name the file's --encoding, such as cp1252"


class Source:
    """A record for each position. A fault of the whole file is one bad record, and the last.

    With `every_line`, each line is one record, and is read without regard to the others.
    With `need_text`, the columns that are carried along must decode too.
    """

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
        need_text: bool = False,
    ) -> None:
        if first_mark not in (None, 1, 2):
            raise InputError(f"the first mark is 1 or 2, not {first_mark!r}")
        self.reading, self.columns = Reading(board, need_score, zero_based, first_mark), Columns()
        self._stream, self._lines = stream, LineReader(stream, encoding)
        self._format, self._every_line, self._need_text = format, every_line, need_text
        self._read: Reader | None = self._read_alone if every_line else None
        self._ready: Iterator[Record] | None = None  # they come before any further line
        self._header_line = 0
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
            is_binary = (kind := self._stated_format()) in _SIGNATURES.values()
            head = [] if is_binary else self._take_head()
            try:
                if is_binary:
                    self._open_binary(kind)
                elif head:
                    self._choose_reader(head)
                if self.reading.first_mark == 2 and len(self.columns.of_position) < 2:
                    raise InputError("--first-mark is for a table with a column for each cell")
            except InputError as error:
                number, first = next((n for n in head if not _is_nothing(str(n[1]))), (1, ""))
                self._lines.give_up()
                self._ready = iter([Record(number, error if isinstance(first, str) else first)])

    def burst(self) -> Iterator[Record]:
        """Records until the input pauses. Empty rows and `#` comments are skipped."""
        self.start()
        if self._ready is not None:
            yield from self._ready
            self._ready = None
        if (read := self._read) is None:
            return
        lines, reading = self._lines, self.reading
        for number, line in lines.burst(0 if self._every_line else PAUSE_SECONDS):
            if isinstance(line, InputError):
                yield Record(number, line)
            elif line[:1].isalnum() or self._every_line or not _is_nothing(line, read):
                try:
                    record = read(number, line, reading)
                except InputError as error:
                    record = Record(number, error.with_traceback(None))
                if record:
                    yield self._decoded(record, line) if lines.has_undecoded else record

    def _decoded(self, record: Record, line: str) -> Record:
        """The record, or an error if it depends on bytes that did not decode."""
        is_bad = isinstance(record.item, InputError)
        carried = "".join([*self.columns.headings, *record.cells, line if record.fields else ""])
        if self._need_text and UNDECODED.search(carried):
            if not self._every_line:
                self._lines.give_up()
        elif not UNDECODED.search(line if is_bad else record.name):
            return record
        return Record(record.line, InputError(f"{record.item}; " * is_bad + _NAME_THE_ENCODING))

    def count_records(self, name: str) -> int:
        """By a second reading of the file, which parses no row. A row of many lines counts high."""
        self.start()
        if self.binary:
            return int(self.binary.rows)
        with open_input(name) as stream:
            lines = iter(LineReader(stream, self._lines.encoding).take, None)
            return sum(n > self._header_line and not _NOTHING.fullmatch(str(t)) for n, t in lines)

    def _read_alone(self, number: int, line: str, reading: Reading) -> Record | None:
        if _NOTHING.fullmatch(line):
            raise InputError("the line holds no position; the empty board is written -")
        return self._line_reader([line])(number, line, reading)

    def _stated_format(self) -> str | None:
        with contextlib.suppress(OSError):  # a pipe; or reading it as text will name the fault
            return self._format or _SIGNATURES.get(os.pread(self._stream.fileno(), 4, 0))
        return None

    def _open_binary(self, kind: str | None) -> None:
        self._lines.give_up()
        if not self._stream.seekable():
            raise InputError(f"{kind} cannot be read from a pipe")
        if kind == "npz":
            from mpisearch.batch.npz import NpzInput as Input
        else:
            from mpisearch.batch.parquet import ParquetInput as Input  # type: ignore
        self.binary = Input(self._stream, self.reading)
        self.columns, self._ready = self.binary.columns, iter(self.binary)

    def _take_head(self) -> list[Line]:
        """The first lines. Of the comments above them only the last is kept: it may be a header."""
        head: list[Line] = []
        for line in self._lines.burst():
            if len(head) == 1 and _is_nothing(str(head[0][1])) and _is_nothing(str(line[1])):
                head.clear()
            head.append(line)
            if len(head) == HEAD_LINES:
                break
        return [] if all(_is_nothing(str(text)) for _, text in head) else head

    def _choose_reader(self, head: list[Line]) -> None:
        """Set the reader, and pass over any title and header."""
        lines = {n: text for n, text in head if isinstance(text, str) and not _is_nothing(text)}
        if header := self._find_header(lines, head[0]):
            self._header_line, found = header
            rows = [text for number, text in lines.items() if number > self._header_line]
            self._read = table = Table(found, rows, self._lines, self.reading)
            self.columns = table.columns
        else:
            self._read = self._line_reader(list(lines.values()))
            ends = [n for n, text in lines.items() if re.match(r"(?i)\s*moves\s+score", text)]
            if self._read is readers.read_uci_line:
                ends = [n - 1 for n, text in lines.items() if _count_letter_marks(text) > 3]
            self._header_line = min(ends, default=0)
            self._survey([text for n, text in lines.items() if n > self._header_line], len(head))
        above, board = InputError("this position lies above the header"), self.reading.board
        self._lines.put_back([
            (n, above if isinstance(text, str) and n < self._header_line else text)
            for n, text in head
            if n > self._header_line or not isinstance(text, str)
            or (n < self._header_line and _is_game(re.split(r"[,;\t]| +-?\d", text)[0], board))
        ])  # fmt: skip

    def _find_header(self, lines: dict[int, str], first: Line) -> tuple[int, Header] | None:
        if self._format not in (None, "csv", "tsv"):
            return None
        board = self.reading.board
        # On a wide board "fen" is three moves, and a lone "Moves" may be a title.
        texts = [
            (n, text) for n, text in lines.items() if self._format or not _is_game(text, board)
        ]
        if found := [(n, header) for n, text in texts if (header := moves_header(text))]:
            return max(found, key=lambda each: len(each[1].headings) > 1)
        for number, text in (lines | {first[0]: str(first[1]).lstrip("# ")}).items():
            rows = [row for n, row in lines.items() if n > number]
            if "{" not in text and (header := cells_header(text, rows, board)):
                return number, header
        if self._format:
            raise InputError("found no header with a column named moves, or one for each cell")
        return None

    def _line_reader(self, texts: list[str]) -> Reader:
        if not self._format and any(text.lstrip().startswith("{") for text in texts):
            return readers.read_json_line
        half = max(self.reading.board.width * self.reading.board.height // 2, 3)
        if not self._format and any(_count_letter_marks(text) > half for text in texts):
            return readers.read_uci_line
        return _READERS.get(self._format) or readers.PlainLines(texts, self.reading, self._format)

    def _survey(self, texts: list[str], count: int) -> None:
        """Learn the keys of JSON, and raise once what would be said of nearly every line."""
        read, known, keys = self._read, len(texts), dict[str, None]()
        if read is readers.read_json_line:
            known = sum(bool(_JSON_KEY.search(text)) for text in texts)
            for text in texts:
                with contextlib.suppress(InputError):
                    keys |= dict.fromkeys(readers.read_json_line(0, text, self.reading).fields)
        self.columns = Columns(keys=list(keys))
        if self._format or (count < HEAD_LINES and not self._lines.ended):
            return  # a pipe has paused, and its next line may be good
        if isinstance(read, readers.PlainLines):
            starts = (text.partition("#")[0] for text in texts if _POSITION_START.match(text))
            known = sum(not foreign_part(text, self.reading.board) for text in starts)
            if texts and all(map(read.is_doubtful, texts)):
                read(0, texts[0], self.reading)
        if 4 * known < len(texts):
            undecoded = bool(UNDECODED.search("".join(texts)))
            raise InputError(UNKNOWN_KIND + f"; {_NAME_THE_ENCODING}" * undecoded)


def _is_nothing(line: str, read: Reader | None = None) -> bool:
    """Whether to skip it. A table tells its own comments from rows that start with #."""
    is_for_table = "#" in line and (isinstance(read, Table) or moves_header(line))
    return bool(_NOTHING.fullmatch(line)) and not is_for_table


def _count_letter_marks(line: str) -> int:
    return sum(field in LETTER_MARKS for field in readers.uci_fields(line))


def _is_game(text: str, board: Board) -> bool:
    with contextlib.suppress(InputError):
        return bool(text.strip() and rules(board).parse(text))
    return False

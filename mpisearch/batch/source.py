"""A batch's input, in the format that its first lines show. docs/formats.md states the rules."""

import contextlib
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from io import RawIOBase
from typing import TYPE_CHECKING, Any

from mpisearch.batch import readers
from mpisearch.batch.delimited import DelimitedTable, Header, cells_header, moves_header
from mpisearch.batch.readers import is_game
from mpisearch.batch.records import HEAD_LINES, UNKNOWN_KIND, Columns, Reading, Record
from mpisearch.batch.survey import fault_of_file, is_foreign
from mpisearch.batch.tables import read_json_line
from mpisearch.errors import InputError
from mpisearch.formats.lines import PAUSE_SECONDS, UNDECODED, Line, LineReader, open_input
from mpisearch.games.interface import AnyGame
from mpisearch.positions.marking import UNMARKED, Marking
from mpisearch.positions.position import STANDARD_BOARD
from mpisearch.positions.record import parse_json
from mpisearch.rules.board import Board

if TYPE_CHECKING:
    from mpisearch.batch.npz import NpzInput
    from mpisearch.batch.parquet import ParquetInput

Reader = Callable[[int, Any, Reading], Record | None]

_READERS: dict[str, Reader] = {
    "games": readers.read_game_line,
    "leaves": readers.read_leaf_line,
    "uci": readers.read_uci_line,
    **dict.fromkeys(["kaggle", "jsonl"], read_json_line),
}
_SIGNATURES = {b"PAR1": "parquet", b"PK\3\4": "npz"}
FORMATS = "moves", "fen", *_READERS, "csv", "tsv", "parquet", "npz"
_NOTHING = re.compile(r"""(?:[\s,;|]|"")*|\s*#.*|```\w*\s*""")  # empty, a comment or a fence
_LEAVES = re.compile(r"(?i)\W*#\s*mpisearch\s+leaves\s+on\s+(\d+x\d+)\s+(connect-\d+)")
_LONE_DASH = re.compile(r"[\s,;|]*-[\s,;|]*")
_MAY_BE_UNITS = 'this could be units or the empty board; delete it, move it down, or write "-"'
_NAME_THE_ENCODING = "some bytes do not decode; name the file's --encoding, such as cp1252"


@dataclass(eq=False)
class Source:
    """A record for each position. A fault of the whole file is one bad record, and the last.

    The game is connect-k on a board, or else another, whose positions are lists of moves.
    With `every_line`, each line is one record, and is read without regard to the others.
    With `need_text`, the columns that are carried along must decode too.
    """

    stream: RawIOBase
    game: Board | AnyGame
    need_score: bool = False
    format: str | None = None
    zero_based: bool = False
    every_line: bool = False
    encoding: str | None = None
    marking: Marking = UNMARKED
    need_text: bool = False

    def __post_init__(self) -> None:
        game, marking = self.game, self.marking.among(())
        board, other = (game, None) if isinstance(game, Board) else (STANDARD_BOARD, game)
        if other and self.format in ("fen", "leaves", "uci", "kaggle", "npz"):
            raise InputError(f"--format {self.format} is for connect-k only")
        self.reading = Reading(board, None, self.zero_based, marking, self.need_score, other)
        self.columns, self._lines = Columns(), LineReader(self.stream, self.encoding)
        self._read: Reader | None = self._read_alone if self.every_line else None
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
            head: list[Line] = []
            try:
                if (kind := self._stated_format()) in _SIGNATURES.values():
                    self._open_binary(kind)
                elif head := self._take_head():
                    self._choose_reader(head)
            except InputError as error:
                number, first = next((n for n in head if not _is_nothing(str(n[1]))), (1, ""))
                self._refuse(Record(number, error if isinstance(first, str) else first))

    def _refuse(self, fault: Record) -> None:
        self._lines.give_up()
        self._ready = iter([fault])

    def _look_ahead(self, records: Iterator[Record], count: int, *, is_sample: bool) -> None:
        """Read the first records, to learn the keys of JSON and any fault of the whole file."""
        head = list(itertools.islice(records, count))
        self._ready = itertools.chain(head, records if self.binary else ())
        if keys := {key: None for record in head for key in record.fields}:
            self.columns = Columns(keys=list(keys))
        if fault := fault_of_file(head, self.reading, is_sample=is_sample):
            self._refuse(fault)

    def burst(self) -> Iterator[Record]:
        """Records until the input pauses. Empty rows and `#` comments are skipped."""
        self.start()
        ready = self._ready
        yield from ready or ()
        self._ready = None
        yield from self._records(wait=ready is None)

    def _records(self, *, wait: bool) -> Iterator[Record]:
        for number, line in self._lines.burst(0 if self.every_line else PAUSE_SECONDS, wait=wait):
            if isinstance(line, InputError):
                yield Record(number, line)
            elif self.every_line or not _is_nothing(line, self._read):
                record = self._record(number, line)
                if record:
                    yield self._decoded(record, line) if self._lines.has_undecoded else record

    def _record(self, number: int, row: Any) -> Record | None:
        try:
            return self._read(number, row, self.reading) if self._read else None
        except InputError as error:
            return Record(number, error.with_traceback(None))

    def _decoded(self, record: Record, line: str) -> Record:
        """The record, or an error if it depends on bytes that did not decode."""
        is_bad = isinstance(record.item, InputError)
        carried = "".join([*self.columns.headings, *record.cells, line if record.fields else ""])
        if self.need_text and UNDECODED.search(carried):
            if not self.every_line:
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
            return self.format or _SIGNATURES.get(os.pread(self.stream.fileno(), 4, 0))
        return None

    def _open_binary(self, kind: str | None) -> None:
        self._lines.give_up()
        if not self.stream.seekable():
            raise InputError(f"{kind} cannot be read from a pipe")
        if kind == "npz":
            from mpisearch.batch.npz import NpzInput as Input
        else:
            from mpisearch.batch.parquet import ParquetInput as Input  # type: ignore
        self.binary = binary = Input(self.stream, self.reading)
        self._read, self.columns = binary.record, binary.columns
        self.reading = replace(self.reading, marking=binary.marking)
        records = map(self._record, itertools.count(1), binary)
        self._look_ahead(filter(None, records), HEAD_LINES, is_sample=True)

    def _take_head(self) -> list[Line]:
        """The first lines. Of the comments above them only the last is kept: it may be a header."""
        head: list[Line] = []
        for line in self._lines.burst():
            if not self.format and (leaves := _LEAVES.match(str(line[1]))):
                self.format, board = "leaves", " ".join(leaves.groups()).lower()
                if board != str(self.reading.board):
                    raise InputError(f"these leaves are on {board}; use --board and --connect")
            if len(head) == 1 and _is_nothing(str(head[0][1])) and _is_nothing(str(line[1])):
                head.clear()
            head.append(line)
            if len(head) == HEAD_LINES:
                break
        return [] if all(_is_nothing(str(text)) for _, text in head) else head

    def _choose_reader(self, head: list[Line]) -> None:
        """Set the reader, and pass over any title and header."""
        lines = {n: text for n, text in head if isinstance(text, str) and not _is_nothing(text)}
        board, marking = self.reading.board, self.reading.marking
        # A pipe that has paused may go on with good lines.
        is_sample = not self.format and (len(head) == HEAD_LINES or self._lines.ended)
        if header := self._find_header(lines, head[0]):
            self._header_line, found = header
            rows = [text for number, text in lines.items() if number > self._header_line]
            self._read = table = DelimitedTable(found, rows, self._lines, self.reading)
            self.columns, marking = table.columns, table.marking
        else:
            self._read = self._line_reader(list(lines.values()))
            ends = [n for n, text in lines.items() if re.match(r"(?i)\s*moves\s+score", text)]
            if self._read is readers.read_uci_line:
                ends = [n - 1 for n, text in lines.items() if _count_uci_marks(text) > 3]
            self._header_line = min(ends, default=0)
            rows = [text for number, text in lines.items() if number > self._header_line]
            if is_sample and is_foreign(rows, self._read, board):
                undecoded = bool(UNDECODED.search("".join(rows)))
                raise InputError(UNKNOWN_KIND + f"; {_NAME_THE_ENCODING}" * undecoded)
            marking = marking.among(map(_object_in, rows))
        self._refuse_unused_options()
        self.reading = replace(self.reading, marking=marking)
        kept = self._below_header(head, next((n for n in lines if n > self._header_line), 0))
        self._lines.put_back(kept)
        self._look_ahead(self._records(wait=False), len(kept), is_sample=is_sample)

    def _refuse_unused_options(self) -> None:
        read, marking = self._read, self.reading.marking
        has_cells = read is read_json_line or len(self.columns.of_position) > 1
        has_marks = has_cells or isinstance(read, DelimitedTable) or read is readers.read_uci_line
        if marking.layout and not has_cells:
            raise InputError("--layout is for cells or arrays, and this file has none")
        if marking.first_mark not in (None, "1") and not has_marks:
            raise InputError("--first-mark is for grids, and this file has none")

    def _below_header(self, head: list[Line], first_row: int) -> list[Line]:
        """The lines that are left to read, with an error for any that the header puts in doubt."""
        kept: list[Line] = []
        for number, text in head:
            if isinstance(text, InputError):
                kept.append((number, text))
            elif number > self._header_line:
                is_dash = getattr(self._read, "has_units", False) or _LONE_DASH.fullmatch(text)
                is_units = self._header_line and number == first_row and is_dash
                kept.append((number, InputError(_MAY_BE_UNITS) if is_units else text))
            elif number < self._header_line and is_game(
                re.split(r"[,;\t]| +-?\d", text)[0], self.reading
            ):
                kept.append((number, InputError("this position lies above the header")))
        return kept

    def _find_header(self, lines: dict[int, str], first: Line) -> tuple[int, Header] | None:
        if self.format not in (None, "csv", "tsv"):
            return None
        # On a wide board "fen" is three moves, and a lone "Moves" may be a title.
        texts = [(n, t) for n, t in lines.items() if self.format or not is_game(t, self.reading)]
        if found := [(n, header) for n, text in texts if (header := moves_header(text))]:
            return max(found, key=lambda each: len(each[1].columns.headings) > 1)
        for number, text in (lines | {first[0]: str(first[1]).lstrip("# ")}).items():
            rows = [row for n, row in lines.items() if n > number]
            may_be_cells = "{" not in text and not self.reading.other_game
            if may_be_cells and (header := cells_header(text, rows, self.reading)):
                return number, header
        if self.format:
            raise InputError("found no header with a column named moves, or one for each cell")
        return None

    def _line_reader(self, texts: list[str]) -> Reader:
        if not self.format and any(text.lstrip().startswith("{") for text in texts):
            return read_json_line
        if self.reading.other_game and self.format != "jsonl":
            return functools.partial(readers.read_move_list, self.format)
        half = max(self.reading.board.width * self.reading.board.height // 2, 3)
        if not self.format and any(_count_uci_marks(text) > half for text in texts):
            return readers.read_uci_line
        stated = _READERS.get(self.format or "")
        return stated or readers.PlainLines(texts, self.reading, self.format)


def _is_nothing(line: str, read: Reader | None = None) -> bool:
    """Whether to skip it. A table tells its own comments from rows that start with #."""
    if line[:1].isalnum() or not _NOTHING.fullmatch(line):
        return False
    return not ("#" in line and (isinstance(read, DelimitedTable) or moves_header(line)))


def _count_uci_marks(line: str) -> int:
    return sum(field in readers.UCI_MARKS for field in readers.uci_fields(line))


def _object_in(line: str) -> object:
    with contextlib.suppress(InputError):
        return parse_json(line)
    return None

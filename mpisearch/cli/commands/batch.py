"""Answer many positions, in input order.

mpisearch batch positions.txt --ranks 4 --output scores.csv
mpisearch batch positions.txt --analyze --book builtin --output labels.npz
echo 4453 | mpisearch batch - --analyze
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

from mpisearch.batch.answers import (
    CSV,
    DRAFT_VERSION,
    JSON,
    NPZ,
    PARQUET,
    TEXT,
    AnswerFormat,
    output_kind,
    scores_text,
)
from mpisearch.batch.output import BatchOutput, draft_for, write_packed
from mpisearch.batch.records import NO_SCORE, Record, agrees
from mpisearch.batch.source import FORMATS, Source
from mpisearch.cli.options import Arguments, Parser, add_first_mark
from mpisearch.cli.terminal import StatusLine, is_terminal, note
from mpisearch.errors import InputError
from mpisearch.formats.lines import open_input
from mpisearch.games.connect import connect_game
from mpisearch.games.custom import CustomGame
from mpisearch.positions.marking import Marking
from mpisearch.positions.position import Position
from mpisearch.results import Answer
from mpisearch.solver import Solver

NOT_LINES = "csv", "tsv", "parquet", "npz"
COUNT_SECONDS = 0.5  # that the first report waits for the total
MAX_KEYS_NAMED = 10


def add_options(parser: Parser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="moves, FEN, CSV, JSON lines, UCI or Parquet; - is stdin")
    add_reading_options(parser)
    parser.add_flag("--weak", "only win, draw or loss")
    parser.add_flag("--analyze", "score every column")
    parser.add_flag("--check", "compare with the scores in the input")
    add("--output", metavar="FILE", help="text, .csv, .tsv, .jsonl, .gz, .npz or .parquet")
    parser.add_flag("--every-line", "exactly one reply to each line, bad ones too")
    parser.add_flag("--csv", "print CSV, with the input's other columns")
    parser.add_shared_options("journal", "game", "algorithm")


def add_reading_options(parser: Parser) -> None:
    """Add the options that say how a file of positions is written."""
    add = (group := parser.add_argument_group("input")).add_argument
    add("--format", choices=FORMATS, help="the input's format (default: detected)")
    add("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8, or UTF-16)")
    add_first_mark(group)
    add("--layout", metavar="NAME", help="how cells or arrays are coded, such as canonical")


def reading_options(arguments: Arguments) -> dict[str, Any]:
    """The keywords of `Source` that `add_reading_options` and `--zero-based` set."""
    marking = Marking.of(arguments.first_mark, arguments.layout)
    return arguments.named("format", "zero_based", "encoding") | {"marking": marking}


def run(arguments: Arguments) -> int:
    rules, name = arguments.other_game, arguments.output
    game = connect_game(arguments.board) if rules is None else CustomGame(rules)
    kind, is_packed = _output_kind(arguments)
    if kind in (NPZ, PARQUET) and rules is not None:
        raise InputError(f".{kind} files are for connect-k only")
    kept = f"{arguments.journal}.answers" if is_packed and arguments.journal else None
    written = {"output": None if name == "-" else name, "draft": kept}
    in_place = [] if is_packed else ["output"]
    arguments.check_files(written, {"input": arguments.file}, in_place=in_place)
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(open_input(arguments.file))
        solver = stack.enter_context(arguments.solver(for_batch=True))
        journal = solver.context.journal(game)
        draft = stack.enter_context(draft_for(name, kept, journal)) if is_packed else None
        options = reading_options(arguments) | arguments.named("every_line")
        options |= {"need_score": arguments.check, "need_text": kind in (JSON, PARQUET)}
        source = Source(stream, arguments.board if rules is None else game, **options)
        source.start()
        modes = arguments.named("analyze", "every_line")
        formatter = AnswerFormat(kind, source.reading, source.columns, **modes)

        has_fields = kind not in (TEXT, NPZ) and bool(source.columns.keys)
        has_expected = arguments.check and not source.columns.headings  # else among the cells
        choices = kind, arguments.weak, arguments.analyze, arguments.check, arguments.zero_based
        # A journal keeps this text, so it must stay as it is for the options that it has now.
        shape = "('{}', {}, {}, {}, {})".format(*choices)
        shape += " keys" * has_fields + " expected" * has_expected
        shape += f" draft {DRAFT_VERSION}" * is_packed
        shape += f" from {arguments.encoding}" * bool(arguments.encoding)
        summed = ["fields"] * has_fields + ["expected"] * has_expected
        output = BatchOutput(draft or name, journal, shape, summed)
        with contextlib.closing(Report(arguments, source, formatter, output)) as report:
            while not source.ended:
                _answer(solver, output.unanswered(source.burst()), report, arguments)
            status = report.conclude()
        if draft and (output.answered or not output.bad):
            write_packed(draft, name, formatter, source)
        return status


def _output_kind(arguments: Arguments) -> tuple[str, bool]:
    """The output's format, and whether it can only be written whole."""
    if arguments.json and arguments.csv:
        raise InputError("choose --json or --csv, not both")
    asked = JSON if arguments.json else CSV if arguments.csv else None
    kind, zipped = output_kind(arguments.output, asked)
    is_table = arguments.csv or arguments.format in NOT_LINES
    if arguments.every_line and (arguments.output or is_table):
        raise InputError("--every-line takes no table, and replies on stdout in text or --json")
    if kind == PARQUET:
        importlib.import_module("mpisearch.batch.parquet")  # so that it fails now
    return kind, zipped or kind in (NPZ, PARQUET)


def _answer(
    solver: Solver, records: Iterator[Record], report: Report, arguments: Arguments
) -> None:
    waiting: deque[Record] = deque()

    def positions() -> Iterator[str | Position | InputError]:
        for record in records:
            waiting.append(record)
            is_unscored = arguments.check and not record.expected
            if is_unscored and not isinstance(record.item, InputError):
                yield InputError(NO_SCORE)
            else:
                yield record.item

    options = arguments.named("weak", "analyze", "zero_based")
    game = arguments.other_game
    options |= {"board": arguments.board} if game is None else {"game": game}
    for answer in solver.solve_many(
        positions(), return_errors=True, on_pause=report.flush, **options
    ):
        report.add(waiting.popleft(), answer)
    report.flush()


class FileProgress(StatusLine):
    """Progress through a file of positions. It gives no time left, since their costs vary so.

    The file is counted in the background, and only once there is time to show its total.
    """

    def __init__(self, source: Source, name: str, *, quiet: bool) -> None:
        super().__init__(quiet=quiet)
        self._source, self._name = source, name
        self._to_count = name != "-" and os.path.isfile(name)
        self._total: int | None = None

    def advance(self, done: int, verb: str) -> None:
        if not self.due():
            return
        if self._to_count:
            self._to_count = False
            (counter := threading.Thread(target=self._count, daemon=True)).start()
            counter.join(COUNT_SECONDS)
        total = "" if self._total is None else f" of {max(self._total, done):,}"
        self.show(f"{done:,}{total} {verb}")

    def _count(self) -> None:
        with contextlib.suppress(InputError):
            self._total = self._source.count_records(self._name)


class Report:
    """Passes on each answer, and says what is wrong with any."""

    def __init__(
        self, arguments: Arguments, source: Source, formatter: AnswerFormat, output: BatchOutput
    ) -> None:
        self._arguments, self._source = arguments, source
        self._formatter, self._output = formatter, output
        self._keys_left_out: set[str] = set()
        # A program that waits for its replies may never read our stderr.
        answers_suffice = arguments.every_line or (not arguments.output and is_terminal(sys.stdout))
        quiet = arguments.quiet or answers_suffice
        self._status = FileProgress(source, arguments.file, quiet=quiet)

    def add(self, record: Record, answer: Answer | InputError) -> None:
        formatter, output, arguments = self._formatter, self._output, self._arguments
        if isinstance(answer, InputError):
            replies = [formatter.error_line(record, str(answer))] if arguments.every_line else []
            output.add(record, replies, bad=True)
            if not replies:
                self._complain(record, str(answer))
            return
        lines, width = [formatter.line(record, answer)], formatter.reading.board.width
        if not output.answered:
            lines[:0] = formatter.header(record)
        wrong = arguments.check and not agrees(answer, record, width, weak=arguments.weak)
        output.add(record, lines, wrong=wrong)
        if wrong:
            expected = (" to " if record.bounds else " ").join(map(str, record.expected))
            found = scores_text(answer, formatter.reading)
            self._complain(record, f"expected {expected}, found {found}")
        if record.fields and len(self._keys_left_out) < MAX_KEYS_NAMED:
            for key in sorted(formatter.keys_left_out(record) - self._keys_left_out):
                self._keys_left_out.add(key)
                self._complain(record, f"the new key {key!r:.40} has no column; .jsonl keeps it")

    def _complain(self, record: Record, cause: str) -> None:
        self.flush()
        self._status.clear()
        name = "stdin" if self._arguments.file == "-" else self._arguments.file
        note(f"{name}, {self._source.unit} {record.line}: {cause}")

    def flush(self) -> None:
        self._output.flush()
        self._status.advance(self._output.records, "answered")

    def conclude(self) -> int:
        self._status.clear()
        output = self._output
        output.finish([] if output.answered else self._formatter.header(None))
        if self._arguments.check and (output.answered or not output.bad):
            note(f"{output.answered} checked, {output.wrong} wrong")
        return 2 if output.bad else 1 if output.wrong else 0

    def close(self) -> None:
        self._status.clear()
        self._output.close()

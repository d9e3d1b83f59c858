"""Answer many positions, in input order.

mpisearch batch positions.txt --ranks 4 --output scores.csv
mpisearch batch positions.txt --analyze --book builtin --output labels.npz
echo 4453 | mpisearch batch - --analyze
"""

from __future__ import annotations

import contextlib
import importlib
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
)
from mpisearch.batch.output import BatchOutput, draft_for, write_packed
from mpisearch.batch.records import NO_SCORE, Record
from mpisearch.batch.source import FORMATS, Source
from mpisearch.cli.arguments import Arguments
from mpisearch.cli.batch_report import Report
from mpisearch.cli.options import Parser, add_first_mark
from mpisearch.errors import InputError
from mpisearch.formats.lines import open_input
from mpisearch.games.connect import connect_game
from mpisearch.games.custom import CustomGame
from mpisearch.positions.marking import Marking
from mpisearch.positions.position import Position
from mpisearch.solver import Solver

NOT_LINES = "csv", "tsv", "parquet", "npz"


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

"""`batch`."""

from __future__ import annotations

import argparse
import contextlib
import os
import stat
import sys
from collections import deque
from collections.abc import Iterator
from io import FileIO

from mpisearch.cli import options
from mpisearch.cli.terminal import StatusLine, is_terminal, note
from mpisearch.errors import InputError
from mpisearch.formats.batch.answers import CSV, JSON, AnswerFormat, output_kind, scores_text
from mpisearch.formats.batch.records import Record, agrees
from mpisearch.formats.batch.source import FORMATS, Source
from mpisearch.formats.lines import open_input
from mpisearch.games.position import Position
from mpisearch.results import Answer
from mpisearch.runs.batch import solve_many
from mpisearch.runs.batch_output import BatchOutput
from mpisearch.runs.context import Context
from mpisearch.runs.settings import check_distinct

WRITTEN_FILES = "output", "trace", "journal"


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "batch",
        run,
        "answer many positions, in input order",
        "mpisearch batch positions.txt --ranks 4 --output scores.csv",
        "echo 4453 | mpisearch batch - --analyze",
    )
    add = parser.add_argument
    add("file", metavar="FILE", help="move strings, CSV, FEN, UCI or Kaggle lines; - is stdin")
    add("--format", choices=FORMATS, help="the input's format (default: detected)")
    add("--weak", action="store_true", help="only win, draw or loss")
    add("--analyze", action="store_true", help="score every column")
    add("--check", action="store_true", help="compare with the scores in the input")
    add("--output", metavar="FILE", help="write text, or .csv, .tsv or .jsonl by the name")
    add("--csv", action="store_true", help="print CSV, with the input's other columns")
    options.add_output_options(parser)
    options.add_storage_options(parser)
    options.add_game_options(parser, other_games=False)
    options.add_cluster_options(parser)


def run(arguments: argparse.Namespace) -> int:
    board = options.board_from(arguments)
    if arguments.json and arguments.csv:
        raise InputError("choose --json or --csv, not both")
    kind = output_kind(arguments.output, JSON if arguments.json else CSV if arguments.csv else None)
    layout = AnswerFormat(kind, board.width, arguments.analyze, arguments.zero_based)
    check_distinct(**{role: getattr(arguments, role) for role in ("book", *WRITTEN_FILES)})
    with open_input(arguments.file) as stream:
        _refuse_to_overwrite(stream, arguments)
        with options.context_from(arguments) as context:
            journal = context.stores.journal_for(board)
            source = Source(stream, board, need_score=arguments.check, format=arguments.format)
            choices = kind, arguments.weak, arguments.analyze, arguments.check, arguments.zero_based
            output = BatchOutput(arguments.output, journal, repr(choices))
            with contextlib.closing(Report(arguments, source, layout, output)) as report:
                while not source.ended:
                    _answer(context, output.unanswered(source.burst()), report, arguments)
                return report.conclude()


def _answer(
    context: Context, records: Iterator[Record], report: Report, arguments: argparse.Namespace
) -> None:
    waiting: deque[Record] = deque()

    def positions() -> Iterator[str | Position | InputError]:
        for record in records:
            waiting.append(record)
            yield record.item

    for answer in solve_many(
        context,
        options.board_from(arguments),
        positions(),
        weak=arguments.weak,
        analyze=arguments.analyze,
        zero_based=arguments.zero_based,
        on_pause=report.flush,
    ):
        report.add(waiting.popleft(), answer)
    report.flush()


def _refuse_to_overwrite(source: FileIO, arguments: argparse.Namespace) -> None:
    status = os.fstat(source.fileno())
    for role in WRITTEN_FILES if stat.S_ISREG(status.st_mode) else ():
        with contextlib.suppress(OSError):
            if (name := getattr(arguments, role)) and os.path.samestat(status, os.stat(name)):
                raise InputError(f"--{role} {name} is the input file; choose another name")


class Report:
    """Passes on each answer, and says what is wrong with any."""

    def __init__(
        self,
        arguments: argparse.Namespace,
        source: Source,
        layout: AnswerFormat,
        output: BatchOutput,
    ) -> None:
        self._arguments, self._source, self._layout, self._output = (
            arguments,
            source,
            layout,
            output,
        )
        answers_show_progress = not arguments.output and is_terminal(sys.stdout)
        self._status = StatusLine(quiet=arguments.quiet or answers_show_progress)

    def add(self, record: Record, answer: Answer | InputError) -> None:
        layout, output, table = self._layout, self._output, self._source.table
        if isinstance(answer, InputError):
            output.add(record, [], bad=True)
            self._complain(record, str(answer))
            return
        lines = [layout.line(record, answer, table)]
        if not output.answered:
            lines[:0] = layout.header(table, record)
        weak = self._arguments.weak
        wrong = self._arguments.check and not agrees(answer, record, layout.width, weak=weak)
        output.add(record, lines, wrong=wrong)
        if wrong:
            expected = " ".join(map(str, record.expected))
            self._complain(
                record, f"expected {expected}, found {scores_text(answer, layout.width)}"
            )

    def _complain(self, record: Record, cause: str) -> None:
        self.flush()
        self._status.clear()
        name = "stdin" if self._arguments.file == "-" else self._arguments.file
        note(f"{name}, line {record.line}: {cause}")

    def flush(self) -> None:
        self._output.flush()
        if self._status.due():
            self._status.show(f"{self._output.answered:,} answered")

    def conclude(self) -> int:
        self._status.clear()
        output = self._output
        output.finish([] if output.answered else self._layout.header(self._source.table, None))
        if self._arguments.check:
            note(f"{output.answered} checked, {output.wrong} wrong")
        return 2 if output.bad else 1 if output.wrong else 0

    def close(self) -> None:
        self._status.clear()
        self._output.close()

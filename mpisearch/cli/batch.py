"""`batch`."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import stat
import sys
from collections import deque
from collections.abc import Iterator
from io import FileIO
from typing import TextIO

from mpisearch.cli import options
from mpisearch.cli.terminal import StatusLine, is_terminal, note
from mpisearch.errors import InputError, naming_file
from mpisearch.formats.lines import LineReader, open_input
from mpisearch.formats.objects import answer_object
from mpisearch.formats.records import Record, agrees, printed_scores, read_records
from mpisearch.results import Answer
from mpisearch.solver import Solver


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "batch",
        run,
        "answer many positions, in input order",
        "mpisearch batch positions.txt --ranks 4 --output scores.txt",
        "echo 4453 | mpisearch batch - --analyze",
    )
    add = parser.add_argument
    add("file", metavar="FILE", help="one move string a line; - is stdin")
    add("--weak", action="store_true", help="only win, draw or loss")
    add("--analyze", action="store_true", help="score every column")
    add("--check", action="store_true", help="compare with the score that follows the moves")
    add("--output", metavar="FILE", help="write the answers here")
    options.add_output_options(parser)
    options.add_game_options(parser)
    options.add_cluster_options(parser)


def run(arguments: argparse.Namespace) -> int:
    board = options.board_from(arguments)
    with open_input(arguments.file) as source:
        _refuse_to_overwrite(source, "--output", arguments.output)
        _refuse_to_overwrite(source, "--trace", arguments.trace)
        report = Report(arguments, board.width)
        with options.solver_from(arguments) as solver, contextlib.closing(report):
            reader = LineReader(source)
            while not reader.ended:
                records = read_records(reader.burst(), board.width, need_score=arguments.check)
                _answer(solver, records, report, arguments)
            return report.conclude()


def _answer(
    solver: Solver, records: Iterator[Record], report: Report, arguments: argparse.Namespace
) -> None:
    waiting: deque[Record] = deque()

    def positions() -> Iterator[str | InputError]:
        for record in records:
            waiting.append(record)
            yield record.moves

    for answer in solver.solve_many(
        positions(),
        board=options.board_from(arguments),
        weak=arguments.weak,
        analyze=arguments.analyze,
        zero_based=arguments.zero_based,
        return_errors=True,
        on_pause=report.flush,
    ):
        report.add(waiting.popleft(), answer)
    report.flush()


def _refuse_to_overwrite(source: FileIO, option: str, output: str | None) -> None:
    status = os.fstat(source.fileno())
    with contextlib.suppress(OSError):
        if output and stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(output)):
            raise InputError(f"{option} {output} is the input file; choose another name")


class Report:
    """Writes the answers and keeps the tally."""

    def __init__(self, arguments: argparse.Namespace, width: int) -> None:
        self._arguments, self._width = arguments, width
        self._source = "stdin" if arguments.file == "-" else arguments.file
        self._output: TextIO | None = None
        self._lines: list[str] = []
        self._answered = self._wrong = self._bad = 0
        answers_show_progress = not arguments.output and is_terminal(sys.stdout)
        self._status = StatusLine(quiet=arguments.quiet or answers_show_progress)

    def add(self, record: Record, answer: Answer | InputError) -> None:
        if isinstance(answer, InputError):
            self._bad += 1
            self._complain(record, str(answer))
            return
        self._answered += 1
        arguments = self._arguments
        if arguments.json:
            fields = answer_object(answer, zero_based=arguments.zero_based)
            self._lines.append(json.dumps({"line": record.line, "position": record.moves} | fields))
        else:
            self._lines.append(f"{record.moves} {self._scores(answer)}")
        if arguments.check and not agrees(
            answer, record.expected, self._width, weak=arguments.weak
        ):
            self._wrong += 1
            expected = " ".join(map(str, record.expected))
            self._complain(record, f"expected {expected}, found {self._scores(answer)}")

    def _scores(self, answer: Answer) -> str:
        if answer.moves is None:
            return str(answer.score)
        return " ".join(map(str, printed_scores(answer, self._width)))

    def _complain(self, record: Record, cause: str) -> None:
        self.flush()
        self._status.clear()
        note(f"{self._source}, line {record.line}: {cause}")

    def _stream(self) -> TextIO:
        """Opened late, so that a run which cannot start leaves an old output file whole."""
        name = self._arguments.output
        if self._output is None and name not in (None, "-"):
            with naming_file("write", name):
                self._output = open(name, "w", encoding="utf-8")  # noqa: SIM115
        return self._output or sys.stdout

    def flush(self) -> None:
        if self._lines:
            lines, self._lines = self._lines, []
            print("\n".join(lines), file=self._stream(), flush=True)
        if self._status.due():
            self._status.show(f"{self._answered:,} answered")

    def conclude(self) -> int:
        self._status.clear()
        if not self._bad:
            self._stream()  # an empty input makes an empty output
        if self._arguments.check:
            note(f"{self._answered} checked, {self._wrong} wrong")
        return 2 if self._bad else 1 if self._wrong else 0

    def close(self) -> None:
        self.flush()
        self._status.clear()
        if self._output is not None:
            self._output.close()

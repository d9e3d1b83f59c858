"""What `batch` does with each answer, and its progress through a file."""

from __future__ import annotations

import contextlib
import os
import sys
import threading

from mpisearch.batch.answers import AnswerFormat, scores_text
from mpisearch.batch.output import BatchOutput
from mpisearch.batch.records import Record, agrees
from mpisearch.batch.source import Source
from mpisearch.cli.arguments import Arguments
from mpisearch.cli.terminal import StatusLine, is_terminal, note
from mpisearch.errors import InputError
from mpisearch.results import Answer

COUNT_SECONDS = 0.5  # that the first report waits for the total
MAX_KEYS_NAMED = 10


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

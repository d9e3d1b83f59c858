"""Where a batch's answers go. With a journal, a file can be taken up where it was left.

A format that can only be written whole is packed at the end, from a draft with a line an answer.
"""

import contextlib
import functools
import gzip
import json
import os
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator, Sequence
from io import FileIO
from pathlib import Path
from typing import IO, Any

from mpisearch.batch.answers import NPZ, PARQUET, AnswerFormat, renamed
from mpisearch.batch.records import Record
from mpisearch.batch.source import Source
from mpisearch.errors import InputError, naming_file
from mpisearch.positions.position import Position
from mpisearch.results import outcome_of
from mpisearch.store.entries import Checkpoint
from mpisearch.store.files import check_outputs, replacing, sync, sync_folder, write_all
from mpisearch.store.journal import Journal

CHECKPOINT_SECONDS = 1.0


class BatchOutput:
    def __init__(
        self, name: str | None, journal: Journal | None, options: str, summed: Sequence[str]
    ) -> None:
        """`options` are those that shape the lines: a file written with others is begun again.

        `summed` names the fields of a record, besides its position and its cells, that the lines
        or the verdict depend on. They must be the same when the run resumes.
        """
        self._summed = summed
        self._name = None if name == "-" else name
        seekable = self._name and (os.path.isfile(self._name) or not os.path.exists(self._name))
        self._journal = journal if seekable else None
        saved = self._journal and self._journal.contents.checkpoint
        if saved and saved.is_of_check:  # ours would take the place of its progress
            raise InputError("that journal is of a run of `verify`; a batch needs one of its own")
        if not (saved and saved.options == options and _still_holds(self._name or "", saved)):
            saved = Checkpoint(options)
        self._start = self._saved = saved
        self.records, self.wrong, self.bad = saved.records, saved.wrong, saved.bad
        self._size, self._crc = saved.output_bytes, saved.output_crc
        self._skipped = self._input_crc = 0
        self._file: FileIO | None = None
        self._lines: list[str] = []
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS

    @property
    def answered(self) -> int:
        return self.records - self.bad

    def _add_to_checksum(self, record: Record) -> None:
        parts = record.cells, *(getattr(record, field) for field in self._summed)
        text = " ".join([record.name, *(str(part) for part in parts if part)])
        self._input_crc = zlib.crc32(f"{text}\n".encode(errors="replace"), self._input_crc)

    def unanswered(self, records: Iterator[Record]) -> Iterator[Record]:
        while self._skipped < self._start.records and (record := next(records, None)):
            self._skipped += 1
            self._add_to_checksum(record)
            if self._skipped == self._start.records:
                self._check_same_input()
        return records

    def _check_same_input(self) -> None:
        if (self._skipped, self._input_crc) != (self._start.records, self._start.input_crc):
            raise InputError(
                f"{self._name} was begun from other input, or with other expected scores; "
                "choose another --output, or delete it"
            )

    def add(self, record: Record, lines: list[str], wrong: bool = False, bad: bool = False) -> None:
        self._lines += lines
        self.records += 1
        self.wrong += wrong
        self.bad += bad
        if self._journal:
            self._add_to_checksum(record)

    def _write(self) -> None:
        """Write the lines that wait.

        The file is opened late, so that a run which cannot start leaves an old one whole.
        """
        lines, self._lines = self._lines, []
        text = "\n".join([*lines, ""])
        with naming_file("write", self._name or "the output"):
            if self._name is None:
                sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
                sys.stdout.buffer.flush()
                return
            if self._file is None:
                self._file = FileIO(self._name, "a" if self._size else "w")
                if self._size:
                    self._file.truncate(self._size)
            write_all(self._file, content := text.encode(errors="surrogateescape"))
        self._size, self._crc = self._size + len(content), zlib.crc32(content, self._crc)

    def flush(self) -> None:
        if self._lines:
            self._write()
        # The first is not put off, since it is what shows that a draft is ours.
        is_due = self._saved is self._start or time.monotonic() > self._next_checkpoint
        if self._journal and is_due:
            self._save_checkpoint(self._journal)

    def _save_checkpoint(self, journal: Journal) -> None:
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
        if self._file is not None and self.records != self._saved.records:
            with naming_file("write", self._name):
                sync(self._file.fileno())
                if self._saved is self._start:
                    sync_folder(Path(self._file.name).resolve().parent)
            progress = self.records, self._input_crc, self._size, self._crc, self.wrong, self.bad
            self._saved = Checkpoint(self._start.options, *progress)
            journal.save_checkpoint(self._saved)

    def finish(self, last_lines: list[str]) -> None:
        self.flush()
        if self._skipped < self._start.records:
            self._check_same_input()
        if self.answered or not self.bad:  # an empty input makes an empty output
            self._lines += last_lines
            self._write()
        if self._journal:
            self._save_checkpoint(self._journal)

    def close(self) -> None:
        """Write the last lines, and close the file.

        No checkpoint here: an interrupt may have come between a write and its count.
        """
        if self._lines:
            self._write()
        if self._file is not None:
            self._file.close()


def _still_holds(name: str, saved: Checkpoint) -> bool:
    """Whether the file starts with what it held at the checkpoint."""
    crc, left = 0, saved.output_bytes
    with contextlib.suppress(OSError), open(name, "rb") as file:
        while block := file.read(min(left, 1 << 20)):
            crc, left = zlib.crc32(block, crc), left - len(block)
    return not left and crc == saved.output_crc


@contextlib.contextmanager
def draft_for(output: str, kept: str | None, journal: Journal | None) -> Iterator[str]:
    """The file that holds the answers until an output can be written whole.

    With a journal it is `kept`, which stays so that the same command resumes.
    """
    if kept and journal:
        saved = journal.contents.checkpoint
        is_ours = saved and " draft " in saved.options and _still_holds(kept, saved)
        if not is_ours and os.path.exists(kept) and os.path.getsize(kept):
            check_outputs({"draft": kept}, {}, new=["draft"])
        yield kept
        return
    with naming_file("write", output):
        folder = os.path.dirname(os.path.realpath(output))
        draft = tempfile.NamedTemporaryFile(dir=folder, prefix=".answers-")  # noqa: SIM115
    with draft:
        yield draft.name


def write_packed(draft: str, output: str, layout: AnswerFormat, source: Source) -> None:
    with (
        naming_file("write", output),
        open(draft, "rb") as lines,
        replacing(Path(output)) as raw,
        open(raw.fileno(), "wb", closefd=False) as file,  # the raw file may take part of a write
    ):
        if layout.kind == NPZ:
            _pack_arrays(lines, file, layout)
        elif layout.kind == PARQUET:
            _pack_parquet(lines, file, layout, source)
        else:
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as zipped:
                shutil.copyfileobj(lines, zipped)


def _pack_arrays(draft: IO[bytes], file: IO[bytes], layout: AnswerFormat) -> None:
    import numpy as np

    board, count = layout.reading.board, sum(1 for _ in draft)
    from_moves = functools.partial(Position.from_moves, zero_based=layout.reading.zero_based)
    boards = np.empty((count, board.height, board.width), np.int8)
    scores, lines = np.empty(count, np.int16), np.empty(count, np.int64)
    move_scores = np.empty((count, board.width * layout.analyze), np.int16)
    draft.seek(0)
    for row, text in enumerate(draft):
        lines[row], name, scores[row], move_scores[row], _ = json.loads(text)
        read = Position.from_fen if " " in name else from_moves
        boards[row] = read(name, board).grid()
    analysis: dict[str, Any] = {"move_scores": move_scores} if layout.analyze else {}
    np.savez_compressed(file, boards=boards, scores=scores, lines=lines, **analysis)


def _pack_parquet(draft: IO[bytes], file: IO[bytes], layout: AnswerFormat, source: Source) -> None:
    from mpisearch.batch.parquet import ParquetInput, column_of, write_parquet

    rows = list(map(json.loads, draft))
    lines, names, scores, move_scores, inputs = zip(*rows, strict=True) if rows else [()] * 5
    headings = list(source.columns.headings)
    if isinstance(source.binary, ParquetInput):
        columns = source.binary.take(lines)
    elif headings:
        columns = [column_of([cells[i] for cells in inputs]) for i in range(len(headings))]
    else:
        keys = list({key: None for fields in inputs for key in fields})
        headings = ["fen" if names and " " in names[0] else "moves", *keys]
        columns = [column_of(names), *(column_of([each.get(k) for each in inputs]) for k in keys)]
    by_column = ([row[c] for row in move_scores] for c in range(layout.reading.board.width))
    answers = scores, list(map(outcome_of, scores)), *(by_column if layout.analyze else ())
    carried = dict(zip(renamed(headings, layout.our_headings), columns, strict=True))
    write_parquet(file, carried, dict(zip(layout.our_headings, answers, strict=True)))

"""Where a batch's answers go. With a journal, a file can be taken up where it was left."""

from __future__ import annotations

import contextlib
import os
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from io import FileIO
from pathlib import Path

from mpisearch.errors import InputError, naming_file
from mpisearch.formats.batch.records import Record
from mpisearch.store.entries import Checkpoint
from mpisearch.store.files import sync_folder, write_all
from mpisearch.store.journal import Journal

CHECKPOINT_SECONDS = 1.0


class BatchOutput:
    def __init__(
        self, name: str | None, journal: Journal | None, options: str, *, has_fields: bool
    ) -> None:
        """`options` are those that shape the lines: a file written with others is begun again.

        `has_fields` says whether the lines hold the other keys of JSON input.
        """
        self._has_fields = has_fields
        self._name = None if name == "-" else name
        seekable = self._name and (os.path.isfile(self._name) or not os.path.exists(self._name))
        self._journal = journal if seekable else None
        saved = self._journal and self._journal.contents.checkpoint
        if not (saved and saved.options == options and self._still_holds(saved)):
            saved = Checkpoint(options)
        self._start = self._saved = saved
        self._records, self.wrong, self.bad = saved.records, saved.wrong, saved.bad
        self._size, self._crc = saved.output_bytes, saved.output_crc
        self._skipped = self._input_crc = 0
        self._file: FileIO | None = None
        self._lines: list[str] = []
        self._unsummed: list[Record] = []  # not yet in the input's checksum
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS

    @property
    def answered(self) -> int:
        return self._records - self.bad

    @property
    def records(self) -> int:
        return self._records

    def _with_records(self, crc: int, records: Sequence[Record]) -> int:
        texts = []
        for record in records:
            carried = record.cells or (self._has_fields and record.fields)
            texts.append(f"{record.name} {carried}" if carried else record.name)
        return zlib.crc32("\n".join([*texts, ""]).encode(errors="replace"), crc)

    def _still_holds(self, saved: Checkpoint) -> bool:
        crc, left = 0, saved.output_bytes
        with contextlib.suppress(OSError), open(self._name or "", "rb") as file:
            while block := file.read(min(left, 1 << 20)):
                crc, left = zlib.crc32(block, crc), left - len(block)
        return not left and crc == saved.output_crc

    def unanswered(self, records: Iterator[Record]) -> Iterator[Record]:
        while self._skipped < self._start.records and (record := next(records, None)):
            self._skipped += 1
            self._input_crc = self._with_records(self._input_crc, [record])
            if self._skipped == self._start.records:
                self._check_same_input()
        return records

    def _check_same_input(self) -> None:
        if (self._skipped, self._input_crc) != (self._start.records, self._start.input_crc):
            raise InputError(
                f"{self._name} was begun from other input; choose another --output, or delete it"
            )

    def add(self, record: Record, lines: list[str], wrong: bool = False, bad: bool = False) -> None:
        self._lines += lines
        self._records += 1
        self.wrong += wrong
        self.bad += bad
        if self._journal:
            self._unsummed.append(record)

    def _write(self) -> None:
        """The file is opened late, so that a run which cannot start leaves an old one whole."""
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
        self._input_crc, self._unsummed = self._with_records(self._input_crc, self._unsummed), []
        if self._lines:
            self._write()
        if self._journal and time.monotonic() > self._next_checkpoint:
            self._save_checkpoint(self._journal)

    def _save_checkpoint(self, journal: Journal) -> None:
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
        if self._file is not None and self._records != self._saved.records:
            with naming_file("write", self._name):
                os.fsync(self._file.fileno())
                if self._saved is self._start:
                    sync_folder(Path(self._file.name).resolve().parent)
            progress = self._records, self._input_crc, self._size, self._crc, self.wrong, self.bad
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
        """No checkpoint here: an interrupt may have come between a write and its count."""
        if self._lines:
            self._write()
        if self._file is not None:
            self._file.close()

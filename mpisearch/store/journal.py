"""A file of proven bounds that one run at a time adds to, and that stays small."""

from __future__ import annotations

import errno
import fcntl
import heapq
import os
import stat
import time
from collections.abc import Iterable
from io import FileIO
from pathlib import Path

from mpisearch.errors import InputError, naming_file
from mpisearch.games.board import Board
from mpisearch.games.connect import Stones, rules
from mpisearch.store import entries
from mpisearch.store.entries import Bounds, Checkpoint, Contents
from mpisearch.store.files import replace_file, write_all

RECORDED_NODES = 10_000  # a cheaper proof is quicker to repeat than to keep
KEPT_BOUNDS = 20_000  # the costliest, besides the roots, when the file is compacted
SYNC_SECONDS = 5.0  # what a power cut can lose; a killed process loses nothing written
LOCK_SECONDS = 1.0  # the ranks of a run that was just killed may take a moment to go


def load_journal(path: Path) -> Contents:
    with naming_file("read", path), path.open("rb") as file:
        return entries.read_journal(file, path)


class Journal:
    def __init__(self, path: Path, board: Board) -> None:
        """Opens or starts it. A file that is refused is left as it was."""
        self.path, self._game = path, rules(board)
        self._least_nodes, self._next_sync = RECORDED_NODES, 0.0
        with naming_file("use the journal", path):
            self._file = self._open_alone()
            try:
                self.contents = self._resume(board)
            except BaseException:
                self._file.close()
                raise
        self._roots = sum(bounds.root for bounds in self.contents.bounds.values())

    def _open_alone(self) -> FileIO:
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            file = FileIO(self.path, "a+")
            try:
                _lock(file)
                # The holder may have put a compacted file in its place while we waited.
                if os.path.samestat(os.fstat(file.fileno()), self.path.stat()):
                    return file
            except BlockingIOError:
                time.sleep(0.05)
            file.close()
            if time.monotonic() > deadline:
                raise InputError(f"the journal {self.path} is in use by another run")

    def _resume(self, board: Board) -> Contents:
        header, status = entries.header_line(board), os.fstat(self._file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{self.path} is not a journal: it is not a regular file")
        with open(self._file.fileno(), "rb", closefd=False) as reader:
            reader.seek(0)
            if status.st_size < len(header) and header.startswith(reader.read()):
                write_all(self._file, header[status.st_size :])
                return Contents(board, lines=1)
            reader.seek(0)
            contents = entries.read_journal(reader, self.path)
        if contents.board != board:
            raise InputError(f"the journal {self.path} is for {contents.board}, not {board}")
        if contents.clashes:
            raise InputError(f"the journal {self.path} is damaged: {contents.clashes[0]}")
        if contents.whole_bytes < status.st_size:
            self._file.truncate(contents.whole_bytes)
        return contents

    def known(self, state: Stones) -> tuple[int, int]:
        bounds = self.contents.bounds.get(self._game.canonical(state))
        return (bounds.lower, bounds.upper) if bounds else self._game.possible_scores(state)

    def record(self, proven: Iterable[tuple[Stones, int, int, int]], *, root: bool = False) -> None:
        """Each item is a state, its lower and upper bound, and their cost in nodes."""
        lines = []
        for state, lower, upper, nodes in proven:
            if root or nodes >= self._least_nodes:
                least, most = self._game.possible_scores(state)
                bounds = Bounds(max(lower, least), min(upper, most), nodes, root)
                if known := self.contents.add(state, bounds):
                    lines.append(entries.bounds_line(self._game, state, known))
        self._roots += len(lines) * root
        self._append(lines)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.contents.checkpoint = checkpoint
        self._append([entries.checkpoint_line(checkpoint)])

    def _append(self, lines: list[bytes]) -> None:
        if not lines:
            return
        with naming_file("write the journal", self.path):
            try:
                write_all(self._file, b"".join(lines))
            except OSError:
                self._file.close()  # a record may be torn, and only the last one may be
                raise
            self.contents.lines += len(lines)
            if self.contents.lines > 2 * KEPT_BOUNDS + self._roots:
                self._compact()
            elif time.monotonic() > self._next_sync:
                os.fsync(self._file.fileno())
                self._next_sync = time.monotonic() + SYNC_SECONDS

    def _compact(self) -> None:
        contents = self.contents
        roots = [item for item in contents.bounds.items() if item[1].root]
        others = (item for item in contents.bounds.items() if not item[1].root)
        costliest = heapq.nlargest(KEPT_BOUNDS, others, key=lambda item: item[1].nodes)
        if len(costliest) == KEPT_BOUNDS:
            self._least_nodes = max(self._least_nodes, costliest[-1][1].nodes // 2)
        contents.bounds, self._roots = dict(roots + costliest), len(roots)
        lines = [entries.header_line(contents.board)]
        lines += (entries.bounds_line(self._game, *item) for item in contents.bounds.items())
        lines += map(entries.checkpoint_line, filter(None, [contents.checkpoint]))
        old, self._file = self._file, replace_file(self.path, b"".join(lines), _lock)
        old.close()
        contents.lines = len(lines)

    @property
    def is_open(self) -> bool:
        return not self._file.closed

    def close(self) -> None:
        if self.is_open:
            with naming_file("write the journal", self.path), self._file:
                os.fsync(self._file.fileno())


def _lock(file: FileIO) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Some cluster file systems have no locks. A journal is worth more there than none.
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise

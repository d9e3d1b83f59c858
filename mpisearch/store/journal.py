"""A file of proven bounds that one run at a time adds to, and that stays small.

A caller only appends, which costs no more than a copy to the page cache. All that waits for the
disk, syncing and compacting, is done by the journal's own thread.
"""

import atexit
import contextlib
import functools
import heapq
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO, FileIO
from pathlib import Path

from mpisearch.contracts import RECORDED_NODES
from mpisearch.errors import InputError, StorageError, log, naming_file
from mpisearch.games.interface import AnyGame
from mpisearch.games.recorded import describe_mismatch
from mpisearch.locks import lock
from mpisearch.results import PresentTest, TotalCost
from mpisearch.rules.game import State
from mpisearch.store import entries
from mpisearch.store.entries import Bounds, Checkpoint, LatestSolve
from mpisearch.store.files import replace_file, sync, sync_folder, write_all

KEPT_BOUNDS = 20_000  # the costliest, besides the roots, when the file is compacted
SYNC_SECONDS = 5.0  # what a power cut can lose; a killed process loses nothing written
LOCK_SECONDS = 1.0  # the ranks of a run that was just killed may take a moment to go


class Journal:
    """An open journal, for any thread. Once it is closed or has failed, it takes no records."""

    def __init__(self, path: Path, game: AnyGame) -> None:
        """Opens or starts it. A file that is refused is left as it was."""
        self.path, self._game, self._accepted = path, game, set[AnyGame]()
        header = entries.header_line(game)  # first, since a game may have no identity
        self._least_nodes = RECORDED_NODES
        self._mutex = threading.Lock()  # over the file and every field; never held during a sync
        self._backlog: list[bytes] | None = None  # lines appended during a compaction
        with naming_file("use the journal", path):
            self._file = self._open_alone()
            try:
                self._resume(header)
            except BaseException:
                self._file.close()
                raise
        if self.contents.lines > 1:
            log.info("resumed from the journal %s", path)
        self._roots = sum(bounds.root for bounds in self.contents.bounds.values())
        self._ended_cost = self.contents.cost  # of the runs that are over
        self._meters: list[Callable[[], TotalCost]] = []  # of the others
        self._open = self._unsynced = True
        self._failure: OSError | None = None  # the thread's, until a caller is told
        self._wake = threading.Event()
        maintain = functools.partial(self._maintain, path.resolve())
        self._thread = threading.Thread(target=maintain, name="journal", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def _open_alone(self) -> FileIO:
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            file = FileIO(self.path, "a+")
            try:
                lock(file)  # where there are no locks, a journal is still worth more than none
                # The holder may have put a compacted file in its place while we waited.
                if os.path.samestat(os.fstat(file.fileno()), self.path.stat()):
                    return file
            except BlockingIOError:
                time.sleep(0.05)
            file.close()
            if time.monotonic() > deadline:
                raise InputError(f"the journal {self.path} is in use by another run")

    def _resume(self, header: bytes) -> None:
        status = os.fstat(self._file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{self.path} is not a journal: it is not a regular file")
        with open(self._file.fileno(), "rb", closefd=False) as reader:
            reader.seek(0)
            start = reader.read(entries.MAX_LINE)
            is_new = len(start) < len(header) and header.startswith(start)
            if is_new:
                write_all(self._file, header[len(start) :])
            reader.seek(0)
            contents = entries.read_journal(BytesIO(header) if is_new else reader, self.path)
        self.contents = contents
        if is_new:
            self._accepted.add(self._game)
        self.require(self._game)
        if contents.clashes:
            raise InputError(f"the journal {self.path} is damaged: {contents.clashes[0]}")
        if contents.whole_bytes < status.st_size:
            self._file.truncate(contents.whole_bytes)
        if contents.version < entries.VERSION:  # its records mean the same under today's header
            self._file.seek(0)
            header = entries.header_line(contents.game, complete=contents.cost.complete)
            self._replace(self.path, [header, *self._file.readall().splitlines(keepends=True)[1:]])
            contents.version = entries.VERSION

    def require(self, game: AnyGame) -> None:
        """Refuse a game other than the journal's."""
        if game not in self._accepted and (cause := describe_mismatch(self.contents.game, game)):
            raise InputError(f"the journal {self.path} is for {cause}")
        self._accepted.add(game)

    def known(self, state: State) -> tuple[int, int]:
        with self._mutex:
            return self.contents.known(self._game.recorded(state))

    def record(self, proven: Iterable[tuple[State, int, int, int]], *, root: bool = False) -> None:
        """Append bounds. Each item is a state, its lower and upper bound, and their nodes."""
        # Before the mutex is taken, since `proven` may be a generator that calls `known`.
        kept = [item for item in proven if root or item[3] >= self._least_nodes]
        with self._mutex:
            if not self._open:
                return
            news = []
            for state, lower, upper, nodes in kept:
                least, most = self._game.possible_scores(state)
                state = self._game.recorded(state)
                bounds = Bounds(max(lower, least), min(upper, most), nodes, root)
                if known := self.contents.add(state, bounds):
                    news.append((state, known))
            lines = [entries.bounds_line(self.contents.game, *item) for item in news[:-1]]
            if news:  # in one line with its cost, so that a kill cannot part them
                cost = self._updated_cost()
                lines.append(entries.bounds_line(self.contents.game, *news[-1], cost))
            self._roots += len(lines) * root
            self._append(lines)

    def record_solve(
        self, state: State, test: PresentTest | None, proof_leaves: int | None = None, ply: int = 0
    ) -> None:
        """Append where a solve stands, for `status`. Resuming does not need it."""
        outline = self._game.outline(state, ply)
        solve = LatestSolve(self._game.recorded(state), test, proof_leaves, outline)
        with self._mutex:
            if self._open and solve != self.contents.latest:
                self.contents.latest = solve
                self._append([entries.solve_line(self.contents.game, solve), *self._cost_lines()])

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        with self._mutex:
            if self._open:
                self.contents.checkpoint = checkpoint
                self._append([*self._cost_lines(), entries.checkpoint_line(checkpoint)])

    @property
    def cost(self) -> TotalCost:
        """The cost of all its runs, up to now."""
        with self._mutex:
            return self._total()

    @contextlib.contextmanager
    def charging(self, meter: Callable[[], TotalCost]) -> Iterator[None]:
        """Count the block as a run. `meter` tells any thread what it has cost so far."""
        with self._mutex:
            self._meters.append(meter)
        try:
            yield
        finally:
            with self._mutex:
                self._meters.remove(meter)
                self._ended_cost += meter()
                if self._open:
                    self._append(self._cost_lines())

    def _total(self) -> TotalCost:
        return sum((meter() for meter in self._meters), self._ended_cost)

    def _updated_cost(self) -> TotalCost | None:
        """The total cost, which the caller must write, or None if the file has it already."""
        recorded, self.contents.cost = self.contents.cost, self._total()
        return None if self.contents.cost == recorded else self.contents.cost

    def _cost_lines(self) -> list[bytes]:
        cost = self._updated_cost()
        return [entries.cost_line(cost)] if cost else []

    def close(self) -> None:
        """Close the file, once every record is on disk."""
        with self._mutex:
            self._stop()
        self._thread.join()
        atexit.unregister(self.close)
        with self._mutex:
            self._report_failure()

    def _append(self, lines: list[bytes]) -> None:
        self._report_failure()
        if not lines:
            return
        self._unsynced = True
        with naming_file("write the journal", self.path):
            try:
                write_all(self._file, b"".join(lines))
            except OSError:
                self._stop()  # a record may be torn, and only the last one may be
                raise
        self.contents.lines += len(lines)
        if self._backlog is not None:
            self._backlog += lines
        if self._is_too_long():
            self._wake.set()

    def _is_too_long(self) -> bool:
        return self.contents.lines > 2 * KEPT_BOUNDS + self._roots

    def _stop(self) -> None:
        self._open = False
        self._wake.set()

    def _report_failure(self) -> None:
        if failure := self._failure:
            self._open, self._failure = False, None
            raise StorageError(f"cannot write the journal {self.path}: {failure.strerror}")

    def _maintain(self, path: Path) -> None:
        """The thread. It alone replaces or closes the file, so it can sync without the mutex."""
        try:
            sync_folder(path.parent)
            last_round = False
            while not last_round:
                self._wake.wait(SYNC_SECONDS / 2)  # the other half is for the disk
                with self._mutex:
                    self._wake.clear()
                    last_round, too_long = not self._open, self._is_too_long()
                    unsynced, self._unsynced = self._unsynced, False
                if unsynced:
                    sync(self._file.fileno())
                if too_long:
                    self._compact(path)
            self._file.close()
        except OSError as error:
            # A second sync could succeed although the records are lost, so there is none.
            with self._mutex, contextlib.suppress(OSError):
                self._failure = error
                self._file.close()

    def _compact(self, path: Path) -> None:
        with self._mutex:
            contents = self.contents
            roots = [item for item in contents.bounds.items() if item[1].root]
            others = (item for item in contents.bounds.items() if not item[1].root)
            costliest = heapq.nlargest(KEPT_BOUNDS, others, key=lambda item: item[1].nodes)
            if len(costliest) == KEPT_BOUNDS:
                self._least_nodes = max(self._least_nodes, costliest[-1][1].nodes // 2)
            contents.bounds, self._roots = dict(roots + costliest), len(roots)
            checkpoint, latest, cost = contents.checkpoint, contents.latest, contents.cost
            self._backlog = []
        lines = [entries.header_line(contents.game, complete=cost.complete)]
        lines += [entries.cost_line(cost)] if cost.runs else []
        lines += (entries.bounds_line(self.contents.game, *item) for item in roots + costliest)
        lines += [entries.solve_line(self.contents.game, latest)] if latest else []
        lines += map(entries.checkpoint_line, filter(None, [checkpoint]))
        self._replace(path, lines)

    def _replace(self, path: Path, lines: list[bytes]) -> None:
        """Go on in a new file, which holds these lines and then the backlog."""

        @contextlib.contextmanager
        def switching_to(file: FileIO) -> Iterator[None]:
            lock(file)
            with self._mutex:
                write_all(file, b"".join(backlog := self._backlog or []))
                yield
                old, self._file = self._file, FileIO(os.dup(file.fileno()), "a+")
                self._backlog, self.contents.lines = None, len(lines) + len(backlog)
            old.close()
            lock(self._file)  # again, so that no forked child keeps this descriptor

        replace_file(path, b"".join(lines), switching_to)

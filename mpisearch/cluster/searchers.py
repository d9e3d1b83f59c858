"""A worker's searchers. They load in the background, so that a compile holds up no other search."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator

from mpisearch.cluster.host_table import HostMemory, HostTable
from mpisearch.cluster.protocol import Compiling, Load, Loaded
from mpisearch.contracts import Searcher
from mpisearch.errors import portable


class Searchers:
    """Tables are made and freed in the order asked for. A compile has a thread of its own."""

    def __init__(self, rank: int, memory: HostMemory, *, in_background: bool = True) -> None:
        self.rank, self._memory, self._in_background = rank, memory, in_background
        self.loading = 0  # engines whose `Loaded` has not been taken
        self._tables: dict[int, HostTable] = {}
        self._searchers: dict[int, Searcher] = {}
        self._reports: queue.SimpleQueue[Compiling | Loaded] = queue.SimpleQueue()
        self._latest: threading.Thread | None = None
        self._lock, self._closed = threading.Lock(), False

    @property
    def nodes(self) -> int:
        return sum(searcher.nodes for searcher in self._searchers.values())

    def get(self, engine_id: int) -> Searcher | None:
        return self._searchers.get(engine_id)

    def load(self, load: Load, interrupted: Callable[[], bool]) -> None:
        self.loading += 1
        self._in_turn(self._make_table, load, interrupted)

    def unload(self, engine_id: int) -> None:
        self._in_turn(self._unload, engine_id)

    def take_report(self, timeout: float) -> Compiling | Loaded | None:
        try:
            report = self._reports.get(timeout=timeout)
        except queue.Empty:
            return None
        self.loading -= isinstance(report, Loaded)
        return report

    def close(self) -> None:
        """Free the tables. It does not wait for a compile."""
        with self._lock:
            self._closed = True
        if self._latest:
            self._latest.join()
        for engine_id in list(self._tables):
            self._unload(engine_id)
        self._memory.close()

    def _in_turn(self, action: Callable[..., None], *arguments: object) -> None:
        def act(previous: threading.Thread | None) -> None:
            if previous:
                previous.join()
            if not self._closed:
                action(*arguments)

        if not self._in_background:
            act(None)
            return
        with self._lock:
            if not self._closed:
                self._latest = _started(act, self._latest)

    @contextlib.contextmanager
    def _reporting_errors(self, load: Load) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._unload(load.engine_id)
            self._reports.put(Loaded(load.engine_id, self.rank, portable(error, self.rank)))

    def _make_table(self, load: Load, interrupted: Callable[[], bool]) -> None:
        with self._reporting_errors(load):
            self._tables[load.engine_id] = self._memory.new_table(load.offset, load.table_bytes)
            if names := load.engine.uncompiled():
                self._reports.put(Compiling(load.engine_id, names))
            if names and self._in_background:
                _started(self._compile, load, interrupted)
            else:
                self._make_searcher(load, interrupted)

    def _compile(self, load: Load, interrupted: Callable[[], bool]) -> None:
        try:
            load.engine.compile()
        finally:
            self._in_turn(self._make_searcher, load, interrupted)

    def _make_searcher(self, load: Load, interrupted: Callable[[], bool]) -> None:
        with self._reporting_errors(load):
            if table := self._tables.get(load.engine_id):  # or it was unloaded during its compile
                searcher = load.engine.make_searcher(table.memory, load.other_tables, interrupted)
                table.wait_for_pages()
                self._searchers[load.engine_id] = searcher
            self._reports.put(Loaded(load.engine_id, self.rank))

    def _unload(self, engine_id: int) -> None:
        self._searchers.pop(engine_id, None)
        if table := self._tables.pop(engine_id, None):
            table.free()


def _started(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="loader", daemon=True)
    thread.start()
    return thread

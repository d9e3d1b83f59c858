"""A worker's searchers. They load in the background, so that a compile holds up no other search."""

from __future__ import annotations

import functools
import queue
import threading
from collections.abc import Callable

from mpisearch.cluster.host_table import HostMemory, HostTable
from mpisearch.cluster.protocol import Compiling, Load, Loaded
from mpisearch.contracts import Searcher
from mpisearch.errors import portable


class Searchers:
    def __init__(self, rank: int, memory: HostMemory) -> None:
        self.rank, self._memory = rank, memory
        self.loading = 0  # engines whose `Loaded` has not been taken
        self._loaded: dict[int, tuple[Searcher, HostTable]] = {}
        self._reports: queue.SimpleQueue[Compiling | Loaded] = queue.SimpleQueue()
        self._latest: threading.Thread | None = None

    @property
    def nodes(self) -> int:
        return sum(searcher.nodes for searcher, _ in self._loaded.values())

    def get(self, engine_id: int) -> Searcher | None:
        loaded = self._loaded.get(engine_id)
        return loaded[0] if loaded else None

    def load(self, load: Load, interrupted: Callable[[], bool]) -> None:
        self.loading += 1
        self._in_turn(functools.partial(self._load, load, interrupted))

    def unload(self, engine_id: int) -> None:
        self._in_turn(functools.partial(self._unload, engine_id))

    def take_report(self, timeout: float) -> Compiling | Loaded | None:
        try:
            report = self._reports.get(timeout=timeout)
        except queue.Empty:
            return None
        self.loading -= isinstance(report, Loaded)
        return report

    def close(self) -> None:
        if self._latest:
            self._latest.join()
        for engine_id in list(self._loaded):
            self._unload(engine_id)
        self._memory.close()

    def _in_turn(self, action: Callable[[], None]) -> None:
        def act(previous: threading.Thread | None) -> None:
            if previous:
                previous.join()
            action()

        self._latest = threading.Thread(target=act, args=[self._latest], name="loader", daemon=True)
        self._latest.start()

    def _load(self, load: Load, interrupted: Callable[[], bool]) -> None:
        table = failure = None
        try:
            table = self._memory.new_table(load.offset, load.table_bytes)
            if names := load.engine.uncompiled():
                self._reports.put(Compiling(load.engine_id, names))
            searcher = load.engine.make_searcher(table.memory, load.other_tables, interrupted)
            table.wait_for_pages()
            self._loaded[load.engine_id] = searcher, table
        except Exception as error:
            failure = portable(error, self.rank)
            if table:
                table.free()
        self._reports.put(Loaded(load.engine_id, self.rank, failure))

    def _unload(self, engine_id: int) -> None:
        if loaded := self._loaded.pop(engine_id, None):
            loaded[1].free()

"""The master's record of the engines that its workers hold, each with a table on every host.

An engine is loaded for the first run that needs it. It stays until a new one is loaded that does
not go with it, and never leaves while a run uses it.
"""

import itertools
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from mpisearch.cluster.memory import table_size
from mpisearch.cluster.protocol import Compiling, Load, Loaded, Transport, Unload, WorkerInfo
from mpisearch.contracts import Engine, Proven
from mpisearch.kernel.jit.pages import HUGE_PAGE

EXPORTED_NODES, EXPORTED_NODES_PER_WORKER = 12, 0.5  # for each other table
MAX_PENDING = 4096  # items kept for a table whose workers take no orders


class Relay:
    """Bounds on their way to the workers' tables. They travel with the next order to each."""

    def __init__(self, tables: Iterable[int]) -> None:
        self._pending: dict[int, tuple[deque[Proven], deque[bytes]]] = {}
        for table in tables:
            self.add_table(table)

    def add_table(self, table: int) -> None:
        self._pending[table] = deque(maxlen=MAX_PENDING), deque(maxlen=MAX_PENDING)

    def add(self, proven: Sequence[Proven], entries: bytes, source: int) -> None:
        """Queue the master's `proven` for all tables, and `entries` for all but their `source`."""
        if proven or entries:
            # The others get the bounds without their cost, or each would export them again.
            copies = [Proven(*each[:3]) for each in proven] if len(self._pending) > 1 else ()
            for table, (its_proven, its_entries) in self._pending.items():
                its_proven.extend(proven if table == source else copies)
                if entries and table != source:
                    its_entries.append(entries)

    def take(self, table: int) -> tuple[list[Proven], list[bytes]]:
        proven, entries = self._pending[table]
        taken = list(proven), list(entries)
        proven.clear()
        entries.clear()
        return taken


START_PATIENCE = 10.0  # seconds that a run waits for the other workers, once one is ready


@dataclass(eq=False)
class LoadedEngine:
    id: int
    engine: Engine
    table_bytes: int
    relay: Relay
    asked_at: float
    ready: set[int] = field(default_factory=set)  # workers
    usable_at: float | None = None
    error: Exception | None = None
    compiling: Sequence[str] = ()  # the names of the searches that had to be compiled


def _exported_nodes(workers: Sequence[WorkerInfo]) -> int:
    """What an entry must cost to be sent to the other tables.

    Each table takes in the entries of all the rest, and on one level the master relays them all.
    """
    relayed = sum(not info.group for info in workers)
    other_tables = len({info.table for info in workers}) - 1
    return other_tables * max(EXPORTED_NODES, round(relayed * EXPORTED_NODES_PER_WORKER))


class LoadedEngines:
    """Loads and unloads engines on all workers. Times are those of `Jobs.listened`."""

    def __init__(
        self, transport: Transport, relayed: Collection[int], *, share_bounds: bool
    ) -> None:
        """`relayed` are the numbers of the tables that each engine's `Relay` serves."""
        self._transport, self._workers, self._relayed = transport, transport.workers, relayed
        self._exported_nodes = _exported_nodes(self._workers) if share_bounds else 0
        self._limit = min(info.memory_limit for info in self._workers)
        self._worker_of = {info.rank: worker for worker, info in enumerate(self._workers)}
        self._ids = itertools.count()
        self._offset = 0  # in shared memory; never reused, so no table holds another's entries
        self.by_id: dict[int, LoadedEngine] = {}

    def get(self, engine: Engine, in_use: Collection[LoadedEngine], now: float) -> LoadedEngine:
        for loaded in self.by_id.values():
            if loaded.engine == engine:
                return loaded
        kept = [old for old in self.by_id.values() if old in in_use or engine.goes_with(old.engine)]
        taken = sum(old.table_bytes for old in kept)
        size = table_size(engine, self._limit._replace(size=max(self._limit.size - taken, 0)))
        for old in [old for old in self.by_id.values() if old not in kept]:
            self.unload(old.id)
        offset, self._offset = self._offset, self._offset + max(size, HUGE_PAGE) + HUGE_PAGE
        return self.load(Load(next(self._ids), engine, size, offset, self._exported_nodes), now)

    def load(self, load: Load, now: float) -> LoadedEngine:
        self._transport.broadcast(load)
        relay = Relay(self._relayed)
        loaded = LoadedEngine(load.engine_id, load.engine, load.table_bytes, relay, now)
        self.by_id[loaded.id] = loaded
        return loaded

    def unload(self, engine_id: int) -> None:
        if self.by_id.pop(engine_id, None):
            self._transport.broadcast(Unload(engine_id))

    def note_compiling(self, report: Compiling) -> bool:
        """Record that an engine is being compiled. Returns whether that is news."""
        if (loaded := self.by_id.get(report.engine_id)) is None or loaded.compiling:
            return False
        loaded.compiling = report.names
        return True

    def note_loaded(self, report: Loaded, now: float) -> None:
        if (loaded := self.by_id.get(report.engine_id)) is None:
            return
        if report.error is not None:
            loaded.error = report.error
            self.unload(loaded.id)
            return
        loaded.ready.add(self._worker_of[report.rank])
        if loaded.usable_at is None:
            loaded.usable_at = now + START_PATIENCE + 2 * (now - loaded.asked_at)

    def is_usable(self, loaded: LoadedEngine, silent: set[int], now: float) -> bool:
        if loaded.usable_at is None:
            return False
        awaited = len(self._workers) - len(silent - loaded.ready)
        return len(loaded.ready) == awaited or now >= loaded.usable_at

"""Bounds on their way to the workers' tables. They travel with the next order to each table."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mpisearch.contracts import Proven

MAX_PENDING = 4096  # items kept for a table whose workers take no orders


@dataclass
class PendingBounds:
    proven: deque[Proven] = field(default_factory=lambda: deque(maxlen=MAX_PENDING))
    entries: deque[bytes] = field(default_factory=lambda: deque(maxlen=MAX_PENDING))


class Relay:
    def __init__(self, tables: Iterable[int]) -> None:
        self._pending = {table: PendingBounds() for table in tables}

    def add(self, proven: Sequence[Proven], entries: bytes, source: int) -> None:
        """The master found `proven`, and the table `source` holds `entries`."""
        if proven or entries:
            # A table exports what it learns if that was costly, and one such export is enough.
            copies = [Proven(*each[:3]) for each in proven] if len(self._pending) > 1 else ()
            for table, pending in self._pending.items():
                pending.proven.extend(proven if table == source else copies)
                if entries and table != source:
                    pending.entries.append(entries)

    def take(self, table: int) -> tuple[list[Proven], list[bytes]]:
        pending = self._pending[table]
        taken = list(pending.proven), list(pending.entries)
        pending.proven.clear()
        pending.entries.clear()
        return taken

"""The exact search with a book or a journal behind it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mpisearch.games.connect import Stones, rules
from mpisearch.kernel.engines import ExactEngine
from mpisearch.schedule.jobs import UNBOUNDED, Proven, Searcher, Trail, interval
from mpisearch.store.book import Book
from mpisearch.store.journal import COSTLY_NODES

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class InformedEngine(ExactEngine):
    book: Book | None
    journal: Sequence[Proven] | None  # what it held when it was opened

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher:
        return _Informed(super().make_searcher(table, other_tables, interrupted), self)


class _Informed(Searcher):
    def __init__(self, inner: Searcher, engine: InformedEngine) -> None:
        self._inner, self._book = inner, engine.book
        self._costly_nodes = UNBOUNDED if engine.journal is None else COSTLY_NODES
        self._costly: list[Proven] = []
        # The table lets bounds cut from deep inside a search, but it may forget. The dict cannot.
        inner.learn(engine.journal or (), ())
        mirror = rules(engine.board).mirror
        self._known = {
            image: (lower, upper)
            for state, lower, upper, _ in engine.journal or ()
            for image in (state, mirror(state))
        }

    @property
    def nodes(self) -> int:
        return self._inner.nodes

    def test(self, state: Stones, target: int, budget: int) -> int | None:
        if self._book is not None and (score := self._book.score(state)) is not None:
            return score
        if (known := self._known.get(state)) and not known[0] < target <= known[1]:
            return known[0] if target <= known[0] else known[1]
        before = self._inner.nodes
        bound = self._inner.test(state, target, budget)
        if (cost := self._inner.nodes - before) >= self._costly_nodes and bound is not None:
            self._costly.append(Proven(state, *interval(bound, target), cost))
        return bound

    def trail(self, state: Stones) -> Trail:
        return self._inner.trail(state)

    def learn(self, proven: Sequence[Proven], discoveries: Sequence[bytes]) -> None:
        self._inner.learn(proven, discoveries)

    def take_discoveries(self) -> bytes:
        return self._inner.take_discoveries()

    def take_proven(self) -> Sequence[Proven]:
        costly, self._costly = self._costly, []
        return costly

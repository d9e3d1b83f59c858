"""The exact search with a book or a journal behind it. Importing this imports Numba."""

from __future__ import annotations

from collections.abc import Sequence

from mpisearch.contracts import UNBOUNDED, Proven, interval
from mpisearch.games.connect import Stones
from mpisearch.kernel.exact.searcher import ExactSearcher
from mpisearch.store.book import Book
from mpisearch.store.journal import RECORDED_NODES


class PreloadedSearcher(ExactSearcher):
    def preload(self, book: Book | None, journal: Sequence[Proven] | None) -> None:
        self._book = book
        self._costly_nodes = UNBOUNDED if journal is None else RECORDED_NODES
        self._costly: list[Proven] = []
        # The table lets bounds cut from deep inside a search, but it may forget. The dict cannot.
        self.learn(journal or (), ())
        self.export_entries()  # every host has the journal
        self._known = {
            image: (lower, upper)
            for state, lower, upper, _ in journal or ()
            for image in (state, self._game.mirror(state))
        }

    def test(self, state: Stones, target: int, budget: int) -> int | None:
        if self._book is not None and (score := self._book.score(state)) is not None:
            return score
        if self._known and (known := self._known.get(state)) and not known[0] < target <= known[1]:
            return known[0] if target <= known[0] else known[1]
        before = self._counters[0]
        bound = ExactSearcher.test(self, state, target, budget)
        if (cost := self._counters[0] - before) >= self._costly_nodes and bound is not None:
            self._costly.append(Proven(state, *interval(bound, target), cost))
        return bound

    def take_proven(self) -> Sequence[Proven]:
        costly, self._costly = self._costly, []
        return costly

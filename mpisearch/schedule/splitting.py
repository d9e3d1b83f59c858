"""What policies share that have tasks of their own, and leave hard queries to a top tree."""

from __future__ import annotations

from collections.abc import Sequence

from mpisearch.contracts import Proven
from mpisearch.schedule.speculative import Speculative


class WithSplitter:
    """Only the splitter's jobs are ever split, revised or cancelled, so it answers for those."""

    def __init__(self, splitter: Speculative) -> None:
        self._splitter = splitter

    def worth_splitting(self) -> list[int]:
        return self._splitter.worth_splitting()

    def weights(self) -> dict[int, float]:
        return self._splitter.weights()

    def revise(self, chances: Sequence[tuple[int, float]]) -> None:
        self._splitter.revise(chances)

    def take_obsolete(self) -> list[int]:
        return self._splitter.take_obsolete()

    def take_proven(self) -> list[Proven]:
        return self._splitter.take_proven()

    def wasted_jobs(self) -> set[int]:
        return self._splitter.wasted_jobs()

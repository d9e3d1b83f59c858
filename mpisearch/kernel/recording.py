"""A searcher that works with a journal: it answers from its bounds, and finds more for it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, cast

from mpisearch.contracts import RECORDED_NODES, SHORT_TRAIL, Proven, Searcher, Split, interval
from mpisearch.rules.game import State


class Recording(NamedTuple):
    """What an engine needs of a journal."""

    bounds: Sequence[Proven]  # that it held when it was opened, each with a key for a state
    key_of: Callable[[State], Hashable]

    def around(self, searcher: Searcher) -> Searcher:
        return cast(Searcher, _RecordingSearcher(searcher, self))


class _RecordingSearcher:
    def __init__(self, searcher: Searcher, recording: Recording) -> None:
        self._searcher, self._key_of = searcher, recording.key_of
        self._recorded = {key: (lower, upper) for key, lower, upper, _ in recording.bounds}
        self._costly: list[Proven] = []
        self._target = 0  # of the last test

    def __getattr__(self, name: str) -> Any:
        return getattr(self._searcher, name)

    def _bound(self, state: State, target: int) -> int | None:
        known = self._recorded and self._recorded.get(self._key_of(state))
        if not known or known[0] < target <= known[1]:
            return None
        return known[0] if target <= known[0] else known[1]

    def test(self, state: State, target: int, budget: int) -> int | None:
        if (bound := self._bound(state, target)) is not None:
            self._searcher.learn([Proven(state, *interval(bound, target))], ())
            return bound
        self._target, before = target, self._searcher.nodes
        bound = self._searcher.test(state, target, budget)
        if bound is not None and (cost := self._searcher.nodes - before) >= RECORDED_NODES:
            self._costly.append(Proven(state, *interval(bound, target), cost))
        return bound

    def trail(self, state: State, parts: float = SHORT_TRAIL) -> list[Split]:
        """The trail ends above a test that is recorded, so that this becomes a job of its own."""
        trail, target = self._searcher.trail(state, parts), self._target
        for length, (_, children) in enumerate(trail, 1):
            target = 1 - target
            if self._bound(children[0][1], target) is not None:
                return trail[:length]
        return trail

    def take_proven(self) -> Sequence[Proven]:
        costly, self._costly = self._costly, []
        return costly

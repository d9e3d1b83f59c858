"""The exact search with a guide, as a `Searcher` that can also train one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numba
from numba.core import types

from mpisearch.games.board import Board
from mpisearch.games.connect import Stones
from mpisearch.kernel.exact import entry
from mpisearch.kernel.exact.searcher import NEAR_TABLE_BYTES, ExactSearcher
from mpisearch.kernel.exact.shape import MAX_BITS, Shape
from mpisearch.kernel.guide.layout import guide_type, new_guide
from mpisearch.kernel.guide.training import self_play
from mpisearch.kernel.jit import cache
from mpisearch.kernel.jit.compiler import entry_point
from mpisearch.kernel.jit.pages import private_memory

LEAST_EMPTY = 30  # nearer the end, the history orders moves as well, and sooner
POLL_GAMES = 50  # about two milliseconds


@functools.cache
def load_guided(board: Board) -> tuple[Callable[..., int], Callable[..., None]]:
    """The guided `test`, and `self_play`. Only a solve that trains waits for them to compile."""
    shape, context, stones = entry.argument_types(board)
    guide = numba.from_dtype(guide_type(Shape(board)))
    common = shape, context, guide, stones, stones, types.int64, types.int64

    def build(*, cached: bool) -> tuple[Callable[..., int], Callable[..., None]]:
        test = entry_point(entry.run_test, common, cached)
        return test, entry_point(self_play, (*common, types.int64, types.float32), cached)

    return cache.load_or_compile(cache.guided(board), build)


class GuidedSearcher(ExactSearcher):
    def use(self, weights: bytes, most_empty: int, least_empty: int = LEAST_EMPTY) -> None:
        """Order moves with these weights, where the empty cells are within these limits."""
        self._test, self._self_play = load_guided(self._board)
        self._guide = new_guide(self._shape, weights, least_empty, most_empty)[0]

    def test(self, state: Stones, target: int, budget: int) -> int | None:
        # From the empty board again, or rounding errors would build up in the sum.
        self._guide["stones"] = self._guide["codes"] = self._guide["sum"] = 0
        return super().test(state, target, budget)

    def train(
        self,
        weights: bytes,
        roots: Sequence[tuple[Stones, int, int]],
        games: int,
        rate: float,
        seed: int,
    ) -> bytes | None:
        """The weights after so many games, or None if it was interrupted.

        The games start from each root in turn: a position, with the bounds on its score.
        """
        # The games' last moves are searched with no guide, and on a small table of their own.
        table = private_memory(max(NEAR_TABLE_BYTES, self._shape.smallest_table_bytes))
        endings = ExactSearcher(self._board, table)
        guide = new_guide(self._shape, weights, MAX_BITS, self._guide["most_empty"])
        guide["random"] = seed
        for turn, played in enumerate(range(0, games, POLL_GAMES), start=seed):
            state, *bounds = roots[turn % len(roots)]
            stones, count = self._limbs(state), min(POLL_GAMES, games - played)
            self._self_play(None, endings._context, guide[0], *stones, *bounds, count, rate)
            self._counters[0] += endings.nodes
            endings._counters[0] = 0
            if self._interrupted():
                return None
        return guide.tobytes()[: len(weights)]

"""The compiled searches on a grid, as a `Searcher` over `DepthState`.

Each entry point works on the stones that were put in the grid.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numba
import numpy as np

from mpisearch.contracts import SHORT_TRAIL, Child, Proven, Search, Searcher, Split, Stop
from mpisearch.kernel.jit import cache
from mpisearch.kernel.jit.compiler import entry_point
from mpisearch.kernel.jit.polling import POLL_NODES, Poller
from mpisearch.kernel.limited.evaluation import describe_gains, evaluate
from mpisearch.kernel.limited.search import STOPPED, negamax, search
from mpisearch.kernel.limited.state import (
    GRID,
    ROW_MASK,
    STONE_BYTES,
    Grid,
    describe_board,
    load,
    play,
    undo,
)
from mpisearch.kernel.limited.table import bucket_of, describe_table, look_up, record
from mpisearch.rules.board import Board
from mpisearch.rules.connect import rules
from mpisearch.rules.horizon import THREATS, ConnectHorizon, DepthState


def _test(grid: Grid, empty: int, depth: int, target: int, budget: int) -> int:
    total = load(grid, empty)
    if depth == 0:
        grid.nodes += 1
        return evaluate(grid, empty, total)
    # At least this node is always expanded, so that a stopped search leaves a trail.
    grid.node_limit = grid.nodes + max(budget, 1)
    grid.next_poll = min(grid.nodes + POLL_NODES, grid.node_limit)
    return search(grid, empty, depth, total, target)


def _negamax(grid: Grid, empty: int, depth: int, alpha: int, beta: int) -> int:
    grid.node_limit, grid.next_poll = STOPPED, grid.nodes + POLL_NODES
    return negamax(grid, empty, depth, load(grid, empty), alpha, beta)


def _learn(grid: Grid, empty: int, depth: int, lower: int, upper: int) -> None:
    load(grid, empty)
    bucket = bucket_of(grid)
    known_lower, known_upper, hint = look_up(grid, bucket, depth)
    # No search saw which move cut here, but the next depth should try it first.
    for column in range(grid.width if lower > known_lower else 0):
        if grid.heights[column] < grid.height:
            play(grid, empty, column)
            if -look_up(grid, bucket_of(grid), depth - 1)[1] >= lower:
                hint = column
            undo(grid, empty, column)
    record(grid, bucket, depth, max(lower, known_lower), min(upper, known_upper), hint)


class EntryPoints(NamedTuple):
    test: Callable[..., int]
    negamax: Callable[..., int]
    learn: Callable[..., None]


@functools.cache
def load_entry_points() -> EntryPoints:
    signature = numba.from_dtype(GRID), *[numba.int64] * 4

    def build(*, cached: bool) -> EntryPoints:
        return EntryPoints(*(entry_point(f, signature, cached) for f in (_test, _negamax, _learn)))

    return cache.load_or_compile(cache.ANY_BOARD, build)


class LimitedSearcher(Searcher):
    def __init__(self, board: Board, table: np.ndarray, interrupted: Stop) -> None:
        self._game, self._horizon = rules(board), ConnectHorizon(rules(board))
        self._compiled = load_entry_points()
        self._poller, self._table = Poller(interrupted), table  # the grid holds their addresses
        fields = np.zeros(1, GRID)
        self._counters = fields.view(np.int64).data  # far quicker to read than the record
        self._grid = grid = fields[0]
        self._stones = grid["stones"].reshape(-1).data
        grid["interrupted"] = self._poller.address
        describe_board(grid, self._game)
        describe_gains(grid, board.connect)
        describe_table(grid, table.ctypes.data, table.nbytes)

    @property
    def nodes(self) -> int:
        return self._counters[0]

    def _put(self, ahead: DepthState) -> tuple[int, int]:
        """Put the stones in the grid. Returns the empty cells, and the depth to search."""
        mover, opponent = ahead.state
        self._stones[:] = (mover | opponent << 8 * STONE_BYTES).to_bytes(2 * STONE_BYTES, "little")
        self._grid["knows_threats"] = ahead.evaluation == THREATS
        empty = self._game.count_empty(ahead.state)
        return empty, min(ahead.depth, empty)

    def test(self, state: DepthState, target: int, budget: int) -> int | None:
        bound = self._compiled.test(self._grid, *self._put(state), target, budget)
        self._poller.raise_failure()
        return None if bound == STOPPED else bound

    def trail(self, state: DepthState, parts: float = SHORT_TRAIL) -> list[Split]:
        grid, empty, trail = self._grid, self._game.count_empty(state.state), []
        least_nodes = max(1, grid["spent"][empty] // parts)
        while grid["spent"][empty] >= least_nodes:
            moves = (grid["moves"][empty, : grid["move_count"][empty]] & ROW_MASK).tolist()
            states = [self._horizon.play(state, column + 1) for column in moves]
            children: list[Child] = [(each, each, place, None) for place, each in enumerate(states)]
            done = grid["moves_done"][empty]
            trail.append((int(grid["best"][empty]), children[done:]))
            state, empty = states[done], empty - 1
        return trail

    def negamax(self, search: Search) -> tuple[int, int] | None:
        self._grid["limit"], self._grid["prune"] = search.limit, search.prune
        empty, depth = self._put(search.state)
        value = self._compiled.negamax(self._grid, empty, depth, search.alpha, search.beta)
        self._poller.raise_failure()
        return None if value == STOPPED else (value, int(self._grid["moves"][empty, 0]) + 1)

    def learn(self, proven: Sequence[Proven], entries: Sequence[bytes]) -> None:
        for state, lower, upper, _ in proven:
            self._compiled.learn(self._grid, *self._put(state), lower, upper)

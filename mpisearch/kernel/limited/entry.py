"""The compiled functions that Python calls. Each works on the stones that were put in the grid."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numba

from mpisearch.kernel.jit import cache
from mpisearch.kernel.jit.compiler import entry_point
from mpisearch.kernel.jit.polling import POLL_NODES
from mpisearch.kernel.limited.evaluation import evaluate
from mpisearch.kernel.limited.search import STOPPED, search
from mpisearch.kernel.limited.state import GRID, Grid, load, play, undo
from mpisearch.kernel.limited.table import bucket_of, look_up, record
from mpisearch.kernel.limited.textbook import negamax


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

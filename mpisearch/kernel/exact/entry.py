"""The compiled functions that Python calls."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numba
from numba.core import types

from mpisearch.kernel.exact.bitboard import can_win_now, count_empty, has_safe_move, make_node
from mpisearch.kernel.exact.bounds import next_turn_win
from mpisearch.kernel.exact.context import CONTEXT, Context, reasons_bucket, reasons_table
from mpisearch.kernel.exact.exports import read_export
from mpisearch.kernel.exact.search import STOPPED, search
from mpisearch.kernel.exact.shape import Shape, shape_of
from mpisearch.kernel.exact.storing import bucket_for_bound, export, remember, remember_bound
from mpisearch.kernel.exact.table import MAX_WORK, prefetch_room, prefetch_summaries
from mpisearch.kernel.jit import cache
from mpisearch.kernel.jit.compiler import Constant, entry_point
from mpisearch.kernel.jit.polling import POLL_NODES
from mpisearch.kernel.jit.words import Value
from mpisearch.rules.board import Board

LEARNED_WORK = MAX_WORK * 2 // 3  # bounds from the master are few, and worth keeping
ABSORBED_AT_ONCE = 16


def run_test(
    shape: Shape, context: Context, mover: Value, opponent: Value, target: int, budget: int
) -> int:
    node = make_node(shape, mover, opponent)
    empty, start = count_empty(shape, node), context.nodes
    if can_win_now(shape, node):
        lower = upper = (empty + 1) // 2
    elif has_safe_move(node):
        lower, upper = -next_turn_win(empty - 1), next_turn_win(empty)
    else:
        lower = upper = -(empty // 2)
    if not lower < target <= upper:
        context.nodes += 1
        return lower if target <= lower else upper
    # At least this node is always expanded, so that a stopped search leaves a trail.
    context.node_limit = start + max(budget, 1)
    context.next_poll = min(start + POLL_NODES, context.node_limit)
    result = search(shape, context, node, empty, target)
    if result.bound != STOPPED:
        bucket = reasons_bucket(shape, reasons_table(context, empty), node)
        remember(shape, context, bucket, node, empty, target, result, start)
    return result.bound


def _learn(
    shape: Shape, context: Context, mover: Value, other: Value, target: int, bound: int, nodes: int
) -> None:
    node = make_node(shape, mover, other)
    empty = count_empty(shape, node)
    remember_bound(shape, context, node, empty, target, bound, LEARNED_WORK)
    export(shape, context, node, empty, target, bound, nodes)


def _absorb(shape: Shape, context: Context, start: int, end: int) -> None:
    """Record exported rows. Each few are gone through three times, so that cache misses overlap."""
    while start < end:
        for step in range(3):
            row, rows = start, 0
            while row < end and rows < ABSORBED_AT_ONCE:
                mover, opponent, target, bound, work, row = read_export(shape, row)
                node, rows = make_node(shape, mover, opponent), rows + 1
                empty = count_empty(shape, node)
                if step == 2:
                    remember_bound(shape, context, node, empty, target, bound, work)
                    continue
                bucket = bucket_for_bound(shape, context, node, empty)
                if step == 0:
                    prefetch_summaries(bucket.address)
                else:
                    prefetch_room(shape, bucket, bucket.hashed + context.nodes)
        start = row


class EntryPoints(NamedTuple):
    """Each takes None in place of the shape, which is compiled in."""

    test: Callable[..., int]
    learn: Callable[..., None]
    absorb: Callable[..., None]


@functools.cache
def load(board: Board) -> EntryPoints:
    """Compile for this board, or read the machine code from the cache."""
    shape = Constant(f"Shape_{board.width}_{board.height}_{board.connect}", shape_of(board))
    common = shape, numba.from_dtype(CONTEXT)
    stones = types.uint64 if shape_of(board).limbs == 1 else types.UniTuple(types.uint64, 2)
    numbers = types.int64, types.int64

    def build(*, cached: bool) -> EntryPoints:
        return EntryPoints(
            entry_point(run_test, (*common, stones, stones, *numbers), cached),
            entry_point(_learn, (*common, stones, stones, *numbers, types.int64), cached),
            entry_point(_absorb, (*common, *numbers), cached),
        )

    return cache.load_or_compile(str(board), build)

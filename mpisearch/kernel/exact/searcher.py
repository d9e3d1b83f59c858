"""The exact search as a `Searcher`, and the compiled entry points that it calls."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numba
import numpy as np
from numba.core import types

from mpisearch.contracts import SHORT_TRAIL, Proven, Searcher, Split, Stop
from mpisearch.kernel.exact.bitboard import can_win_now, count_empty, has_safe_move, make_node
from mpisearch.kernel.exact.bounds import next_turn_win
from mpisearch.kernel.exact.context import CONTEXT, Context, reasons_bucket, reasons_table
from mpisearch.kernel.exact.history import new_history
from mpisearch.kernel.exact.ordering import WEIGHTS, Weights, weight_rows
from mpisearch.kernel.exact.search import STOPPED, search
from mpisearch.kernel.exact.shape import NO_BOUND, SMALLEST_TABLE_BYTES, WAYS, Shape, shape_of
from mpisearch.kernel.exact.storing import (
    Exports,
    bucket_for_bound,
    export,
    read_export,
    remember,
    remember_bound,
)
from mpisearch.kernel.exact.table import MAX_WORK, prefetch_room, prefetch_summaries
from mpisearch.kernel.exact.trail import new_frames, read_trail
from mpisearch.kernel.jit import LIMB_BITS, cache
from mpisearch.kernel.jit.compiler import Constant, entry_point
from mpisearch.kernel.jit.pages import private_memory
from mpisearch.kernel.jit.polling import POLL_NODES, Poller
from mpisearch.kernel.jit.words import Value
from mpisearch.rules.board import Board
from mpisearch.rules.connect import Stones, rules

LEARNED_WORK = MAX_WORK * 2 // 3  # bounds from the master are few, and worth keeping
ABSORBED_AT_ONCE = 16
NEAR_TABLE_BYTES = 512 << 10  # fits a core's own cache
POSITIONS_SHARE = 8  # one in so many of the shared buckets holds exact positions
SAMPLED_BUCKETS = 128  # keys are spread evenly, so the first buckets show how full a table is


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


def _buckets(shape: Shape, memory: np.ndarray) -> np.ndarray:
    """A row of limbs for each bucket that fits."""
    count = memory.nbytes // shape.bucket_bytes
    return memory[: count * shape.bucket_bytes].view(np.uint64).reshape(count, -1)


class ExactSearcher(Searcher):
    def __init__(
        self,
        board: Board,
        table: np.ndarray,
        interrupted: Stop = lambda: False,
        exported_nodes: int = 0,
        weights: Weights = WEIGHTS,
    ) -> None:
        """`table` is zeroed or in use by others, 64-byte aligned, and not too small."""
        self._board, self._game, self._interrupted = board, rules(board), interrupted
        self._shape = shape = shape_of(board)
        self._compiled = load(board)

        shared, near = (_buckets(shape, each) for each in (table, private_memory(NEAR_TABLE_BYTES)))
        positions, reasons = np.split(shared, [max(len(shared) // POSITIONS_SHARE, 1)])
        # The context holds bare addresses, so keep their owners.
        self._tables = {"reasons": reasons, "positions": positions, "near": near}
        self._sample = reasons[:SAMPLED_BUCKETS, :WAYS]
        self._frames, self._history = new_frames(shape), new_history(shape)
        self._weights = weight_rows(board, weights)

        fields = np.zeros(1, CONTEXT)
        self._counters = fields.view(np.int64).data  # far quicker to read than the record
        self._context = context = fields[0]
        self._exports = exports = Exports(shape, context, exported_nodes)

        def make_room_and_ask() -> bool:
            exports.make_room()
            return interrupted()

        self._poller = Poller(make_room_and_ask if exported_nodes else interrupted)
        context["interrupted"] = self._poller.address
        for name, buckets in self._tables.items():
            context[name], context[f"{name}_buckets"] = buckets.ctypes.data, len(buckets)
        context["trail"] = self._frames.ctypes.data
        context["history"] = self._history.ctypes.data
        context["weights"] = self._weights.ctypes.data

    @property
    def nodes(self) -> int:
        return self._counters[0]

    def table_fill(self) -> float:
        return int(np.count_nonzero(self._sample)) / self._sample.size

    def _limbs(self, state: Stones) -> Sequence[object]:
        if self._shape.limbs == 1:
            return state
        return [divmod(stones, 1 << LIMB_BITS)[::-1] for stones in state]

    def test(self, state: Stones, target: int, budget: int) -> int | None:
        mover, opponent = self._limbs(state)
        bound = self._compiled.test(None, self._context, mover, opponent, target, budget)
        if bound == STOPPED:
            self._poller.raise_failure()
            return None
        return bound

    def trail(self, state: Stones, parts: float = SHORT_TRAIL) -> list[Split]:
        return read_trail(self._shape, self._game, self._frames, state, parts)

    @contextlib.contextmanager
    def cold(self, table_bytes: int) -> Iterator[Searcher]:
        table = private_memory(max(table_bytes, SMALLEST_TABLE_BYTES))
        searcher = ExactSearcher(self._board, table, self._interrupted)
        yield searcher
        self._counters[0] += searcher.nodes

    def learn(self, proven: Sequence[Proven], entries: Sequence[bytes]) -> None:
        for state, lower, upper, nodes in proven:
            stones = self._limbs(state)
            if lower > -NO_BOUND:
                self._compiled.learn(None, self._context, *stones, lower, lower, nodes)
            if upper < NO_BOUND:
                self._compiled.learn(None, self._context, *stones, upper + 1, upper, nodes)
        if entries:
            rows = np.frombuffer(b"".join(entries), np.uint8).copy()
            start = rows.ctypes.data
            self._compiled.absorb(None, self._context, start, start + rows.nbytes)

    def export_entries(self) -> bytes:
        return self._exports.take()

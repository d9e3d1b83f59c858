"""The compiled exact search, as a `Searcher`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from mpisearch.contracts import SHORT_TRAIL, Proven, Searcher, Split, Stop
from mpisearch.kernel.exact import entry
from mpisearch.kernel.exact.context import CONTEXT
from mpisearch.kernel.exact.exports import Exports
from mpisearch.kernel.exact.history import new_history
from mpisearch.kernel.exact.search import STOPPED
from mpisearch.kernel.exact.shape import NO_BOUND, SMALLEST_TABLE_BYTES, WAYS, Shape, shape_of
from mpisearch.kernel.exact.trail import new_frames, read_trail
from mpisearch.kernel.exact.weights import WEIGHTS, Weights, weight_rows
from mpisearch.kernel.jit import LIMB_BITS
from mpisearch.kernel.jit.pages import private_memory
from mpisearch.kernel.jit.polling import Poller
from mpisearch.rules.board import Board
from mpisearch.rules.connect import Stones, rules

NEAR_TABLE_BYTES = 512 << 10  # fits a core's own cache
POSITIONS_SHARE = 8  # one in so many of the shared buckets holds exact positions
SAMPLED_BUCKETS = 128  # keys are spread evenly, so the first buckets show how full a table is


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
        self._compiled = entry.load(board)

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

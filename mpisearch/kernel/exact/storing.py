"""Putting results into the tables, and passing costly ones on to other hosts."""

import numpy as np

from mpisearch.contracts import UNBOUNDED
from mpisearch.kernel.exact.bitboard import Node, column_tops
from mpisearch.kernel.exact.context import (
    NEAR_EMPTY_CELLS,
    Context,
    positions_bucket,
    reasons_bucket,
    reasons_table,
    work_of,
)
from mpisearch.kernel.exact.keys import is_opening
from mpisearch.kernel.exact.reasons import Result, no_reason, without_reason
from mpisearch.kernel.exact.shape import NO_BOUND, Shape
from mpisearch.kernel.exact.table import Bucket, record
from mpisearch.kernel.jit import LIMB_BYTES, memory
from mpisearch.kernel.jit.compiler import compiled, formula, inlined
from mpisearch.kernel.jit.words import Value, from_limbs, limbs

MAX_EXPORTS = 1 << 14  # a job
WORK_BYTE = 2  # of a row


def export_bytes(shape: Shape) -> int:
    """A row holds the target, the bound and the work, a byte each, and then the position."""
    return (1 + shape.limbs) * LIMB_BYTES


@formula
def write_export(
    shape: Shape, address: Value, node: Node, target: Value, bound: Value, work: Value
) -> Value:
    """Returns the next row's address."""
    data = NO_BOUND + target | NO_BOUND + bound << 8 | work << 8 * WORK_BYTE
    return memory.store_all(address, [data, *limbs(column_tops(shape, node) | node.mover)])


@formula
def read_export(shape: Shape, address: Value) -> tuple[Value, ...]:
    """The mover's stones, the opponent's, the target, the bound, the work, and the next address."""
    offsets = range(0, export_bytes(shape), LIMB_BYTES)
    data, *parts = (memory.load_private(address + offset) for offset in offsets)
    marked = from_limbs(parts)
    occupied = marked & 0
    for _ in range(shape.height):  # each column's highest bit marks its top
        occupied = (marked | occupied) >> 1 & shape.cells
    target, bound = (data & 255) - NO_BOUND, (data >> 8 & 255) - NO_BOUND
    stones = marked & occupied, ~marked & occupied
    return *stones, target, bound, data >> 8 * WORK_BYTE, address + export_bytes(shape)


class Exports:
    """The entries that a job has found for other hosts: the costliest, if not all fit."""

    def __init__(self, shape: Shape, context: Context, exported_nodes: int) -> None:
        self._context = context
        self._rows = np.zeros((MAX_EXPORTS, export_bytes(shape)), np.uint8)
        self._least_nodes = exported_nodes or UNBOUNDED
        self._start = self._rows.ctypes.data
        context["exports_end"] = self._start + self._rows.nbytes
        self._keep(0, self._least_nodes)

    def _keep(self, rows: int, least_nodes: int) -> None:
        self._context["exports"] = self._start + rows * self._rows.shape[1]
        self._context["exported_nodes"] = least_nodes

    def _filled(self) -> np.ndarray:
        return self._rows[: (self._context["exports"] - self._start) // self._rows.shape[1]]

    def make_room(self) -> None:
        """Call it between stretches of search. It drops the cheapest, and takes no more of them."""
        while len(rows := self._filled()) > MAX_EXPORTS // 2:
            least_work = int(rows[:, WORK_BYTE].min())
            costlier = rows[rows[:, WORK_BYTE] > least_work]
            rows[: len(costlier)] = costlier
            self._keep(len(costlier), 1 << least_work)

    def take(self) -> bytes:
        taken = self._filled().tobytes()
        self._keep(0, self._least_nodes)
        return taken


@compiled
def bucket_for_bound(shape: Shape, context: Context, node: Node, empty: int) -> Bucket:
    """Where a result goes that has no reason of its own."""
    if is_opening(shape, empty):
        return positions_bucket(shape, context, node, empty)
    return reasons_bucket(shape, reasons_table(context, empty), node)


@compiled
def remember_bound(
    shape: Shape, context: Context, node: Node, empty: int, target: int, bound: int, work: int
) -> None:
    """Record the result of a test for this position, with no reason of its own."""
    bucket = bucket_for_bound(shape, context, node, empty)
    if is_opening(shape, empty):
        result = Result(bound, no_reason(shape, bound))
    else:
        result = without_reason(shape, node, target, bound)
    record(shape, bucket, result, target, work, bucket.hashed + context.nodes)


@inlined
def export(
    shape: Shape, context: Context, node: Node, empty: int, target: int, bound: int, nodes: int
) -> None:
    """Other hosts hear of a bound if it took enough `nodes`, and would go into their own table."""
    is_exported = nodes >= context.exported_nodes and empty >= NEAR_EMPTY_CELLS
    if is_exported and context.exports < context.exports_end:
        context.exports = write_export(shape, context.exports, node, target, bound, work_of(nodes))


@inlined
def remember(
    shape: Shape,
    context: Context,
    bucket: Bucket,
    node: Node,
    empty: int,
    target: int,
    result: Result,
    start: int,
) -> None:
    """Record the result of a search that began when `start` nodes had been counted."""
    nodes = context.nodes - start
    record(shape, bucket, result, target, work_of(nodes), start)
    if is_opening(shape, empty):
        remember_bound(shape, context, node, empty, target, result.bound, work_of(nodes))
    export(shape, context, node, empty, target, result.bound, nodes)

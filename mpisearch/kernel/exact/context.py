"""One searcher's working memory: its tables, its counters, and what it leaves for Python.

There are three tables. Two are the host's, and the third is the searcher's own.

    reasons     keyed by the heights of the columns, so an entry settles many positions
    positions   keyed by one position, in the opening: too many there have the same heights
    near        reasons near the end, where a miss to main memory costs more than a search
"""

from typing import Any, TypeAlias

import numpy as np

from mpisearch.kernel.exact.bitboard import Node, column_tops
from mpisearch.kernel.exact.keys import position_key
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.exact.table import MAX_WORK, Bucket, Table, bucket_of
from mpisearch.kernel.jit.compiler import bit_length, formula, inlined
from mpisearch.kernel.jit.polling import POLLED_FIELDS

NEAR_EMPTY_CELLS = 12  # a position with fewer is near the end

_FIELDS = [
    *POLLED_FIELDS,
    *("reasons", "reasons_buckets", "positions", "positions_buckets", "near", "near_buckets"),
    *("trail", "weights", "history"),
    "exported_nodes",  # a bound that took this many is exported to other tables
    *("exports", "exports_end"),  # the next free row, and the end of the last
]
CONTEXT = np.dtype([(name, "i8") for name in _FIELDS])
Context: TypeAlias = Any  # a record of CONTEXT


@inlined
def reasons_table(context: Context, empty: int) -> Table:
    if empty < NEAR_EMPTY_CELLS:
        return Table(context.near, context.near_buckets)
    return Table(context.reasons, context.reasons_buckets)


@formula
def reasons_bucket(shape: Shape, table: Table, node: Node) -> Bucket:
    return bucket_of(shape, table, column_tops(shape, node))


@inlined
def positions_bucket(shape: Shape, context: Context, node: Node, empty: int) -> Bucket:
    table = Table(context.positions, context.positions_buckets)
    return bucket_of(shape, table, position_key(shape, node, empty))


@inlined
def work_of(nodes: int) -> int:
    """The logarithm of a cost."""
    return min(bit_length(nodes), MAX_WORK)

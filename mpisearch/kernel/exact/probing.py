"""Asking the tables about all of a node's children, before any is searched.

Memory is slow, so it takes three steps, and the search has other work to do between them: ask for
the children's summaries; scan those, and ask for the likely entries; read them.
"""

from mpisearch.kernel.exact.bitboard import (
    Node,
    child_in,
    column_tops,
    lane_moves,
    lane_of,
    lowest_lane,
)
from mpisearch.kernel.exact.context import Context, positions_bucket, reasons_bucket
from mpisearch.kernel.exact.reasons import without_reason
from mpisearch.kernel.exact.shape import NO_BOUND, WAYS, Shape
from mpisearch.kernel.exact.table import (
    Claim,
    Table,
    bucket_of,
    likely_ways,
    look_up,
    prefetch_entry,
    prefetch_summaries,
)
from mpisearch.kernel.exact.tally import Tally, settle
from mpisearch.kernel.jit.compiler import compiled, formula, inlined
from mpisearch.kernel.jit.words import Value, lanes_where, where

ALL_WAYS = (1 << WAYS) - 1
MOST_LANES = 32


@formula
def prefetch_children(shape: Shape, table: Table, node: Node) -> None:
    """A lane with no safe move asks for the node's own bucket, which is at hand."""
    tops = column_tops(shape, node) + lane_moves(shape, node)
    addresses = bucket_of(shape, table, tops).address
    for lane in range(shape.width):
        prefetch_summaries(addresses[lane])


@formula
def _claim(child: Node, target: Value, refutes: Value) -> Claim:
    """That the child refutes the move to it, if `refutes` is 1. If it is 0, that the move cuts."""
    stones = where(refutes != 0, child.mover, child.opponent)
    return Claim(refutes, stones, where(refutes != 0, 1 - target, target))


@formula
def _scan(
    shape: Shape, table: Table, child: Node, target: Value, lane: Value, ways: Value
) -> Value:
    bucket, found = reasons_bucket(shape, table, child), 0
    for refutes in 0, 1:
        likely = likely_ways(shape, bucket, _claim(child, target, refutes))
        prefetch_entry(shape, bucket, likely)
        found |= likely << refutes * WAYS
    return where(lane == shape.lane_numbers, found, ways)


@inlined
def scan_children(shape: Shape, table: Table, children: Node, lanes: int, target: int) -> Value:
    """For each lane, a bit for each way that may show a cut, and above those a refutation."""
    ways = _zero_in_each_lane(shape, lanes)
    while lanes:
        lane, lanes = lowest_lane(lanes), lanes & lanes - 1
        ways = _scan(shape, table, child_in(children, lane), target, lane, ways)
    return ways


@formula
def _zero_in_each_lane(shape: Shape, limb: Value) -> Value:
    return limb & (0,) * shape.lanes


@formula
def _lanes_to_read(ways: Value) -> Value:
    """A bit for each lane that may cut, and above those for each that may be refuted."""
    return lanes_where(ways & ALL_WAYS != 0) | lanes_where(ways >> WAYS != 0) << MOST_LANES


@inlined
def read_reasons(
    shape: Shape,
    table: Table,
    ways: Value,
    tally: Tally,
    node: Node,
    children: Node,
    empty: int,
    target: int,
) -> Tally:
    """Settle the moves whose children meet the reason in one of the `ways` that the scan found."""
    unread = _lanes_to_read(ways)
    while unread and tally.lanes:
        bit, unread = lowest_lane(unread), unread & unread - 1
        refutes, lane = int(bit >= MOST_LANES), bit & MOST_LANES - 1
        child, likely = child_in(children, lane), lane_of(ways, lane) >> refutes * WAYS & ALL_WAYS
        bucket = reasons_bucket(shape, table, child)
        found = look_up(shape, bucket, likely, _claim(child, target, refutes))
        if found.bound != NO_BOUND:
            tally = settle(shape, tally, node, empty, target, lane, found)
    return tally


@formula
def _unconditional(claim: Claim) -> Claim:
    return claim._replace(stones=claim.stones & 0)


@compiled
def read_positions(
    shape: Shape,
    context: Context,
    tally: Tally,
    node: Node,
    children: Node,
    empty: int,
    target: int,
) -> Tally:
    """Settle the moves whose children are in the table of positions."""
    unread = tally.lanes
    while unread and tally.lanes:
        lane, unread = lowest_lane(unread), unread & unread - 1
        child = child_in(children, lane)
        bucket = positions_bucket(shape, context, child, empty - 1)
        for refutes in range(2):
            claim = _unconditional(_claim(child, target, refutes))
            bound = look_up(shape, bucket, likely_ways(shape, bucket, claim), claim).bound
            if bound != NO_BOUND:
                found = without_reason(shape, child, 1 - target, bound)
                tally = settle(shape, tally, node, empty, target, lane, found)
                break
    return tally

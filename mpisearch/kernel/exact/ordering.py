"""Which move to try first. Any order gives the same score; a good one takes far fewer nodes.

The weights were fitted to the total nodes of solves from random 7x6 openings. An order that is
alike in like positions feeds the table, which matters more than finding each node's best move.
"""

from __future__ import annotations

from collections.abc import Iterator

from mpisearch.kernel.exact.bitboard import (
    Node,
    column_tops,
    empty_cells,
    lane_moves,
    playable_cells,
    windows_touching,
    windows_within,
)
from mpisearch.kernel.exact.bounds import Bounds
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.words import Value, popcount, where

LANE_BITS = 5
OFF_CENTRE_WEIGHT = -22  # for each lane
OFFSET = 1 << 24  # keeps priorities positive, so that 0 can mean no move


def _threat_terms(shape: Shape, node: Node, children: Node) -> Iterator[tuple[int, Value]]:
    """Weights, each with the cells that earn it."""
    tops, playable = column_tops(shape, children), playable_cells(shape, children)
    useful = children.threats & ~(node.threats << 1)  # the opponent's threat would come first
    distant = useful & ~playable
    yield 167, useful
    yield 148, children.threats & playable
    yield 477, useful & playable << 1
    yield 273, useful & playable << 2
    yield 182, useful & useful >> 1
    yield -52, distant & shape.upper_rows
    yield 81, children.threats & shape.lane_cells
    yield 13, empty_cells(shape, children) & ~((distant | shape.guards) - tops)  # cells cut off
    yield -35, children.moves


def _holding_two(shape: Shape, stones: Value, step: int) -> Value:
    one, two = stones, stones & 0
    for distance in range(step, step * shape.connect, step):
        one, two = one | stones >> distance, two | one & stones >> distance
    return two


def _cell_terms(shape: Shape, node: Node) -> Iterator[tuple[int, Value]]:
    """Weights, each with the cells or windows that earn it for the cell played."""
    move = lane_moves(shape, node)
    yield 53, move & shape.upper_rows
    yield 18, (node.mover | node.waiter) & shape.lane_cells
    if 1 in shape.steps:
        started = windows_within(shape, shape.cells ^ node.waiter, 1) & ~move
        yield 73, started & windows_touching(shape, move, 1)

    lower_cells = empty_cells(shape, node) & ~shape.upper_rows
    follow_up_share = node.waiter | playable_cells(shape, node) | lower_cells
    for step in shape.sideways_steps:
        through = windows_touching(shape, move, step)
        ours = windows_within(shape, shape.cells ^ node.waiter, step)
        theirs = windows_within(shape, shape.cells ^ node.mover, step)
        yield 27, through & ours
        yield 84, through & (ours & windows_touching(shape, node.mover, step))
        yield 53, through & (theirs & windows_touching(shape, node.waiter, step))
        yield 34, through & (theirs & _holding_two(shape, node.waiter, step))
        yield 29, through & windows_within(shape, follow_up_share, step)


@formula
def move_priorities(shape: Shape, node: Node, children: Node) -> Value:
    """Higher is better. The low bits name the lane, so no two are equal. Unsafe moves get 0."""
    counts: dict[int, Value] = {}
    for weight, bits in *_threat_terms(shape, node, children), *_cell_terms(shape, node):
        counts[weight] = counts.get(weight, 0) + popcount(bits)
    merit: Value = sum(weight * count for weight, count in counts.items())
    base = tuple(
        (OFFSET + OFF_CENTRE_WEIGHT * n + 1 << LANE_BITS) - 1 - n for n in shape.lane_numbers
    )
    return where(lane_moves(shape, node) != 0, (merit << LANE_BITS) + base, 0)


@formula
def lane_with(priority: Value) -> Value:
    return ~priority & (1 << LANE_BITS) - 1


@formula
def still_open(priorities: Value, moves: Bounds, target: Value) -> Value:
    return where(moves.upper >= target, priorities, 0)


@formula
def without(priorities: Value, priority: Value) -> Value:
    return where(priorities == priority, 0, priorities)

"""What a move is worth without any search. docs/how-it-works.md has the argument for each rule."""

from __future__ import annotations

from typing import NamedTuple

from mpisearch.kernel.exact.bitboard import (
    Node,
    column_tops,
    empty_cells,
    has_line,
    lane_moves,
    windows_within,
)
from mpisearch.kernel.exact.shape import NO_BOUND, Shape
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.words import Value, highest_lane, in_any_lane, maximum, popcount, where


class Bounds(NamedTuple):
    lower: Value
    upper: Value


class FollowUp(NamedTuple):
    score: Value  # the least that the opponent scores
    surviving_lines: Value  # the mover's windows that it does not refute


def _follow_up(shape: Shape, node: Node, claimed_rows: Value) -> FollowUp:
    """What the opponent gets by always answering in the mover's column.

    That gives the opponent every empty cell of `claimed_rows`, bar those playable now. Those come
    in an even number, so the opponent answers each with another, and we grant the mover them all.
    """
    empty, tops = empty_cells(shape, node), column_tops(shape, node)
    claimed = empty & ~tops & claimed_rows
    # The game ends at a claimed threat, so it never reaches the cells above one.
    threats = node.threats & claimed
    below_threats = (threats | shape.guards) - tops
    reachable = below_threats & ~threats & shape.cells

    mover_cells, opponent_cells = node.mover | reachable & ~claimed, node.opponent | claimed
    mover_lines = opponent_lines = empty & 0
    for step in shape.steps:
        lines = windows_within(shape, mover_cells, step)
        if step != 1:
            rivals = windows_within(shape, opponent_cells, step)
            opponent_lines |= rivals
            lines &= ~(rivals << 1)  # a line just below is always finished first
        mover_lines |= lines

    # The mover can put off a threat only until all the other cells within reach are taken.
    threatened_columns = popcount(below_threats & shape.guards)
    win_by_threat = popcount(empty & ~reachable) + threatened_columns >> 1
    score = maximum(win_by_threat, where(opponent_lines != 0, 1, 0))
    return FollowUp(where(mover_lines == 0, score, -NO_BOUND), mover_lines)


@formula
def even_follow_up(shape: Shape, node: Node) -> FollowUp:
    """With an even number of empty cells, the opponent can claim the upper rows."""
    return _follow_up(shape, node, shape.upper_rows)


@formula
def odd_follow_up(shape: Shape, node: Node) -> FollowUp:
    """With an odd number, it takes a threat on a lower row, which turns its column's parity."""
    tops = column_tops(shape, node)
    threats = node.threats & ~tops & ~shape.upper_rows
    guard = ((threats & -threats | shape.guards) - tops) & shape.guards
    column = guard - (guard >> shape.height)
    score, surviving_lines = _follow_up(shape, node, shape.upper_rows ^ column)
    return FollowUp(where(threats != 0, score, -NO_BOUND), surviving_lines)


@formula
def best_hope(shape: Shape, node: Node, empty: Value) -> Value:
    """The most that the mover can score, unless some move leaves the opponent no safe reply."""
    return where(has_line(shape, shape.cells ^ node.opponent), maximum(empty - 3, 0) >> 1, 0)


@formula
def move_bounds(
    shape: Shape, node: Node, children: Node, empty: Value, follow_up: FollowUp
) -> Bounds:
    """Bounds on the score of each lane's move. A lane with no safe move is below every score."""
    safe, no_reply = lane_moves(shape, node) != 0, children.moves == 0
    next_turn_win, next_turn_loss = empty - 1 >> 1, -(maximum(empty - 2, 0) >> 1)
    lower = where(no_reply, next_turn_win, maximum(follow_up.score, next_turn_loss))
    upper = where(no_reply, next_turn_win, best_hope(shape, node, empty))
    return Bounds(where(safe, lower, -NO_BOUND), where(safe, upper, -NO_BOUND))


@formula
def any_reach(scores: Value, target: Value) -> Value:
    return in_any_lane(scores >= target)


@formula
def highest(scores: Value) -> Value:
    return highest_lane(scores)


@formula
def highest_short_of(scores: Value, target: Value) -> Value:
    return highest_lane(where(scores < target, scores, -NO_BOUND))

"""What a move is worth without any search: each rule, and beside it its reason.

docs/how-it-works.md has the argument for each. A rule's reason is that of a node whose mover is
the loser, so the prover's stones are those of `node.opponent`.
"""

from typing import NamedTuple

from mpisearch.kernel.exact.bitboard import (
    Node,
    child_in,
    column_tops,
    empty_cells,
    has_line,
    has_safe_move,
    lowest_lane,
    playable_cells,
    safe_lanes,
    windows_one_short,
    windows_within,
)
from mpisearch.kernel.exact.reasons import (
    Result,
    before_move,
    conditions_met,
    own_moves_in,
    to_block,
    to_own_in,
)
from mpisearch.kernel.exact.shape import NO_BOUND, Shape
from mpisearch.kernel.jit.compiler import formula, inlined
from mpisearch.kernel.jit.words import Value, highest_lane, lanes_where, maximum, popcount, where

# Safe moves.


def _one_short(shape: Shape, occupied: Value) -> Value:
    playable = occupied + shape.bottom & shape.cells
    return to_block(shape, lambda step: windows_one_short(shape, occupied, playable, step))


def no_win_at_once(shape: Shape, node: Node) -> Value:
    """Block every window that one move would fill."""
    return _one_short(shape, node.mover | node.opponent)


def _keep_threats(shape: Shape, node: Node, threats: Value) -> Value:
    stones = node.opponent
    return to_own_in(shape, stones, lambda step: windows_one_short(shape, stones, threats, step))


@formula
def unsafe_moves_reason(shape: Shape, node: Node) -> Value:
    """Why every move that is not safe loses at once. Two threats that are playable are enough."""
    playable = playable_cells(shape, node)
    forced = playable & node.threats
    first = forced & -forced
    second = (forced ^ first) & -(forced ^ first)
    above = where(forced == 0, playable, where(second == 0, first, 0)) << 1 & node.threats
    threats = _keep_threats(shape, node, first | second | above)
    return no_win_at_once(shape, node) | threats | own_moves_in(shape, first | second)


# Follow-up.


class FollowUp(NamedTuple):
    score: Value  # the least that the opponent scores
    surviving_lines: Value  # the mover's windows that it does not refute


class Shares(NamedTuple):
    """Who gets which empty cells, if the opponent always answers in the mover's column."""

    granted: Value  # to the mover
    claimed: Value  # by the opponent
    threats: Value  # the claimed ones at which the game ends
    win_by_threat: Value  # the score of that, or 0 if there is none


def _shares(shape: Shape, node: Node, claimed_rows: Value) -> Shares:
    """The opponent gets every empty cell of `claimed_rows`, bar those playable now.

    Those come in an even number, so he answers each with another, and we grant the mover them all.
    """
    empty, tops = empty_cells(shape, node), column_tops(shape, node)
    claimed = empty & ~tops & claimed_rows
    # The game ends at a claimed threat, so it never reaches the cells above one.
    threats = node.threats & claimed
    below_threats = (threats | shape.guards) - tops
    reachable = below_threats & ~threats & shape.cells
    # The mover can put off a threat only until all the other cells within reach are taken.
    score = popcount(empty & ~reachable) + popcount(below_threats & shape.guards) >> 1
    return Shares(reachable & ~claimed, claimed, threats & ~below_threats, score)


def _mover_lines(shape: Shape, node: Node, shares: Shares, step: int) -> Value:
    return windows_within(shape, node.mover | shares.granted, step)


def _opponent_lines(shape: Shape, node: Node, shares: Shares, step: int) -> Value:
    """He never gets two cells on top of each other, so upright lines do not count."""
    cells = node.opponent | shares.claimed
    return cells & 0 if step == 1 else windows_within(shape, cells, step)


def _follow_up(shape: Shape, node: Node, claimed_rows: Value) -> FollowUp:
    shares = _shares(shape, node, claimed_rows)
    surviving = opponent_lines = node.mover & 0
    for step in shape.steps:
        rivals = _opponent_lines(shape, node, shares, step)
        opponent_lines |= rivals
        # A line just below is always finished first.
        surviving |= _mover_lines(shape, node, shares, step) & ~(rivals << 1)
    score = maximum(shares.win_by_threat, where(opponent_lines != 0, 1, 0))
    return FollowUp(where(surviving == 0, score, -NO_BOUND), surviving)


def _odd_column(shape: Shape, node: Node) -> Value:
    """The cells of a column with a threat on a lower row, or 0."""
    tops = column_tops(shape, node)
    threats = node.threats & ~tops & ~shape.upper_rows
    guard = ((threats & -threats | shape.guards) - tops) & shape.guards
    return guard - (guard >> shape.height)


@formula
def even_follow_up(shape: Shape, node: Node) -> FollowUp:
    """With an even number of empty cells, the opponent can claim the upper rows."""
    return _follow_up(shape, node, shape.upper_rows)


@formula
def odd_follow_up(shape: Shape, node: Node) -> FollowUp:
    """With an odd number, it takes a threat on a lower row, which turns its column's parity."""
    column = _odd_column(shape, node)
    score, surviving_lines = _follow_up(shape, node, shape.upper_rows ^ column)
    return FollowUp(where(column != 0, score, -NO_BOUND), surviving_lines)


@formula
def follow_up_result(shape: Shape, node: Node, empty: Value, needed: Value) -> Result:
    """Why follow-up gives the opponent at least the `needed` score, as it is known to."""
    rows = shape.upper_rows ^ where(empty & 1 != 0, _odd_column(shape, node), 0)
    shares, occupied = _shares(shape, node, rows), node.mover | node.opponent

    def unrefuted(step: int) -> Value:
        """The windows that the mover could yet fill, but for a stone that blocks them now."""
        within_reach = windows_within(shape, occupied | shares.granted, step)
        filled = windows_within(shape, occupied, step)
        return within_reach & ~filled & ~_mover_lines(shape, node, shares, step)

    needs_line = shares.win_by_threat < needed

    def own_lines(step: int) -> Value:
        """Those just below the mover's, and any that he needs in order to win."""
        just_below = _mover_lines(shape, node, shares, step) >> 1
        return just_below | where(needs_line, _opponent_lines(shape, node, shares, step), 0)

    reason = to_block(shape, unrefuted) | to_own_in(shape, node.opponent, own_lines)
    reason |= _keep_threats(shape, node, shares.threats)
    reason |= own_moves_in(shape, playable_cells(shape, node) & rows)
    return Result(-where(needs_line, 1, shares.win_by_threat), reason)


# The range of scores.


@formula
def next_turn_win(empty: Value) -> Value:
    """The score of a win with the mover's second stone from now."""
    return maximum(empty - 1, 0) >> 1


@formula
def with_safe_reply(shape: Shape, reason: Value, child: Node) -> Value:
    """Add why the move to this child does not win on the next turn: it has a safe reply."""
    reply = child.moves & -child.moves
    after = _one_short(shape, child.mover | child.opponent | reply) & ~conditions_met(shape, reply)
    return reason | after | own_moves_in(shape, empty_cells(shape, child))


@inlined
def no_next_turn_win_result(shape: Shape, node: Node, children: Node, empty: int) -> Result:
    """If every move has a safe reply, a win takes the mover two more turns."""
    reason, lanes = unsafe_moves_reason(shape, node), safe_lanes(shape, node)
    while lanes:
        lane, lanes = lowest_lane(lanes), lanes & lanes - 1
        reason = with_safe_reply(shape, reason, child_in(children, lane))
    return Result(next_turn_win(empty - 2), reason)


@formula
def has_open_window(shape: Shape, node: Node) -> Value:
    return has_line(shape, shape.cells ^ node.opponent)


@formula
def no_open_window_result(shape: Shape, node: Node) -> Result:
    """A mover whose windows are all blocked cannot win."""
    occupied = node.mover | node.opponent
    blocked = to_block(shape, lambda step: ~windows_within(shape, occupied, step))
    return Result(0, blocked | own_moves_in(shape, empty_cells(shape, node)))


# All of a node's moves at once.


@formula
def lower_bounds(children: Node, empty: Value, follow_up: FollowUp) -> Value:
    """The least that each lane's move scores. A lane with no safe move is below every score."""
    lower = where(children.moves == 0, next_turn_win(empty), follow_up.score)
    return where(children.last_move != 0, lower, -NO_BOUND)


@formula
def any_reach(scores: Value, target: Value) -> Value:
    return lanes_where(scores >= target) != 0


@formula
def highest(scores: Value) -> Value:
    return highest_lane(scores)


@formula
def best_lane(scores: Value) -> Value:
    return lowest_lane(lanes_where(scores == highest_lane(scores)))


@inlined
def move_result(shape: Shape, child: Node, empty: int, target: int) -> Result:
    """The child's result by the rule that lets its move reach the target. One of them must."""
    if not has_safe_move(child):
        return Result(-next_turn_win(empty), unsafe_moves_reason(shape, child))
    return follow_up_result(shape, child, empty - 1, target)


@inlined
def cut_by_rules(shape: Shape, children: Node, lower: Value, empty: int, target: int) -> Result:
    """The result of a node, some of whose `lower_bounds` reach the target."""
    lane = best_lane(lower)
    child = child_in(children, lane)
    result = move_result(shape, child, empty, target)
    return Result(-result.bound, before_move(shape, result.reason, child.last_move, lane))

"""How the results of a node's moves add up to its own."""

from typing import NamedTuple

from mpisearch.kernel.exact.bitboard import Node, move_in
from mpisearch.kernel.exact.bounds import no_win_at_once
from mpisearch.kernel.exact.reasons import (
    OWNS,
    Result,
    before_move,
    moves_of,
    own_moves,
    without_first_move,
)
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.jit.compiler import formula, inlined
from mpisearch.kernel.jit.words import Value, maximum, where


class Tally(NamedTuple):
    """The result of the moves that are settled. With no lanes left, it is the node's."""

    bound: Value
    reason: Value
    lanes: Value  # a bit for each move that is still to be settled


@formula
def _with_cut(shape: Shape, node: Node, lane: Value, child: Result) -> Tally:
    """The prover's move reaches the target, so no other matters."""
    reason = before_move(shape, child.reason, move_in(shape, node, lane), lane)
    return Tally(-child.bound, reason, 0)


@formula
def _with_refuted(shape: Shape, tally: Tally, lane: Value, child: Result) -> Tally:
    """The prover needs all that he needs against any one of the loser's moves."""
    elsewhere = moves_of(shape, child.reason).first & ~(1 << lane)
    reason = tally.reason | without_first_move(shape, child.reason) | own_moves(shape, elsewhere)
    return Tally(maximum(tally.bound, -child.bound), reason, tally.lanes ^ 1 << lane)


@formula
def _is_idle_pair(shape: Shape, empty: Value, lane: Value, child: Result) -> Value:
    """The follow-up cut: whether the refutation of this move refutes all the loser's others too.

    Suppose that the prover never again plays by himself in the columns of the move and his reply.
    Then he can act as if the pair were there already, and take one cell when the loser takes the
    other. So he must not count on owning his cell, nor on blocking with it if the loser can get
    there first. The end can only come sooner, which keeps a win, and a draw if he moves last.
    """
    own, first, uses = moves_of(shape, child.reason)
    uses = where(first == 1 << lane, uses & OWNS, uses)
    is_idle = (first != 0) & ((first | 1 << lane) & own | uses == 0)
    return is_idle & (child.bound >= (empty & 1))


@formula
def _with_idle_pair(shape: Shape, node: Node, lane: Value, child: Result) -> Tally:
    """The child's reason is silent on the windows that the pair fills."""
    first = moves_of(shape, child.reason).first
    pair = own_moves(shape, where(first == 1 << lane, 0, first | 1 << lane))
    reason = without_first_move(shape, child.reason) | no_win_at_once(shape, node) | pair
    return Tally(-child.bound, reason, 0)


@inlined
def settle(
    shape: Shape, tally: Tally, node: Node, empty: int, target: int, lane: int, child: Result
) -> Tally:
    """The tally, once the move in this lane has the child's result."""
    if -child.bound >= target:
        return _with_cut(shape, node, lane, child)
    if _is_idle_pair(shape, empty, lane, child):
        return _with_idle_pair(shape, node, lane, child)
    return _with_refuted(shape, tally, lane, child)

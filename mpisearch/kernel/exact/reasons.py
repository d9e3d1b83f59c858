"""Why a test came out as it did, in a form that holds for other positions too.

The prover is the side that gets its way in a test, and the loser is the other. A reason names the
windows that the prover must block, and the cells that he must own. He gets the same bound in every
unfinished position with the same column heights that meets these conditions, whatever the colours
of the other stones. A reason is one integer, so that `|` joins two:

    | uses of the first stone | first move | own moves | windows to block | cells to own |

The three fields on the left are no conditions. They serve the follow-up cut, in tally.py.
"""

from collections.abc import Callable
from typing import NamedTuple

from mpisearch.kernel.exact.bitboard import Node, cells_of_windows, windows_touching, windows_within
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.jit import LIMB_BITS
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.words import Value, resized, where

OWNS, MEETS = 1, 2  # the uses of a stone: the prover must own it; it meets any condition at all


class Result(NamedTuple):
    """A bound on the mover's score, and the reason for that bound."""

    bound: Value
    reason: Value


class Moves(NamedTuple):
    """What a reason says of the prover's moves. A set of columns has a bit for each lane."""

    own: Value  # the columns in which he ever plays other than on top of the loser's last stone
    # If he is to move, that column. It is kept apart, since a table entry cannot know whether it
    # lies on top of the last stone.
    first: Value
    uses: Value  # of that first stone, in the reason after it


def to_own(shape: Shape, cells: Value) -> Value:
    return resized(cells, shape.reason_bits)


def to_own_in(shape: Shape, stones: Value, windows: Callable[[int], Value]) -> Value:
    """Own those of the stones that lie in the windows, which are given for each step."""
    cells = stones & 0
    for step in shape.steps:
        cells |= cells_of_windows(shape, windows(step), step)
    return to_own(shape, stones & cells)


def to_block(shape: Shape, windows: Callable[[int], Value]) -> Value:
    """Block the windows, which are given for each step."""
    reason = 0
    for step, offset in shape.window_offsets.items():
        reason |= resized(windows(step) & shape.window_starts[step], shape.reason_bits) << offset
    return reason


def own_moves(shape: Shape, lanes: Value) -> Value:
    return resized(lanes, shape.reason_bits) << shape.own_moves_offset


def own_moves_in(shape: Shape, cells: Value) -> Value:
    """The prover may have to play by himself in the columns of these cells."""
    columns = enumerate(shape.lane_cells[: shape.width])
    return own_moves(shape, sum(where(cells & column != 0, 1 << i, 0) for i, column in columns))


def moves_of(shape: Shape, reason: Value) -> Moves:
    fields, lanes = resized(reason >> shape.own_moves_offset, LIMB_BITS), (1 << shape.width) - 1
    return Moves(fields & lanes, fields >> shape.width & lanes, fields >> 2 * shape.width)


def without_first_move(shape: Shape, reason: Value) -> Value:
    return reason & (1 << shape.first_move_offset) - 1


@formula
def no_reason(shape: Shape, any_word: Value) -> Value:
    """The empty reason. A formula needs some word in order to make another."""
    return to_own(shape, any_word & 0)


@formula
def conditions_met(shape: Shape, stones: Value) -> Value:
    """All that a prover with these stones owns and blocks."""
    blocked = to_block(shape, lambda step: windows_touching(shape, stones, step))
    return to_own(shape, stones) | blocked


def everything(shape: Shape, prover: Value, loser: Value) -> Value:
    """The reason for a bound from any source: no position that meets it is worse for the prover."""
    occupied = prover | loser
    blocked = to_block(
        shape,
        lambda step: windows_touching(shape, prover, step) & ~windows_within(shape, occupied, step),
    )
    owned = to_own_in(shape, prover, lambda step: windows_within(shape, shape.cells ^ loser, step))
    return owned | blocked | own_moves_in(shape, shape.cells ^ occupied)


@formula
def without_reason(shape: Shape, node: Node, target: Value, bound: Value) -> Result:
    """The result of a test, when only its bound is known."""
    prover = where(bound >= target, node.mover, node.opponent)
    return Result(bound, everything(shape, prover, prover ^ node.mover ^ node.opponent))


@formula
def before_move(shape: Shape, reason: Value, move: Value, lane: Value) -> Value:
    """The reason before the prover's move, which itself meets some of the conditions after it."""
    met = conditions_met(shape, move)
    uses = where(reason & move != 0, OWNS, 0) | where(reason & met != 0, MEETS, 0)
    first = resized(uses << shape.width | 1 << lane, shape.reason_bits) << shape.first_move_offset
    return reason & ~met | first

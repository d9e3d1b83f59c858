"""Table keys. Equal keys mean equal scores, and positions that differ only in dead stones merge.

One row of connect-3, with the mover `x` to play. The opponent's left stone lies in no window that
either side can still complete, so the key drops it, as it drops all of the mover's stones:

    position        key
                    ^ ^ ^ ^ 0 ^      ^ is a 1 that marks the column's lowest free bit
    o x o x . o     0 0 1 0 ^ 1      below it, a 1 for each stone of the opponent that matters
"""

from mpisearch.kernel.exact.bitboard import Node, cells_of_windows, column_tops, windows_within
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.jit.compiler import compiled, formula
from mpisearch.kernel.jit.words import Value, where

OPENING_PLIES = 16  # later, mirror images rarely meet, and reasons serve better than positions


@formula
def key_of(shape: Shape, node: Node) -> Value:
    """A marker on top of each column, and below it the opponent's stones that still matter.

    A stone matters if it is live (it lies in a window free of the mover's stones), or if it blocks
    an unfilled window that no live stone blocks. Giving the rest to the mover changes no window
    that can still be completed. A window through a threat of the mover's needs no blocking, since
    the mover wins by taking that cell anyway.
    """
    # No game passes a cell that wins for both sides, so windows above one do not count.
    shared = node.threats & node.mover_threats
    cells = ((shared | shape.guards) - shape.bottom ^ shared) & shape.cells
    live = node.opponent & 0
    for step in shape.steps:
        open_windows = windows_within(shape, cells & ~node.mover, step)
        live |= cells_of_windows(shape, open_windows, step)
    live &= node.opponent

    matters = live
    for step in shape.steps:
        unblocked = windows_within(shape, cells & ~node.mover_threats & ~live, step)
        filled = windows_within(shape, node.mover | node.opponent, step)
        matters |= cells_of_windows(shape, unblocked & ~filled, step)
    return column_tops(shape, node) | node.opponent & matters


@formula
def merge_mirror(shape: Shape, key: Value) -> Value:
    """The same key for a position and for its mirror image."""
    mirrored = key & 0
    for column in range(shape.width):
        bits = key >> column * shape.stride & (1 << shape.stride) - 1
        mirrored |= bits << (shape.width - 1 - column) * shape.stride
    # Choose the image that lacks the lowest bit in which the two differ.
    difference = key ^ mirrored
    return where((difference & -difference & key) == 0, key, mirrored)


@formula
def is_opening(shape: Shape, empty: Value) -> Value:
    return shape.size - empty < OPENING_PLIES


@compiled
def position_key(shape: Shape, node: Node, empty: int) -> Value:
    key = key_of(shape, node)
    return merge_mirror(shape, key) if is_opening(shape, empty) else key

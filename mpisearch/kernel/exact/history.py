"""Which moves have lately cut in like positions. It changes the order of moves, never a score.

Positions are alike in several ways, and each way has a table: a hash of what they have in common
picks a row. A row has a word for each lane, and that word a byte for each height of the column:

    byte = a running mean that rises when the move cuts, and falls when a later move does instead

Each searcher has its own tables and reads no clock, so its node counts repeat exactly.
"""

from typing import NamedTuple

import numpy as np

from mpisearch.kernel.exact.bitboard import Node, column_heights, column_tops, opponent_windows_on
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.exact.table import hash_of
from mpisearch.kernel.jit import LIMB_BITS, LIMB_BYTES, memory
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.pages import private_memory
from mpisearch.kernel.jit.words import Value, highest_lane, maximum, minimum, where

HASH_BITS = 9
NEUTRAL, HIGHEST = 128, 255
# For each doubling of a node's cost: what a move gains or loses, and the 256ths by which its past
# fades. A first move that cuts gains less, since it teaches less.
FIRST_CUT, LATER_CUT, FAILURE, FADING = 2, 4, 5, 6


class Rows(NamedTuple):
    """For each way of being alike: what is shared, and then the address of its row."""

    nothing: Value
    last_move: Value
    threats: Value
    threats_and_last_move: Value
    near_last_move: Value
    left_half: Value
    right_half: Value
    column_parities: Value
    mover_stones: Value
    opponent_lower_windows: Value


def new_history(shape: Shape) -> np.ndarray:
    size = (len(Rows._fields) * 2 << HASH_BITS) * shape.lanes * LIMB_BYTES
    tables = private_memory(size)
    tables[:] = NEUTRAL
    return tables


def _likenesses(shape: Shape, node: Node) -> Rows:
    last, tops, half = node.last_move, column_tops(shape, node), shape.width // 2
    stones = tops | node.opponent  # with the marks on top, these give the mover's stones too
    threats = node.threats ^ node.mover_threats << 3
    guard = ~(shape.guards - last) & shape.guards
    column = guard - (guard >> shape.height)
    lower_windows = last & 0
    for step in shape.sideways_steps:
        lower_windows ^= opponent_windows_on(shape, node, shape.lower_rows, step)
    return Rows(
        nothing=last & 0,
        last_move=last,
        threats=threats,
        threats_and_last_move=threats + (last << 1),
        near_last_move=(stones & (column << shape.stride | column | column >> shape.stride)) + last,
        left_half=stones & sum(shape.columns[:half]),
        right_half=stones & sum(shape.columns[shape.width - half :]),
        column_parities=shape.guards - (tops & shape.upper_rows) & shape.guards,
        mover_stones=node.mover,
        opponent_lower_windows=lower_windows,
    )


@formula
def history_rows(shape: Shape, tables: Value, node: Node, empty: Value) -> Rows:
    """Each side has its own rows."""
    addresses = []
    for table, likeness in enumerate(_likenesses(shape, node)):
        pair = (table << HASH_BITS) + (hash_of(likeness) >> LIMB_BITS - HASH_BITS)
        addresses.append(tables + (pair * 2 + (empty & 1)) * (shape.lanes * LIMB_BYTES))
    return Rows(*addresses)


def _byte_offsets(shape: Shape, node: Node) -> Value:
    """In bits. Cells of a tall column that are eight rows apart share a byte."""
    return (column_heights(shape, node) & LIMB_BYTES - 1) * 8


def history_of(shape: Shape, rows: Rows, node: Node) -> Value:
    offsets = _byte_offsets(shape, node)
    return sum(memory.load_private(row, shape.lanes) >> offsets & HIGHEST for row in rows)


@formula
def note_cut(
    shape: Shape, rows: Rows, node: Node, priorities: Value, cutter: Value, work: Value
) -> None:
    """The move of priority `cutter` cut, and those above it failed. Costly nodes count for more."""
    pace = work + 2
    gain = where(cutter == highest_lane(priorities), FIRST_CUT, LATER_CUT) * pace
    fading = where(priorities >= cutter, FADING * pace, 0) & HIGHEST
    change = where(priorities == cutter, gain, where(priorities > cutter, -FAILURE * pace, 0))
    change += fading * NEUTRAL >> 8
    offsets = _byte_offsets(shape, node)
    for row in rows:
        words = memory.load_private(row, shape.lanes)
        old = words >> offsets & HIGHEST
        new = minimum(maximum(old + change - (old * fading >> 8), 0), HIGHEST)
        memory.store_private(row, words ^ (old ^ new) << offsets)

"""A stopped search writes down each open node as it unwinds, so that others can carry on.

There is one frame for each number of empty cells: the best settled score, the nodes spent, and
then for each lane its priority, whether it is still unsettled, and its child's key.
"""

import numpy as np

from mpisearch.contracts import Child, Split
from mpisearch.kernel.exact.bitboard import Node, child_in, lane_of
from mpisearch.kernel.exact.keys import position_key
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.exact.tally import Tally
from mpisearch.kernel.jit import LIMB_BITS, LIMB_BYTES, memory
from mpisearch.kernel.jit.compiler import compiled, formula
from mpisearch.kernel.jit.words import Value, limbs
from mpisearch.rules.connect import ConnectK, Stones


def _frame_limbs(shape: Shape) -> int:
    return 2 + shape.width * (2 + shape.limbs)


def new_frames(shape: Shape) -> np.ndarray:
    return np.zeros((shape.size + 1, _frame_limbs(shape)), np.int64)


@formula
def _write_head(shape: Shape, frames: Value, empty: Value, best: Value, nodes: Value) -> Value:
    return memory.store_all(frames + empty * (_frame_limbs(shape) * LIMB_BYTES), [best, nodes])


@formula
def _write_move(address: Value, priority: Value, is_open: Value, key: Value) -> Value:
    return memory.store_all(address, [priority, is_open, *limbs(key)])


@formula
def _width(shape: Shape) -> int:
    return shape.width


@compiled
def write_frame(
    shape: Shape,
    frames: int,
    children: Node,
    empty: int,
    tally: Tally,
    nodes: int,
    priorities: Value,
) -> None:
    address = _write_head(shape, frames, empty, tally.bound, nodes)
    for lane in range(_width(shape)):
        key = position_key(shape, child_in(children, lane), empty - 1)
        address = _write_move(address, lane_of(priorities, lane), tally.lanes >> lane & 1, key)


@formula
def end_trail(shape: Shape, frames: Value, empty: Value) -> None:
    _write_head(shape, frames, empty, empty & 0, empty & 0)


def read_trail(
    shape: Shape, game: ConnectK, frames: np.ndarray, state: Stones, parts: float
) -> list[Split]:
    """The frames from `state` down, for as long as they hold one in `parts` of the nodes."""
    empty = game.count_empty(state)
    least_nodes = max(1, frames[empty, 1] // parts)
    trail = []
    while frames[empty, 1] >= least_nodes:
        best, _, *lanes = frames[empty].tolist()
        size = 2 + shape.limbs
        moves = [(lanes[i * size : (i + 1) * size], c) for i, c in enumerate(shape.centre_first)]
        children: list[Child] = [
            (_join(key), game.play(state, column + 1), place, None)
            for place, ((_, unsettled, *key), column) in enumerate(sorted(moves, reverse=True))
            if unsettled
        ]
        trail.append((best, children))
        (_, state, _, _), empty = children[0], empty - 1
    return trail


def _join(key: list[int]) -> int:
    return key[0] if len(key) == 1 else key[0] + (key[1] << LIMB_BITS)

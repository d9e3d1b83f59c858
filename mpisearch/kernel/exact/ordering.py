"""Which move to try first. Any order gives the same score; a good one takes far fewer nodes.

A move's merit is a weighted sum of features. One of them is its history in this search.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from mpisearch.kernel.exact.bitboard import (
    Node,
    column_heights,
    lane_moves,
    opponent_windows_on,
    playable_cells,
    windows_touching,
    windows_within,
)
from mpisearch.kernel.exact.bounds import FollowUp
from mpisearch.kernel.exact.history import Rows, history_of
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.jit import LIMB_BYTES, memory
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.words import Value, minimum, popcount, where
from mpisearch.rules.board import Board

Weights: TypeAlias = Mapping[str, Sequence[float]]

# scripts/fit_ordering.py fits these. A weight is the first number, plus each other one times:
# - 1 for the side that moves with an odd number of cells empty, and -1 for the other side;
# - 1 if the mover must win, and -1 if a draw will do;
# - log2(width / height), kept within MOST_OBLONG.
WEIGHTS: Weights = {
    "history": (31, 1, 4, -4),
    "lanes off centre": (-327, 24, 143, -59),
    "height": (436, -61, 54, -101),
    "surviving lines": (-780, -97, 76, 26),
    "threats": (2482, -587, 76, 631),
    "threats playable now": (2735, -159, -1117, 834),
    "threats one row up": (10905, 216, -44, -2694),
    "threats two rows up": (4250, 12, 675, -926),
    "stacked threats": (3687, -207, -871, 190),
    "threats on upper rows": (-1123, 351, 251, -123),
    "threat in the column": (1120, -166, -29, 395),
    "wastes a threat": (-2881, 443, -633, 357),
    "safe replies": (-784, -42, 151, -11),
    "on an upper row": (871, 486, 33, -5),
    "fills the column": (918, -185, -347, -70),
    "on the last move": (421, -82, -174, -59),
    "our vertical windows": (2173, -97, -351, 1217),
    "our windows": (475, -51, 49, 17),
    "our started windows": (1600, -53, 54, 281),
    "our started windows above": (-193, 44, -139, 154),
    "their started windows": (942, -25, -155, 212),
    "their lower windows": (516, 281, -98, 29),
    "their upper windows": (248, 28, -99, -76),
}
MOST_OBLONG = 1.3  # no wider or taller board was fitted
# History is learnt mostly near the leaves, and high in the tree it misleads. So its weight grows
# from nothing to the whole while the board fills from the first share to the second.
HISTORY_RAMP = 0.15, 0.5
LOW_HALF = (1 << 32) - 1
OFFSET = 1 << 24  # keeps sums positive
LANE_BITS = 5
MANY_LINES = 4  # with more surviving than this, follow-up is no nearer or farther


def weight_rows(board: Board, weights: Weights) -> np.ndarray:
    """A row for each number of empty cells and each aim."""
    size = board.width * board.height
    oblong = max(-MOST_OBLONG, min(math.log2(board.width / board.height), MOST_OBLONG))
    empty = np.arange(size + 1).reshape(-1, 1, 1)
    side, aim = empty % 2 * 2 - 1, np.array([[-1], [1]])
    base, by_side, by_aim, by_shape = np.array([weights[name] for name in WEIGHTS], float).T
    rows = base + by_side * side + by_aim * aim + by_shape * oblong
    ramp = np.interp(1 - empty[:, 0] / size, HISTORY_RAMP, (0, 1))
    rows[..., list(WEIGHTS).index("history")] *= ramp
    return np.ascontiguousarray(rows.round(), np.int64)


@formula
def weights_for(rows: Value, empty: Value, target: Value) -> Value:
    """The address of a node's row."""
    return rows + (empty * 2 + where(target > 0, 1, 0)) * (len(WEIGHTS) * LIMB_BYTES)


def weighted_sum(row: Value, features: Mapping[str, Value]) -> Value:
    """It works on 32 bits, since processors multiply wider lanes far more slowly."""
    total = OFFSET
    for index, name in enumerate(WEIGHTS):
        if name in features:
            total += (memory.load_private(row + index * LIMB_BYTES) & LOW_HALF) * features[name]
    return total & LOW_HALF


def _threat_features(shape: Shape, node: Node, children: Node) -> Iterator[tuple[str, Value]]:
    """Names, each with the cells that count for it once the move is made."""
    playable = playable_cells(shape, children)
    useful = children.threats & ~(node.threats << 1)  # the opponent's threat would come first
    yield "threats", useful
    yield "threats playable now", children.threats & playable
    yield "threats one row up", useful & playable << 1
    yield "threats two rows up", useful & playable << 2
    yield "stacked threats", useful & useful >> 1
    yield "threats on upper rows", useful & ~playable & shape.upper_rows
    yield "safe replies", children.moves


def _flags(shape: Shape, node: Node, children: Node) -> Iterator[tuple[str, Value]]:
    """Names, each with cells of which any one makes it true."""
    move = children.last_move
    yield "threat in the column", children.threats & shape.lane_cells
    yield "wastes a threat", move << 1 & node.mover_threats
    yield "on an upper row", move & shape.upper_rows
    yield "fills the column", move << 1 & shape.guards
    yield "on the last move", move & node.last_move << 1


def _window_features(shape: Shape, node: Node, move: Value) -> dict[str, Value]:
    """Names, each with the windows through the cell played that count for it."""
    features = defaultdict[str, Value](int)
    if 1 in shape.steps:
        started = windows_within(shape, shape.cells ^ node.opponent, 1) & ~move
        features["our vertical windows"] = started & windows_touching(shape, move, 1)

    # Shifted so, the windows through one cell seldom share a bit, and one count serves for all.
    for step, shift in zip(shape.sideways_steps, (1, 2, 0), strict=False):
        ours = windows_within(shape, shape.cells ^ node.opponent, step)
        theirs = windows_within(shape, shape.cells ^ node.mover, step)
        ours_started = ours & windows_touching(shape, node.mover, step)
        kinds = {
            "our windows": ours,
            "our started windows": ours_started,
            "our started windows above": ours_started >> 1,
            "their started windows": theirs & windows_touching(shape, node.opponent, step),
            "their lower windows": opponent_windows_on(shape, node, shape.lower_rows, step),
            "their upper windows": opponent_windows_on(shape, node, shape.upper_rows, step),
        }
        through = windows_touching(shape, move, step) << shift
        for name, windows in kinds.items():
            features[name] |= through & windows << shift
    return features


@formula
def centre_first(shape: Shape, node: Node) -> Value:
    """Priorities: higher is better, and 0 is no safe move. The low bits always name the lane."""
    names = tuple((1 << LANE_BITS) - 1 - lane for lane in shape.lane_numbers)
    return where(lane_moves(shape, node) != 0, names, 0)


@formula
def move_priorities(
    shape: Shape, weights: Value, rows: Rows, node: Node, children: Node, follow_up: FollowUp
) -> Value:
    """By merit, and between equals from the centre outwards."""
    move = children.last_move
    features = {
        "history": history_of(shape, rows, node),
        "lanes off centre": shape.lane_numbers,
        "height": column_heights(shape, node),
        "surviving lines": minimum(popcount(follow_up.surviving_lines), MANY_LINES),
    }
    counted = *_threat_features(shape, node, children), *_window_features(shape, node, move).items()
    features |= {name: popcount(bits) for name, bits in counted}
    features |= {name: where(bits != 0, 1, 0) for name, bits in _flags(shape, node, children)}
    merits = weighted_sum(weights, features)
    return where(move != 0, merits << LANE_BITS | centre_first(shape, node), 0)


@formula
def has_choice(lanes: Value) -> Value:
    return lanes & lanes - 1 != 0


@formula
def lane_with(priority: Value) -> Value:
    return ~priority & (1 << LANE_BITS) - 1


@formula
def only_in(shape: Shape, priorities: Value, lanes: Value) -> Value:
    """The priorities, with 0 outside these lanes."""
    return where(lanes & tuple(1 << lane for lane in shape.lane_numbers) != 0, priorities, 0)

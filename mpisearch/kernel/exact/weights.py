"""The weights of the features that order moves. scripts/fit_ordering.py fits them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from mpisearch.kernel.jit import LIMB_BYTES, memory
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.words import Value, where
from mpisearch.rules.board import Board

Weights: TypeAlias = Mapping[str, Sequence[float]]

# A weight is the first number, and then each of the others times:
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

"""The weights of the features that order moves. scripts/fit_ordering.py fits them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from mpisearch.games.board import Board
from mpisearch.kernel.jit import LIMB_BYTES, memory
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.words import Value, where

Weights: TypeAlias = Mapping[str, Sequence[float]]

# A weight is the first number, and then each of the others times:
# - 1 for the side that moves with an odd number of cells empty, and -1 for the other side;
# - 1 if the mover must win, and -1 if a draw will do;
# - log2(width / height), kept within MOST_OBLONG.
WEIGHTS: Weights = {
    "history": (25, 1, 2, -1),
    "lanes off centre": (-348, 20, 111, -7),
    "height": (374, -53, -15, -66),
    "surviving lines": (-682, -56, 62, 53),
    "threats": (2408, -76, 5, 457),
    "threats playable now": (2815, -387, -593, 393),
    "threats one row up": (9682, -940, -550, -1186),
    "threats two rows up": (3770, -207, 231, -324),
    "stacked threats": (3387, -799, -674, 262),
    "threats on upper rows": (-977, 383, 134, -107),
    "threats in the column": (1566, 81, -88, 388),
    "wastes a threat": (-2353, 973, -573, 286),
    "safe replies": (-766, 14, 115, -21),
    "on an upper row": (1157, 336, -55, -77),
    "fills the column": (888, -86, -143, -33),
    "on the last move": (527, -120, -150, -95),
    "our vertical windows": (1747, 0, -175, 413),
    "our windows": (479, -71, -41, -16),
    "our started windows": (1277, -28, 106, 192),
    "our started windows above": (-223, 32, -120, 161),
    "their started windows": (711, 10, -18, 81),
    "their lower windows": (437, 175, -25, 28),
    "their upper windows": (207, -3, -101, -82),
}
MOST_OBLONG = 1.3  # no wider or taller board was fitted
# History is learnt mostly near the leaves, and high in the tree it misleads. So its weight grows
# from nothing to the whole while the board fills from the first share to the second.
HISTORY_RAMP = 0.15, 0.5
LOW_HALF = (1 << 32) - 1
OFFSET = 1 << 30  # keeps sums positive


def weight_rows(board: Board, weights: Weights) -> np.ndarray:
    """A row for each number of empty cells and each aim."""
    size = board.width * board.height
    oblong = max(-MOST_OBLONG, min(math.log2(board.width / board.height), MOST_OBLONG))
    empty = np.arange(size + 1).reshape(-1, 1, 1)
    side, aim = empty % 2 * 2 - 1, np.array([[-1], [1]])
    base, by_side, by_aim, by_shape = np.array([weights[name] for name in WEIGHTS], float).T
    rows = base + by_side * side + by_aim * aim + by_shape * oblong
    rows[..., list(WEIGHTS).index("history")] *= np.interp(
        1 - empty[:, 0] / size, HISTORY_RAMP, (0, 1)
    )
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

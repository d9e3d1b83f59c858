"""The network's inputs and weights, and the memory in which it works. It needs no Numba.

Each input is a learnt row of floats:

- for each window, and each single cell: which cells are filled and by whom, or that both sides are;
- each threat of each side, and each line that survives follow-up;
- the target, and the counts of empty cells, of safe replies and of those lines.

A side is named by the parity of the empty cells when it is to move.
"""

from __future__ import annotations

import numpy as np

from mpisearch.kernel.exact.shape import MAX_BITS, Shape
from mpisearch.kernel.jit import VECTOR_FLOATS
from mpisearch.kernel.jit.pages import private_memory

FLOAT = np.dtype("<f4")
UNITS = 16
PATTERN_CELLS = 5  # in a longer window, cells this far apart are not told apart
MOST_LINES, MOST_TARGET = 6, 8
# The first row of each kind of input. Row 0 is for any empty window, and stays zero.
THREATS, LINES, EMPTY, REPLIES, LINE_COUNT, TARGETS, WINDOWS = np.cumsum(
    [1, 2 * MAX_BITS, 2 * MAX_BITS, MAX_BITS, 64, 2 * (MOST_LINES + 1), 2 * MOST_TARGET + 1]
).tolist()
MOST_INPUTS = 2 * MAX_BITS + MOST_LINES + 4  # of one move, besides the windows


def _windows(shape: Shape) -> list[range]:
    return shape.windows + [range(b, b + 1) for b in range(shape.bits) if shape.cells >> b & 1]


def _first_rows(shape: Shape) -> np.ndarray:
    """Of each window's patterns, and then the number of all rows."""
    return np.cumsum([WINDOWS, *(2 << min(len(each), PATTERN_CELLS) for each in _windows(shape))])


def weights_type(shape: Shape) -> np.dtype:
    """All that is learnt. If this changes, so must the version of the saved guide."""
    rows = int(_first_rows(shape)[-1])
    return np.dtype(
        [
            ("rows", FLOAT, (rows, VECTOR_FLOATS)),
            ("units", FLOAT, (2, UNITS, VECTOR_FLOATS)),  # this and the next two: for each side
            ("biases", FLOAT, (2, UNITS)),
            ("outputs", FLOAT, (2, 2, UNITS + 1)),  # the logit and the cost, each with its bias
            ("squares", FLOAT, (rows,)),  # Adagrad's sum of each row's squared gradients
        ]
    )


def first_weights(shape: Shape) -> bytes:
    weights, random = np.zeros(1, weights_type(shape)), np.random.RandomState(0)
    for name, spread in ("rows", 0.02), ("units", 0.15), ("outputs", 0.2):
        weights[name] = random.normal(0, spread, weights[name].shape)
    weights["rows"][0, 0], weights["squares"] = 0, 0.1
    return weights.tobytes()


def guide_type(shape: Shape) -> np.dtype:
    windows, plies, lanes = len(_windows(shape)), shape.size + 2, shape.lanes
    links = len(shape.steps) * shape.connect + 1
    fields = [
        *weights_type(shape).descr,
        # For each cell, the windows through it: the window's number, and the cell's bit in it.
        ("links", "u4", (shape.bits, links, 2)),
        ("link_counts", "i8", (shape.bits,)),
        ("first_rows", "u4", (windows,)),
        ("patterns", "u1", (1 << 2 * PATTERN_CELLS,)),  # for each code
        # The position that was last looked at. A window's code has a bit for each cell and side.
        ("stones", "i8", (2, 2)),
        ("codes", "u4", (windows,)),
        ("sum", FLOAT, (VECTOR_FLOATS,)),  # of the windows' rows
        ("changes", "u4", (links, 3)),
        # What `predict` found for each lane.
        ("inputs", "u4", (lanes, MOST_INPUTS)),
        ("input_counts", "i8", (lanes,)),
        ("hidden", FLOAT, (lanes, VECTOR_FLOATS)),
        ("logits", FLOAT, (lanes,)),
        ("costs", FLOAT, (lanes,)),
        # For the search.
        ("least_empty", "i8"),
        ("most_empty", "i8"),
        ("bonuses", "i8", (lanes,)),
        # For training: the game that was played, by the number of empty cells.
        ("random", "u8"),
        ("likings", FLOAT, (lanes,)),
        ("activations", FLOAT, (UNITS,)),
        ("line_cells", "i8", (plies,)),
        ("line_lanes", "i8", (plies,)),
        ("line_choices", "i8", (plies,)),
        ("line_inputs", "u4", (plies, MOST_INPUTS)),
        ("line_input_counts", "i8", (plies,)),
        ("line_hidden", FLOAT, (plies, VECTOR_FLOATS)),
        ("line_logits", FLOAT, (plies, lanes)),
        ("line_costs", FLOAT, (plies, lanes)),
        ("gradients", FLOAT, (plies, VECTOR_FLOATS)),  # summed from the end of the game
        ("changed_at", "i8", (windows,)),
    ]
    return np.dtype(fields, align=True)


def new_guide(shape: Shape, weights: bytes, least_empty: int, most_empty: int) -> np.ndarray:
    """An array of one record, which starts with a copy of the weights."""
    kind = guide_type(shape)
    memory = private_memory(kind.itemsize)
    memory[: len(weights)] = np.frombuffer(weights, np.uint8)
    guide = memory.view(kind)
    guide["least_empty"], guide["most_empty"] = least_empty, most_empty
    guide["first_rows"] = _first_rows(shape)[:-1]
    links, counts = guide["links"][0], guide["link_counts"][0]
    for number, window in enumerate(_windows(shape)):
        for place, cell in enumerate(window):
            links[cell, counts[cell]] = number, 1 << place % PATTERN_CELLS
            counts[cell] += 1
    # Pattern 0 is an empty window, and pattern 1 any window with stones of both sides.
    odd, even = np.divmod(np.arange(1 << 2 * PATTERN_CELLS), 1 << PATTERN_CELLS)
    guide["patterns"] = np.where(odd * even, 1, np.where(odd, 2 * odd + 1, 2 * even))
    return guide

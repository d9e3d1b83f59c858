"""The network. Of a move, it predicts whether it reaches the target, and what the proof costs.

The rows of a position's inputs are summed. A stone changes only the windows through its cell, so
their sum is kept up to date. Then come a ReLU, a layer of leaky units for each side, and two
outputs: a logit, and the log of the nodes.
"""

from __future__ import annotations

import numpy as np
from numpy import float32

from mpisearch.kernel.exact.bitboard import Node, child_in, lane_of
from mpisearch.kernel.exact.context import Guide
from mpisearch.kernel.exact.ordering import LANE_BITS
from mpisearch.kernel.exact.shape import MAX_BITS, Shape
from mpisearch.kernel.guide.layout import (
    EMPTY,
    LINE_COUNT,
    LINES,
    MOST_LINES,
    MOST_TARGET,
    PATTERN_CELLS,
    REPLIES,
    TARGETS,
    THREATS,
    UNITS,
)
from mpisearch.kernel.jit import memory
from mpisearch.kernel.jit.compiler import compiled, formula, inlined
from mpisearch.kernel.jit.vectors import dot, store, vector, where_positive
from mpisearch.kernel.jit.words import Value, from_limbs, limbs, popcount, where

LEAK = float32(0.1)
CAUTION = float32(3)  # in a move's appeal: the weight of its chance, against that of its cost
APPEAL_MERIT = float32(4000)  # what the search adds to a move's merit for each unit of appeal
MOST_BONUS = 1 << 28  # far less than a merit, so a safe move's priority stays above 0


@formula
def lowest_bit(cells: Value) -> Value:
    return popcount(~cells & cells - 1)


@formula
def without_lowest(cells: Value) -> Value:
    return cells & cells - 1


@formula
def lanes_of(shape: Shape, values: Value) -> Value:
    """A bit for each lane that is not 0."""
    bits = where(values != 0, tuple(1 << lane for lane in shape.lane_numbers), 0)
    return sum(bits[lane] for lane in range(shape.width))


@formula
def _count(cells: Value) -> Value:
    return popcount(cells)


@formula
def _any_of(cells: Value) -> Value:
    return cells != 0


@formula
def _two_limbs(cells: Value) -> Value:
    return from_limbs([*limbs(cells), cells & 0][:2])


@inlined
def list_changes(guide: Guide, cell: int, side: int) -> int:
    """List each window whose row a stone would change, with both rows. Returns how many."""
    changes = 0
    for link in range(guide.link_counts[cell]):
        window, bit = guide.links[cell, link, 0], guide.links[cell, link, 1]
        code, first = guide.codes[window], guide.first_rows[window]
        old, new = (
            guide.patterns[code],
            guide.patterns[np.uint32(code ^ bit << side * PATTERN_CELLS)],
        )
        at = np.uint32(changes)
        guide.changes[at, 0] = window
        guide.changes[at, 1] = first + old if old else 0
        guide.changes[at, 2] = first + new if new else 0
        changes += old != new
    return changes


@inlined
def _changed_sum(guide: Guide, changes: int) -> Value:
    total = vector(guide.sum)
    for change in range(changes):
        total = total + guide.rows[guide.changes[change, 2]] - guide.rows[guide.changes[change, 1]]
    return total


@inlined
def flip_codes(guide: Guide, cell: int, side: int) -> None:
    """Put a stone into the windows' codes, or take it out."""
    guide.stones[side, cell >> 6] ^= 1 << (cell & 63)
    for link in range(guide.link_counts[cell]):
        guide.codes[guide.links[cell, link, 0]] ^= (
            guide.links[cell, link, 1] << side * PATTERN_CELLS
        )


@compiled
def _set_stones(shape: Shape, guide: Guide, side: int, stones: tuple[int, int]) -> None:
    for limb in range(2):
        while guide.stones[side, limb] != stones[limb]:
            cell = limb * 64 + lowest_bit(guide.stones[side, limb] ^ stones[limb])
            store(guide.sum, _changed_sum(guide, list_changes(guide, cell, side)))
            flip_codes(guide, cell, side)


@inlined
def _list_cells(guide: Guide, lane: int, inputs: int, first_row: int, cells: Value) -> int:
    while _any_of(cells):
        guide.inputs[lane, inputs] = first_row + lowest_bit(cells)
        inputs, cells = inputs + 1, without_lowest(cells)
    return inputs


@inlined
def leaky(value: float32) -> float32:
    return max(value, value * LEAK)


@compiled
def predict(
    shape: Shape,
    guide: Guide,
    node: Node,
    children: Node,
    lines: Value,
    empty: int,
    target: int,
    lanes: int,
) -> None:
    """Fill in the logit and the cost of each move in `lanes`, which has a bit for each."""
    side = empty & 1
    _set_stones(shape, guide, side, _two_limbs(node.mover))
    _set_stones(shape, guide, 1 - side, _two_limbs(node.opponent))
    aim = max(-MOST_TARGET, min(1 - target if side else target, MOST_TARGET))
    while lanes:
        lane, lanes = lowest_bit(lanes), without_lowest(lanes)
        child, surviving = child_in(children, lane), lane_of(lines, lane)
        line_count = min(_count(surviving), MOST_LINES)
        guide.inputs[lane, 0] = TARGETS + MOST_TARGET + aim
        guide.inputs[lane, 1] = EMPTY + empty
        guide.inputs[lane, 2] = REPLIES + 2 * _count(child.moves) + side
        guide.inputs[lane, 3] = LINE_COUNT + 2 * line_count + side
        inputs = _list_cells(guide, lane, 4, THREATS + side * MAX_BITS, child.threats)
        inputs = _list_cells(
            guide, lane, inputs, THREATS + (1 - side) * MAX_BITS, child.mover_threats
        )
        if line_count < MOST_LINES:
            inputs = _list_cells(guide, lane, inputs, LINES + side * MAX_BITS, surviving)
        guide.input_counts[lane] = inputs

        total = _changed_sum(guide, list_changes(guide, lowest_bit(child.last_move), side))
        for index in range(inputs):
            total = total + guide.rows[guide.inputs[lane, index]]
        hidden = where_positive(total, total)
        store(guide.hidden[lane], hidden)
        logit, cost = guide.outputs[side, 0, UNITS], guide.outputs[side, 1, UNITS]
        for unit in range(UNITS):
            activation = leaky(dot(hidden, guide.units[side, unit]) + guide.biases[side, unit])
            logit += activation * guide.outputs[side, 0, unit]
            cost += activation * guide.outputs[side, 1, unit]
        guide.logits[lane], guide.costs[lane] = logit, cost


@inlined
def appeal(logit: float32, cost: float32) -> float32:
    """High for a move that is likely to reach the target, and cheap to prove."""
    # This is nearly the log of the sigmoid, at a fraction of its cost.
    near = max(float32(0), float32(1) - abs(logit) * float32(0.19))
    log_chance = min(logit, float32(0)) - float32(0.693) * (near * near) * (near * near)
    return CAUTION * log_chance - cost


@formula
def _add_bonuses(shape: Shape, priorities: Value, choices: Value, bonuses: Value) -> Value:
    bonus = memory.load_private(bonuses, shape.lanes) << LANE_BITS
    return where(choices != 0, priorities + bonus, priorities)


@inlined
def with_advice(shape: Shape, guide: Guide, priorities: Value, choices: Value) -> Value:
    """The priorities, plus the appeal of each move that `predict` has just looked at.

    Whatever the weights hold, even NaN, each priority stays above 0 and still names its lane. So
    only the order changes, and never a score.
    """
    for lane in range(len(guide.bonuses)):
        bonus = APPEAL_MERIT * appeal(guide.logits[lane], guide.costs[lane])
        guide.bonuses[lane] = int(bonus) if abs(bonus) < MOST_BONUS else 0
    return _add_bonuses(shape, priorities, choices, guide.bonuses.ctypes.data)

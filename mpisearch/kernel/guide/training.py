"""Training by self-play: play a game from the solve's position, and learn backwards along it.

A side wins here if it gets its way in the test. A move's labels come from the moves after it.
"""

from __future__ import annotations

import math

import numpy as np
from numpy import float32

from mpisearch.kernel.exact.bitboard import (
    Node,
    can_win_now,
    child_in,
    children_of,
    count_empty,
    has_safe_move,
    lane_of,
    make_node,
)
from mpisearch.kernel.exact.bounds import any_reach, even_follow_up, move_bounds, odd_follow_up
from mpisearch.kernel.exact.context import Context, Guide
from mpisearch.kernel.exact.history import history_rows
from mpisearch.kernel.exact.ordering import LANE_BITS, move_priorities, still_open
from mpisearch.kernel.exact.search import STOPPED, search
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.exact.weights import OFFSET, weights_for
from mpisearch.kernel.guide.layout import UNITS
from mpisearch.kernel.guide.network import (
    LEAK,
    appeal,
    flip_codes,
    lanes_of,
    leaky,
    list_changes,
    lowest_bit,
    predict,
    without_lowest,
)
from mpisearch.kernel.jit.compiler import compiled, inlined
from mpisearch.kernel.jit.vectors import dot, store, vector, where_positive
from mpisearch.kernel.jit.words import Value

ZERO, ONE, LOWEST = float32(0), float32(1), float32(-1e9)
ENDING_CELLS, ENDING_NODES = 20, 20_000  # from here on the search gives the result and its cost

# A move is played with a chance in proportion to the exponential of its liking: a weighted sum of
# its usual merit, and either its appeal, or its logit and its cost.
BY_MERIT, BY_APPEAL, BY_LOGIT, BY_COST = float32(0.0002), float32(4), float32(0.8), float32(2)
ROOT_BY_COST, LEAST_NEEDED = float32(1), float32(0.05)
AT_RANDOM = float32(0.01)
SERIES_GAMES = 10  # then the target starts from 0 again
# The move that was played counts as this share of its label, and for the rest as its prediction.
VALUE_TRUST, COST_TRUST = float32(0.7), float32(0.85)
SECOND_CHANCE = float32(0.15)  # how far two moves' chances count as independent
OVERLAP = float32(0.55)  # below 1, since the proofs of a node's moves share positions
COST_WEIGHT, MOST_COST_ERROR = float32(0.3), float32(2)
ROW_RATE, UNIT_RATE = float32(0.2), float32(0.002)


@inlined
def _uniform(guide: Guide) -> float32:
    guide.random = guide.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float32(guide.random >> np.uint64(40)) * float32(2.0**-24)


@inlined
def _chance(logit: float32) -> float32:
    return ONE / (ONE + np.exp(-max(logit, float32(-30))))


@compiled
def _choose(shape: Shape, guide: Guide, priorities: Value, lanes: int, guided: bool) -> int:
    """A side that expects to win plays a cheap win, and the other a costly defence.

    Where the search is not `guided`, it goes from the centre outwards until a move wins.
    """
    expects_win, needed, rest = False, ONE, lanes
    while rest:
        expects_win, rest = expects_win | (guide.logits[lowest_bit(rest)] > 0), without_lowest(rest)
    at_random, top, rest = _uniform(guide) < AT_RANDOM, LOWEST, lanes
    while rest:
        lane, rest = lowest_bit(rest), without_lowest(rest)
        logit, cost = guide.logits[lane], guide.costs[lane]
        liking = BY_MERIT * float32((lane_of(priorities, lane) >> LANE_BITS) - OFFSET)
        liking += (
            BY_APPEAL * appeal(logit, cost) if expects_win else BY_LOGIT * logit + BY_COST * cost
        )
        if not guided:
            liking = np.log(needed) + ROOT_BY_COST * cost
            needed *= max(_chance(-logit), LEAST_NEEDED)
        guide.likings[lane] = ZERO if at_random else liking
        top = max(top, guide.likings[lane])
    total, chosen = ZERO, lowest_bit(lanes)
    while lanes:
        lane, lanes = lowest_bit(lanes), without_lowest(lanes)
        weight = np.exp(guide.likings[lane] - top)
        total += weight
        chosen = lane if _uniform(guide) * total < weight else chosen
    return chosen


@inlined
def _write_move(guide: Guide, empty: int, lanes: int, played: int, cell: int) -> None:
    guide.line_choices[empty], guide.line_lanes[empty], guide.line_cells[empty] = (
        lanes,
        played,
        cell,
    )
    for lane in range(len(guide.logits)):
        guide.line_logits[empty, lane] = guide.logits[lane]
        guide.line_costs[empty, lane] = guide.costs[lane]
    store(guide.line_hidden[empty], guide.hidden[played])
    guide.line_input_counts[empty] = guide.input_counts[played]
    for index in range(guide.input_counts[played]):
        guide.line_inputs[empty, index] = guide.inputs[played, index]


@compiled
def _play(
    shape: Shape, context: Context, guide: Guide, node: Node, empty: int, target: int
) -> tuple[int, bool, int]:
    """Play until the result is known. Returns the empty cells, if the mover wins, and the nodes."""
    while True:
        if empty <= ENDING_CELLS:
            start = context.nodes
            context.node_limit = context.next_poll = start + ENDING_NODES
            bound = search(shape, context, guide, node, empty, target)
            if bound != STOPPED:
                return empty, bound >= target, context.nodes - start
        context.nodes += 1
        children = children_of(shape, node)
        follow_up = even_follow_up(shape, children) if empty & 1 else odd_follow_up(shape, children)
        moves = move_bounds(shape, node, children, empty, follow_up)
        if any_reach(moves.lower, target) or not any_reach(moves.upper, target):
            return empty, any_reach(moves.lower, target), 1
        weights = weights_for(context.weights, empty, target)
        rows = history_rows(shape, context.history, node, empty)
        priorities = move_priorities(shape, weights, rows, node, children, follow_up)
        lanes = lanes_of(shape, still_open(priorities, moves, target))
        predict(shape, guide, node, children, follow_up.surviving_lines, empty, target, lanes)
        lane = _choose(shape, guide, priorities, lanes, empty <= guide.most_empty)
        node = child_in(children, lane)
        _write_move(guide, empty, lanes, lane, lowest_bit(node.last_move))
        empty, target = empty - 1, 1 - target


@compiled
def _labels(
    shape: Shape, guide: Guide, empty: int, value: float32, cost: float32
) -> tuple[float32, float32]:
    """The labels of the move that led here, given those of the move that was played from here."""
    lanes, played = guide.line_choices[empty], guide.line_lanes[empty]
    best_other, best_appeal, cost_of_best, all_nodes = LOWEST, LOWEST, cost, ONE
    while lanes:
        lane, lanes = lowest_bit(lanes), without_lowest(lanes)
        logit, its_cost = guide.line_logits[empty, lane], guide.line_costs[empty, lane]
        its_appeal = appeal(logit, its_cost)
        if lane == played:
            value = VALUE_TRUST * value + (ONE - VALUE_TRUST) * _chance(logit)
            its_cost += COST_TRUST * (cost - its_cost)
        else:
            best_other = max(best_other, logit)
        if its_appeal > best_appeal:
            best_appeal, cost_of_best = its_appeal, its_cost
        all_nodes += np.exp(min(its_cost, float32(40)) / OVERLAP)
    better, worse = max(value, _chance(best_other)), min(value, _chance(best_other))
    wins = better + SECOND_CHANCE * worse * (ONE - better)
    # A win is proven by one move, and a loss by all of them.
    return ONE - wins, wins * cost_of_best + (ONE - wins) * OVERLAP * np.log(all_nodes)


@inlined
def _descend(guide: Guide, row: int, gradient: Value, rate: float32) -> None:
    """One step of Adagrad for an input's row."""
    guide.squares[row] += dot(gradient, gradient)
    step = rate * ROW_RATE / np.sqrt(guide.squares[row])
    store(guide.rows[row], vector(guide.rows[row]) - gradient * step)


@compiled
def _correct(
    shape: Shape, guide: Guide, empty: int, value: float32, cost: float32, rate: float32
) -> None:
    """Backpropagate from the labels of the move played. The windows' gradient is only summed."""
    lane, side, step = guide.line_lanes[empty], empty & 1, rate * UNIT_RATE
    value_error = _chance(guide.line_logits[empty, lane]) - value
    cost_error = max(-MOST_COST_ERROR, min(guide.line_costs[empty, lane] - cost, MOST_COST_ERROR))
    cost_error *= COST_WEIGHT
    hidden, gradient, outputs = vector(guide.line_hidden[empty]), vector(0), guide.outputs[side]
    for unit in range(UNITS):
        total = dot(hidden, guide.units[side, unit]) + guide.biases[side, unit]
        guide.activations[unit] = leaky(total)
    for unit in range(UNITS):
        activation = guide.activations[unit]
        error = value_error * outputs[0, unit] + cost_error * outputs[1, unit]
        error *= ONE if activation > 0 else LEAK
        outputs[0, unit] -= step * value_error * activation
        outputs[1, unit] -= step * cost_error * activation
        guide.biases[side, unit] -= step * error
        weights = vector(guide.units[side, unit])
        gradient = gradient + weights * error
        store(guide.units[side, unit], weights - hidden * (step * error))
    outputs[0, UNITS] -= step * value_error
    outputs[1, UNITS] -= step * cost_error
    gradient = where_positive(hidden, gradient)
    store(guide.gradients[empty], gradient + guide.gradients[empty - 1])
    for index in range(guide.line_input_counts[empty]):
        _descend(guide, guide.line_inputs[empty, index], gradient, rate)


@compiled
def _take_back(shape: Shape, guide: Guide, cell: int, side: int, empty: int, rate: float32) -> None:
    """Remove a stone. Each row that leaves takes one step, for all the moves that it was in."""
    for change in range(list_changes(guide, cell, side)):
        window, row = guide.changes[change, 0], guide.changes[change, 1]
        gradient = vector(guide.gradients[empty]) - guide.gradients[guide.changed_at[window]]
        guide.changed_at[window] = empty
        if row:
            _descend(guide, row, gradient, rate)
    flip_codes(guide, cell, side)


@compiled
def _learn(
    shape: Shape, guide: Guide, top: int, end: int, value: float32, cost: float32, rate: float32
) -> float32:
    """Learn from the game just played, given its last move's labels, and empty the board.

    Returns the chance that the side which began it wins.
    """
    store(guide.gradients[end], 0)
    for window in range(len(guide.changed_at)):
        guide.changed_at[window] = end
    flip_codes(guide, guide.line_cells[end + 1], (end + 1) & 1)  # `predict` has seen all the others
    for empty in range(end + 1, top + 1):
        _correct(shape, guide, empty, value, cost, rate)
        _take_back(shape, guide, guide.line_cells[empty], empty & 1, empty, rate)
        value, cost = _labels(shape, guide, empty, value, cost)
    for side in range(2):
        for limb in range(2):
            while guide.stones[side, limb]:
                _take_back(
                    shape, guide, limb * 64 + lowest_bit(guide.stones[side, limb]), side, top, rate
                )
    store(guide.sum, 0)
    return ONE - value


def self_play(
    shape: Shape,
    context: Context,
    guide: Guide,
    mover: Value,
    opponent: Value,
    lower: int,
    upper: int,
    games: int,
    rate: float32,
) -> None:
    """Play games from a position whose score lies within these bounds, and learn from each.

    The targets follow those of a solve: from 0, up after a win and down after a loss.
    """
    root = make_node(shape, mover, opponent)
    if can_win_now(shape, root) or not has_safe_move(root):
        return
    top, target = count_empty(shape, root), 0
    for game in range(games):
        target = min(max(target if game % SERIES_GAMES else 0, lower + 1), upper)
        end, wins, nodes = _play(shape, context, guide, root, top, target)
        if end < top:
            chance = _learn(
                shape, guide, top, end, float32(not wins), float32(math.log(nodes)), rate
            )
            wins = bool(_uniform(guide) < chance)
        target += 1 if wins else -1

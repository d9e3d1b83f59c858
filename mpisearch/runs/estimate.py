"""Estimating a solve's cost from a sample. docs/estimates.md has the method and its errors."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence

from mpisearch.cluster.run import Cost, Run
from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.game_position import AnyPosition
from mpisearch.games.position import Position, stones_of
from mpisearch.kernel.engines import ExactEngine
from mpisearch.kernel.exact.shape import Shape
from mpisearch.results import Estimate
from mpisearch.runs.context import Context
from mpisearch.runs.estimate_sample import Sample, SampleLine
from mpisearch.schedule.tasks import TaskStack

QUICK_NODES = 2_000_000  # a solve so small is simply done, before any long sample
# After the sample, one that may be this small is tried too. `solve` itself may differ somewhat.
TRIAL_NODES, TRIAL_SPREAD = 100_000_000, 1.5
LINES = 64  # in a round
FIRST_BUDGET, LARGEST_BUDGET = 2000, 32_000_000  # of a line
SAMPLE_SHARE = 0.1  # of the estimate: enough has been seen
BUDGET_STEP = 8  # at most, from one round to the next

# The model, fitted to 81 solves of 10 million to 6 billion nodes.
DEEP_LINE_BIAS = 0.4  # lines that stay hard for long stand for more of the tree
# A ply multiplies the cost by e to the power of this, less the second over the board's width.
PLY_GROWTH, NARROW_BOARD, LEAST_GROWTH = 0.793, 2.01, 0.1
FACTORS = {False: 3.7, True: 9.0}  # by `weak`: a line that strays soon has a clear outcome
SPREAD = 3.1  # either way
# Beyond either of these the spread grows. The ratio is of the solve to a line's budget.
FITTED_NODES, FITTED_RATIO = 10e9, 16_000
SPREAD_POWER = 0.15
BEYOND_POWER = 0.5  # unchecked: it brings open boards near the growth of the solved ones
LARGE_TABLE_SLOWDOWN = 1.2  # the sample's tables fit the processor's cache
NODES_PER_ENTRY, LARGEST_TABLE = 8, 64 << 30


def estimate(
    context: Context,
    position: AnyPosition,
    *,
    weak: bool,
    seconds: float,
    stop: Callable[[], bool] | None,
) -> Estimate:
    if not isinstance(position, Position):
        raise InputError("estimates are for connect-k only")
    if not 0 < seconds < math.inf:
        raise InputError(f"the time must be above 0, not {seconds}")
    context.require_default_algorithm("estimates")
    pool = context.pool
    board, cost = position.board, Cost(pool.workers)
    # No sample uses the host's table, but asking for the usual one keeps what it holds.
    engine = context.exact_engine(board)

    def run_round(budget: int, seeds: Sequence[int | None], may_stop: bool = True) -> list[Sample]:
        """Nothing, unless every line ends: the quick ones alone would be a biased sample."""
        policy, samples = TaskStack(context.new_tree()), list[Sample]()
        for seed in seeds:
            line = SampleLine(board, stones_of(position), weak, budget, seed)
            policy.submit(line, samples.append)
        run = Run(engine, policy, cost, max_seconds=seconds if may_stop else math.inf)
        pool.complete(run, stop if may_stop else None)
        return samples if policy.finished else []

    lines, budget = max(LINES, len(pool.workers)), FIRST_BUDGET
    # The first round always ends, so that there is an answer however short the time.
    samples = run_round(budget, range(lines), may_stop=False)
    nodes, least = predict(board, weak, budget, samples), 0
    if nodes < FITTED_NODES:  # random lines miss a quick win, which makes any board cheap
        for whole in run_round(QUICK_NODES, [None]):
            if whole.depth == 0:
                return _estimate_of(board, cost, whole.nodes, 1.0, whole.seconds)
            least = whole.nodes

    while True:
        nodes_per_second = cost.nodes / max(cost.seconds, 1e-3)
        affordable = min(nodes * SAMPLE_SHARE, (seconds - cost.seconds) * nodes_per_second * 0.7)
        larger = int(min(affordable / lines, budget * BUDGET_STEP, LARGEST_BUDGET))
        if larger < 2 * budget or not (more := run_round(larger, range(lines))):
            break
        budget, samples = larger, more
        nodes = predict(board, weak, budget, samples)

    beyond = max(nodes / budget / FITTED_RATIO, nodes / FITTED_NODES, 1.0)
    spread = SPREAD * beyond**SPREAD_POWER
    if nodes / spread < TRIAL_NODES:
        for whole in run_round(TRIAL_NODES, [None]):
            if whole.depth == 0:
                return _estimate_of(board, cost, whole.nodes, TRIAL_SPREAD, whole.seconds)
            least = whole.nodes
    nodes = max(nodes, least * spread)
    node_seconds = sum(each.seconds for each in samples) / sum(each.nodes for each in samples)
    return _estimate_of(board, cost, nodes, spread, nodes * node_seconds * LARGE_TABLE_SLOWDOWN)


def predict(board: Board, weak: bool, budget: int, samples: Sequence[Sample]) -> float:
    """The nodes of the solve: a line's budget, grown by each ply from there to the root."""
    mean = statistics.fmean(math.exp(DEEP_LINE_BIAS * sample.depth) for sample in samples)
    plies = math.log(mean) / DEEP_LINE_BIAS
    growth = max(PLY_GROWTH - NARROW_BOARD / board.width, LEAST_GROWTH)
    nodes = FACTORS[weak] * budget * math.exp(plies * growth)
    return nodes * math.pow(max(nodes / FITTED_NODES, 1), BEYOND_POWER)


def table_for(board: Board, nodes: float) -> int:
    """A power of two, and never less than the default."""
    wanted = max(nodes / NODES_PER_ENTRY * Shape(board).entry_bytes, 1)
    size = min(1 << math.ceil(math.log2(wanted)), LARGEST_TABLE)
    return max(size, ExactEngine(board).usual_table_bytes)


def _estimate_of(
    board: Board, cost: Cost, nodes: float, spread: float, core_seconds: float
) -> Estimate:
    return Estimate(
        nodes=round(nodes),
        nodes_low=math.ceil(nodes / spread),
        nodes_high=round(nodes * spread),
        core_seconds=core_seconds,
        core_seconds_low=core_seconds / spread,
        core_seconds_high=core_seconds * spread,
        memory=table_for(board, nodes),
        extrapolated=spread > SPREAD,
        sample_nodes=cost.nodes,
        sample_seconds=cost.seconds,
    )

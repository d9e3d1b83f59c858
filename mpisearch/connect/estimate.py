"""Estimating a solve's cost from a sample. docs/estimates.md has the method and its errors."""

import math
import random
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

from mpisearch.analysis.context import Context
from mpisearch.analysis.settings import check_time
from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import Searcher, Stop, Unfinished
from mpisearch.errors import InputError
from mpisearch.kernel.engines import ExactEngine
from mpisearch.kernel.exact.shape import WAYS, shape_of
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.given import connect_only
from mpisearch.results import Estimate
from mpisearch.rules.board import Board
from mpisearch.rules.connect import Stones, rules
from mpisearch.schedule.queries import answer_alone, find_score, first_interval
from mpisearch.schedule.speculative import TaskStack

TABLE_BYTES = 8 << 20  # each worker has one beside `--memory`, so it is small
WHOLE_TABLE_BYTES = 64 << 20  # for the one worker that tries the position itself
NEXT_MOVE_ODDS = 0.6  # against the move before it in the search's order
PROBES_A_BUDGET = 64  # a position is easy if so small a part of the budget solves it
QUICK_NODES = 500_000  # a solve so small is simply done, before any long sample
# After the sample, one that may be this small is tried too. `solve` itself may differ somewhat.
TRIAL_NODES, TRIAL_SPREAD = 40_000_000, 1.5
LINES = 64  # in a round
FIRST_BUDGET, LARGEST_BUDGET = 2000, 32_000_000  # of a line
SAMPLE_SHARE = 0.1  # of the estimate: enough has been seen
MOST_WORKERS = 1_000_000
LINE_COST = 1.6  # in budgets, with the probes that choose its moves
BUDGET_STEP = 8  # at most, from one round to the next

# The model, fitted to 42 solves of 2 million to 600 million nodes.
# A ply multiplies the cost by e to the power of this, less the second over the board's width.
PLY_GROWTH, NARROW_BOARD, LEAST_GROWTH = 0.658, 1.89, 0.1
WEAK_GROWTH = 0.105  # more, since a line's outcome is clear sooner than its score
# The same for each ply of the depths' standard deviation: on a tall board, a few lines cost most.
UNEVEN_GROWTH = 0.175
FACTORS = {False: 2.9, True: 0.72}  # by whether K is over 4
SPREAD = 3.1  # either way
# Beyond either of these the spread grows. The ratio is of the solve to a line's budget.
FITTED_NODES, FITTED_RATIO = 1e9, 16_000
SPREAD_POWER = 0.15
BEYOND_POWER = 0.5  # unchecked: it brings open boards near the growth of the solved ones
LARGE_TABLE_SLOWDOWN = 1.2  # the sample's tables fit the processor's cache
# On P workers the nodes grow as P to the first power, and the busy share falls as P to the second.
NODE_GROWTH, IDLE_GROWTH = 0.26, 0.055
WORKERS_SPREAD = 1.3  # they widen the range by this, either way
LEAST_WORKER_NODES = 100_000  # of the solve on one core. Further workers gain little
PROOF_RATIOS = {False: 0.3, True: 0.7}  # to the nodes of the solve, by whether K is over 4
NODES_PER_ENTRY, LARGEST_TABLE = 8, 64 << 30


class Sample(NamedTuple):
    depth: int  # the fewest plies after which the line was solved within the budget
    nodes: int
    seconds: float  # of the processor, so that a busy login node does not look slow


class SampleLine(NamedTuple):
    """A worker's task: how near the root does a random line of play become easy?

    Without a seed, the line is the position alone.
    """

    board: Board
    state: Stones
    weak: bool
    budget: int
    seed: int | None

    def run(self, searcher: Searcher) -> Sample | Unfinished:
        """Solves the line's positions from its end backwards, until the budget is gone."""
        # The solver's own table, a book or a journal would make any position look cheap.
        with searcher.cold(WHOLE_TABLE_BYTES if self.seed is None else TABLE_BYTES) as cold:
            line = [self.state] if self.seed is None else self._random_line(cold)
            start, limit = time.thread_time(), cold.nodes + self.budget
            while line and self._solves(cold, line[-1], limit - cold.nodes):
                line.pop()
            if line and cold.nodes < limit:
                return Unfinished()  # the job was stopped
            return Sample(len(line), cold.nodes - limit + self.budget, time.thread_time() - start)

    def _solves(self, searcher: Searcher, state: Stones, budget: int) -> bool:
        query = find_score(state, first_interval(rules(self.board), state, self.weak))
        return answer_alone(query, searcher, budget) is not None

    def _random_line(self, searcher: Searcher) -> list[Stones]:
        """Play a random line from the position, for as long as some move does not make it easy.

        Most moves give the game away, above all on a tall board, and the cost lies behind the
        others. Among those it favours the ones that the search tries first.
        """
        rng, probe = random.Random(self.seed), self.budget // PROBES_A_BUDGET
        line: list[Stones] = []
        choices = [self.state]
        while hard := next((s for s in choices if not self._solves(searcher, s, probe)), None):
            line.append(hard)
            _, children = searcher.trail(hard)[0]
            # Sorting by exponential draws is a shuffle with these odds of coming first.
            draws = [
                (rng.expovariate(NEXT_MOVE_ODDS**place), child[1])
                for place, child in enumerate(children)
            ]
            choices = [state for _, state in sorted(draws)]
        return line


def estimate(
    context: Context,
    position: AnyPosition,
    seconds: float,
    stop: Stop | None,
    *,
    weak: bool,
    workers: int,
) -> Estimate:
    position = connect_only(position, "estimates")
    check_time(seconds)
    if not 1 <= workers <= MOST_WORKERS or workers % 1:
        raise InputError(f"the workers must number from 1 to {MOST_WORKERS:,}, not {workers}")
    context.require_default_algorithm("estimates")
    pool = context.pool
    board, cost = position.board, Cost(pool.workers)
    # No sample uses the host's table, but asking for the usual one keeps what it holds.
    engine = context.exact_engine(position.any_game)

    def run_round(budget: int, seeds: Sequence[int | None], may_stop: bool = True) -> list[Sample]:
        """Nothing, unless every line ends: the quick ones alone would be a biased sample."""
        policy, samples = TaskStack(context.new_tree()), list[Sample]()
        for seed in seeds:
            policy.submit(SampleLine(board, position.state, weak, budget, seed), samples.append)
        run = Run(engine, policy, cost, max_seconds=seconds if may_stop else math.inf)
        pool.complete(run, stop if may_stop else None)
        return samples if policy.finished else []

    def result(nodes: float, spread: float, node_seconds: float) -> Estimate:
        all_nodes, work = on_workers(nodes, workers)
        proof_ratio = PROOF_RATIOS[board.connect > 4]
        proof_nodes, proof_work = on_workers(nodes * proof_ratio, workers)
        wall, extrapolated = work * node_seconds, spread > SPREAD
        spread *= WORKERS_SPREAD if useful_workers(nodes, workers) > 1 else 1
        return Estimate(
            workers=workers,
            nodes=round(all_nodes),
            nodes_low=math.ceil(all_nodes / spread),
            nodes_high=round(all_nodes * spread),
            core_seconds=wall * workers,
            core_seconds_low=wall * workers / spread,
            core_seconds_high=wall * workers * spread,
            wall_seconds=wall,
            wall_seconds_low=wall / spread,
            wall_seconds_high=wall * spread,
            proof_nodes=round(proof_nodes),
            proof_wall_seconds=proof_work * node_seconds,
            memory=table_for(board, nodes),
            extrapolated=extrapolated,
            sample_nodes=cost.nodes,
            sample_seconds=cost.seconds,
        )

    lines, budget = max(LINES, len(pool.workers)), FIRST_BUDGET
    # The first round always ends, so that there is an answer however short the time.
    samples = run_round(budget, range(lines), may_stop=False)
    nodes, least = predict(board, weak, budget, samples), 0
    if nodes < FITTED_NODES:  # random lines miss a quick win, which makes any board cheap
        for whole in run_round(QUICK_NODES, [None]):
            if whole.depth == 0:
                return result(whole.nodes, 1.0, whole.seconds / max(whole.nodes, 1))
            least = whole.nodes

    while True:
        nodes_per_second = cost.nodes / max(cost.seconds, 1e-3)
        affordable = min(nodes * SAMPLE_SHARE, (seconds - cost.seconds) * nodes_per_second * 0.7)
        larger = int(min(affordable / lines / LINE_COST, budget * BUDGET_STEP, LARGEST_BUDGET))
        if larger < 2 * budget or not (more := run_round(larger, range(lines))):
            break
        budget, samples = larger, more
        nodes = predict(board, weak, budget, samples)

    beyond = max(nodes / budget / FITTED_RATIO, nodes / FITTED_NODES, 1.0)
    spread = SPREAD * beyond**SPREAD_POWER
    if nodes / spread < TRIAL_NODES:
        for whole in run_round(TRIAL_NODES, [None]):
            if whole.depth == 0:
                return result(whole.nodes, TRIAL_SPREAD, whole.seconds / max(whole.nodes, 1))
            least = whole.nodes
    nodes = max(nodes, least * spread)
    sampled = max(sum(each.nodes for each in samples), 1)
    node_seconds = sum(each.seconds for each in samples) / sampled
    return result(nodes, spread, node_seconds * LARGE_TABLE_SLOWDOWN)


def useful_workers(nodes: float, workers: int) -> float:
    return max(min(workers, nodes / LEAST_WORKER_NODES), 1)


def on_workers(nodes: float, workers: int) -> tuple[float, float]:
    """What becomes of the nodes of one core: those of all workers, and the wall time in nodes."""
    useful = useful_workers(nodes, workers)
    all_nodes = nodes * useful**NODE_GROWTH
    return all_nodes, all_nodes / useful * useful**IDLE_GROWTH


def predict(board: Board, weak: bool, budget: int, samples: Sequence[Sample]) -> float:
    """The nodes of the solve: a line's budget, grown by each ply from there to the root."""
    depths = [sample.depth for sample in samples]
    growth = max(PLY_GROWTH - NARROW_BOARD / board.width, LEAST_GROWTH) + WEAK_GROWTH * weak
    power = statistics.fmean(depths) * growth + statistics.pstdev(depths) * UNEVEN_GROWTH
    nodes = FACTORS[board.connect > 4] * budget * math.exp(power)
    return nodes * math.pow(max(nodes / FITTED_NODES, 1), BEYOND_POWER)


def table_for(board: Board, nodes: float) -> int:
    """A power of two, and never less than the default."""
    wanted = max(nodes / NODES_PER_ENTRY * shape_of(board).bucket_bytes / WAYS, 1)
    size = min(1 << math.ceil(math.log2(wanted)), LARGEST_TABLE)
    return max(size, ExactEngine(board).usual_table_bytes)

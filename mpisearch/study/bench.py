"""The two benchmarks: the sequential search, and the master."""

import itertools
import statistics
import time
import timeit
from typing import Any, NamedTuple

from mpisearch.cluster.protocol import Cancel, Transport
from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import UNBOUNDED
from mpisearch.kernel.engines import ExactEngine
from mpisearch.kernel.jit.pages import private_memory, touch_pages
from mpisearch.rules.board import Board
from mpisearch.rules.connect import rules
from mpisearch.schedule.budget import FixedBudget
from mpisearch.schedule.queries import answer_alone, find_score, first_interval
from mpisearch.schedule.speculative import Speculative
from mpisearch.solver import Solver

BOARD = Board(7, 6, 4)
TABLE_BYTES = 64 << 20
OPENINGS = "443", "3452", "5236", "45461667", "35333571", "226744515337"
MASTER_SECONDS = 2.0
TINY_JOB_NODES = 20


class SearchSpeed(NamedTuple):
    nodes: int  # the same on every machine: it changes only when the search does
    seconds: float


def measure_search() -> SearchSpeed:
    table = private_memory(TABLE_BYTES)
    touch_pages(table)
    game, searcher = rules(BOARD), ExactEngine(BOARD).make_searcher(table, 0, lambda: False)
    start = time.perf_counter()
    for state in map(game.parse, OPENINGS):
        answer_alone(find_score(state, first_interval(game, state, False)), searcher, UNBOUNDED)
    return SearchSpeed(searcher.nodes, time.perf_counter() - start)


class MasterSpeed(NamedTuple):
    jobs: int
    seconds: float
    master_seconds: float  # of processor time
    worker_seconds: float  # summed over the workers
    notice_seconds: float  # the master's, to cancel or hurry one job
    gap_seconds: float  # between a worker's jobs. A median, which other programs hardly change

    @property
    def cost(self) -> float:
        return self.master_seconds / self.jobs

    @property
    def latency(self) -> float:
        """Half of what a job's round trip spends with neither side at work. For one worker."""
        return (self.gap_seconds - self.cost) / 2


class _TimedPolicy(Speculative):
    """A policy runs on the master's thread, so it can read that thread's clock."""

    def __init__(self, transport: Transport) -> None:
        super().__init__()
        self._transport, self._cpu_before = transport, 0.0
        self.cpu_seconds = self.notice_seconds = 0.0

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        if not self._cpu_before:
            self.notice_seconds = _time_a_notice(self._transport)
            self._cpu_before = time.thread_time()
        super().accept(job_id, result, nodes)
        self.cpu_seconds = time.thread_time() - self._cpu_before


def measure_master(job_nodes: int = TINY_JOB_NODES) -> MasterSpeed:
    """Search the empty board for a while, with a dedicated master and jobs of a fixed size."""
    with Solver(dedicated_master=True, levels=1) as solver:
        pool = solver.context.pool
        policy = _TimedPolicy(pool.transport)
        policy.ask(find_score((0, 0), first_interval(rules(BOARD), (0, 0), False)))
        cost = Cost(pool.workers)
        run = Run(ExactEngine(BOARD, TABLE_BYTES), policy, cost, max_seconds=MASTER_SECONDS)
        run.budget, run.replies = FixedBudget(job_nodes), []
        pool.complete(run)
    busy = sum(share.busy_seconds for share in cost.by_worker)
    jobs = sum(share.jobs for share in cost.by_worker)
    replies = [reply for worker, reply in run.replies if worker == 0]
    gaps = [b.start - a.start - a.seconds for a, b in itertools.pairwise(replies)]
    gap = statistics.median(gaps or [0.0])
    return MasterSpeed(jobs, cost.seconds, policy.cpu_seconds, busy, policy.notice_seconds, gap)


def _time_a_notice(transport: Transport) -> float:
    """The median, since a few of these wake a worker, and a real one finds it awake."""
    notice = Cancel(job_id=-1)
    return statistics.median(timeit.repeat(lambda: transport.send(0, notice), number=1, repeat=200))

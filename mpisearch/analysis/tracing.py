"""The trace of a pool's runs, with the nodes of each job that its search needed."""

import contextlib
import functools
from typing import NamedTuple

from mpisearch.cluster.pool import Pool
from mpisearch.cluster.protocol import UNNEEDED
from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import Search, Searcher
from mpisearch.errors import ClusterError
from mpisearch.formats.trace import Trace, TracedJob
from mpisearch.schedule.classic import ForkJoin
from mpisearch.schedule.speculative import TaskStack


class CountNodes(NamedTuple):
    """A task whose result is the size of a search."""

    search: Search

    def run(self, searcher: Searcher) -> int:
        before = searcher.nodes
        searcher.negamax(self.search)
        return searcher.nodes - before


def finish_trace(pool: Pool, algorithm: object) -> Trace:
    """End the tracing, and return the trace. `split` needs an open pool, to search again."""
    runs, timeline = pool.stop_tracing()
    jobs, compared = [], algorithm == "split"
    for run in runs:
        wasted = run.policy.wasted_jobs() | {UNNEEDED}
        counts = _alphabeta_nodes(pool, run) if algorithm == "split" else None
        compared &= counts is not None
        for worker, reply in run.replies or ():
            needed = reply.job_id not in wasted if counts is None else reply.job_id in counts
            nodes = reply.nodes * needed if counts is None else counts.get(reply.job_id, 0)
            place = reply.rank, run.cost.workers[worker].host
            span = reply.start, reply.start + reply.seconds
            jobs.append(TracedJob(*place, *span, reply.nodes, needed, nodes))
    trace = Trace(jobs, timeline.spans, timeline.tests, pool.transport.simulated)
    if not compared:
        return trace
    return trace._replace(baseline="alphabeta", baseline_nodes=sum(j.needed_nodes for j in jobs))


def _alphabeta_nodes(pool: Pool, run: Run) -> dict[int, int] | None:
    """For the jobs of `split` that alpha-beta would not prune, the nodes that it would visit.

    `split` uses every result, so only searching again on alpha-beta's windows shows its waste.
    That takes no more nodes than the run did. Returns None if it cannot be done.
    """
    if not isinstance(run.policy, ForkJoin):
        return {}
    counts: dict[int, int] = {}
    policy = TaskStack()
    for job_id, search in run.policy.alphabeta_searches():
        policy.submit(CountNodes(search), functools.partial(counts.__setitem__, job_id))
    if run.ended and run.policy.finished and pool.can_wait:
        with contextlib.suppress(ClusterError):
            pool.complete(Run(run.engine, policy, Cost(pool.workers)))
            return counts
    return None

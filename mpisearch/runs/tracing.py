"""Recording every job of a solver."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from mpisearch.cluster.protocol import UNNEEDED
from mpisearch.cluster.run import Run
from mpisearch.formats.trace import TracedJob, write_trace
from mpisearch.runs.settings import Settings


@contextlib.contextmanager
def tracing(settings: Settings) -> Iterator[list[Run] | None]:
    """The runs that are added to the list are written when the block ends."""
    if settings.trace is None:
        yield None
        return
    runs: list[Run] = []
    try:
        yield runs
    finally:
        if runs:
            settings.check_files()  # again, since a game may have been imported meanwhile
            write_trace(settings.trace, list(_jobs(runs)))


def _jobs(runs: Sequence[Run]) -> Iterator[TracedJob]:
    for run in runs:
        wasted = run.policy.wasted_jobs() | {UNNEEDED}
        for worker, reply in run.replies or ():
            span = reply.start, reply.start + reply.seconds
            host = run.cost.workers[worker].host
            yield TracedJob(reply.rank, host, *span, reply.nodes, reply.job_id not in wasted)

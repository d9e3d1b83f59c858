"""Recording every job of a solver."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from mpisearch.cluster.protocol import UNNEEDED
from mpisearch.cluster.run import Run
from mpisearch.errors import naming_file
from mpisearch.formats.trace import TracedJob, write_trace


@contextlib.contextmanager
def tracing(path: Path | None) -> Iterator[list[Run] | None]:
    """The runs that are added to the list are written when the block ends."""
    if path is None:
        yield None
        return
    with naming_file("write", path):
        path.open("a").close()  # fail now rather than after the search
    runs: list[Run] = []
    try:
        yield runs
    finally:
        if runs:
            write_trace(path, list(_jobs(runs)))


def _jobs(runs: Sequence[Run]) -> Iterator[TracedJob]:
    for run in runs:
        wasted = run.policy.wasted_jobs() | {UNNEEDED}
        for worker, reply in run.replies or ():
            span = reply.start, reply.start + reply.seconds
            host = run.cost.workers[worker].host
            yield TracedJob(reply.rank, host, *span, reply.nodes, reply.job_id not in wasted)

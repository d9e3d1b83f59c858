"""Where a solver gets its ranks."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from mpisearch.cluster.layout import Layout
from mpisearch.cluster.pool import RankPool
from mpisearch.cluster.start import joining, world
from mpisearch.cluster.transports.threads import lone_worker
from mpisearch.errors import InputError


class Source(NamedTuple):
    open_pool: Callable[[Layout], AbstractContextManager[RankPool]]
    join: Callable[[], object] = lambda: None  # comes before anything that only rank 0 may do


THIS_PROCESS = Source(lambda layout: RankPool(lone_worker(), layout))
WHOLE_JOB = Source(world.job_pool, world.join)


def choose(ranks: int | None, hostfile: Path | None) -> Source:
    if ranks is None:
        if hostfile is not None:
            raise InputError("a hostfile needs `ranks`; with mpiexec, give the file to mpiexec")
        return WHOLE_JOB
    if isinstance(ranks, bool) or not hasattr(ranks, "__index__") or ranks < 1:
        raise InputError(f"ranks must be a whole number above 0, not {ranks!r}")
    if ranks == 1 and hostfile is None:
        return THIS_PROCESS
    if joining.launcher_rank() is None:
        return Source(functools.partial(_launch, ranks, hostfile))
    return Source(world.job_pool, functools.partial(world.require_size, ranks))


def _launch(ranks: int, hostfile: Path | None, layout: Layout) -> RankPool:
    from mpisearch.cluster.start.launched import LaunchedTransport

    return RankPool(LaunchedTransport(ranks, hostfile, layout), layout)


@contextlib.contextmanager
def borrow(comm: Any) -> Iterator[Source | None]:
    """For rank 0 of the communicator. The others get None, once it is done with them."""
    from mpisearch.cluster.start import borrowed

    borrowed.check_communicator(comm)
    if comm.size == 1:
        yield THIS_PROCESS
    elif comm.rank:
        borrowed.serve(comm)
        yield None
    else:
        with borrowed.Borrower(comm) as borrower:
            yield Source(lambda layout: RankPool(borrower.connect(layout), layout))

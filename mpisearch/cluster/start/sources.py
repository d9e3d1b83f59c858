"""Where a solver gets its workers: this process, its MPI job, a new job or a communicator."""

import atexit
import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from mpisearch.cluster.options import PoolOptions
from mpisearch.cluster.protocol import Transport
from mpisearch.cluster.start import joining, membership, world
from mpisearch.cluster.transports.threads import lone_worker
from mpisearch.errors import InputError, portable

# Starts workers, and returns the transport to them. Closing that ends them.
Connect: TypeAlias = Callable[[PoolOptions], Transport]
WHY_WAIT = "Every rank of the communicator must call `Solver.on(comm)`."


def choose(ranks: int | None, hostfile: Path | None) -> Connect:
    """Choose the source for a solver's options. If it is our own MPI job, only rank 0 returns."""
    if ranks is None:
        world.join()
        return world.connect
    if ranks == 1 and hostfile is None:
        return lone_worker
    if membership.launcher_rank() is not None:
        world.require_size(ranks)
        return world.connect
    from mpisearch.cluster.start.proxy import ProxyTransport

    return functools.partial(ProxyTransport, ranks, hostfile)


@contextlib.contextmanager
def borrow(comm: Any) -> Iterator[Connect | None]:
    """Use a communicator's ranks for one solver. Collective.

    Rank 0 gets the source. The others work until it closes its solver, and then get None. If it
    leaves the block with an error before it has connected, they raise that error too.
    """
    from mpi4py import MPI

    from mpisearch.cluster.ranks import RankResources

    if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        raise InputError(f"Solver.on needs an intracommunicator of this rank's, not {comm!r}")
    if comm.size == 1:
        yield lone_worker
        return
    if world.has_joined():
        raise InputError("the other ranks work for a plain `Solver()`, so none can reach Solver.on")
    with joining.waiting_for_ranks(comm.rank, WHY_WAIT, may_give_up=False):
        comm.Barrier()

    if comm.rank:
        if isinstance(options := comm.bcast(None), Exception):
            raise options
        with joining.abort_on_error(comm, InputError):
            resources = RankResources(comm, options)
        with joining.leaving_signals_to_master(), joining.abort_on_error(comm):
            resources.serve()
        yield None
        return

    others_wait, transport = True, None

    def connect(options: PoolOptions) -> Transport:
        nonlocal others_wait, transport
        others_wait = False
        with joining.abort_on_error(comm, InputError):
            transport = RankResources(comm, comm.bcast(options)).connect()
        return transport

    try:
        yield connect
    except BaseException as error:
        if others_wait:
            comm.bcast(portable(error, 0))
        raise
    finally:
        if transport is not None and transport.close(0):
            atexit.register(joining.end_if_stalled, [transport])

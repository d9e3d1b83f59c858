"""The whole MPI job, for programs that leave its ranks to us: plain `Solver()` and the commands.

Only rank 0 goes on with the program. The other ranks serve each pool that it opens, in a thread of
the pool's own, and exit when it does.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mpisearch.cluster.layout import Layout
from mpisearch.cluster.pool import RankPool
from mpisearch.cluster.protocol import Close, Transport
from mpisearch.cluster.start import joining
from mpisearch.cluster.transports.threads import lone_worker
from mpisearch.errors import ClusterError, InputError

if TYPE_CHECKING:
    from mpi4py import MPI

    from mpisearch.cluster.ranks import RankResources

LAST_PATIENCE = 60.0  # seconds
IDLE_SLEEP = 0.02
WHY_WAIT = (
    "A plain `Solver()` needs every rank to reach it, and keeps them all. To use some ranks and "
    "get them back, use `Solver.on(comm)`; for this process alone, `Solver(ranks=1)`."
)


class Job:
    def __init__(self, comm: MPI.Intracomm) -> None:
        from mpi4py import MPI

        from mpisearch.cluster.transports.channel import MessageChannel

        self.size, self._comm = comm.size, comm.Dup()
        self._channel = MessageChannel(self._comm)
        self._threaded = self._comm.allreduce(MPI.Query_thread(), min) == MPI.THREAD_MULTIPLE
        self._lock = threading.Lock()
        self._open: dict[RankPool, Transport] = {}
        self._stalled: list[Transport] = []  # of closed pools whose workers have not all stopped
        self.exit_status: int | None = None  # for the launcher, should we have to abort

    def serve(self) -> None:
        from mpisearch.cluster.start import borrowed

        def serve_pool(resources: RankResources) -> None:
            with joining.abort_on_error(self._comm):
                resources.serve()

        threads: list[threading.Thread] = []
        with joining.abort_on_error(self._comm), borrowed.leaving_signals_to_master():
            while not isinstance(layout := self._channel.receive(IDLE_SLEEP), Close):
                try:
                    resources = borrowed.open_resources(self._comm, layout)
                except InputError:
                    continue  # rank 0 reports it
                threads = [thread for thread in threads if thread.is_alive()]
                threads.append(threading.Thread(target=serve_pool, args=[resources], name="worker"))
                threads[-1].start()
                if not self._threaded:
                    threads.pop().join()
            for thread in threads:
                thread.join()

    @contextlib.contextmanager
    def pool(self, layout: Layout) -> Iterator[RankPool]:
        from mpisearch.cluster.start import borrowed

        with self._lock:
            if self._open and not self._threaded:
                transport = lone_worker()  # this MPI cannot take calls from two masters at once
            else:
                self._wait_for_stalled_ranks()
                self._tell_all(layout)
                transport = borrowed.open_resources(self._comm, layout).connect()
            pool = RankPool(transport, layout)
            self._open[pool] = transport
        try:
            yield pool
        finally:
            self._close(pool)

    def _close(self, pool: RankPool) -> None:
        pool.close()
        if (transport := self._open.pop(pool, None)) and pool.missing:
            self._stalled.append(transport)

    def _wait_for_stalled_ranks(self) -> None:
        while self._stalled:
            if missing := self._stalled[-1].close(LAST_PATIENCE):
                raise ClusterError(f"rank {missing[0]} does not answer, so no new search can start")
            self._stalled.pop()

    def _tell_all(self, message: Layout | Close) -> None:
        self._channel.send_to_all(range(1, self.size), message)
        self._channel.flush()

    def dismiss(self) -> None:
        from mpi4py import MPI

        from mpisearch.cluster.start import borrowed

        if not MPI.Is_finalized():
            for pool in list(self._open):
                self._close(pool)
            borrowed.end_if_stalled(self._stalled, self.exit_status)
            self._tell_all(Close())


class _ThisProcess:
    """MPI starts once in a process, so there is one job at most."""

    lock = threading.Lock()
    job: Job | None = None
    dismissed = False

    @classmethod
    def forget(cls) -> None:
        """A forked child is no rank, and must not speak for the one that it copies."""
        if cls.job is not None:
            atexit.unregister(cls.job.dismiss)
        cls.lock, cls.job, cls.dismissed = threading.Lock(), None, False


os.register_at_fork(after_in_child=_ThisProcess.forget)


def join(*, ours_alone: bool = False) -> Job | None:
    """None if this process is not one of several ranks. Only rank 0 returns.

    With `ours_alone`, every rank is known to come here, and the program has one pool at a time.
    """
    with _ThisProcess.lock:
        if _ThisProcess.job is None and not _ThisProcess.dismissed:
            with joining.explaining_a_wait(
                None if ours_alone else joining.launcher_rank(), WHY_WAIT
            ):
                if (comm := joining.find_world("serialized" if ours_alone else None)) is None:
                    return None
                job = Job(comm)
            if comm.rank:
                _ThisProcess.dismissed = True
                job.serve()
            else:
                _ThisProcess.job = job
                atexit.register(job.dismiss)
        if _ThisProcess.dismissed:
            raise SystemExit(0)
        return _ThisProcess.job


def require_size(ranks: int) -> None:
    job = join()
    if ranks != (size := job.size if job else 1):
        raise InputError(f"--ranks is {ranks}, but mpiexec started {size}; use one or the other")


@contextlib.contextmanager
def job_pool(layout: Layout) -> Iterator[RankPool]:
    """On all ranks of the job, or in this process if there is none."""
    job = join()
    with job.pool(layout) if job else RankPool(lone_worker(), layout) as pool:
        yield pool


def relax_garbage_collector() -> None:
    """For processes that are ours alone. Each full pass over Numba's objects takes 0.1 s."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)

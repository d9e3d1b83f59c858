"""Starting and stopping the workers for one engine: `Session` on rank 0, `serve` on the rest."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from mpisearch.cluster import world
from mpisearch.cluster.host_table import HostTable
from mpisearch.cluster.master import Master, log
from mpisearch.cluster.protocol import MESSAGES, Link
from mpisearch.cluster.transports.threads import ThreadTransport
from mpisearch.cluster.worker import work
from mpisearch.contracts import Searcher
from mpisearch.errors import InputError
from mpisearch.kernel.engines import Engine

if TYPE_CHECKING:
    from mpi4py import MPI

    from mpisearch.cluster.transports.wiring import Wiring


class Setup(NamedTuple):
    engine: Engine
    memory: int | None = None
    dedicated_master: bool = False
    share_bounds: bool = True  # between tables
    transport: str = MESSAGES


class Dismiss(NamedTuple):
    """No more sessions will come."""


class _Rig:
    """A rank's table and wiring. All ranks make and free theirs together."""

    def __init__(self, comm: MPI.Intracomm | None, setup: Setup) -> None:
        self._setup, self._rank = setup, comm.rank if comm else 0
        self._table = HostTable(comm, setup.engine, setup.memory)
        workers = self._table.workers
        self.workers = workers[1:] if setup.dedicated_master and len(workers) > 1 else workers
        self.wiring: Wiring | None = None
        if comm is not None:
            from mpisearch.cluster.transports import wiring

            try:
                self.wiring = wiring.Wiring(comm, setup.transport, workers)
            except InputError:
                self._table.free()
                raise

    def work(self, link: Link) -> None:
        work(link, self._rank, self._make_searcher)

    def _make_searcher(self, interrupted: Callable[[], bool]) -> Searcher:
        others = len({info.table for info in self.workers}) - 1 if self._setup.share_bounds else 0
        searcher = self._setup.engine.make_searcher(self._table.memory, others, interrupted)
        self._table.wait_for_pages()
        return searcher

    def free(self) -> None:
        self._table.free()
        if self.wiring is not None:
            self.wiring.free()


class Session:
    def __init__(self, comm: MPI.Intracomm | None, setup: Setup) -> None:
        self.setup, self._comm = setup, comm
        with self._all_or_nothing():
            if comm is not None:
                _tell_all(comm, setup)
            self._rig = rig = _Rig(comm, setup)
            self._uncompiled = setup.engine.uncompiled()
            self.master = Master(
                rig.wiring.connect(rig.work, rig.workers)
                if rig.wiring
                else ThreadTransport(rig.work, rig.workers[0])
            )

    def wait_until_ready(self) -> None:
        if self._uncompiled:
            log.warning("compiling %s; this happens once", " and ".join(self._uncompiled))
        self.master.wait_until_ready()

    def close(self, patience: float) -> list[int]:
        """The ranks that have not stopped. While there are any, the session stays open."""
        with self._all_or_nothing():
            if not (missing := self.master.transport.close(patience)):
                self._rig.free()
        return missing

    @contextlib.contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """All ranks take these steps together, so rank 0 cannot leave halfway."""
        with world.abort_on_error(self._comm) if self._comm else contextlib.nullcontext():
            yield


def _tell_all(comm: MPI.Intracomm, message: Setup | Dismiss) -> None:
    from mpisearch.cluster.transports.channel import channel_of

    for rank in range(1, comm.size):
        channel_of(comm).send(rank, message)
    channel_of(comm).flush()


def dismiss(comm: MPI.Intracomm) -> None:
    _tell_all(comm, Dismiss())


def serve(comm: MPI.Intracomm) -> None:
    """Work for rank 0 until it dismisses us."""
    from mpisearch.cluster.transports.channel import channel_of
    from mpisearch.cluster.transports.messages import ChannelLink

    link = ChannelLink(channel_of(comm))
    with world.abort_on_error(comm), _leaving_signals_to_master():
        while not isinstance(setup := link.receive(wait=True), Dismiss):
            try:
                rig = _Rig(comm, setup)
            except InputError:
                continue  # rank 0 reports it
            assert rig.wiring is not None
            rig.wiring.serve(rig.work)
            rig.free()


@contextlib.contextmanager
def _leaving_signals_to_master() -> Iterator[None]:
    """Launchers signal every rank. If a worker died first, the master would lose its last words."""
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    on_terminate = signal.signal(signal.SIGTERM, lambda *_: signal.alarm(2))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        signal.signal(signal.SIGTERM, on_terminate)

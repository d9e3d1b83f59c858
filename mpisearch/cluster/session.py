"""Starting and stopping the workers for one engine: `Session` on rank 0, `serve` on the rest."""

from __future__ import annotations

import contextlib
import functools
import logging
import signal
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from mpisearch.cluster import world
from mpisearch.cluster.master import Master
from mpisearch.cluster.protocol import Link, Seat, Transport
from mpisearch.cluster.tables import HostTable
from mpisearch.cluster.threads import ThreadTransport
from mpisearch.cluster.worker import work
from mpisearch.errors import InputError
from mpisearch.kernel.engines import Engine
from mpisearch.schedule.jobs import Searcher
from mpisearch.schedule.speculative import Speculative

if TYPE_CHECKING:
    from mpi4py import MPI

log = logging.getLogger("mpisearch")


class Setup(NamedTuple):
    engine: Engine
    memory: int | None = None
    dedicated_master: bool = False
    share_bounds: bool = True  # between tables

    def worker_seats(self, table: HostTable) -> list[Seat]:
        return table.seats[1:] if self.dedicated_master and len(table.seats) > 1 else table.seats

    def worker_loop(self, table: HostTable) -> Callable[[Link], None]:
        tables = {seat.table for seat in self.worker_seats(table)}
        other_tables = len(tables) - 1 if self.share_bounds else 0

        def make_searcher(interrupted: Callable[[], bool]) -> Searcher:
            searcher = self.engine.make_searcher(table.memory, other_tables, interrupted)
            table.wait_for_pages()
            return searcher

        return functools.partial(work, make_searcher=make_searcher)


class Dismiss(NamedTuple):
    """No more sessions will come."""


class Session:
    def __init__(self, comm: MPI.Intracomm | None, setup: Setup) -> None:
        self.setup, self._comm = setup, comm
        with self._all_or_nothing():
            if comm is not None:
                _tell_all(comm, setup)
            self._table = HostTable(comm, setup.engine, setup.memory)
            self.table_bytes = self._table.memory.nbytes
            self._compiled = setup.engine.is_compiled()
            self._transport = self._connect()
        self.master = Master(self._transport)

    def _connect(self) -> Transport:
        worker_loop, seats = (
            self.setup.worker_loop(self._table),
            self.setup.worker_seats(self._table),
        )
        if self._comm is None:
            return ThreadTransport(worker_loop, seats[0])
        from mpisearch.cluster.messages import MessageTransport, channel_of

        channel, local = channel_of(self._comm), None
        if seats[0].rank == 0:
            local = ThreadTransport(worker_loop, seats[0], functools.partial(channel.wake, 0))
        return MessageTransport(channel, seats, local)

    def wait_until_ready(self) -> None:
        if not self._compiled:
            log.warning("compiling %s; this happens once", self.setup.engine)
        self.master.wait_until_ready()

    def new_policy(self, *, keep_history: bool = False) -> Speculative:
        separate_tables = len({seat.table for seat in self.master.seats}) > 1
        return Speculative(
            affinity=separate_tables and self.setup.share_bounds, keep_history=keep_history
        )

    def close(self) -> None:
        with self._all_or_nothing():
            self._transport.close()
            self._table.free()

    @contextlib.contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """All ranks take these steps together, so rank 0 cannot leave halfway."""
        with world.abort_on_error(self._comm) if self._comm else contextlib.nullcontext():
            yield


def _tell_all(comm: MPI.Intracomm, message: Setup | Dismiss) -> None:
    from mpisearch.cluster.messages import channel_of

    for rank in range(1, comm.size):
        channel_of(comm).send(rank, message)
    channel_of(comm).flush()


def dismiss(comm: MPI.Intracomm) -> None:
    _tell_all(comm, Dismiss())


def serve(comm: MPI.Intracomm) -> None:
    """Work for rank 0 until it dismisses us."""
    from mpisearch.cluster.messages import MessageLink, channel_of

    link = MessageLink(channel_of(comm))
    with world.abort_on_error(comm), _leaving_signals_to_master():
        while not isinstance(setup := link.receive(wait=True), Dismiss):
            try:
                table = HostTable(comm, setup.engine, setup.memory)
            except InputError:
                continue  # rank 0 reports it
            setup.worker_loop(table)(link)
            link.close()
            table.free()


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

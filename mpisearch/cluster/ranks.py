"""A pool's workers on the ranks of a communicator: `connect` on rank 0, and `serve` on the rest."""

import socket
from collections.abc import Sequence

import numpy as np
from mpi4py import MPI

from mpisearch.cluster.groups.leader import Leader
from mpisearch.cluster.limits import count_cores, my_cores
from mpisearch.cluster.memory import HostMemory, SharedHostMemory, memory_for_tables
from mpisearch.cluster.options import PoolOptions, peers_of
from mpisearch.cluster.protocol import MAILBOXES, MESSAGES, Link, WorkerInfo
from mpisearch.cluster.transports.channel import Channel, MessageChannel
from mpisearch.cluster.transports.messages import (
    ChannelLink,
    ChannelTransport,
    GroupChannelTransport,
)
from mpisearch.cluster.transports.shared import (
    MailboxChannel,
    QueueLink,
    QueueTransport,
    SharedQueue,
    mailbox_bytes,
    queue_layout,
)
from mpisearch.cluster.transports.threads import ThreadTransport
from mpisearch.cluster.worker import Searchers, work
from mpisearch.errors import InputError
from mpisearch.kernel.jit.pages import CACHE_LINE, aligned


class RankResources:
    """A rank's part of a pool: its communicator, its channel and its searchers.

    Making it is collective, and if one rank raises InputError then all do.
    """

    def __init__(self, comm: MPI.Intracomm, options: PoolOptions) -> None:
        if comm.allreduce(MPI.Query_thread(), min) < MPI.THREAD_SERIALIZED:
            raise InputError(
                "MPI was started for calls from the main thread alone, and a solver has threads; "
                'set mpi4py.rc.thread_level to "serialized" or "multiple"'
            )
        comm = self._comm = comm.Dup()  # so that we never see the user's messages
        comm.Set_errhandler(MPI.ERRORS_RETURN)
        host = MPI.Intracomm(comm.Split_type(MPI.COMM_TYPE_SHARED))
        try:
            if options.transport != MESSAGES and host.size < comm.size:
                hosts = comm.allreduce(int(not host.rank))
                comm.Free()
                raise InputError(
                    f"--transport {options.transport} needs shared memory, but the ranks span "
                    f"{hosts} hosts; use --transport {MESSAGES}"
                )
            cores = count_cores(host.allreduce(my_cores(), op=set.union))
            room, table = memory_for_tables(host.size), host.bcast(comm.rank)
            info = WorkerInfo(comm.rank, socket.gethostname(), table, cores, room)
            memory = SharedHostMemory(host) if host.size > 1 else HostMemory()
        finally:
            host.Free()
        self._workers: list[WorkerInfo] = comm.gather(info) or []
        self._searchers = Searchers(comm.rank, memory)
        self._channel: Channel = MessageChannel(comm, by_value=options.classes_by_value)
        self._queue: SharedQueue | None = None
        self._window: MPI.Win | None = None
        self._leaders: list[WorkerInfo] = []
        if options.has_two_levels(comm.size):
            self._workers = self._leaders = comm.bcast(options.leaders(self._workers[1:]))
            return
        if options.dedicated_master:
            del self._workers[:1]
        if options.transport != MESSAGES:
            self._open_shared_transport(mailboxes=options.transport == MAILBOXES)

    def _open_shared_transport(self, *, mailboxes: bool) -> None:
        comm = self._comm
        size = mailbox_bytes(comm.size) if mailboxes else queue_layout(comm.size).itemsize
        self._window = MPI.Win.Allocate_shared(0 if comm.rank else size + CACHE_LINE, comm=comm)
        self._window.Lock_all(MPI.MODE_NOCHECK)  # excludes nobody, but lets Sync serve as a fence
        memory = aligned(np.asarray(self._window.Shared_query(0)[0], np.uint8), size, CACHE_LINE)
        if not comm.rank:
            memory.fill(0)
        if mailboxes:
            self._channel = MailboxChannel(self._channel, comm.rank, memory.data, self._window.Sync)
        else:
            self._queue = SharedQueue(memory, comm.size, self._channel.codec)
            if not comm.rank:
                self._queue.initialize()
        self._window.Sync()
        comm.Barrier()
        self._window.Sync()

    def _work(self, link: Link) -> None:
        rank = self._searchers.rank
        work(QueueLink(link, self._queue, rank) if self._queue else link, self._searchers)

    def serve(self) -> None:
        """Lead a group or work, until the pool is closed. Every rank but 0 calls this."""
        rank = self._comm.rank
        if leader := next((each for each in self._leaders if each.rank == rank), None):
            others = [each.rank for each in self._leaders if each is not leader]
            local = self._local_worker(leader.group)
            transport = GroupChannelTransport(self._channel, leader, others, local)
            Leader(transport, rank, peers_of(leader, self._leaders)).master.serve()
            transport.leave()
        else:
            masters = {info.rank: each.rank for each in self._leaders for info in each.group}
            link = ChannelLink(self._channel, masters.get(rank, 0))
            self._work(link)
            link.close(rank)
        self._free()

    def _local_worker(self, workers: Sequence[WorkerInfo]) -> ThreadTransport | None:
        """Start a worker in a thread, if this master's rank is the first of its workers."""
        if workers[0].rank != self._comm.rank:
            return None
        return ThreadTransport(self._work, workers[0], self._channel.wakeup.wake_self)

    def connect(self) -> ChannelTransport:
        """Make rank 0's transport to the workers. Closing it frees these resources."""
        parts = self._channel, self._workers, self._local_worker(self._workers), self._free
        return QueueTransport(self._queue, *parts) if self._queue else ChannelTransport(*parts)

    def _free(self) -> None:
        if self._window is not None:
            self._window.Unlock_all()
            self._window.Free()
        self._comm.Free()
        self._channel.wakeup.close()
        self._searchers.close()

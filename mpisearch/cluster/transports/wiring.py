"""The three transports, put together from their parts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np
from mpi4py import MPI

from mpisearch.cluster.protocol import MAILBOXES, MESSAGES, Link, Transport, WorkerInfo
from mpisearch.cluster.transports.channel import Channel, channel_of
from mpisearch.cluster.transports.mailboxes import MailboxChannel, mailbox_bytes
from mpisearch.cluster.transports.messages import ChannelLink, ChannelTransport
from mpisearch.cluster.transports.shared_queue import (
    QueueLink,
    QueueTransport,
    SharedQueue,
    queue_layout,
)
from mpisearch.cluster.transports.threads import ThreadTransport
from mpisearch.errors import InputError
from mpisearch.kernel.jit.pages import CACHE_LINE, aligned


class Wiring:
    """Every rank makes and frees one together. All raise InputError if it cannot be had."""

    def __init__(self, comm: MPI.Intracomm, transport: str, workers: Sequence[WorkerInfo]) -> None:
        self._rank = comm.rank
        self._channel: Channel = channel_of(comm)
        self._queue: SharedQueue | None = None
        self._window: MPI.Win | None = None
        if transport == MESSAGES:
            return
        if (hosts := len({info.table for info in workers})) > 1:
            raise InputError(
                f"--transport {transport} needs shared memory, but the ranks span {hosts} hosts; "
                f"use --transport {MESSAGES}"
            )
        mailboxes = transport == MAILBOXES
        size = mailbox_bytes(comm.size) if mailboxes else queue_layout(comm.size).itemsize
        self._window = MPI.Win.Allocate_shared(0 if comm.rank else size + CACHE_LINE, comm=comm)
        self._window.Lock_all(MPI.MODE_NOCHECK)  # excludes nobody, but lets Sync serve as a fence
        memory = aligned(np.asarray(self._window.Shared_query(0)[0], np.uint8), size, CACHE_LINE)
        if not comm.rank:
            memory.fill(0)
        if mailboxes:
            self._channel = MailboxChannel(self._channel, comm.rank, memory.data, self._window.Sync)
        else:
            self._queue = SharedQueue(memory, comm.size)
            if not comm.rank:
                self._queue.initialize()
        self._window.Sync()
        comm.Barrier()
        self._window.Sync()

    def _work(self, worker_loop: Callable[[Link], None], link: Link) -> None:
        worker_loop(QueueLink(link, self._queue, self._rank) if self._queue else link)

    def serve(self, worker_loop: Callable[[Link], None]) -> None:
        link = ChannelLink(self._channel)
        self._work(worker_loop, link)
        link.close(self._rank)

    def connect(
        self, worker_loop: Callable[[Link], None], workers: Sequence[WorkerInfo]
    ) -> Transport:
        local = None
        if workers[0].rank == 0:
            wake_master = functools.partial(self._channel.wake, 0)
            local = ThreadTransport(
                functools.partial(self._work, worker_loop), workers[0], wake_master
            )
        transport = ChannelTransport(self._channel, workers, local)
        return QueueTransport(transport, self._queue) if self._queue else transport

    def free(self) -> None:
        if self._window is not None:
            self._window.Unlock_all()
            self._window.Free()

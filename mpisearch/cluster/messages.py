"""The default transport: pickled MPI messages."""

from __future__ import annotations

import pickle
import time
from collections.abc import Sequence
from typing import Any

from mpi4py import MPI

from mpisearch.cluster.protocol import Cancel, Close, Order, Reply, Seat, naps
from mpisearch.cluster.threads import ThreadTransport
from mpisearch.errors import ClusterError

MASTER_NAP = 0.0005
WORKER_NAP = 0.004
CLOSE_SECONDS = 60  # a worker may be compiling


class Channel:
    """Sends and receives without ever blocking, so a slow rank holds up no other."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm
        self._status = MPI.Status()
        self._sending: list[MPI.Request] = []
        self._arriving: list[tuple[int, MPI.Request, bytearray]] = []

    def send(self, rank: int, message: object) -> None:
        request = self._comm.Isend(pickle.dumps(message, pickle.HIGHEST_PROTOCOL), rank)
        if not request.Test():
            self._sending.append(request)

    def poll(self) -> Any:
        """The next whole message, or None."""
        if self._sending:
            self._sending = [request for request in self._sending if not request.Test()]
        probe, status = self._comm.Improbe, self._status
        # The first probe can miss a message that is already there.
        if header := probe(status=status) or probe(status=status):
            buffer = bytearray(status.Get_count())
            self._arriving.append((status.source, header.Irecv(buffer), buffer))
        unfinished = set()  # each rank's messages are delivered in order
        for index, (source, request, buffer) in enumerate(self._arriving):
            if source not in unfinished and request.Test():
                del self._arriving[index]
                return pickle.loads(buffer)
            unfinished.add(source)
        return None

    def flush(self) -> None:
        pauses = naps(WORKER_NAP)
        while not MPI.Request.Testall(self._sending):
            time.sleep(next(pauses))
        self._sending.clear()


_channels: dict[int, Channel] = {}


def channel_of(comm: MPI.Intracomm) -> Channel:
    """Messages on their way belong to the channel, so a communicator has only one."""
    return _channels.setdefault(comm.handle, Channel(comm))


class MessageLink:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def send(self, reply: Reply) -> None:
        self._channel.send(0, reply)

    def receive(self, *, wait: bool) -> Any:
        message = self._channel.poll()
        if wait:
            pauses = naps(WORKER_NAP)
            while message is None:
                time.sleep(next(pauses))
                message = self._channel.poll()
        return message

    def close(self) -> None:
        self._channel.send(0, Close())
        self._channel.flush()


class MessageTransport:
    def __init__(
        self, channel: Channel, seats: Sequence[Seat], local: ThreadTransport | None
    ) -> None:
        self.seats, self._channel, self._local = seats, channel, local

    def send(self, worker: int, message: Order | Cancel) -> None:
        if rank := self.seats[worker].rank:
            self._channel.send(rank, message)
        elif self._local:
            self._local.send(worker, message)

    def receive(self, timeout: float) -> list[Reply]:
        deadline = self.now() + timeout
        pauses = naps(MASTER_NAP)
        replies = self._nap(0)
        while True:
            if (reply := self._channel.poll()) is not None:
                replies.append(reply)
            if replies or self.now() >= deadline:
                return replies
            replies = self._nap(next(pauses))

    def _nap(self, seconds: float) -> list[Reply]:
        """The local worker's reply ends a nap at once."""
        if self._local:
            return self._local.receive(seconds)
        if seconds:
            time.sleep(seconds)
        return []

    def now(self) -> float:
        return time.time()

    def close(self) -> None:
        """Each worker echoes Close after its last reply, so nothing is left on the way."""
        ranks = [seat.rank for seat in self.seats if seat.rank]
        for rank in ranks:
            self._channel.send(rank, Close())
        if self._local:
            self._local.close()
        deadline, pauses, waiting = self.now() + CLOSE_SECONDS, naps(WORKER_NAP), len(ranks)
        while waiting:
            message = self._channel.poll()
            waiting -= isinstance(message, Close)
            if self.now() > deadline:
                raise ClusterError(f"{waiting} of the workers did not stop")
            if message is None:
                time.sleep(next(pauses))

"""The default transport: pickled MPI messages."""

from __future__ import annotations

import pickle
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mpi4py import MPI

from mpisearch.cluster.bell import Bell
from mpisearch.cluster.protocol import Cancel, Close, Order, Reply, Seat
from mpisearch.cluster.threads import ThreadTransport
from mpisearch.errors import ClusterError

BELL_NAP = 0.01  # when whoever we wait for can ring
SHORTEST_NAP = 20e-6
MASTER_NAP, WORKER_NAP = 0.0005, 0.004  # the longest, when they cannot
CLOSE_SECONDS = 60  # a worker may be compiling


class Channel:
    """Sends and receives without ever blocking, so a slow rank holds up no other."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        """All ranks make theirs together."""
        self._comm = comm
        self._status = MPI.Status()
        self._sending: list[MPI.Request] = []
        self._arriving: list[tuple[int, MPI.Request, bytearray]] = []
        self._bell = Bell()
        host = comm.Split_type(MPI.COMM_TYPE_SHARED)
        neighbours = host.allgather((comm.rank, self._bell.address))
        host.Free()
        self._bells: dict[int, bytes] = {rank: bell for rank, bell in neighbours if bell}

    def wake(self, rank: int) -> None:
        if address := self._bells.get(rank):
            self._bell.ring(address)

    def send(self, rank: int, message: object) -> None:
        request = self._comm.Isend(pickle.dumps(message, pickle.HIGHEST_PROTOCOL), rank)
        if not request.Test():
            self._sending.append(request)
        self.wake(rank)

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

    def can_ring(self, ranks: Iterable[int]) -> bool:
        return all(rank in self._bells for rank in ranks)

    def naps(self, longest: float, *, rung: bool = False) -> Iterator[None]:
        """Each step sleeps, for longer the longer we have waited."""
        waited = 0.0
        while True:
            # A message that is partly sent needs both sides to keep calling MPI.
            if rung and not self._sending and not self._arriving:
                self._bell.sleep(BELL_NAP)
            else:
                nap = min(longest, SHORTEST_NAP + waited / 8)
                waited += nap
                time.sleep(nap)
            yield

    def flush(self) -> None:
        naps = self.naps(WORKER_NAP)
        while not MPI.Request.Testall(self._sending):
            next(naps)
        self._sending.clear()


_channels: dict[int, Channel] = {}


def channel_of(comm: MPI.Intracomm) -> Channel:
    """Messages on their way belong to the channel, so a communicator has only one."""
    if comm.handle not in _channels:
        _channels[comm.handle] = Channel(comm)
    return _channels[comm.handle]


class MessageLink:
    def __init__(self, channel: Channel) -> None:
        self._channel, self._rung = channel, channel.can_ring([0])

    def send(self, reply: Reply) -> None:
        self._channel.send(0, reply)

    def receive(self, *, wait: bool) -> Any:
        message = self._channel.poll()
        if wait:
            naps = self._channel.naps(WORKER_NAP, rung=self._rung)
            while message is None:
                next(naps)
                message = self._channel.poll()
        return message

    def now(self) -> float:
        return time.time()

    def close(self) -> None:
        self._channel.send(0, Close())
        self._channel.flush()


class MessageTransport:
    def __init__(
        self, channel: Channel, seats: Sequence[Seat], local: ThreadTransport | None
    ) -> None:
        self.seats, self._channel, self._local = seats, channel, local
        self.waited = 0.0
        self._rung = channel.can_ring(seat.rank for seat in seats)

    def send(self, worker: int, message: Order | Cancel) -> None:
        if rank := self.seats[worker].rank:
            self._channel.send(rank, message)
        elif self._local:
            self._local.send(worker, message)

    def receive(self, timeout: float) -> list[Reply]:
        start = awake = self.now()
        naps = self._channel.naps(MASTER_NAP, rung=self._rung)
        while True:
            replies = self._local.receive(0) if self._local else []
            if (reply := self._channel.poll()) is not None:
                replies.append(reply)
            if replies or awake >= start + timeout:
                self.waited += awake - start
                return replies
            next(naps)
            awake = self.now()

    def now(self) -> float:
        return time.time()

    def close(self) -> None:
        """Each worker echoes Close after its last reply, so nothing is left on the way."""
        ranks = [seat.rank for seat in self.seats if seat.rank]
        for rank in ranks:
            self._channel.send(rank, Close())
        if self._local:
            self._local.close()
        deadline, waiting = self.now() + CLOSE_SECONDS, len(ranks)
        naps = self._channel.naps(WORKER_NAP)
        while waiting:
            message = self._channel.poll()
            waiting -= isinstance(message, Close)
            if self.now() > deadline:
                raise ClusterError(f"{waiting} of the workers did not stop")
            if message is None:
                next(naps)

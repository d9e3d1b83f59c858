"""Sending objects between ranks without blocking, so that a slow rank holds up no other."""

import contextlib
import select
import socket
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from mpi4py import MPI

from mpisearch.cluster.meter import SENT
from mpisearch.cluster.transports.codec import Codec
from mpisearch.errors import ClusterError

SHORTEST_SLEEP = 20e-6
MASTER_SLEEP, WORKER_SLEEP = 0.0005, 0.004  # the longest, when no wake-up will come
WAKEUP_SLEEP = 0.01  # when whoever we wait for can wake us
# Where MPI has no such errors, as in Intel's, mpi4py gives them the number of ERR_UNKNOWN.
_RANK_DIED = {MPI.ERR_PROC_FAILED, MPI.ERR_PROC_FAILED_PENDING} - {MPI.ERR_UNKNOWN}


def back_off(longest: float) -> Iterator[None]:
    """Sleep at each step, for longer the longer we have waited."""
    waited = 0.0
    while True:
        pause = min(longest, SHORTEST_SLEEP + waited / 8)
        waited += pause
        time.sleep(pause)
        yield


class Wakeup:
    """Wakes a sleeping rank on the same host. MPI cannot, since its waits spin.

    A wake-up carries nothing and may be lost, so sleepers still poll now and then.
    """

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)
        self.address: bytes | None = None
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                self._socket.bind("")  # Linux picks a name, and leaves no file behind
                self.address = self._socket.getsockname()

    def wake(self, address: bytes) -> None:
        try:  # noqa: SIM105 (this runs for every message, and suppress is slower)
            self._socket.sendto(b"", address)
        except OSError:
            pass  # a full queue will wake its owner anyway

    def wake_self(self) -> None:
        """Wake this rank, from another of its threads."""
        if self.address:
            self.wake(self.address)

    def close(self) -> None:
        self._socket.close()

    def sleep(self, seconds: float) -> None:
        """Sleep until the next wake-up, or not at all if one has come meanwhile."""
        if self._poller.poll(seconds * 1000):
            with contextlib.suppress(BlockingIOError):
                while True:
                    self._socket.recv(1)


class Channel(ABC):
    """A rank's line to the others. `neighbours` has the wake-up addresses of its host's ranks."""

    def __init__(self, wakeup: Wakeup, neighbours: dict[int, bytes], codec: Codec) -> None:
        self.wakeup, self.neighbours, self.codec = wakeup, neighbours, codec

    @abstractmethod
    def _send(self, rank: int, data: bytes) -> None: ...

    def send(self, rank: int, message: object) -> None:
        data = self.codec.encode(message)
        SENT.messages += 1  # as `count` does, without the cost of a call for every job
        SENT.message_bytes += len(data)
        self._send(rank, data)

    def send_to_all(self, ranks: Iterable[int], message: object) -> None:
        data = self.codec.encode(message)
        for rank in ranks:
            SENT.count(data)
            self._send(rank, data)

    def receive(self, longest_sleep: float, sender: int = 0) -> Any:
        """Wait for the next message, which is expected from the rank `sender`."""
        sleeps = self.sleeps(longest_sleep, woken=self.can_wake([sender]))
        while (message := self.poll()) is None:
            next(sleeps)
        return message

    @abstractmethod
    def poll(self) -> Any:
        """The next whole message, or None."""

    @abstractmethod
    def move_on(self) -> bool:
        """Make progress on the messages that are partly sent, and say whether any is left."""

    def is_receiving(self) -> bool:
        return False

    def backed_up(self) -> set[int]:
        """The ranks that have not taken all that they were sent."""
        return set()

    def wake(self, rank: int) -> None:
        if address := self.neighbours.get(rank):
            self.wakeup.wake(address)

    def can_wake(self, ranks: Iterable[int]) -> bool:
        return all(rank in self.neighbours for rank in ranks)

    def sleeps(
        self, longest: float, *, woken: bool = False, timeout: float = WAKEUP_SLEEP
    ) -> Iterator[None]:
        """Sleep at each step: until a wake-up if we will be `woken`, and else by `back_off`."""
        short_sleeps = back_off(longest)
        while True:
            # A message that is partly sent needs both sides to keep at it.
            if woken and not self.move_on() and not self.is_receiving():
                self.wakeup.sleep(min(timeout, WAKEUP_SLEEP))
            else:
                next(short_sleeps)
            yield

    def flush(self) -> None:
        sleeps = back_off(WORKER_SLEEP)
        while self.move_on():
            next(sleeps)


class MessageChannel(Channel):
    """A channel that sends pickles as MPI messages."""

    def __init__(self, comm: MPI.Intracomm, *, by_value: bool = False) -> None:
        """Open the channel, on which the ranks of a host can wake each other. Collective."""
        self._comm = comm
        self._status = MPI.Status()
        self._sending: list[tuple[int, MPI.Request]] = []
        self._arriving: list[tuple[int, MPI.Request, bytearray]] = []
        wakeup, host = Wakeup(), comm.Split_type(MPI.COMM_TYPE_SHARED)
        addresses = host.allgather((comm.rank, wakeup.address))
        host.Free()
        neighbours = {rank: address for rank, address in addresses if address}
        super().__init__(wakeup, neighbours, Codec(by_value=by_value))

    def _send(self, rank: int, data: bytes) -> None:
        try:
            request = self._comm.Isend(data, rank)
            if not request.Test():
                self._sending.append((rank, request))
        except MPI.Exception as error:
            self._survive(error)
        self.wake(rank)

    def move_on(self) -> bool:
        if self._sending:
            self._sending = [each for each in self._sending if self._test(each[1]) is False]
        return bool(self._sending)

    def is_receiving(self) -> bool:
        return bool(self._arriving)

    def backed_up(self) -> set[int]:
        return {rank for rank, _ in self._sending}

    def poll(self) -> Any:
        self.move_on()
        probe, status = self._comm.Improbe, self._status
        try:
            # The first probe can miss a message that is already there.
            if header := probe(status=status) or probe(status=status):
                buffer = bytearray(status.Get_count())
                self._arriving.append((status.source, header.Irecv(buffer), buffer))
        except MPI.Exception as error:
            self._survive(error)
        unfinished = set()  # each rank's messages are delivered in order
        for index, (source, request, buffer) in enumerate(self._arriving):
            if source not in unfinished and (whole := self._test(request)) is not False:
                del self._arriving[index]
                return self.codec.decode(buffer) if whole else None
            unfinished.add(source)
        return None

    def _test(self, request: MPI.Request) -> bool | None:
        """Whether a request is complete, or None if the other rank has died."""
        try:
            return request.Test()
        except MPI.Exception as error:
            self._survive(error)
            return None

    def _survive(self, error: MPI.Exception) -> None:
        """Raise an MPI error, unless it reports a dead worker, which then counts as silent."""
        if error.Get_error_class() not in _RANK_DIED:
            raise error
        self._comm.Ack_failed()
        if 0 in self._comm.Get_failed().Translate_ranks(None, self._comm.group):
            raise ClusterError("the master has died") from None

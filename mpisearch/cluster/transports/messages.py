"""The master's and a worker's ends of a `Channel`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from mpisearch.cluster.protocol import Close, Instruction, Report, Seat
from mpisearch.cluster.transports.channel import Channel
from mpisearch.cluster.transports.threads import ThreadTransport
from mpisearch.cluster.transports.wakeup import MASTER_NAP, WORKER_NAP, back_off


class ChannelLink:
    def __init__(self, channel: Channel) -> None:
        self._channel, self._rung = channel, channel.can_ring([0])

    def send(self, report: Report) -> None:
        self._channel.send(0, report)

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

    def close(self, rank: int) -> None:
        self._channel.send(0, Close(rank))
        self._channel.flush()


class ChannelTransport:
    """Rank 0's own worker, if it has one, is `local`."""

    def __init__(
        self, channel: Channel, seats: Sequence[Seat], local: ThreadTransport | None
    ) -> None:
        self.seats, self._channel, self._local = seats, channel, local
        self.waited = 0.0
        self._rung = channel.can_ring(seat.rank for seat in seats)
        self._unstopped: set[int] | None = None

    def send(self, worker: int, message: Instruction) -> None:
        if rank := self.seats[worker].rank:
            self._channel.send(rank, message)
        elif self._local:
            self._local.send(worker, message)

    def receive(self, timeout: float) -> list[Report]:
        start = awake = self.now()
        naps = self._channel.naps(MASTER_NAP, rung=self._rung, timeout=timeout)
        while True:
            reports = self._local.receive(0) if self._local else []
            while (report := self._channel.poll()) is not None:
                reports.append(report)
            if reports or awake >= start + timeout:
                self.waited += awake - start
                return reports
            next(naps)
            awake = self.now()

    def now(self) -> float:
        return time.time()

    def close(self, patience: float) -> list[int]:
        """Each worker echoes Close after its last reply, so nothing is left on the way."""
        if self._unstopped is None:
            self._unstopped = {seat.rank for seat in self.seats if seat.rank}
            for rank in self._unstopped:
                self._channel.send(rank, Close())
            if self._local:
                self._local.close(patience)
        deadline, naps = self.now() + patience, back_off(WORKER_NAP)
        while self._unstopped:
            if isinstance(message := self._channel.poll(), Close):
                self._unstopped.remove(message.rank)
            elif message is None:
                if self.now() > deadline:
                    break
                next(naps)
        return sorted(self._unstopped)

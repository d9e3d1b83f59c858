"""The master's and a worker's ends of a `Channel`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from mpisearch.cluster.protocol import Close, Instruction, Report, WorkerInfo
from mpisearch.cluster.transports.channel import Channel
from mpisearch.cluster.transports.threads import ThreadTransport
from mpisearch.cluster.transports.wakeup import MASTER_SLEEP, WORKER_SLEEP, back_off


class ChannelLink:
    def __init__(self, channel: Channel) -> None:
        self._channel, self._woken = channel, channel.can_wake([0])

    def send(self, report: Report) -> None:
        self._channel.send(0, report)

    def receive(self, *, wait: bool) -> Any:
        message = self._channel.poll()
        if wait:
            sleeps = self._channel.sleeps(WORKER_SLEEP, woken=self._woken)
            while message is None:
                next(sleeps)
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
        self, channel: Channel, workers: Sequence[WorkerInfo], local: ThreadTransport | None
    ) -> None:
        self.workers, self._channel, self._local = workers, channel, local
        self.waited = 0.0
        self._woken = channel.can_wake(info.rank for info in workers)
        self._unstopped: set[int] | None = None

    def send(self, worker: int, message: Instruction) -> None:
        if rank := self.workers[worker].rank:
            self._channel.send(rank, message)
        elif self._local:
            self._local.send(worker, message)

    def receive(self, timeout: float) -> list[Report]:
        start = awake = self.now()
        sleeps = self._channel.sleeps(MASTER_SLEEP, woken=self._woken, timeout=timeout)
        while True:
            reports = self._local.receive(0) if self._local else []
            while (report := self._channel.poll()) is not None:
                reports.append(report)
            if reports or awake >= start + timeout:
                self.waited += awake - start
                return reports
            next(sleeps)
            awake = self.now()

    def now(self) -> float:
        return time.time()

    def close(self, patience: float) -> list[int]:
        """Each worker echoes Close after its last reply, so nothing is left on the way."""
        if self._unstopped is None:
            self._unstopped = {info.rank for info in self.workers if info.rank}
            for rank in self._unstopped:
                self._channel.send(rank, Close())
            if self._local:
                self._local.close(patience)
        deadline, sleeps = self.now() + patience, back_off(WORKER_SLEEP)
        while self._unstopped:
            if isinstance(message := self._channel.poll(), Close):
                self._unstopped.remove(message.rank)
            elif message is None:
                if self.now() > deadline:
                    break
                next(sleeps)
        return sorted(self._unstopped)

"""The master's and a worker's ends of a `Channel`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mpisearch.cluster.protocol import (
    Close,
    Instruction,
    Link,
    Report,
    Transport,
    WorkerInfo,
    now,
)
from mpisearch.cluster.transports.channel import Channel
from mpisearch.cluster.transports.threads import ThreadTransport
from mpisearch.cluster.transports.wakeup import MASTER_SLEEP, WORKER_SLEEP, back_off


class ChannelLink(Link):
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def send(self, report: Report) -> None:
        self._channel.send(0, report)

    def receive(self, *, wait: bool) -> Any:
        return self._channel.receive(WORKER_SLEEP) if wait else self._channel.poll()

    def close(self, rank: int) -> None:
        self._channel.send(0, Close(rank))
        self._channel.flush()


class ChannelTransport(Transport):
    """Rank 0's own worker, if it has one, is `local`. `free` is called once all have stopped."""

    def __init__(
        self,
        channel: Channel,
        workers: Sequence[WorkerInfo],
        local: ThreadTransport | None,
        free: Callable[[], None],
    ) -> None:
        self.workers, self._channel, self._local, self._free = workers, channel, local, free
        self.waited = 0.0
        self._ranks = [info.rank for info in workers if info.rank]
        self._woken, self._wanted = channel.can_wake([0, *self._ranks]), False
        self._unstopped: set[int] | None = None

    def send(self, worker: int, message: Instruction) -> None:
        if rank := self.workers[worker].rank:
            self._channel.send(rank, message)
        elif self._local:
            self._local.send(worker, message)

    def broadcast(self, message: Instruction) -> None:
        self._channel.send_to_all(self._ranks, message)
        if self._local:
            self._local.send(0, message)

    def receive(self, timeout: float) -> list[Report]:
        start = awake = now()
        sleeps = self._channel.sleeps(MASTER_SLEEP, woken=self._woken, timeout=timeout)
        while True:
            reports = self._local.receive(0) if self._local else []
            while (report := self._channel.poll()) is not None:
                reports.append(report)
            if reports or self._wanted or awake >= start + timeout:
                self.waited += awake - start
                self._wanted = False
                return reports
            next(sleeps)
            awake = now()

    def wake(self) -> None:
        self._wanted = True
        self._channel.wakeup.wake_self()

    def close(self, patience: float) -> list[int]:
        """Each worker echoes Close after its last reply, so nothing is left on the way."""
        if self._unstopped is None:
            self._unstopped = set(self._ranks)
            self._channel.send_to_all(self._ranks, Close())
            if self._local:
                self._local.close(patience)
        deadline, sleeps = now() + patience, back_off(WORKER_SLEEP)
        while self._unstopped:
            if isinstance(message := self._channel.poll(), Close):
                self._unstopped.remove(message.rank)
                if not self._unstopped:
                    self._free()
            elif message is None:
                if now() > deadline:
                    break
                next(sleeps)
        return sorted(self._unstopped)

"""The master's and a worker's ends of a `Channel`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from mpisearch.cluster.groups.protocol import Entries, GroupTransport
from mpisearch.cluster.protocol import Close, Instruction, Link, Report, Transport, WorkerInfo, now
from mpisearch.cluster.transports.channel import MASTER_SLEEP, WORKER_SLEEP, Channel, back_off
from mpisearch.cluster.transports.threads import ThreadTransport


class ChannelLink(Link):
    """A worker's end. `master` is the rank that gives it jobs."""

    def __init__(self, channel: Channel, master: int) -> None:
        self._channel, self._master = channel, master

    def send(self, report: Report) -> None:
        self._channel.send(self._master, report)

    def receive(self, *, wait: bool) -> Any:
        return self._channel.receive(WORKER_SLEEP, self._master) if wait else self._channel.poll()

    def close(self, rank: int) -> None:
        self._channel.send(self._master, Close(rank))
        self._channel.flush()


class ChannelTransport(Transport):
    """The master's end.

    Its own worker, if it has one, is `local` and comes first. `free` is called once all stop.
    """

    def __init__(
        self,
        channel: Channel,
        workers: Sequence[WorkerInfo],
        local: ThreadTransport | None,
        free: Callable[[], None],
    ) -> None:
        self.workers, self._channel, self._local, self._free = workers, channel, local, free
        self.waited = 0.0
        self._ranks = [info.rank for info in workers[bool(local) :]]
        self._woken, self._wanted = channel.can_wake([0, *self._ranks]), False
        self._stopped: set[int] = set()
        self._closing = False
        self.missing: list[int] | None = None  # once it is closed: the ranks that have not stopped

    def send(self, worker: int, message: object) -> None:
        if self._local and not worker:
            self._local.send(worker, message)
        else:
            self._channel.send(self.workers[worker].rank, message)

    def broadcast(self, message: Instruction) -> None:
        self._channel.send_to_all(self._ranks, message)
        if self._local:
            self._local.send(0, message)

    def receive(self, timeout: float) -> list[Any]:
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
        """Stop the workers. Each echoes Close after its last reply, so none is left on the way."""
        if not self._closing:
            self._closing = True
            self._channel.send_to_all(self._ranks, Close())
            if self._local:
                self._local.close(patience)
        missing = self._wait_for_close(self._ranks, patience)
        if not missing and self.missing != []:
            self._free()
        self.missing = missing
        return missing

    def _wait_for_close(self, ranks: Sequence[int], patience: float) -> list[int]:
        deadline, sleeps = now() + patience, back_off(WORKER_SLEEP)
        missing = set(ranks) - self._stopped
        while missing:
            if isinstance(message := self._channel.poll(), Close):
                self._stopped.add(message.rank)
                missing.discard(message.rank)
            elif message is None:
                if now() > deadline:
                    break
                next(sleeps)
        return sorted(missing)


class GroupChannelTransport(ChannelTransport, GroupTransport):
    """A leader's end, which also reaches rank 0 and the other leaders."""

    def __init__(
        self,
        channel: Channel,
        leader: WorkerInfo,
        other_leaders: Sequence[int],
        local: ThreadTransport | None,
    ) -> None:
        super().__init__(channel, leader.group, local, free=lambda: None)
        self._rank, self._other_leaders = leader.rank, other_leaders

    def send_up(self, report: object) -> None:
        self._channel.send(0, report)

    def offer(self, ranks: Sequence[int], entries: Entries) -> None:
        backed_up = self._channel.backed_up()
        self._channel.send_to_all((rank for rank in ranks if rank not in backed_up), entries)

    def receive(self, timeout: float) -> list[Report]:
        """Receive reports, and note the other leaders that were told to close before us."""
        reports = []
        for report in super().receive(timeout):
            if isinstance(report, Close) and report.rank:
                self._stopped.add(report.rank)
            else:
                reports.append(report)
        return reports

    def leave(self) -> None:
        """Stop the group, and take in the last entries, so that no message is left on the way."""
        self.close(math.inf)
        self._channel.send_to_all([0, *self._other_leaders], Close(self._rank))
        self._wait_for_close(self._other_leaders, math.inf)
        self._channel.flush()

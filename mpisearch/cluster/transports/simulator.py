"""A transport that runs any number of real workers on one core, on a virtual clock.

Each worker is a thread in the real worker loop. Only one thread runs at a time: the one whose
virtual clock is earliest, until it next looks at its messages. So table writes and cancellations
land in the order they would on a machine with a core for each worker.
"""

from __future__ import annotations

import heapq
import itertools
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mpisearch.cluster.host_table import HostMemory, HostTable
from mpisearch.cluster.protocol import (
    Close,
    Instruction,
    Link,
    Order,
    Reply,
    Report,
    Transport,
    WorkerInfo,
)
from mpisearch.cluster.room import room_for_tables
from mpisearch.cluster.searchers import Searchers
from mpisearch.cluster.worker import work
from mpisearch.kernel.jit.pages import private_memory

ENTRY_BYTES = 16  # taking in one exported entry is charged as one node


class Costs(NamedTuple):
    """In seconds."""

    node: float
    master: float  # for each job: half for its order, and half for its reply
    notice: float  # the master's, to cancel or hurry a job
    latency: float  # from sending a message to acting on it


class _VirtualMemory(HostMemory):
    """One host's. Its pages are supplied only as they are used."""

    def __init__(self) -> None:
        self._tables: dict[int, np.ndarray] = {}

    def new_table(self, offset: int, size: int) -> HostTable:
        if offset not in self._tables:
            self._tables[offset] = private_memory(size)
        return HostTable(self._tables[offset], lambda: None, lambda: None)


class _InstantSearchers(Searchers):
    def _in_turn(self, action: Callable[[], None]) -> None:
        action()


class _VirtualWorker(Link):
    def __init__(self, network: VirtualTransport, searchers: Searchers) -> None:
        self._network, self._searchers = network, searchers
        self.inbox: deque[tuple[float, Any]] = deque()  # with arrival times
        self.idle = False
        self.turn = threading.Semaphore(0)
        self._clock, self._nodes_charged = 0.0, 0

    def run(self) -> None:
        self.turn.acquire()
        try:
            work(self, self._searchers)
        except Exception as error:
            self._network.failure = error
        self._network.turn.release()

    def now(self) -> float:
        nodes, self._nodes_charged = self._nodes_charged, self._searchers.nodes
        self._clock += max(self._nodes_charged - nodes, 0) * self._network.costs.node
        return self._clock

    def send(self, report: Report) -> None:
        self._network.schedule(self.now() + self._network.costs.latency, report)

    def _pause(self, until: float | None) -> None:
        self.idle = until is None
        if until is not None:
            self._network.schedule(until, self)
        self._network.turn.release()
        self.turn.acquire()

    def receive(self, *, wait: bool) -> Any:
        self._pause(self.now())
        if wait:
            self._pause(max(self._clock, self.inbox[0][0]) if self.inbox else None)
            self._clock = max(self._clock, self.inbox[0][0])
        if not self.inbox or self.inbox[0][0] > self._clock:
            return None
        message = self.inbox.popleft()[1]
        if isinstance(message, Order):
            entries = sum(map(len, message.entries)) / ENTRY_BYTES
            self._clock += (len(message.proven) + entries) * self._network.costs.node
        return message


class VirtualTransport(Transport):
    def __init__(self, costs: Costs, *, workers: int, hosts: int) -> None:
        self.costs = costs
        self.turn = threading.Semaphore(0)
        self.failure: Exception | None = None
        homes = [rank * hosts // workers for rank in range(workers)]
        room = room_for_tables(1)
        room = room._replace(
            size=room.size // hosts, place=f"each of {hosts} shares of {room.place}"
        )
        self.workers: Sequence[WorkerInfo] = [
            WorkerInfo(rank, f"simulated-{home}", home, workers, room)
            for rank, home in enumerate(homes)
        ]
        self._clock = self.waited = 0.0
        self._events: list[tuple[float, int, Report | _VirtualWorker]] = []
        self._order = itertools.count()
        memories = {home: _VirtualMemory() for home in homes}
        self._workers = [
            _VirtualWorker(self, _InstantSearchers(rank, memories[home]))
            for rank, home in enumerate(homes)
        ]
        for worker in self._workers:
            threading.Thread(target=worker.run, daemon=True).start()
            self.schedule(0.0, worker)

    def schedule(self, time: float, event: Report | _VirtualWorker) -> None:
        heapq.heappush(self._events, (time, next(self._order), event))

    def send(self, worker: int, message: Instruction | Close) -> None:
        self._clock += self.costs.master / 2 if isinstance(message, Order) else self.costs.notice
        receiver, arrival = self._workers[worker], self._clock + self.costs.latency
        receiver.inbox.append((arrival, message))
        if receiver.idle:
            receiver.idle = False
            self.schedule(arrival, receiver)

    def receive(self, timeout: float) -> list[Report]:
        deadline, reports = self._clock + timeout, []
        while self._events and self._events[0][0] <= deadline:
            time, _, event = heapq.heappop(self._events)
            if isinstance(event, _VirtualWorker):
                event.turn.release()
                self.turn.acquire()
                if self.failure is not None:
                    raise self.failure
            else:
                self._wait_until(time)
                deadline = self._clock
                reports.append(event)
        self._wait_until(deadline)
        self._clock += sum(isinstance(each, Reply) for each in reports) * self.costs.master / 2
        return reports

    def _wait_until(self, time: float) -> None:
        if time > self._clock:
            self.waited += time - self._clock
            self._clock = time

    def wake(self) -> None:
        pass  # it never waits in real time

    def now(self) -> float:
        return self._clock

    def close(self, patience: float) -> list[int]:
        for worker in range(len(self._workers)):
            self.send(worker, Close())
        while self._events:
            self.receive(1.0)
        return []

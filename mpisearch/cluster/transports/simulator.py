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

from mpisearch.cluster.protocol import Close, Instruction, Order, Reply, Report, WorkerInfo
from mpisearch.cluster.worker import work
from mpisearch.contracts import Searcher
from mpisearch.kernel.engines import Engine
from mpisearch.kernel.jit.pages import private_memory

ENTRY_BYTES = 16  # taking in one exported entry is charged as one node


class Costs(NamedTuple):
    """In seconds."""

    node: float
    master: float  # for each job: half for its order, and half for its reply
    notice: float  # the master's, to cancel or hurry a job
    latency: float  # from sending a message to acting on it


class _VirtualWorker:
    """A `Link`."""

    def __init__(self, network: VirtualTransport) -> None:
        self._network = network
        self.inbox: deque[tuple[float, Any]] = deque()  # with arrival times
        self.idle = False
        self.turn = threading.Semaphore(0)
        self._searcher: Searcher | None = None
        self._clock, self._nodes_charged = 0.0, 0

    def run(self, rank: int, engine: Engine, table: np.ndarray, other_tables: int) -> None:
        def make_searcher(interrupted: Callable[[], bool]) -> Searcher:
            self._searcher = engine.make_searcher(table, other_tables, interrupted)
            return self._searcher

        self.turn.acquire()
        try:
            work(self, rank, make_searcher)
        except Exception as error:
            self._network.failure = error
        self._network.turn.release()

    def now(self) -> float:
        if self._searcher is not None:
            nodes, self._nodes_charged = self._nodes_charged, self._searcher.nodes
            self._clock += (self._nodes_charged - nodes) * self._network.costs.node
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


class VirtualTransport:
    def __init__(
        self,
        engine: Engine,
        costs: Costs,
        *,
        workers: int,
        hosts: int,
        table_bytes: int,
        share_bounds: bool = True,
    ) -> None:
        self.costs = costs
        self.turn = threading.Semaphore(0)
        self.failure: Exception | None = None
        homes = [rank * hosts // workers for rank in range(workers)]
        self.workers: Sequence[WorkerInfo] = [
            WorkerInfo(rank, f"simulated-{home}", home, workers) for rank, home in enumerate(homes)
        ]
        self._clock = self.waited = 0.0
        self._events: list[tuple[float, int, Report | _VirtualWorker]] = []
        self._order = itertools.count()
        self._workers = [_VirtualWorker(self) for _ in homes]

        tables = {home: private_memory(table_bytes) for home in set(homes)}
        other_tables = len(tables) - 1 if share_bounds else 0
        for worker, info in zip(self._workers, self.workers, strict=True):
            arguments = info.rank, engine, tables[info.table], other_tables
            threading.Thread(target=worker.run, args=arguments, daemon=True).start()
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

    def now(self) -> float:
        return self._clock

    def close(self, patience: float) -> list[int]:
        for worker in range(len(self._workers)):
            self.send(worker, Close())
        while self._events:
            self.receive(1.0)
        return []

"""A transport that runs the real workers and leaders, any number of them, in virtual time.

Ranks are threads that take turns on one core. Only the one whose clock is earliest runs, until it
next looks at its messages, so table writes and cancellations land in the order that they would on a
machine with a core for each rank.

A worker is charged for its nodes, its jobs and the bounds that it takes in. A master is charged the
processor time that it really takes, so its top tree costs what it would on a cluster.
"""

from __future__ import annotations

import functools
import heapq
import itertools
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mpisearch.cluster.groups.leader import Leader
from mpisearch.cluster.groups.protocol import Entries, GroupTransport
from mpisearch.cluster.memory import HostMemory, HostTable, memory_for_tables
from mpisearch.cluster.meter import Clocks, Traffic
from mpisearch.cluster.options import PoolOptions, leading, peers_of
from mpisearch.cluster.protocol import (
    Close,
    Link,
    MemoryLimit,
    Order,
    Report,
    Transport,
    WorkerInfo,
)
from mpisearch.cluster.transports.codec import Codec
from mpisearch.cluster.worker import Searchers, work
from mpisearch.kernel.jit.pages import private_memory

# What a message takes between hosts, beyond what it takes within one. These two are assumed.
NETWORK_SECONDS, NETWORK_BYTES_PER_SECOND = 100e-6, 1e9
# Taking in an exported entry of 16 bytes takes two fifths as long as a node: 170 ns against 420 ns.
ENTRY_BYTES_A_NODE = 40
_CODEC = Codec()


class Network:
    def __init__(self, latency: float) -> None:
        self.latency = latency
        self.ranks: dict[int, VirtualRank] = {}
        self.failure: Exception | None = None
        self.order = itertools.count()
        self._turns: list[tuple[float, int, VirtualRank]] = []

    def schedule(self, rank: VirtualRank, time: float) -> None:
        if time < rank.next_turn:
            rank.next_turn = time
            heapq.heappush(self._turns, (time, next(self.order), rank))

    def next_rank(self) -> VirtualRank:
        """The rank whose turn is earliest, or rank 0 if none has a turn or one has failed."""
        while self._turns and self.failure is None:
            time, _, rank = heapq.heappop(self._turns)
            if time == rank.next_turn:  # or else a message has brought its turn forward
                rank.waited += max(time - rank.clock, 0.0)
                rank.clock, rank.next_turn = max(rank.clock, time), math.inf
                return rank
        return self.ranks[0]


class VirtualRank:
    """A simulated rank. Rank 0 runs in the caller's thread, and the others only while it waits."""

    def __init__(self, network: Network, rank: int, host: int) -> None:
        self.network, self.host = network, host
        self.clock, self.next_turn = 0.0, math.inf
        self.waited, self.traffic = 0.0, Traffic()
        self._inbox: list[tuple[float, int, bytes]] = []
        self._last_arrival: dict[int, float] = {}  # of our messages, at each rank
        self._listening = False
        self._turn = threading.Lock()
        self._turn.acquire()
        network.ranks[rank] = self

    def start(self, program: Callable[[], None]) -> None:
        def run() -> None:
            self._turn.acquire()
            try:
                program()
            except Exception as error:
                self.network.failure = error
            self.network.next_rank()._turn.release()

        threading.Thread(target=run, daemon=True).start()
        self.network.schedule(self, 0.0)

    def post(self, rank: int, data: bytes) -> None:
        network, receiver = self.network, self.network.ranks[rank]
        self.traffic.count(data)
        arrival = self.clock + network.latency
        if receiver.host != self.host:
            arrival += NETWORK_SECONDS + len(data) / NETWORK_BYTES_PER_SECOND
        arrival = self._last_arrival[rank] = max(arrival, self._last_arrival.get(rank, 0.0))
        heapq.heappush(receiver._inbox, (arrival, next(network.order), data))
        if receiver._listening:
            network.schedule(receiver, arrival)

    def wait(self, timeout: float) -> None:
        """Wait for a message. Even with no timeout, ranks with earlier clocks go first."""
        first = self._inbox[0][0] if self._inbox else math.inf
        self.network.schedule(self, max(self.clock, min(first, self.clock + timeout)))
        self._listening = first > self.clock and timeout > 0
        if (other := self.network.next_rank()) is not self:
            other._turn.release()
            self._turn.acquire()
        self._listening = False
        if self.network.failure is not None:
            raise self.network.failure

    def take(self) -> bytes | None:
        arrived = self._inbox and self._inbox[0][0] <= self.clock
        return heapq.heappop(self._inbox)[2] if arrived else None


class Costs(NamedTuple):
    """What the simulator charges, in seconds."""

    node: float
    job: float  # a worker's, apart from the nodes
    message: float  # MPI's share of sending one, or of receiving one
    latency: float  # from sending a message to acting on it, within a host
    charges_masters: bool = True  # if not, they pay only for messages, and a run repeats exactly


class _VirtualMemory(HostMemory):
    """One host's. Its pages are supplied only as they are used."""

    def __init__(self) -> None:
        self._tables: dict[int, np.ndarray] = {}

    def new_table(self, offset: int, size: int) -> HostTable:
        if offset not in self._tables:
            self._tables[offset] = private_memory(size)
        return HostTable(self._tables[offset], lambda: None, lambda: None)


class _VirtualClocks(Clocks):
    """A simulated rank has one thread, and a core that nothing takes from it."""

    def __init__(self, rank: VirtualRank, now: Callable[[], float]) -> None:
        self._rank, self._now, self.traffic, self._statistics = rank, now, rank.traffic, None

    def wall(self) -> float:
        return self._now()

    def thread(self) -> float:
        return self._now() - self._rank.waited

    def process(self) -> float:
        return self._rank.clock - self._rank.waited


class _VirtualLink(Link):
    def __init__(self, rank: VirtualRank, master: int, searchers: Searchers, costs: Costs) -> None:
        self._rank, self._master, self._searchers, self._costs = rank, master, searchers, costs
        self._nodes_charged = 0

    def now(self) -> float:
        nodes, self._nodes_charged = self._nodes_charged, self._searchers.nodes
        self._rank.clock += max(self._nodes_charged - nodes, 0) * self._costs.node
        return self._rank.clock

    def clocks(self) -> Clocks:
        return _VirtualClocks(self._rank, self.now)

    def send(self, report: Report) -> None:
        self._rank.clock = self.now() + self._costs.message
        self._rank.post(self._master, _CODEC.encode(report))

    def receive(self, *, wait: bool) -> Any:
        self.now()
        self._rank.wait(math.inf if wait else 0.0)
        if (data := self._rank.take()) is None:
            return None
        message, costs = _CODEC.decode(data), self._costs
        self._rank.clock += costs.message
        if isinstance(message, Order):
            bounds = len(message.proven) + sum(map(len, message.entries)) / ENTRY_BYTES_A_NODE
            self._rank.clock += costs.job + bounds * costs.node
        return message


class _VirtualTransport(GroupTransport):
    simulated = True

    def __init__(self, rank: VirtualRank, workers: Sequence[WorkerInfo], costs: Costs) -> None:
        self._rank, self.workers, self._costs = rank, workers, costs
        self.waited = 0.0
        self._processor_time = time.thread_time if costs.charges_masters else lambda: 0.0
        self._resumed: float | None = None

    def now(self) -> float:
        if self._resumed is not None:
            before, self._resumed = self._resumed, self._processor_time()
            self._rank.clock += self._resumed - before
        return self._rank.clock

    def clocks(self) -> Clocks:
        return _VirtualClocks(self._rank, self.now)

    def _post(self, ranks: Sequence[int], message: object) -> None:
        data = _CODEC.encode(message)
        self.now()
        for rank in ranks:
            self._rank.clock += self._costs.message
            self._rank.post(rank, data)
        self._resumed = self._processor_time()  # the simulator's own work is free

    def send(self, worker: int, message: object) -> None:
        self._post([self.workers[worker].rank], message)

    def send_up(self, report: object) -> None:
        self._post([0], report)

    def offer(self, ranks: Sequence[int], entries: Entries) -> None:
        self._post(ranks, entries)

    def receive(self, timeout: float) -> list[Report]:
        start = self.now()
        self._rank.wait(timeout)
        self.waited += self._rank.clock - start
        arrived = list(iter(self._rank.take, None))
        self._rank.clock += len(arrived) * self._costs.message
        self._resumed = self._processor_time()
        return [_CODEC.decode(data) for data in arrived]

    def wake(self) -> None:
        pass  # it never waits in real time

    def close(self, patience: float) -> list[int]:
        self._post([info.rank for info in self.workers], Close())
        while self._rank.network.failure is None and self.receive(math.inf):
            pass
        return []


def _lead(rank: VirtualRank, leader: WorkerInfo, peers: Sequence[int], costs: Costs) -> None:
    transport = _VirtualTransport(rank, leader.group, costs)
    Leader(transport, leader.rank, peers).master.serve()
    for worker in range(len(leader.group)):
        transport.send(worker, Close())


def simulated_cluster(costs: Costs, options: PoolOptions, *, workers: int, hosts: int) -> Transport:
    """A transport to simulated workers. Rank 0 and each leader have a further core."""
    size, place, advice = memory_for_tables(1)
    memory_limit = MemoryLimit(size // hosts, f"each of {hosts} shares of {place}", advice)
    homes = (worker * hosts // workers for worker in range(workers))
    members = [
        WorkerInfo(rank, f"simulated-{home}", home, workers, memory_limit)
        for rank, home in enumerate(homes, start=1)
    ]
    network, leaders = Network(costs.latency), []
    if options.has_two_levels(workers):
        groups = enumerate(options.groups(members), start=workers + 1)
        leaders = [leading(group[0]._replace(rank=rank), group) for rank, group in groups]
        members = [info for leader in leaders for info in leader.group]
    for leader in leaders:
        rank = VirtualRank(network, leader.rank, leader.table)
        rank.start(functools.partial(_lead, rank, leader, peers_of(leader, leaders), costs))
    memories = [_VirtualMemory() for _ in range(hosts)]
    for info in members:
        rank = VirtualRank(network, info.rank, info.table)
        searchers = Searchers(info.rank, memories[info.table], in_background=False)
        link = _VirtualLink(rank, info.leader or 0, searchers, costs)
        rank.start(functools.partial(work, link, searchers))
    return _VirtualTransport(VirtualRank(network, 0, 0), leaders or members, costs)

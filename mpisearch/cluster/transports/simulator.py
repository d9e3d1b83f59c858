"""A transport that runs the real workers and leaders, any number of them, in virtual time.

A worker is charged for its nodes, its jobs and the bounds that it takes in. A master is charged the
processor time that it really takes, so its top tree costs what it would on a cluster.
"""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mpisearch.cluster.groups.leader import Leader
from mpisearch.cluster.groups.protocol import Entries, GroupTransport
from mpisearch.cluster.host_table import HostMemory, HostTable
from mpisearch.cluster.layout import Layout, leading, peers_of
from mpisearch.cluster.protocol import (
    Close,
    Link,
    Order,
    Report,
    Transport,
    WorkerInfo,
)
from mpisearch.cluster.room import room_for_tables
from mpisearch.cluster.searchers import Searchers
from mpisearch.cluster.transports.codec import Codec
from mpisearch.cluster.transports.virtual_time import Network, VirtualRank
from mpisearch.cluster.worker import work
from mpisearch.kernel.jit.pages import private_memory

ENTRY_BYTES = 16  # taking in one exported entry is charged as one node
_CODEC = Codec()


class Costs(NamedTuple):
    """In seconds."""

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


class _VirtualLink(Link):
    def __init__(self, rank: VirtualRank, master: int, searchers: Searchers, costs: Costs) -> None:
        self._rank, self._master, self._searchers, self._costs = rank, master, searchers, costs
        self._nodes_charged = 0

    def now(self) -> float:
        nodes, self._nodes_charged = self._nodes_charged, self._searchers.nodes
        self._rank.clock += max(self._nodes_charged - nodes, 0) * self._costs.node
        return self._rank.clock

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
            bounds = len(message.proven) + sum(map(len, message.entries)) / ENTRY_BYTES
            self._rank.clock += costs.job + bounds * costs.node
        return message


class _VirtualTransport(GroupTransport):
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


def simulated_cluster(costs: Costs, layout: Layout, *, workers: int, hosts: int) -> Transport:
    """Rank 0 and each leader have a core of their own, beside the workers' cores."""
    room = room_for_tables(1)
    room = room._replace(size=room.size // hosts, place=f"each of {hosts} shares of {room.place}")
    homes = (worker * hosts // workers for worker in range(workers))
    members = [
        WorkerInfo(rank, f"simulated-{home}", home, workers, room)
        for rank, home in enumerate(homes, start=1)
    ]
    network, leaders = Network(costs.latency), []
    if layout.has_two_levels(workers):
        groups = enumerate(layout.groups(members), start=workers + 1)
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

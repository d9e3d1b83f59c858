"""Ranks as threads that take turns on one core, each with a virtual clock.

Only the rank whose clock is earliest runs, until it next looks at its messages. So table writes and
cancellations land in the order they would on a machine with a core for each rank.
"""

from __future__ import annotations

import heapq
import itertools
import math
import threading
from collections.abc import Callable

# What a message takes between hosts, beyond what it takes within one. These two are assumed.
NETWORK_SECONDS, NETWORK_BYTES_PER_SECOND = 100e-6, 1e9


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
        """Rank 0 if none has anything to do, or one has failed."""
        while self._turns and self.failure is None:
            time, _, rank = heapq.heappop(self._turns)
            if time == rank.next_turn:  # or else a message has brought its turn forward
                rank.clock, rank.next_turn = max(rank.clock, time), math.inf
                return rank
        return self.ranks[0]


class VirtualRank:
    """Rank 0 runs in the caller's thread, and the others only while it waits."""

    def __init__(self, network: Network, rank: int, host: int) -> None:
        self.network, self.host = network, host
        self.clock, self.next_turn = 0.0, math.inf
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
        arrival = self.clock + network.latency
        if receiver.host != self.host:
            arrival += NETWORK_SECONDS + len(data) / NETWORK_BYTES_PER_SECOND
        arrival = self._last_arrival[rank] = max(arrival, self._last_arrival.get(rank, 0.0))
        heapq.heappush(receiver._inbox, (arrival, next(network.order), data))
        if receiver._listening:
            network.schedule(receiver, arrival)

    def wait(self, timeout: float) -> None:
        """Until a message has come. Even with no timeout, ranks with earlier clocks go first."""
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

"""The shares of a run's core time: that of all its ranks together."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from mpisearch.cluster.meter import Reading


class TimeShares(NamedTuple):
    """They sum to 1."""

    useful: float
    extra: float
    communication: float
    idle: float
    master: float
    lost: float

    def scaled(self) -> TimeShares:
        return TimeShares(*(share / sum(self) for share in self))

    def with_useful(self, useful_nodes: float, nodes: int) -> TimeShares:
        """Divide the search's share by the nodes: so many were useful, and any more were extra."""
        search, useful = self.useful + self.extra, min(useful_nodes / nodes, 1) if nodes else 1
        return self._replace(useful=search * useful, extra=search * (1 - useful))


def measure_shares(readings: Collection[Reading], core_seconds: float) -> tuple[TimeShares, float]:
    """The shares, with all search as useful, and how far their parts missed the core time.

    No part is found from the others, so they need not add up. A miss of -0.02 means that they came
    to 98% of the core time before they were scaled.
    """
    # A master may displace a worker of any rank, so its time is taken off the sum.
    queued = max(sum(each.queued - each.displacing for each in readings), 0.0)
    seconds = TimeShares(
        useful=sum(each.search for each in readings),
        extra=0.0,
        communication=sum(each.communication for each in readings),
        idle=sum(each.idle for each in readings),
        master=sum(each.master for each in readings),
        lost=queued + sum(each.stolen for each in readings),
    )
    seconds = TimeShares(*(max(part, 0.0) for part in seconds))  # two clocks may differ by a tick
    if not core_seconds or not any(seconds):
        return TimeShares(*[0.0] * len(seconds)), 0.0
    return seconds.scaled(), sum(seconds) / core_seconds - 1

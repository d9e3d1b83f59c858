"""A pool's options, and how they divide its ranks into groups that each have a leader."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from mpisearch.cluster.protocol import MESSAGES, WorkerInfo

TWO_LEVEL_RANKS = 64  # from here on, one master cannot keep up
GROUP_SIZE = 32
LARGEST_GROUP_WITH_SEARCHING_LEADER = 8


class PoolOptions(NamedTuple):
    dedicated_master: bool = False
    transport: str = MESSAGES
    share_bounds: bool = True  # between tables
    classes_by_value: bool = False  # for ranks that cannot import the user's `__main__`
    levels: int | None = None  # by the number of ranks, if it is not given
    group_size: int | None = None  # the most ranks in a group
    static: bool = False  # jobs are dealt out in turn, and not given to whoever is free
    job_nodes: int | None = None  # a fixed budget, in place of one that adapts

    def has_two_levels(self, ranks: int) -> bool:
        if self.levels is not None:
            return self.levels == 2 and ranks > 1
        wanted = self.group_size is not None or ranks >= TWO_LEVEL_RANKS
        return wanted and ranks > 1 and self.transport == MESSAGES

    def groups(self, ranks: Sequence[WorkerInfo]) -> list[list[WorkerInfo]]:
        """Divide each host's ranks into as few groups as will hold them, of nearly equal sizes."""
        hosts: dict[int, list[WorkerInfo]] = {}
        for info in ranks:
            hosts.setdefault(info.table, []).append(info)
        groups = []
        for host in hosts.values():
            count = -(-len(host) // (self.group_size or GROUP_SIZE))
            starts = [len(host) * number // count for number in range(count + 1)]
            groups += [host[start:end] for start, end in itertools.pairwise(starts)]
        return groups

    def leaders(self, ranks: Sequence[WorkerInfo]) -> list[WorkerInfo]:
        """The leader of each group, which is its first rank. In a small group it searches too."""
        most = 1 if self.dedicated_master else LARGEST_GROUP_WITH_SEARCHING_LEADER
        return [
            leading(group[0], group if len(group) <= most else group[1:])
            for group in self.groups(ranks)
        ]


def leading(leader: WorkerInfo, workers: Sequence[WorkerInfo]) -> WorkerInfo:
    """A leader as rank 0 sees it: one worker, with these as its group."""
    group = [info._replace(leader=leader.rank) for info in workers]
    return leader._replace(group=group, memory_limit=min(info.memory_limit for info in workers))


def peers_of(leader: WorkerInfo, leaders: Sequence[WorkerInfo]) -> list[int]:
    """The ranks that a leader sends entries to: one leader on each other host, spread evenly."""
    hosts: dict[int, list[int]] = {}
    for info in leaders:
        hosts.setdefault(info.table, []).append(info.rank)
    place = hosts.pop(leader.table).index(leader.rank)
    return [ranks[place % len(ranks)] for ranks in hosts.values()]

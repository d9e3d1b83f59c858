"""How many nodes a job may visit before it comes back to be split."""

from __future__ import annotations

SMALLEST = 15_000
SMALLEST_IN_ALL = 150_000  # a few workers find enough to do in a coarse tree
SMALLEST_PER_WORKER = 1000  # so that the master can serve every worker within one job
SMALLEST_PER_GROUP_WORKER = 2500  # a leader has the root and the other leaders to attend to as well
LARGEST = 2_000_000  # under a second, so that progress keeps showing
STARTING_SHARE = 0.1  # of the budget, while most workers wait for a test to be split
JOBS_PER_WORKER = 10
MASTER_LOAD = 0.85
PERIOD_SECONDS = 0.02
UNSPLIT_SECONDS, LONGEST_UNSPLIT = 0.008, 2.0


class Budget:
    """A job's nodes, as a share of the work done so far.

    Small jobs waste less on speculation, and large ones less on messages. So the budget also rises,
    beyond `largest` if need be, while the master is busy more than `MASTER_LOAD` of the time.
    """

    def __init__(
        self, workers: int, largest: int = LARGEST, per_worker: int = SMALLEST_PER_WORKER
    ) -> None:
        self._workers, self._largest = workers, largest
        self._spent = 0
        lowest = max(SMALLEST, SMALLEST_IN_ALL / workers, per_worker * workers)
        self._floor = self._lowest_floor = lowest
        self._period_start = self._waited_before = 0.0
        self.unsplit_seconds = 0.0  # for which a job runs before the master may have it split

    def spend(self, nodes: int) -> None:
        self._spent += nodes

    def for_group(self, workers: int) -> Budget:
        """The budget for a group. Even a group of one shares its subtrees, so is no lone worker."""
        return Budget(max(workers, 2), self._largest, SMALLEST_PER_GROUP_WORKER)

    def nodes(self, seconds: float, waiting_seconds: float, most_idle: bool = False) -> int:
        """The budget after `seconds` of search, of which the master waited `waiting_seconds`."""
        if self._workers == 1:
            return self._largest  # and no clock is read, so that the node count repeats exactly
        if (period := seconds - self._period_start) > PERIOD_SECONDS:
            load = 1 - (waiting_seconds - self._waited_before) / period
            change = 1.5 if load > MASTER_LOAD else 0.8
            unsplit = max(self.unsplit_seconds * change, UNSPLIT_SECONDS * (change > 1))
            self.unsplit_seconds = min(unsplit, LONGEST_UNSPLIT)
            self._floor = min(max(self._floor * change, self._lowest_floor), 25 * LARGEST)
            self._period_start, self._waited_before = seconds, waiting_seconds
        if most_idle and self._floor == self._lowest_floor:
            return int(self._floor * STARTING_SHARE)
        share = self._spent / (self._workers * JOBS_PER_WORKER)
        return int(max(self._floor, min(share, self._largest)))


class FixedBudget(Budget):
    """The same nodes for every job, as a lone worker has."""

    def __init__(self, nodes: int, unsplit_seconds: float = 0.0) -> None:
        super().__init__(1, nodes)
        self.unsplit_seconds = unsplit_seconds

    def for_group(self, workers: int) -> Budget:
        return self

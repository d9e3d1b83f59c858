"""How many nodes a job may visit before it comes back to be split."""

from __future__ import annotations

SMALLEST = 2_000
LARGEST = 4_000_000  # a fraction of a second, so that progress and proofs keep flowing
JOBS_PER_WORKER = 50
MASTER_LOAD = 0.5
WINDOW_SECONDS = 0.02


class Budget:
    """Small at first, to give every worker a job soon; then growing with the search.

    It also rises for as long as the master is busy more than `MASTER_LOAD` of the time.
    """

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._spent = 0
        self._floor = float(SMALLEST)
        self._window_start = self._waited_before = 0.0

    def spend(self, nodes: int) -> None:
        self._spent += nodes

    def nodes(self, seconds: float, waiting_seconds: float) -> int:
        """The budget after `seconds` of search, of which the master waited `waiting_seconds`."""
        if self._workers == 1:
            return LARGEST
        if (window := seconds - self._window_start) > WINDOW_SECONDS:
            load = 1 - (waiting_seconds - self._waited_before) / window
            change = min(max(load / MASTER_LOAD, 0.7), 2.0)
            self._floor = min(max(self._floor * change, SMALLEST), 25 * LARGEST)
            self._window_start, self._waited_before = seconds, waiting_seconds
        return int(max(self._floor, min(self._spent / (self._workers * JOBS_PER_WORKER), LARGEST)))

"""Which workers can take a job, and which have gone silent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from mpisearch.cluster.protocol import HEARTBEAT_SECONDS
from mpisearch.errors import ClusterError, log

STALL_SECONDS = 4 * HEARTBEAT_SECONDS
HOPELESS_SECONDS = 120.0
LONGEST_WAIT = 0.1  # a longer one means that we were paused ourselves

Owner = TypeVar("Owner")


@dataclass(slots=True)
class PendingJob(Generic[Owner]):
    """A job that has had no reply."""

    id: int
    worker: int
    owner: Owner
    heard: float
    can_split: bool
    wanted: bool = True
    overdue: bool = False


class Liveness(Generic[Owner]):
    """Silence is timed only while the master listens: its own pauses say nothing of a worker."""

    def __init__(self, workers: int, *, can_stall: bool, gives_up: bool = True) -> None:
        self.pending: dict[int, PendingJob[Owner]] = {}
        self.listened = 0.0
        self.silent: set[int] = set()
        self._held = [0] * workers
        # The other workers, by the number of jobs that they hold. Dicts serve as ordered sets.
        self._holding = defaultdict[int, dict[int, None]](dict, {0: dict.fromkeys(range(workers))})
        self._can_stall, self._gives_up = can_stall, gives_up
        self._patience, self._next_check = STALL_SECONDS, 0.0

    @property
    def all_silent(self) -> bool:
        return len(self.silent) == len(self._held)

    def worker_holding(self, jobs: int, among: Container[int]) -> int | None:
        for worker in self._holding[jobs]:
            if worker in among:
                return worker
        return None

    def add(self, job_id: int, worker: int, owner: Owner, *, can_split: bool) -> None:
        self.pending[job_id] = PendingJob(job_id, worker, owner, self.listened, can_split)
        self._change_held(worker, 1)

    def remove(self, job_id: int) -> PendingJob[Owner] | None:
        """None if the job has had a reply already."""
        if job := self.pending.pop(job_id, None):
            if job.worker in self.silent:
                self.silent.remove(job.worker)
                self._patience *= 2  # it was only slow, and so may the next one be
            self._change_held(job.worker, -1)
        return job

    def _change_held(self, worker: int, change: int) -> None:
        self._holding[self._held[worker]].pop(worker, None)
        self._held[worker] += change
        self._holding[self._held[worker]][worker] = None

    def hear_of(self, job_ids: Iterable[int]) -> None:
        for job_id in self.pending.keys() & job_ids:
            self.pending[job_id].heard = self.listened

    def newly_overdue(self, waited: float) -> list[PendingJob[Owner]]:
        """Call it after each wait. The workers of these jobs get no more until they reply."""
        self.listened += min(waited, LONGEST_WAIT)
        if self.listened < self._next_check or not self._can_stall:
            return []
        self._next_check = self.listened + HEARTBEAT_SECONDS / 4
        if self.all_silent and self._gives_up:
            silence = self.listened - max(job.heard for job in self.pending.values())
            if silence > HOPELESS_SECONDS:
                raise ClusterError(f"no worker has answered for {silence:.0f} s")
        limit = self.listened - self._patience
        late = [job for job in self.pending.values() if job.heard < limit and not job.overdue]
        for job in late:
            job.overdue = True
            if job.worker not in self.silent:
                log.warning("a worker has gone silent; its jobs go to the others")
                self.silent.add(job.worker)
                del self._holding[self._held[job.worker]][job.worker]
        return late

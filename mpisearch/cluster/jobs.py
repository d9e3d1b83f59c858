"""The master's record of the jobs that are out: who holds each, and who has gone silent."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from mpisearch.cluster.protocol import HEARTBEAT_SECONDS, Cancel, SplitRequest, Transport
from mpisearch.cluster.run import Run
from mpisearch.errors import log

STALL_SECONDS = 4 * HEARTBEAT_SECONDS
# A late reply doubles the timeout, up to a limit. It is halved after this many without one.
LONGEST_STALL_SECONDS, PEACEFUL_TIMEOUTS = 64.0, 10
LONGEST_WAIT = 0.1  # the most that one wait counts as silence: a longer one means we were paused


class JobState(Enum):
    """The states of a job. It only moves down this list, and its reply ends it in any."""

    RUNNING = auto()
    SPLITTING = auto()  # its worker has been asked to cut it short
    CANCELLED = auto()  # its result will not be used
    OVERDUE = auto()  # cancelled, and its worker is silent, so no run waits for it


@dataclass(slots=True)
class SentJob:
    id: int
    worker: int
    run: Run
    splittable: bool
    sent_at: float  # on the transport's clock
    heard_at: float  # on that of `Jobs.listened`
    state: JobState = JobState.RUNNING

    @property
    def wanted(self) -> bool:
        return self.state is JobState.RUNNING or self.state is JobState.SPLITTING


class Jobs:
    """Sends, splits and cancels jobs, and times their workers.

    Silence is timed only while the master listens: its own pauses say nothing of a worker.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport, workers = transport, len(transport.workers)
        self.out: dict[int, SentJob] = {}  # those that have had no reply, by id
        self.listened = 0.0  # seconds that the master has waited for messages
        self.silent: set[int] = set()
        self._held = [0] * workers
        # The workers that are not silent, by the number of jobs that they hold. Each dict is a set.
        self._holding = defaultdict[int, dict[int, None]](dict, {0: dict.fromkeys(range(workers))})
        # A worker in our own process cannot stall unless we do.
        self._can_stall = any(info.rank for info in transport.workers)
        self._timeout, self._next_check = STALL_SECONDS, 0.0
        self._timeout_set_at = 0.0

    @property
    def idle_workers(self) -> int:
        return len(self._holding[0])

    def held_by(self, worker: int) -> int:
        return self._held[worker]

    def worker_holding(self, jobs: int, among: Container[int]) -> int | None:
        for worker in self._holding[jobs]:
            if worker in among:
                return worker
        return None

    def send(self, job_id: int, worker: int, order: object, run: Run, *, splittable: bool) -> None:
        self.transport.send(worker, order)
        now = self.transport.now()
        self.out[job_id] = SentJob(job_id, worker, run, splittable, now, self.listened)
        self._change_held(worker, 1)
        run.jobs_out += 1

    def split(self, job_ids: Iterable[int], sent_by: float = math.inf) -> None:
        """Ask for these jobs to be cut short, except any that were sent after that time."""
        for job in filter(None, map(self.out.get, job_ids)):
            if job.splittable and job.state is JobState.RUNNING and job.sent_at <= sent_by:
                job.state = JobState.SPLITTING
                self.transport.send(job.worker, SplitRequest(job.id))

    def cancel(self, job_ids: Iterable[int]) -> None:
        for job_id in job_ids:
            if (job := self.out.get(job_id)) and job.wanted:
                job.state = JobState.CANCELLED
                self.transport.send(job.worker, Cancel(job_id))

    def remove(self, job_id: int) -> SentJob | None:
        """Remove and return the job that a reply is for, or None if it has had one already."""
        if job := self.out.pop(job_id, None):
            if job.worker in self.silent:
                self.silent.remove(job.worker)
                self._set_timeout(2 * self._timeout)
            self._change_held(job.worker, -1)
            job.run.jobs_out -= job.state is not JobState.OVERDUE
        return job

    def _set_timeout(self, seconds: float) -> None:
        self._timeout = max(STALL_SECONDS, min(seconds, LONGEST_STALL_SECONDS))
        self._timeout_set_at = self.listened

    def _change_held(self, worker: int, change: int) -> None:
        self._holding[self._held[worker]].pop(worker, None)
        self._held[worker] += change
        self._holding[self._held[worker]][worker] = None

    def hear_of(self, job_ids: Iterable[int]) -> None:
        for job_id in self.out.keys() & job_ids:
            self.out[job_id].heard_at = self.listened

    @property
    def silence(self) -> float:
        """For how long no worker at all has been heard; 0 until every one counts as silent."""
        if len(self.silent) < len(self._held):
            return 0.0
        return self.listened - max(job.heard_at for job in self.out.values())

    def find_late(self, waited: float) -> list[SentJob]:
        """Count a wait, and return the jobs that have been silent too long, for `give_up`."""
        self.listened += min(waited, LONGEST_WAIT)
        if self.listened < self._next_check or not self._can_stall:
            return []
        self._next_check = self.listened + HEARTBEAT_SECONDS / 4
        if self.listened > self._timeout_set_at + PEACEFUL_TIMEOUTS * self._timeout:
            self._set_timeout(self._timeout / 2)
        limit, jobs = self.listened - self._timeout, self.out.values()
        return [job for job in jobs if job.heard_at < limit and job.state is not JobState.OVERDUE]

    def give_up(self, job: SentJob) -> None:
        """Make a job overdue. Its worker gets no more until it replies."""
        self.cancel([job.id])
        job.state = JobState.OVERDUE
        job.run.jobs_out -= 1
        if job.worker not in self.silent:
            log.warning("a worker has gone silent; its jobs go to the others")
            self.silent.add(job.worker)
            del self._holding[self._held[job.worker]][job.worker]

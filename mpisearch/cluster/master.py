"""The master loop."""

from __future__ import annotations

import logging
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from mpisearch.cluster.protocol import (
    HEARTBEAT_SECONDS,
    Cancel,
    Heartbeat,
    Order,
    Reply,
    SplitRequest,
    Transport,
)
from mpisearch.contracts import SURE, Policy, Proven
from mpisearch.errors import ClusterError, InputError
from mpisearch.schedule.budget import Budget, FixedBudget

TICK = 0.05  # the longest that a caller of `drive` waits for its turn, in seconds
DRAIN_SECONDS = 0.5
REVIEW_SECONDS = 0.001  # between looks for running jobs that are worth splitting
START_PATIENCE = 10.0  # after the first worker is ready; the rest may join later
STALL_SECONDS = 4 * HEARTBEAT_SECONDS
HOPELESS_SECONDS = 120.0
MAX_PENDING_BOUNDS = 4096  # items kept for a table whose workers take no orders

log = logging.getLogger("mpisearch")


@dataclass
class Load:
    """One worker's share of a run."""

    jobs: int = 0
    nodes: int = 0
    busy_seconds: float = 0.0


@dataclass
class Run:
    """A search, and what it has cost so far."""

    start: float
    waited_before: float
    loads: list[Load]
    budget: Budget | FixedBudget
    seconds: float = 0.0
    waiting_seconds: float = 0.0  # the master's
    log: list[tuple[int, Reply]] | None = None  # each reply with its worker, if tracing
    on_proven: Callable[[Sequence[Proven]], None] | None = None

    @property
    def nodes(self) -> int:
        return sum(load.nodes for load in self.loads)

    @property
    def master_seconds(self) -> float:
        return self.seconds - self.waiting_seconds


@dataclass(slots=True)
class PendingJob:
    """A job that has had no reply."""

    worker: int
    run: Run
    policy: Policy | None  # None once the policy has no use for the reply
    heard: float
    overdue: bool = False
    split_requested: bool = False


@dataclass
class PendingBounds:
    """What one table has yet to be told."""

    proven: deque[Proven] = field(default_factory=lambda: deque(maxlen=MAX_PENDING_BOUNDS))
    entries: deque[bytes] = field(default_factory=lambda: deque(maxlen=MAX_PENDING_BOUNDS))


class Master:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.workers = transport.workers
        self.latest_run: Run | None = None
        self._worker_of = {info.rank: worker for worker, info in enumerate(self.workers)}
        self._news = {info.table: PendingBounds() for info in self.workers}
        self._pending: dict[int, PendingJob] = {}
        self._held = [0] * len(self.workers)
        # Responsive workers by the number of jobs they hold. Dicts serve as ordered sets.
        self._holding: list[dict[int, None]] = [{}, {}, {}]
        # Silence is timed only while we listen: our own pauses say nothing about a worker.
        self._listened = self._next_roll_call = 0.0
        self._patience = STALL_SECONDS
        self._next_review = 0.0

    def wait_until_ready(self) -> None:
        while not self._holding[0]:
            self._listen(TICK)
        deadline = START_PATIENCE + 3 * self._listened
        while len(self._holding[0]) < len(self.workers) and self._listened < deadline:
            self._listen(TICK)
        self._holding[0] = dict.fromkeys(sorted(self._holding[0]))

    def new_run(self) -> Run:
        loads, budget = [Load() for _ in self.workers], Budget(len(self.workers))
        self.latest_run = Run(self.transport.now(), self.transport.waited, loads, budget)
        return self.latest_run

    def drive(self, run: Run, policy: Policy, until: float = math.inf) -> Iterator[None]:
        """Work until the policy is finished or the run is `until` seconds old.

        It yields to the caller after each round.
        """
        try:
            while not policy.finished and run.seconds < until:
                more_to_hand_out = self._hand_out(run, policy)
                pause = self._review(policy)
                if more_to_hand_out:
                    self._listen(0)
                elif self._pending:
                    self._listen(min(pause, max(run.start + until - self.transport.now(), 0)))
                run.seconds = self.transport.now() - run.start
                run.waiting_seconds = self.transport.waited - run.waited_before
                yield
        finally:
            self._cancel(
                [job for job, pending in self._pending.items() if pending.policy is policy]
            )

    def drain(self, seconds: float = DRAIN_SECONDS) -> None:
        """Wait for the jobs that are still out, so that their nodes are counted."""
        deadline = self.transport.now() + seconds
        while not all(pending.overdue for pending in self._pending.values()):
            if (left := deadline - self.transport.now()) <= 0:
                return
            self._listen(min(TICK, left))

    def _hand_out(self, run: Run, policy: Policy) -> bool:
        """Idle workers get any job. Busy ones get one that is sure to be needed, to go on with.

        A guess would be stale by the time that it starts. Returns True if it broke off with
        workers still idle: a reply may have come that offers them better work.
        """
        budget = run.budget.nodes(run.seconds, run.waiting_seconds)
        # A lone worker holds no reserve, so that its search is exactly the sequential one.
        chances = (0.0, SURE) if len(self.workers) > 1 else (0.0,)
        for held, least_chance in enumerate(chances):
            while self._holding[held]:
                worker = next(iter(self._holding[held]))
                table = self.workers[worker].table
                job = policy.next_job(table, budget, least_chance)
                if job is None:
                    return False
                news = self._news[table]
                order = Order(job.id, job.task, list(news.proven), list(news.entries))
                news.proven.clear()
                news.entries.clear()
                self.transport.send(worker, order)
                self._pending[job.id] = PendingJob(worker, run, policy, self._listened)
                self._change_held(worker, 1)
                if self._holding[0]:
                    return True
        return False

    def _review(self, policy: Policy) -> float:
        """Split the jobs that hold others up. Returns how long the master may then sleep."""
        if len(self.workers) == 1:
            return TICK
        if (now := self.transport.now()) < self._next_review:
            return REVIEW_SECONDS
        self._next_review = now + REVIEW_SECONDS
        for job_id in policy.worth_splitting():
            if (pending := self._pending.get(job_id)) and not pending.split_requested:
                pending.split_requested = True
                self.transport.send(pending.worker, SplitRequest(job_id))
        return TICK

    def _change_held(self, worker: int, change: int) -> None:
        self._holding[self._held[worker]].pop(worker, None)
        self._held[worker] += change
        self._holding[self._held[worker]][worker] = None

    def _listen(self, timeout: float) -> None:
        waited_before = self.transport.waited
        reports = self.transport.receive(timeout)
        self._listened += min(self.transport.waited - waited_before, 2 * TICK)
        refusals = []
        for report in reports:
            if isinstance(report, Reply):
                refusals += self._take_in(report)
            elif isinstance(report, Heartbeat):
                for job_id in self._pending.keys() & report.job_ids:
                    self._pending[job_id].heard = self._listened
            else:
                self._change_held(self._worker_of[report.rank], 0)
        if refusals:
            raise refusals[0]
        if self._listened > self._next_roll_call and self.workers[-1].rank:
            self._next_roll_call = self._listened + HEARTBEAT_SECONDS / 4
            self._reclaim_overdue_jobs()

    def _take_in(self, reply: Reply) -> list[InputError]:
        pending = self._pending.pop(reply.job_id)
        self._change_held(pending.worker, -1)
        self._account(pending.run, self._worker_of[reply.rank], reply)
        if pending.overdue:
            self._patience *= 2  # it was only slow, and so may the next one be
        proven: list[Proven] = []
        if policy := pending.policy:
            if isinstance(reply.result, InputError):
                return [reply.result]
            policy.accept(reply.job_id, reply.result, reply.nodes)
            self._cancel(policy.take_obsolete())
            proven = policy.take_proven()
        if pending.run.on_proven and (reply.proven or proven):
            pending.run.on_proven([*reply.proven, *proven])
        self._spread(proven, reply.entries, self.workers[pending.worker].table)
        return []

    def _cancel(self, job_ids: Sequence[int]) -> None:
        for job_id in job_ids:
            if pending := self._pending.get(job_id):
                pending.policy = None
                self.transport.send(pending.worker, Cancel(job_id))

    def _reclaim_overdue_jobs(self) -> None:
        """A silent worker's jobs go to others, and it gets no more until it replies."""
        for job_id, pending in self._pending.items():
            if not pending.overdue and self._listened - pending.heard > self._patience:
                pending.overdue = True
                if self._holding[self._held[pending.worker]].pop(pending.worker, False) is None:
                    log.warning("a worker has gone silent; its jobs go to the others")
                if pending.policy:
                    pending.policy.accept(job_id, None, 0)
                    self._cancel([job_id])
        if self._pending and not any(self._holding):
            silence = self._listened - max(pending.heard for pending in self._pending.values())
            if silence > HOPELESS_SECONDS:
                raise ClusterError(f"no worker has answered for {silence:.0f} s")

    def _account(self, run: Run, worker: int, reply: Reply) -> None:
        load = run.loads[worker]
        load.jobs += 1
        load.nodes += reply.nodes
        load.busy_seconds += reply.seconds
        run.budget.spend(reply.nodes)
        if run.log is not None and reply.start:
            run.log.append((worker, reply._replace(result=None, entries=b"", proven=())))

    def _spread(self, proven: list[Proven], entries: bytes, source: int) -> None:
        if proven or entries:
            for table, news in self._news.items():
                news.proven.extend(proven)
                if entries and table != source:
                    news.entries.append(entries)

"""The master loop."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from mpisearch.cluster.protocol import Cancel, Order, Reply, Transport
from mpisearch.schedule.budget import Budget, FixedBudget
from mpisearch.schedule.jobs import SURE, Policy, Proven

TICK = 0.05  # the longest that a caller of `run` waits for its turn, in seconds
DRAIN_SECONDS = 0.5
MAX_NEWS = 4096  # items kept for a table whose workers take no orders


@dataclass
class Load:
    """One worker's share of a run."""

    jobs: int = 0
    nodes: int = 0
    busy_seconds: float = 0.0


@dataclass
class Run:
    """A policy at work, and what it has cost so far."""

    policy: Policy
    start: float
    loads: list[Load]
    budget: Budget | FixedBudget
    seconds: float = 0.0
    waiting_seconds: float = 0.0  # the master's
    log: list[tuple[int, Reply]] | None = None  # each reply with its worker, if tracing

    @property
    def nodes(self) -> int:
        return sum(load.nodes for load in self.loads)

    @property
    def master_seconds(self) -> float:
        return self.seconds - self.waiting_seconds


@dataclass
class _News:
    """What one table has yet to be told."""

    proven: deque[Proven] = field(default_factory=lambda: deque(maxlen=MAX_NEWS))
    discoveries: deque[bytes] = field(default_factory=lambda: deque(maxlen=MAX_NEWS))


class Master:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.seats = transport.seats
        self._news = {seat.table: _News() for seat in self.seats}
        self.latest_run: Run | None = None
        self._in_flight: dict[int, tuple[int, Run]] = {}
        # Workers by the number of jobs they hold. Dicts serve as ordered sets.
        self._holding: list[dict[int, None]] = [dict.fromkeys(range(len(self.seats))), {}, {}]

    def wait_until_ready(self) -> None:
        unready = len(self.seats)
        while unready:
            unready -= len(self.transport.receive(TICK))

    def new_run(self, policy: Policy, *, trace: bool = False) -> Run:
        loads, budget = [Load() for _ in self.seats], Budget(len(self.seats))
        self.latest_run = Run(
            policy, self.transport.now(), loads, budget, log=[] if trace else None
        )
        return self.latest_run

    def drive(self, run: Run) -> Iterator[None]:
        """Work until the policy is finished, yielding to the caller after each round."""
        waited_before = self.transport.waited
        try:
            while not run.policy.finished:
                self._hand_out(run)
                if self._in_flight:
                    self._take_in(self.transport.receive(TICK))
                run.seconds = self.transport.now() - run.start
                run.waiting_seconds = self.transport.waited - waited_before
                yield
        finally:
            for job_id, (worker, owner) in self._in_flight.items():
                if owner is run:
                    self.transport.send(worker, Cancel(job_id))

    def drain(self) -> None:
        """Wait for the jobs that are still out, so that their nodes are counted."""
        deadline = self.transport.now() + DRAIN_SECONDS
        while self._in_flight and self.transport.now() < deadline:
            self._take_in(self.transport.receive(TICK))

    def _hand_out(self, run: Run) -> None:
        """Idle workers get any job. Busy ones get one that is sure to be needed, to go on with.

        A guess would be stale by the time that it starts.
        """
        budget = run.budget.nodes(run.seconds, run.waiting_seconds)
        # A lone worker holds no reserve, so that its search is exactly the sequential one.
        chances = (0.0, SURE) if len(self.seats) > 1 else (0.0,)
        for held, least_chance in enumerate(chances):
            while self._holding[held]:
                worker = next(iter(self._holding[held]))
                table = self.seats[worker].table
                job = run.policy.next_job(table, budget, least_chance)
                if job is None:
                    return
                news = self._news[table]
                order = Order(job.id, job.task, list(news.proven), list(news.discoveries))
                news.proven.clear()
                news.discoveries.clear()
                self.transport.send(worker, order)
                self._in_flight[job.id] = worker, run
                self._holding[held + 1][worker] = self._holding[held].pop(worker)

    def _take_in(self, replies: list[Reply]) -> None:
        for reply in replies:
            worker, run = self._in_flight.pop(reply.job_id)
            held = 2 if worker in self._holding[2] else 1
            self._holding[held - 1][worker] = self._holding[held].pop(worker)
            self._account(run, worker, reply)

            run.policy.accept(reply.job_id, reply.result, reply.nodes)
            for job_id in run.policy.take_obsolete():
                self.transport.send(self._in_flight[job_id][0], Cancel(job_id))
            self._spread(run.policy.take_proven(), reply.discoveries, self.seats[worker].table)

    def _account(self, run: Run, worker: int, reply: Reply) -> None:
        load = run.loads[worker]
        load.jobs += 1
        load.nodes += reply.nodes
        load.busy_seconds += reply.seconds
        run.budget.spend(reply.nodes)
        if run.log is not None:
            run.log.append((worker, reply._replace(result=None, discoveries=b"")))

    def _spread(self, proven: list[Proven], discoveries: bytes, source: int) -> None:
        if proven or discoveries:
            for table, news in self._news.items():
                news.proven.extend(proven)
                if discoveries and table != source:
                    news.discoveries.append(discoveries)

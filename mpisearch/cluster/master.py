"""The master loop. One thread owns it, and it serves any number of runs at once.

- A run waits for its engine, searches until it is over, and then drains its cancelled jobs.
- A policy hears of each job at most once: its result, or None if it went overdue.
- An error in one run's policy or jobs ends that run alone.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from mpisearch.cluster.liveness import Liveness, PendingJob
from mpisearch.cluster.loading import LoadedEngine, LoadedEngines
from mpisearch.cluster.protocol import (
    Cancel,
    Compiling,
    Failure,
    Heartbeat,
    Loaded,
    Order,
    Reply,
    Report,
    SplitRequest,
    Transport,
)
from mpisearch.cluster.run import BRIEF_DRAIN_SECONDS, Run
from mpisearch.contracts import SURE, Probe, Proven

TICK = 0.05  # the longest that a round waits, in seconds
REVIEW_SECONDS = 0.001  # between looks for running jobs that are worth splitting
# While runs compete, jobs are short, and the run that has had the least goes first. A newcomer
# starts this many seconds of work ahead of the others, so an easy question is answered at once.
SHARED_JOB_NODES, HEAD_START = 200_000, 0.5


@dataclass(eq=False, slots=True)
class ActiveRun:
    run: Run
    loaded: LoadedEngine
    searching: bool = False
    drain_until: float | None = None
    jobs_out: int = 0  # not counting overdue ones
    served: float = 0.0


RunJob: TypeAlias = PendingJob[ActiveRun]


class Master:
    gives_up = True  # once all workers have long been silent

    def __init__(self, transport: Transport, *, share_bounds: bool = True) -> None:
        self.transport, self.workers = transport, transport.workers
        self.engines = LoadedEngines(transport, self._relayed_tables(), share_bounds=share_bounds)
        self._worker_of = {info.rank: worker for worker, info in enumerate(self.workers)}
        in_other_processes = any(info.rank for info in self.workers)
        self._jobs = Liveness[ActiveRun](
            len(self.workers), can_stall=in_other_processes, gives_up=self.gives_up
        )
        self._active: list[ActiveRun] = []
        self._failure: Exception | None = None
        self._next_review = 0.0

    def _relayed_tables(self) -> set[int]:
        return {self._table_of(worker) for worker in range(len(self.workers))}

    def _table_of(self, worker: int) -> int:
        return self.workers[worker].table

    def start(self, run: Run) -> None:
        try:
            if self._failure:
                raise self._failure
            in_use = [active.loaded for active in self._active]
            loaded = self.engines.get(run.engine, in_use, self._jobs.listened)
        except Exception as error:
            run.error, run.ended = error, True
            run.notify()
            return
        run.table_bytes = loaded.table_bytes
        self._active.append(ActiveRun(run, loaded))
        self._split(self._jobs.pending)  # so that the new run soon gets a worker

    def step(self) -> bool:
        """One round. Returns False if nothing can happen until a caller starts or changes a run."""
        # 1. End the runs that are over, and start those whose engine has loaded.
        now = self.transport.now()
        searching = [active for active in self._active[:] if self._update(active, now)]

        # 2. Hand out jobs, and split those that hold others up.
        pause = self._hand_out(searching, now)

        # 3. Take in the reports, and give the jobs of silent workers to others.
        if pause and not self._expects_reports():
            return False
        self._listen(min([pause, *(self._time_left(active, now) for active in self._active)]))
        return True

    def fail(self, error: Exception, *, for_good: bool = False) -> None:
        """End every run with this error."""
        self._failure = error if for_good else self._failure
        for active in self._active[:]:
            active.run.error = active.run.error or error
            self._end(active)

    def _update(self, active: ActiveRun, now: float) -> bool:
        """Returns whether the run wants jobs."""
        run, jobs = active.run, self._jobs
        if active.drain_until is None:
            run.error = run.error or active.loaded.error
            if not active.searching:
                active.searching = self.engines.is_usable(active.loaded, jobs.silent, jobs.listened)
            if active.searching:
                run.cost.tick(now, self.transport.waited)
                if not run.is_over:
                    return True
            elif not (run.stopped or run.error):
                return False
            active.drain_until = now + (BRIEF_DRAIN_SECONDS if run.stopped else run.drain_seconds)
            self._cancel(job.id for job in jobs.pending.values() if job.owner is active)
        if not active.jobs_out or now >= active.drain_until:
            self._end(active)
        return False

    def _end(self, active: ActiveRun) -> None:
        self._active.remove(active)
        active.run.ended = True
        active.run.notify()

    def _time_left(self, active: ActiveRun, now: float) -> float:
        if active.drain_until is not None:
            return active.drain_until - now
        return max(active.run.max_seconds - active.run.cost.seconds, 0)

    def _expects_reports(self) -> bool:
        if self._failure:
            return False
        pending = self._jobs.pending.values()
        if pending:
            return bool(self._active) or not all(job.overdue for job in pending)
        return not all(active.searching for active in self._active)

    def _hand_out(self, searching: list[ActiveRun], now: float) -> float:
        """Returns how long the master may then wait."""
        compete = len(searching) > 1
        if compete:
            most = max(active.served for active in searching)
            for active in searching:
                active.served = max(active.served, most - HEAD_START)
            searching.sort(key=lambda active: active.served)
        review = len(self.workers) > 1 and now >= self._next_review
        if review:
            self._next_review = now + REVIEW_SECONDS
        pause = TICK if review or len(self.workers) == 1 else REVIEW_SECONDS
        for active in searching:
            try:
                if pause and self._send_jobs(active, compete):
                    pause = 0.0
                if review:
                    self._review(active, now)
                if active.run.on_round:
                    active.run.on_round()
            except Exception as error:
                active.run.error = error
            if active.run.is_over:
                pause = 0.0
        return pause

    def _send_jobs(self, active: ActiveRun, compete: bool) -> bool:
        """Idle workers get any job. Busy ones get one that is sure to be needed, to go on with.

        A guess would be stale by the time that it starts. Returns True if it broke off with
        workers still idle: a reply may have come that offers them better work.
        """
        run, loaded, jobs = active.run, active.loaded, self._jobs
        budget = run.budget.nodes(run.cost.seconds, run.cost.waiting_seconds)
        if compete:
            budget = min(budget, SHARED_JOB_NODES)
        # A lone worker holds no reserve, so that its search is exactly the sequential one.
        chances = (0.0,) if compete or len(self.workers) == 1 else (0.0, SURE)
        for held, least_chance in enumerate(chances):
            while (worker := jobs.worker_holding(held, loaded.ready)) is not None:
                table = self.workers[worker].table
                if (job := run.policy.next_job(table, budget, least_chance)) is None:
                    return False
                order = Order(job.id, loaded.id, job.task, *loaded.relay.take(table))
                self.transport.send(worker, order)
                jobs.add(job.id, worker, active, can_split=type(job.task) is Probe)
                active.jobs_out += 1
                if jobs.worker_holding(0, loaded.ready) is not None:
                    return True
        return False

    def _review(self, active: ActiveRun, now: float) -> None:
        self._split(active.run.policy.worth_splitting())

    def _split(self, job_ids: Iterable[int]) -> None:
        for job_id in job_ids:
            if (job := self._jobs.pending.get(job_id)) and job.can_split:
                job.can_split = False
                self.transport.send(job.worker, SplitRequest(job_id))

    def _cancel(self, job_ids: Iterable[int]) -> None:
        for job_id in job_ids:
            if (job := self._jobs.pending.get(job_id)) and job.wanted:
                job.wanted = job.can_split = False
                self.transport.send(job.worker, Cancel(job_id))

    def _listen(self, timeout: float) -> None:
        jobs, waited_before = self._jobs, self.transport.waited
        for report in self.transport.receive(timeout):
            if isinstance(report, Reply):
                if job := jobs.remove(report.job_id):
                    job.owner.jobs_out -= not job.overdue
                    self._take_in(job, report)
            else:
                self._note(report)
        for job in jobs.newly_overdue(self.transport.waited - waited_before):
            job.owner.jobs_out -= 1
            self._take_in(job, None)
            self._cancel([job.id])

    def _note(self, report: Report) -> None:
        if isinstance(report, Heartbeat):
            self._jobs.hear_of(report.job_ids)
        elif isinstance(report, Loaded):
            self.engines.note_loaded(report, self._worker_of[report.rank], self._jobs.listened)
        elif isinstance(report, Compiling):
            self.engines.note_compiling(report)
        elif isinstance(report, Failure):
            self.fail(report.error, for_good=True)

    def _take_in(self, job: RunJob, reply: Reply | None) -> None:
        active, run = job.owner, job.owner.run
        if run.ended:
            return
        if reply is None:
            reply = Reply(job.id, 0, None)
        else:
            self._account(active, reply)
        try:
            proven: list[Proven] = []
            if job.wanted and run.error is None:
                if isinstance(reply.result, Exception):
                    raise reply.result
                run.policy.accept(job.id, reply.result, reply.nodes)
                self._cancel(run.policy.take_obsolete())
                proven = run.policy.take_proven()
            if run.on_proven and (reply.proven or proven):
                run.on_proven([*reply.proven, *proven])
            active.loaded.relay.add(proven, reply.entries, self._table_of(job.worker))
        except Exception as error:
            run.error = run.error or error

    def _account(self, active: ActiveRun, reply: Reply) -> None:
        run, worker = active.run, self._worker_of[reply.rank]
        run.cost.add(worker, reply.nodes, 1, reply.seconds)
        run.budget.spend(reply.nodes)
        run.note_fill(reply.table_fill)
        active.served += reply.seconds
        if run.replies is not None and reply.start:
            run.replies.append((worker, reply._replace(result=None, entries=b"", proven=())))

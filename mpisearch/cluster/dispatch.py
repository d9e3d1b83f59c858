"""How a master hands out work: `ToWorkers`, `InTurn`, or inline. `ToGroups` is in `groups`."""

from collections.abc import Callable
from typing import Protocol

from mpisearch.cluster.jobs import Jobs, SentJob
from mpisearch.cluster.protocol import Order, Reply, Transport
from mpisearch.cluster.run import Run
from mpisearch.contracts import SURE, UNBOUNDED, Bound, Probe, Searcher
from mpisearch.errors import portable
from mpisearch.schedule.budget import Budget
from mpisearch.schedule.speculative import Speculative

SHARED_JOB_NODES = 100_000  # while runs compete, jobs are short, so that turns come soon
MOST_DEALT = 256  # jobs that wait at one worker, under a static schedule
INLINE_SECONDS = 0.005  # after which no further job is begun


class Dispatcher(Protocol):
    def hand_out(self, run: Run, compete: bool) -> bool:
        """Send jobs of this run. `compete` says that other runs want workers too.

        Returns True if it broke off with more to send: a reply may offer better work by now.
        """

    def rebalance(self, run: Run, now: float) -> None:
        """Split the running jobs that hold others up."""

    def job_ended(self, job: SentJob, reply: Reply | None) -> None:
        """Count a job's cost, before its policy hears of it. An overdue job has no reply."""

    def table_of(self, worker: int) -> int:
        """The number of the table that takes the bounds which are sent to this worker."""

    def hear(self, message: object) -> None:
        """Take in a message that is no reply."""
        return

    def forget(self, run: Run) -> None:
        """Drop whatever is kept for a run that has ended."""
        return


class ToWorkers(Dispatcher):
    """Gives each job to one worker."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs, self._workers = jobs, jobs.transport.workers
        self._worker_of = {info.rank: worker for worker, info in enumerate(self._workers)}

    def hand_out(self, run: Run, compete: bool) -> bool:
        """Give idle workers any job, and busy ones a second that is sure to be needed.

        A guess would be stale by the time that it starts. And while idle workers get only guesses,
        a sure job is better kept for the next of them than left waiting behind a long job.
        """
        loaded, jobs = run.loaded, self._jobs
        most_idle = 2 * jobs.idle_workers > len(self._workers)
        budget = run.budget.nodes(run.cost.seconds, run.cost.waiting_seconds, most_idle)
        if compete:
            budget = min(budget, SHARED_JOB_NODES)
        # A lone worker has no reserve and no preferences, so that its search is the sequential one.
        alone = len(self._workers) == 1
        chances = (0.0,) if compete or alone or run.policy.speculating else (0.0, SURE)
        for held, least_chance in enumerate(chances):
            while (worker := jobs.worker_holding(held, loaded.ready)) is not None:
                table = self._workers[worker].table
                job = run.policy.next_job(table, budget, least_chance, None if alone else worker)
                if job is None:
                    return False
                order = Order(job.id, loaded.id, job.task, *loaded.relay.take(table))
                jobs.send(job.id, worker, order, run, splittable=type(job.task) is Probe)
                run.cost.busy_since.setdefault(worker, run.cost.seconds)
                if jobs.worker_holding(0, loaded.ready) is not None:
                    return True
        return False

    def rebalance(self, run: Run, now: float) -> None:
        self._jobs.split(run.policy.worth_splitting(), now - run.budget.unsplit_seconds)

    def job_ended(self, job: SentJob, reply: Reply | None) -> None:
        if (run := job.run).ended:
            return
        run.cost.busy_since.pop(job.worker, None)
        if reply is None:
            return
        if run.jobs_out and self._jobs.held_by(job.worker):  # it goes on with its next
            run.cost.busy_since[job.worker] = run.cost.seconds
        worker = self._worker_of[reply.rank]  # from a shared queue, any may have taken the job
        run.cost.add(worker, reply.nodes, 1, reply.seconds)
        run.budget.spend(reply.nodes)
        run.note_fill(reply.table_fill)
        if run.replies is not None and reply.start:
            run.replies.append((worker, reply._replace(result=None, entries=b"", proven=())))

    def table_of(self, worker: int) -> int:
        return self._workers[worker].table

    def forget(self, run: Run) -> None:
        run.cost.busy_since.clear()


class InTurn(ToWorkers):
    """The static schedule: the workers get a run's jobs in turn, whether they are free or not.

    Jobs go out ahead of time, so that no worker waits for the master. Only a worker that is
    silent, or has not loaded the engine, loses its turn.
    """

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self._turns: dict[Run, int] = {}

    def hand_out(self, run: Run, compete: bool) -> bool:
        workers = sorted(run.loaded.ready - self._jobs.silent)
        for _ in workers:
            turn = self._turns.get(run, 0)
            worker = workers[turn % len(workers)]
            if self._jobs.held_by(worker) >= MOST_DEALT:
                return False
            if (job := run.policy.next_job(table := self.table_of(worker), UNBOUNDED)) is None:
                return False
            order = Order(job.id, run.loaded.id, job.task, *run.loaded.relay.take(table))
            self._jobs.send(job.id, worker, order, run, splittable=False)
            self._turns[run] = turn + 1
        return bool(workers)

    def forget(self, run: Run) -> None:
        super().forget(run)
        self._turns.pop(run, None)


def can_begin_inline(run: Run) -> bool:
    """Whether its first jobs are sure to be short, and nobody records them."""
    is_usual = type(run.policy) is Speculative and type(run.budget) is Budget
    is_recorded = run.replies is not None or run.metered_ranks
    return is_usual and run.engine.is_exact_kernel and not is_recorded


def begin_inline(run: Run, transport: Transport, has_news: Callable[[], bool]) -> None:
    """Do jobs in this thread, until the run is over or turns out hard, or the master `has_news`.

    An easy solve is a few tests of some microseconds each, and passing each to the worker's thread
    and back would cost many times that. The jobs are the same either way, and so are the node
    counts. No job may be out, since this uses the worker's searcher.
    """
    cost, now = run.cost, transport.now()

    def interrupted() -> bool:
        return run.stopped or has_news() or transport.now() > deadline

    if (searcher := transport.borrow_searcher(run.loaded.id, interrupted)) is None:
        return
    cost.tick(now, transport.waited)
    deadline, last_start = now + run.max_seconds - cost.seconds, now + INLINE_SECONDS
    try:
        while not run.is_over and now < last_start:
            is_easy = _do_job(run, searcher, transport)
            cost.tick(now := transport.now(), transport.waited)
            if not is_easy:
                break
    except Exception as error:
        run.error = error
    finally:
        transport.return_searcher()
    if not run.policy.finished:
        run.note_fill(searcher.table_fill())


def _do_job(run: Run, searcher: Searcher, transport: Transport) -> bool:
    """Returns whether there was a job, and it finished its test."""
    policy, relay, worker = run.policy, run.loaded.relay, transport.workers[0]
    if (job := policy.next_job(worker.table, run.budget.nodes(0.0, 0.0))) is None:
        return False
    start, before = transport.now(), searcher.nodes
    try:
        searcher.learn(*relay.take(worker.table))
        result = job.task.run(searcher)
    except (Exception, SystemExit) as error:
        raise portable(error, worker.rank) from error
    nodes, seconds = searcher.nodes - before, transport.now() - start
    run.cost.add(0, nodes, 1, seconds)
    run.budget.spend(nodes)
    transport.waited += seconds  # or the search would count as the master's own work
    policy.accept(job.id, result, nodes)
    proven = policy.take_proven()
    run.record([*searcher.take_proven(), *proven])
    relay.add(proven, b"", worker.table)
    return type(result) is Bound

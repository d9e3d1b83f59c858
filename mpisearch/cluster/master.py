"""The master loop. One thread owns it, and it serves any number of runs at once.

- A run and a job each pass through named states: see `RunState` and `JobState`.
- A policy hears of each job at most once: its result, or `Unfinished` if it went overdue.
- An error in one run's engine, policy or jobs ends that run alone.
"""

from collections.abc import Callable

from mpisearch.cluster.dispatch import Dispatcher, begin_inline, can_begin_inline
from mpisearch.cluster.jobs import Jobs, JobState, SentJob
from mpisearch.cluster.loading import LoadedEngines
from mpisearch.cluster.meter import Meter, Reading
from mpisearch.cluster.protocol import (
    Compiling,
    Failure,
    Heartbeat,
    Loaded,
    ReadMeter,
    Reply,
    Transport,
)
from mpisearch.cluster.run import BRIEF_DRAIN_SECONDS, Run, RunState
from mpisearch.contracts import Failed, Proven, Unfinished

TICK = 0.05  # the longest that a round waits, in seconds
REBALANCE_SECONDS = 0.001  # between looks for running jobs that are worth splitting
MOST_CREDIT = 0.1  # seconds for each worker, either way, so that a run cannot save up turns


class Client:
    """Whoever gives a master its runs: a solver's pool, or a leader on behalf of rank 0."""

    rank = 0
    closed = False  # ends the loop
    longest_wait = TICK

    def hear(self, message: object) -> None:
        """Take in a message that is no reply. The master has seen it already."""

    def has_news(self) -> bool:
        """Whether `between_rounds` has something to do."""
        return True

    def between_rounds(self, *, idle: bool) -> None:
        """Start new runs and send reports. If the master is `idle`, first wait for work."""


class Timeline:
    """A record, for a trace, of when the master works on a search and when each test begins."""

    def __init__(self) -> None:
        self.spans: list[tuple[float, float]] = []
        self.tests: list[tuple[float, int]] = []  # each with its target
        self._since: float | None = None

    def resume(self, now: float, runs: list[Run]) -> None:
        for run in runs:
            if run.state is RunState.SEARCHING:
                self._since = now if self._since is None else self._since
                self.tests += ((now, target) for target in run.policy.take_tests())

    def pause(self, now: float) -> None:
        if self._since is not None:
            goes_on = self.spans and self.spans[-1][1] >= self._since
            self.spans.append((self.spans.pop()[0] if goes_on else self._since, now))
            self._since = None


class Master:
    def __init__(
        self,
        transport: Transport,
        client: Client,
        dispatcher: Callable[[Jobs], Dispatcher],
        *,
        share_bounds: bool = True,
    ) -> None:
        self.transport, self._client, self.jobs = transport, client, Jobs(transport)
        self._dispatcher = dispatcher(self.jobs)
        tables = set(map(self._dispatcher.table_of, range(len(transport.workers))))
        self.engines = LoadedEngines(transport, tables, share_bounds=share_bounds)
        self._runs: list[Run] = []
        self._failure: Exception | None = None
        self._next_rebalance = 0.0
        self._meter: Meter | None = None
        self.timeline: Timeline | None = None

    def serve(self) -> None:
        """Run the loop until the client closes."""
        while not self._client.closed:
            self._client.between_rounds(idle=not self.step())

    def step(self) -> bool:
        """Do one round. Returns False if nothing can happen until a run is started or changed."""
        # 1. End the runs that are over, and start those whose engine has loaded.
        now = self.transport.now()
        for run in self._runs[:]:
            self._advance(run, now)
        if timeline := self.timeline:
            timeline.resume(now, self._runs)

        # 2. Hand out jobs, and split those that hold others up.
        pause = self._hand_out([run for run in self._runs if run.state is RunState.SEARCHING], now)

        # 3. Take in the reports, and give the jobs of silent workers to others.
        if pause and not self._expects_reports():
            if timeline:
                timeline.pause(self.transport.now())
            return False
        for run in self._runs:
            pause = min(pause, _time_left(run, now))
        self.listen(pause)
        return True

    def start(self, run: Run) -> None:
        self._runs.append(run)
        try:
            if self._failure:
                raise self._failure
            if run.metered_ranks and not run.cost.has_begun:
                self.read_meters(ReadMeter(start=True))  # to make them while the engine loads
            in_use = [other.loaded for other in self._runs[:-1]]
            run.loaded = self.engines.get(run.engine, in_use, self.jobs.listened)
        except Exception as error:
            run.error = error
            self._end(run)
            return
        run.state, run.table_bytes = RunState.LOADING, run.loaded.table_bytes
        is_alone = len(self._runs) == 1 and not self.jobs.out
        if is_alone and run.loaded.ready and can_begin_inline(run):
            begin_inline(run, self.transport, self._client.has_news)
            if run.is_over:
                self._end(run)
        self.jobs.split(self.jobs.out)  # so that the new run soon gets a worker

    def fail(self, error: Exception) -> None:
        """End every run with this error, and every later one too."""
        self._failure = error
        for run in self._runs[:]:
            run.error = run.error or error
            self._end(run)

    def _advance(self, run: Run, now: float) -> None:
        """Move a run on to the state that it should now be in."""
        jobs, over = self.jobs, False
        if run.state is not RunState.DRAINING:
            run.error = run.error or run.loaded.error
        if run.state is RunState.LOADING:
            if self.engines.is_usable(run.loaded, jobs.silent, jobs.listened):
                run.state = RunState.SEARCHING
                if run.metered_ranks and not run.cost.has_begun:
                    self.read_meters(ReadMeter(start=True))
                    now = self.transport.now()  # so that the clock leaves that out
            elif run.cost.seconds:  # an earlier run started its clock, so its time limit holds
                run.cost.tick(now, self.transport.waited)
            over = run.stopped or run.error is not None or run.cost.seconds >= run.max_seconds
        if run.state is RunState.SEARCHING:
            run.cost.tick(now, self.transport.waited)
            over = run.is_over
        if over:
            run.state = RunState.DRAINING
            run.drain_until = now + (BRIEF_DRAIN_SECONDS if run.stopped else run.drain_seconds)
            if run.metered_ranks:
                run.cost.readings.clear()
                self.read_meters(ReadMeter())
            jobs.cancel(job.id for job in jobs.out.values() if job.run is run)
        if run.state is RunState.DRAINING:
            drained = not run.jobs_out and len(run.cost.readings) >= run.metered_ranks
            if drained or now >= run.drain_until:
                self._end(run)

    def read_meters(self, request: ReadMeter) -> None:
        """Pass the request on to the workers, and meet it ourselves if none is on our rank."""
        rank = self._client.rank
        if self._meter and not request.start:
            self._hear(self._meter.read())
        self.transport.broadcast(request)
        if request.start and all(info.rank != rank for info in self.transport.workers):
            self._meter = self._meter or Meter(self.transport.clocks(), rank, is_worker=False)
            self._meter.start()

    def _end(self, run: Run) -> None:
        self._runs.remove(run)
        self._dispatcher.forget(run)
        run.state = RunState.ENDED
        run.notify()

    def _hand_out(self, searching: list[Run], now: float) -> float:
        """Give the runs their turns: the one with the most credit first.

        Returns how long the master may then wait.
        """
        compete, alone = len(searching) > 1, len(self.transport.workers) == 1
        if compete:
            searching.sort(key=lambda run: -run.credit)
        if rebalance := not alone and now >= self._next_rebalance:
            self._next_rebalance = now + REBALANCE_SECONDS
        pause = TICK if rebalance or alone else REBALANCE_SECONDS
        for run in searching:
            try:
                if pause and self._dispatcher.hand_out(run, compete):
                    pause = 0.0
                if rebalance:
                    self._dispatcher.rebalance(run, now)
                if run.on_round:
                    run.on_round()
            except Exception as error:
                run.error = error
            if run.is_over:
                pause = 0.0
        return pause

    def _expects_reports(self) -> bool:
        if self._failure:
            return False
        if jobs := self.jobs.out.values():
            return bool(self._runs) or any(job.state is not JobState.OVERDUE for job in jobs)
        return any(run.state is not RunState.SEARCHING for run in self._runs)

    def listen(self, timeout: float) -> None:
        """Wait for messages, and act on them."""
        jobs, waited_before = self.jobs, self.transport.waited
        receive = self._timed_receive if self.timeline or self._meter else self.transport.receive
        for message in receive(min(timeout, self._client.longest_wait)):
            if not isinstance(message, Reply):
                self._hear(message)
            elif job := jobs.remove(message.job_id):
                self._charge(job)
                self._take_in(job, message)
        for job in jobs.find_late(self.transport.waited - waited_before):
            self._take_in(job, None)
            jobs.give_up(job)

    def _timed_receive(self, timeout: float) -> list[object]:
        """Receive, and tell the meter and the timeline of the wait."""
        transport, meter = self.transport, self._meter
        if timeline := self.timeline:
            timeline.pause(paused := transport.now())
            waited = transport.waited
        received = meter.wait(transport.receive, timeout) if meter else transport.receive(timeout)
        if timeline:
            timeline.resume(paused + (transport.waited - waited), self._runs)
        return received

    def _charge(self, job: SentJob) -> None:
        """Charge a run for the time that its job held a worker, and credit all runs equal shares.

        So each gets its share, however many short runs come and go.
        """
        if len(self._runs) == 1:
            self._runs[0].credit = 0.0
            return
        seconds = self.transport.now() - job.sent_at
        most = MOST_CREDIT * len(self.transport.workers)
        searching = [run for run in self._runs if run.state is RunState.SEARCHING]
        for run in searching:
            change = seconds / len(searching) - (seconds if run is job.run else 0.0)
            run.credit = max(-most, min(run.credit + change, most))

    def _hear(self, message: object) -> None:
        if isinstance(message, Heartbeat):
            self.jobs.hear_of(message.job_ids)
        elif isinstance(message, Loaded):
            self.engines.note_loaded(message, self.jobs.listened)
        elif isinstance(message, Compiling) and not self.engines.note_compiling(message):
            return  # another worker has said so
        elif isinstance(message, Reading):
            for run in self._runs:
                run.cost.readings[message.rank] = message
        elif isinstance(message, Failure):
            self.fail(message.error)
        self._dispatcher.hear(message)
        self._client.hear(message)

    def _take_in(self, job: SentJob, reply: Reply | None) -> None:
        """Give a job's result to its run. There is no reply if the job is overdue."""
        run = job.run
        proven: list[Proven] = []
        self._dispatcher.job_ended(job, reply)
        if run.ended:
            return
        reply = reply or Reply(job.id, 0, Unfinished())
        try:
            if job.wanted and run.error is None:
                if isinstance(reply.result, Failed):
                    raise reply.result.error
                run.policy.accept(job.id, reply.result, reply.nodes)
                self.jobs.cancel(run.policy.take_obsolete())
                proven = run.policy.take_proven()
        except Exception as error:
            run.error = error
        run.record([*reply.proven, *proven])
        run.loaded.relay.add(proven, reply.entries, self._dispatcher.table_of(job.worker))


def _time_left(run: Run, now: float) -> float:
    if run.state is RunState.DRAINING:
        return run.drain_until - now
    return max(run.max_seconds - run.cost.seconds, 0)

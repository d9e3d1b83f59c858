"""A group's leader: it gives rank 0's jobs to a master of its own, and reports on them."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

from mpisearch.cluster.dispatch import ToWorkers
from mpisearch.cluster.groups.policy import GroupPolicy
from mpisearch.cluster.groups.protocol import (
    Entries,
    GroupOrder,
    GroupTransport,
    Outlook,
    Reweigh,
    StartRun,
    Usage,
)
from mpisearch.cluster.loading import LoadedEngine
from mpisearch.cluster.master import REBALANCE_SECONDS, TICK, Client, Master
from mpisearch.cluster.meter import Reading
from mpisearch.cluster.protocol import (
    HEARTBEAT_SECONDS,
    UNNEEDED,
    Cancel,
    Close,
    Compiling,
    Failure,
    Heartbeat,
    Load,
    Loaded,
    ReadMeter,
    Reply,
    SplitRequest,
    Unload,
    Unreadable,
    WorkerInfo,
)
from mpisearch.cluster.run import Cost, Run, WorkerCost
from mpisearch.contracts import Failed, Proven, Unfinished
from mpisearch.schedule.toptree import TopTree

OTHER_HOSTS = -1  # the number of the one table that stands for all other hosts in a `Relay`
ENTRIES_SECONDS = 0.0008  # between sendings, for each host that is sent to
OUTLOOK_ODDS = 1.5  # a smaller change of weight is not worth rank 0's time
OPEN_MOVES_SECONDS = 0.25
LONG_JOB_SECONDS = 0.1  # rank 0 hears of a shorter job only once it has ended


class Leader(Client):
    def __init__(self, transport: GroupTransport, rank: int, peers: Sequence[int]) -> None:
        """`peers` are the ranks that our entries go to: one leader on each other host."""
        self.transport, self.rank, self._peers = transport, rank, peers
        self.master = Master(transport, self, ToWorkers)
        self.runs: dict[int, GroupRun] = {}
        self._loading: dict[int, LoadedEngine] = {}  # the engines that rank 0 waits for
        self._reports: deque[object] = deque()  # for rank 0
        self._next_heartbeat = self._next_entries = self._next_expiry = 0.0

    def hear(self, message: object) -> None:
        engines = self.master.engines
        match message:
            case Entries() if loaded := engines.by_id.get(message.engine_id):
                loaded.relay.add((), message.entries, OTHER_HOSTS)
            case GroupOrder() if group := self.runs.get(message.run_id):
                group.take_order(message, self.transport.now())
            case StartRun() if loaded := engines.by_id.get(message.engine_id):
                self.runs[message.run_id] = GroupRun(message, loaded, self.transport.workers)
                self.master.start(self.runs[message.run_id].run)
            case GroupOrder() | StartRun():
                self._reports.append(Reply(message[0], self.rank, Unfinished()))
            case Reweigh() if group := self.runs.get(message.run_id):
                group.policy.reweigh(message.weights)
            case SplitRequest() if group := self.runs.get(message.job_id):
                group.split(self.transport.now())
            case Cancel() if group := self.runs.get(message.job_id):
                group.close()
            case Cancel():
                for group in self.runs.values():
                    group.policy.cancel(message.job_id, Unfinished())
            case Load():
                self._loading[message.engine_id] = engines.load(message, self.master.jobs.listened)
                self._loading[message.engine_id].relay.add_table(OTHER_HOSTS)
            case Unload():
                engines.unload(message.engine_id)
            case Unreadable():
                self._reports.append(message.report(self.rank))
            case ReadMeter():
                self.master.read_meters(message)
            case Compiling() | Failure() | Reading() | Loaded(error=Exception()):
                self._reports.append(message)
            case Close():
                self.closed = True

    def between_rounds(self, *, idle: bool) -> None:
        if idle:
            self.master.listen(TICK)
        now = self.transport.now()
        self._collect_reports(now)
        if now >= self._next_entries:
            self._next_entries = now + max(ENTRIES_SECONDS * len(self._peers), REBALANCE_SECONDS)
            self._send_entries()
        # If all our workers are silent, we fall silent too, so that other groups get our jobs.
        if not self.master.jobs.silence:
            self._send_reports(now)
        busy = any(not group.policy.is_idle for group in self.runs.values())
        self.longest_wait = REBALANCE_SECONDS if busy else TICK

    def _collect_reports(self, now: float) -> None:
        jobs, engines = self.master.jobs, self.master.engines
        if expire := now >= self._next_expiry:
            self._next_expiry = now + REBALANCE_SECONDS
        for run_id, group in list(self.runs.items()):
            if expire:
                group.policy.expire_splits()
            jobs.cancel(group.policy.take_obsolete())
            self._reports += group.take_reports(self.rank, now)
            if group.run.ended:
                del self.runs[run_id]
        for loaded in list(self._loading.values()):
            if loaded.id not in engines.by_id:
                del self._loading[loaded.id]
            elif engines.is_usable(loaded, jobs.silent, jobs.listened):
                del self._loading[loaded.id]
                self._reports.append(Loaded(loaded.id, self.rank))

    def _send_entries(self) -> None:
        for loaded in self.master.engines.by_id.values():
            if entries := loaded.relay.take(OTHER_HOSTS)[1]:
                self.transport.offer(self._peers, Entries(loaded.id, b"".join(entries)))

    def _send_reports(self, now: float) -> None:
        if now >= self._next_heartbeat and self.runs:
            self._next_heartbeat = now + HEARTBEAT_SECONDS
            held = [each for group in self.runs.values() for each in group.policy.job_ids()]
            self._reports.append(Heartbeat([*self.runs, *held]))
        while self._reports:
            self.transport.send_up(self._reports.popleft())


class GroupRun:
    """A group's own run for one of rank 0's, and the reports on it."""

    def __init__(
        self, start: StartRun, loaded: LoadedEngine, workers: Sequence[WorkerInfo]
    ) -> None:
        self._start, self._relay, self._table = start, loaded.relay, workers[0].table
        self.policy = GroupPolicy(TopTree(keep_history=start.traced))
        self.run = Run(loaded.engine, self.policy, Cost(workers))
        self.run.budget = start.budget
        self.run.replies = [] if start.traced else None
        self.run.on_proven = self._record if start.least_recorded < math.inf else None
        self._proven: list[Proven] = []
        self._requests = 0
        self._told_weight: float | None = None  # as rank 0 has it, if we know
        self._next_outlook = self._next_usage = self._next_open_moves = 0.0
        self._reported_seconds = 0.0
        self._reported_long_jobs: dict[int, float] = {}

    def _record(self, proven: Sequence[Proven]) -> None:
        self._proven += (each for each in proven if each.nodes >= self._start.least_recorded)

    def take_order(self, order: GroupOrder, now: float) -> None:
        self._relay.add(order.proven, b"", self._table)
        self.policy.add(order.job_id, order.task)
        self._count_request(now)

    def split(self, now: float) -> None:
        self.policy.split()
        self._count_request(now)

    def _count_request(self, now: float) -> None:
        """Count an order or a split. Rank 0 now guesses at our weight, so report it soon."""
        self._requests += 1
        self._told_weight, self._next_outlook = None, now + self._start.outlook_seconds

    def close(self) -> None:
        self.policy.close(Unfinished())
        self._next_usage = 0.0  # rank 0 may not wait for the last report

    def take_reports(self, rank: int, now: float) -> Iterator[Usage | Reply | Outlook]:
        run, policy, start = self.run, self.policy, self._start
        ending = Failed(run.error) if isinstance(run.error, Exception) else Unfinished()
        if run.ended:
            policy.close(ending)
        if run.ended or now >= self._next_usage:
            self._next_usage = now + start.usage_seconds
            jobs_ended = any(share.jobs for share in run.cost.by_worker)
            if run.ended or jobs_ended or self._long_jobs() != self._reported_long_jobs:
                yield self._take_usage(now)
        if policy.results:
            results, policy.results = policy.results, []
            yield from (Reply(each.job_id, rank, each.result, each.nodes) for each in results)
        if run.ended:
            yield Reply(start.run_id, rank, ending)
        elif now >= self._next_outlook:
            told, weight, chances = self._told_weight, policy.usual_chance, policy.take_chances()
            if chances or told is None or not told / OUTLOOK_ODDS <= weight <= told * OUTLOOK_ODDS:
                self._told_weight, self._next_outlook = weight, now + start.outlook_seconds
                yield Outlook(start.run_id, weight, self._requests, chances)

    def _long_jobs(self) -> dict[int, float]:
        """For each rank that is in a long job, when that began."""
        cost = self.run.cost
        latest = cost.seconds - LONG_JOB_SECONDS
        return {cost.workers[n].rank: at for n, at in cost.busy_since.items() if at < latest}

    def _take_usage(self, now: float) -> Usage:
        run, cost = self.run, self.run.cost
        shares = [
            (info.rank, share.nodes, share.jobs, share.busy_seconds)
            for info, share in zip(cost.workers, cost.by_worker, strict=True)
            if share.jobs
        ]
        cost.by_worker = [WorkerCost() for _ in cost.workers]
        self._reported_long_jobs = self._long_jobs()
        running = [(rank, cost.seconds - since) for rank, since in self._reported_long_jobs.items()]
        seconds = cost.master_seconds - self._reported_seconds
        self._reported_seconds += seconds
        proven, self._proven = self._proven, []
        # Only at the end is it known which jobs were needed.
        replies = [
            reply._replace(job_id=self.policy.needed_by.get(reply.job_id, UNNEEDED))
            for _, reply in (run.ended and run.replies) or ()
        ]
        open_moves = None
        if now >= self._next_open_moves:
            self._next_open_moves, open_moves = now + OPEN_MOVES_SECONDS, self.policy.open_moves()
        run_id, fill = self._start.run_id, run.table_fill
        return Usage(run_id, shares, running, seconds, proven, replies, fill, open_moves)

"""The master at the upper of two levels. Its workers are leaders, each with a group of its own.

The aim is that all groups work on jobs that are equally likely to be needed. Each leader reports
that chance as its demand. The group with the lowest gets the next subtree, and if there is none
that would serve it better, a group with a far higher one is asked to split one of its own.
"""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, field

from mpisearch.cluster.master import ActiveRun, Master, RunJob
from mpisearch.cluster.protocol import (
    Demand,
    Order,
    Part,
    Reply,
    Report,
    Reweigh,
    SplitRequest,
    Transport,
    Usage,
    searching_workers,
)
from mpisearch.contracts import SURE, Subtree, new_job_id

JOBS_PER_WORKER = 2  # that a leader may hold: one at work, and one to go on with
JOBS_PER_ROUND = 16  # then the root looks at its messages, which may offer better work
GAIN = 1.5  # a group takes a subtree that is this many times as likely as its present work
SPLIT_ODDS = 2.5  # and gives one up for a group whose work is this many times less likely
NEW_WORK_SHARE = 0.7  # of a subtree's weight: its group's demand, until the leader says otherwise
REWEIGH_ODDS, REWEIGH_SECONDS = 1.4, 0.005
USAGE_SECONDS = 0.002  # for each leader, so that the reports come at one rate however many report
DEMAND_SECONDS, LEAST_DEMAND_SECONDS = 0.000125, 0.002  # likewise
RECORDED_NODES_PER_WORKER = 4096  # likewise, for the bounds that go to a journal


@dataclass(eq=False, slots=True)
class _Group:
    """What the root knows of one group's part in one run."""

    worker: int
    size: int
    active: ActiveRun
    part_id: int | None = None
    weights: dict[int, float] = field(default_factory=dict)  # of its jobs, as the leader has them
    demand: float = 0.0
    requests: int = 0
    has_split: bool = False

    @property
    def has_room(self) -> bool:
        return len(self.weights) < JOBS_PER_WORKER * self.size

    def need(self) -> tuple[float, float]:
        """The lowest is served first."""
        return self.demand, len(self.weights) / self.size


class RootMaster(Master):
    def __init__(self, transport: Transport, *, share_bounds: bool = True) -> None:
        super().__init__(transport, share_bounds=share_bounds)
        members = searching_workers(self.workers)
        self._member_of = {info.rank: member for member, info in enumerate(members)}
        self._groups: dict[ActiveRun, list[_Group]] = {}
        self._parts: dict[int, _Group] = {}
        self._next_reweigh: dict[ActiveRun, float] = {}
        self._behind = False  # jobs wait to be handed out, so there is no need to split others

    def _table_of(self, worker: int) -> int:
        return 0  # any one leader may take our bounds, since it passes them on to the others

    def _end(self, active: ActiveRun) -> None:
        self._groups.pop(active, None)
        self._next_reweigh.pop(active, None)
        super()._end(active)

    def _available(self, active: ActiveRun) -> list[_Group]:
        if active not in self._groups:
            sizes = enumerate(len(info.group) for info in self.workers)
            self._groups[active] = [_Group(worker, size, active) for worker, size in sizes]
        groups, ready = self._groups[active], active.loaded.ready
        if len(ready) == len(groups) and not self._jobs.silent:
            return groups
        return [each for each in groups if each.worker in ready - self._jobs.silent]

    def _send_jobs(self, active: ActiveRun, compete: bool) -> bool:
        groups = self._available(active)
        for group in groups:
            if group.has_split:
                group.has_split = False
                self._send_job(group, least_chance=1.0)  # the part that it is going on with
        needs = [(*group.need(), group.worker, group) for group in groups if group.has_room]
        heapq.heapify(needs)
        for _ in range(JOBS_PER_ROUND):
            if not needs:
                return False
            group = heapq.heappop(needs)[-1]
            if not self._send_job(group, min(group.demand * GAIN, SURE)):
                return False
            if group.has_room:
                heapq.heappush(needs, (*group.need(), group.worker, group))
        self._behind = True
        return True

    def _send_job(self, group: _Group, least_chance: float) -> bool:
        active, run = group.active, group.active.run
        budget = run.budget.nodes(run.cost.seconds, run.cost.waiting_seconds)
        if (job := run.policy.next_job(group.worker, budget, least_chance)) is None:
            return False
        if group.part_id is None:
            self._begin_part(group)
        proven, _ = active.loaded.relay.take(self._table_of(group.worker))
        self._order(group, Order(job.id, active.loaded.id, job.task, proven, (), group.part_id))
        group.requests += 1
        group.weights[job.id] = weight = job.task.weight if isinstance(job.task, Subtree) else 0.0
        group.demand = max(group.demand, weight * NEW_WORK_SHARE)
        return True

    def _begin_part(self, group: _Group) -> None:
        run = group.active.run
        recorded = RECORDED_NODES_PER_WORKER * len(self._member_of) if run.on_proven else math.inf
        part = Part(
            run.budget.for_group(group.size),
            least_recorded=recorded,
            traced=run.replies is not None,
            usage_seconds=USAGE_SECONDS * len(self.workers),
            demand_seconds=max(DEMAND_SECONDS * len(self.workers), LEAST_DEMAND_SECONDS),
        )
        group.part_id, group.requests = new_job_id(), 0
        self._parts[group.part_id] = group
        self._order(group, Order(group.part_id, group.active.loaded.id, part))

    def _order(self, group: _Group, order: Order) -> None:
        self.transport.send(group.worker, order)
        self._jobs.add(order.job_id, group.worker, group.active, can_split=False)
        group.active.jobs_out += 1

    def _review(self, active: ActiveRun, now: float) -> None:
        if self._behind:
            self._behind = False
            return
        groups = sorted(self._available(active), key=_Group.need)
        for poor, rich in zip(groups, reversed(groups), strict=True):
            if rich.part_id is None or rich.demand <= SPLIT_ODDS * poor.demand:
                break
            self.transport.send(rich.worker, SplitRequest(rich.part_id))
            rich.requests += 1
            rich.demand /= SPLIT_ODDS
        if now >= self._next_reweigh.get(active, 0.0):
            self._next_reweigh[active] = now + REWEIGH_SECONDS
            self._reweigh(groups, active.run.policy.weights())

    def _reweigh(self, groups: list[_Group], weights: dict[int, float]) -> None:
        for group in groups:
            changed = [
                (job_id, new)
                for job_id, old in group.weights.items()
                if not old / REWEIGH_ODDS <= (new := weights.get(job_id, old)) <= old * REWEIGH_ODDS
            ]
            if changed and group.part_id is not None:
                group.weights.update(changed)
                self.transport.send(group.worker, Reweigh(group.part_id, changed))

    def _note(self, report: Report) -> None:
        if isinstance(report, Demand):
            group = self._parts.get(report.part_id)
            if group and group.weights and group.requests == report.requests:
                group.demand = report.chance
            if group and report.chances and not group.active.run.ended:
                group.active.run.policy.revise(report.chances)
        elif isinstance(report, Usage):
            self._take_usage(self._parts[report.part_id], report)
        else:
            super()._note(report)

    def _take_usage(self, group: _Group, usage: Usage) -> None:
        run, leader = group.active.run, self.workers[group.worker].rank
        if run.replies is not None:
            run.replies += ((self._member_of[reply.rank], reply) for reply in usage.replies)
        if run.ended:
            return
        for rank, nodes, jobs, busy_seconds in usage.shares:
            run.cost.add(self._member_of[rank], nodes, jobs, busy_seconds)
            group.active.served += busy_seconds
        run.note_fill(usage.table_fill)
        if usage.headway is not None:
            run.headway[leader] = usage.headway
        seconds = run.cost.leader_seconds
        seconds[leader] = seconds.get(leader, 0.0) + usage.leader_seconds
        try:
            if run.on_proven and usage.proven:
                run.on_proven(usage.proven)
        except Exception as error:
            run.error = run.error or error

    def _take_in(self, job: RunJob, reply: Reply | None) -> None:
        if reply is not None:
            self._parts.pop(job.id, None)
        if job.owner in self._groups:
            group = self._groups[job.owner][job.worker]
            group.weights.pop(job.id, None)
            group.has_split |= job.wanted and reply is not None and isinstance(reply.result, list)
            if job.id == group.part_id:
                group.part_id = None
            if not group.weights and not group.has_split:
                group.demand = 0.0
        super()._take_in(job, reply)

    def _account(self, active: ActiveRun, reply: Reply) -> None:
        pass  # `Usage` does that, worker by worker

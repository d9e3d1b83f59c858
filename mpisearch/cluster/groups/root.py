"""How rank 0 hands out work on two levels: subtrees, to the leaders of groups.

The aim is that all groups work on jobs that are equally likely to be needed. Each leader reports
that chance as its group's weight. The group with the lowest gets the next subtree, and if there is
none that would serve it better, a group with a far higher one is asked to split one of its own.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from mpisearch.cluster.dispatch import Dispatcher
from mpisearch.cluster.groups.protocol import GroupOrder, Outlook, Reweigh, StartRun, Subtree, Usage
from mpisearch.cluster.jobs import Jobs, SentJob
from mpisearch.cluster.protocol import Reply, SplitRequest, searching_workers
from mpisearch.cluster.run import Run
from mpisearch.contracts import SURE, Job, Task, Trail, new_job_id
from mpisearch.schedule.speculative import Root, Speculative
from mpisearch.schedule.toptree import Node

JOBS_PER_WORKER = 2  # that a leader may hold: one running, and one waiting
JOBS_PER_ROUND = 16  # then rank 0 looks at its messages, which may offer better work
GAIN = 1.5  # a group takes a subtree that is this many times as likely as its present work
SPLIT_ODDS = 2.5  # and gives one up for a group whose work is this many times less likely
NEW_WORK_SHARE = 0.7  # of a subtree's weight: its group's, until the leader says otherwise
REWEIGH_ODDS, REWEIGH_SECONDS = 1.4, 0.005
USAGE_SECONDS = 0.002  # between reports, times the leaders, so that their total rate is fixed
OUTLOOK_SECONDS, LEAST_OUTLOOK_SECONDS = 0.000125, 0.002  # likewise
RECORDED_NODES_PER_WORKER = 4096  # likewise, for the bounds that go to a journal


@dataclass(eq=False, slots=True)
class _Group:
    """What rank 0 knows of one group's work on one run."""

    worker: int
    size: int
    run: Run
    run_id: int | None = None  # of the group's own run, once that is started
    weights: dict[int, float] = field(default_factory=dict)  # of its jobs, as the leader has them
    weight: float = 0.0  # of the jobs that its workers now get
    requests: int = 0
    running: dict[int, float] = field(default_factory=dict)  # its part of `Cost.busy_since`
    split: tuple[Node, Root] | None = None  # a subtree that it has just given back as a trail

    @property
    def has_room(self) -> bool:
        return len(self.weights) < JOBS_PER_WORKER * self.size

    def need(self) -> tuple[float, float]:
        """The sort key for handing out subtrees: the lowest group is served first."""
        return self.weight, len(self.weights) / self.size


class ToGroups(Dispatcher):
    """Gives each leaf of the top tree to a group, as a subtree. To a policy, a group is a table."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs, self._transport, self._leaders = jobs, jobs.transport, jobs.transport.workers
        members = searching_workers(self._leaders)
        self._member_of = {info.rank: member for member, info in enumerate(members)}
        self._groups: dict[Run, list[_Group]] = {}
        self._by_run_id: dict[int, _Group] = {}
        self._next_reweigh: dict[Run, float] = {}
        self._behind = False  # jobs wait to be handed out, so there is no need to split others

    def table_of(self, worker: int) -> int:
        return 0  # any one leader may take our bounds, since it passes them on to the others

    def forget(self, run: Run) -> None:
        run.cost.busy_since.clear()
        self._groups.pop(run, None)
        self._next_reweigh.pop(run, None)

    def _available(self, run: Run) -> list[_Group]:
        if run not in self._groups:
            sizes = enumerate(len(info.group) for info in self._leaders)
            self._groups[run] = [_Group(worker, size, run) for worker, size in sizes]
        groups, ready = self._groups[run], run.loaded.ready
        if len(ready) == len(groups) and not self._jobs.silent:
            return groups
        return [each for each in groups if each.worker in ready - self._jobs.silent]

    def hand_out(self, run: Run, compete: bool) -> bool:
        groups, policy = self._available(run), _policy(run)
        budget = run.budget.nodes(run.cost.seconds, run.cost.waiting_seconds)
        for group in groups:
            if group.split:  # it goes on with the first leaf of what it has split
                (node, root), group.split = group.split, None
                while node.children:
                    node = node.children[0]
                if node.open and node.job_id is None:
                    self._send(group, policy.job_for(node, root, group.worker, budget))
        needs = [(*group.need(), group.worker, group) for group in groups if group.has_room]
        heapq.heapify(needs)
        for _ in range(JOBS_PER_ROUND):
            if not needs:
                return False
            group = heapq.heappop(needs)[-1]
            if not (job := policy.next_job(group.worker, budget, min(group.weight * GAIN, SURE))):
                return False
            self._send(group, job)
            if group.has_room:
                heapq.heappush(needs, (*group.need(), group.worker, group))
        self._behind = True
        return True

    def _send(self, group: _Group, job: Job) -> None:
        run, policy, weight = group.run, _policy(group.run), 0.0
        task: Subtree | Task = job.task
        if job.id in policy.running:
            node, _ = policy.running[job.id]
            weight = node.weight(_root_weights(policy))
            task = Subtree(node.state, node.target, node.key, weight, node.chance)
        run_id = self._start_run(group) if group.run_id is None else group.run_id
        proven, _ = run.loaded.relay.take(self.table_of(group.worker))
        order = GroupOrder(job.id, run_id, task, proven)
        self._jobs.send(job.id, group.worker, order, run, splittable=False)
        group.requests += 1
        group.weights[job.id] = weight
        group.weight = max(group.weight, weight * NEW_WORK_SHARE)

    def _start_run(self, group: _Group) -> int:
        run, leaders = group.run, len(self._leaders)
        recorded = RECORDED_NODES_PER_WORKER * len(self._member_of) if run.on_proven else math.inf
        start = StartRun(
            new_job_id(),
            run.loaded.id,
            run.budget.for_group(group.size),
            least_recorded=recorded,
            traced=run.replies is not None,
            usage_seconds=USAGE_SECONDS * leaders,
            outlook_seconds=max(OUTLOOK_SECONDS * leaders, LEAST_OUTLOOK_SECONDS),
        )
        group.run_id, group.requests = start.run_id, 0
        self._by_run_id[start.run_id] = group
        self._jobs.send(start.run_id, group.worker, start, run, splittable=False)
        return start.run_id

    def rebalance(self, run: Run, now: float) -> None:
        if self._behind:
            self._behind = False
            return
        groups = sorted(self._available(run), key=_Group.need)
        for poor, rich in zip(groups, reversed(groups), strict=True):
            if rich.run_id is None or rich.weight <= SPLIT_ODDS * poor.weight:
                break
            self._transport.send(rich.worker, SplitRequest(rich.run_id))
            rich.requests += 1
            rich.weight /= SPLIT_ODDS
        if now >= self._next_reweigh.get(run, 0.0):
            self._next_reweigh[run] = now + REWEIGH_SECONDS
            self._reweigh(groups, _policy(run))

    def _reweigh(self, groups: list[_Group], policy: Speculative) -> None:
        known = _root_weights(policy)
        weights = {job_id: node.weight(known) for job_id, (node, _) in policy.running.items()}
        for group in groups:
            changed = [
                (job_id, new)
                for job_id, old in group.weights.items()
                if not old / REWEIGH_ODDS <= (new := weights.get(job_id, old)) <= old * REWEIGH_ODDS
            ]
            if changed and group.run_id is not None:
                group.weights.update(changed)
                self._transport.send(group.worker, Reweigh(group.run_id, changed))

    def hear(self, message: object) -> None:
        if isinstance(message, Outlook) and (group := self._by_run_id.get(message.run_id)):
            if group.weights and group.requests == message.requests:
                group.weight = message.weight
            if message.chances and not group.run.ended:
                _policy(group.run).revise(message.chances)
        elif isinstance(message, Usage):
            self._take_usage(self._by_run_id[message.run_id], message)

    def _take_usage(self, group: _Group, usage: Usage) -> None:
        run, leader = group.run, self._leaders[group.worker].rank
        if run.replies is not None:
            run.replies += ((self._member_of[reply.rank], reply) for reply in usage.replies)
        if run.ended:
            return
        for rank, nodes, jobs, busy_seconds in usage.shares:
            run.cost.add(self._member_of[rank], nodes, jobs, busy_seconds)
        self._note_running(group, usage.running)
        run.note_fill(usage.table_fill)
        if usage.open_moves is not None:
            run.open_moves[leader] = usage.open_moves
        seconds = run.cost.leader_seconds
        seconds[leader] = seconds.get(leader, 0.0) + usage.leader_seconds
        run.record(usage.proven)

    def _note_running(self, group: _Group, running: Sequence[tuple[int, float]]) -> None:
        """Record which of a group's ranks are in a long job, and for how long they have been."""
        cost = group.run.cost
        for member in group.running:
            cost.busy_since.pop(member, None)
        group.running = {self._member_of[rank]: cost.seconds - spent for rank, spent in running}
        cost.busy_since.update(group.running)

    def job_ended(self, job: SentJob, reply: Reply | None) -> None:
        """Take a job off its group. Its cost comes in `Usage`, worker by worker."""
        if reply is not None:
            self._by_run_id.pop(job.id, None)
        if job.run in self._groups:
            group = self._groups[job.run][job.worker]
            group.weights.pop(job.id, None)
            if job.wanted and reply is not None and isinstance(reply.result, Trail):
                group.split = _policy(job.run).running.get(job.id)
            if job.id == group.run_id:
                group.run_id = None
                self._note_running(group, ())
            if not group.weights and not group.split:
                group.weight = 0.0


def _policy(run: Run) -> Speculative:
    assert isinstance(run.policy, Speculative), "two levels need a top tree"
    return run.policy


def _root_weights(policy: Speculative) -> dict[Node, float]:
    policy.refresh()
    return {node: root.weight for node, root in policy.roots.items()}

"""The default policy: give each worker the leaf of the top tree most likely to be needed.

`TaskStack` adds tasks that each take one worker, beside the queries that take them all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mpisearch.contracts import (
    DEEP_TRAIL,
    SHORT_TRAIL,
    SURE,
    Bound,
    Job,
    MasterPolicy,
    Probe,
    Proven,
    Task,
    Trail,
    Unfinished,
    new_job_id,
)
from mpisearch.schedule.queries import Query, Test
from mpisearch.schedule.toptree import Node, TopTree, nodes_near

ROOT_SHARE = 0.04  # of the budget, since other workers may be waiting for a root to be split
# A running job is worth splitting if it is this many times as likely to be needed as the jobs now
# handed out, and is no long shot itself.
SPLIT_ODDS, LONG_SHOT = 3.0, 0.05
# An early test's weight is this share of the square of its chance, since the present test's entries
# would have made it cheaper.
EARLY_SHARE = 0.5
SPECULATING = 0.9  # a usual chance below this shows that sure jobs are scarce
RECENCY = 0.1  # the weight of the latest job in the usual chance


@dataclass(kw_only=True)
class Root:
    """What waits for a root of the top tree."""

    nodes: int = 0
    weight: float = 1.0  # the chance that its answer is needed


@dataclass
class EarlyTest(Root):
    """A test that is begun before its query has asked for it."""

    pending: PendingQuery
    node: Node
    bound: int | None = None


@dataclass
class PendingQuery(Root):
    query: Query[Any]
    on_answer: Callable[[Any], None]
    early: dict[int, EarlyTest] = field(default_factory=dict)  # by target

    def take_early(self, test: Test) -> EarlyTest | None:
        early = self.early.get(test.target)
        return self.early.pop(test.target) if early and early.node.state == test.state else None


class Speculative(MasterPolicy):
    """Answers queries, each a series of tests, by growing a top tree below every test."""

    def __init__(self, tree: TopTree | None = None) -> None:
        super().__init__()
        self.tree = tree or TopTree()
        self.roots: dict[Node, Root] = {}
        self.running: dict[int, tuple[Node, Root]] = {}  # by job id
        self._last_paths: dict[int, list[Node]] = {}  # by worker: the way down to its last job
        self._best_left = 1.0  # no idle leaf is likelier to be needed; it spares us a look
        self.usual_chance = 1.0  # of the jobs that idle workers have lately got
        self._handed_out: set[int] = set()  # if history is kept

    def ask(self, query: Query[Any], on_answer: Callable[[Any], None] = lambda _: None) -> None:
        self.open(PendingQuery(query, on_answer))

    def open(self, pending: PendingQuery, bound: Any = None) -> None:
        """Send a query the bound of its last test, and begin its next."""
        try:
            test = pending.query.send(bound)
            while (early := pending.take_early(test)) and early.bound is not None:
                test = pending.query.send(early.bound)
        except StopIteration as end:
            self._give_up_early(pending, list(pending.early))
            pending.on_answer(end.value)
            return
        self.roots[early.node if early else self.tree.add_root(test.state, test.target)] = pending
        if self.tree.keeps_history:
            self._new_targets.append(test.target)
        if pending.early or test.later_targets:
            self._begin_early(pending, test)
        self._best_left = 1.0

    def _begin_early(self, pending: PendingQuery, test: Test) -> None:
        """Begin the tests that may follow this one, and give up any others."""
        self._give_up_early(pending, pending.early.keys() - test.later_targets)
        for target in test.later_targets:
            if target not in pending.early:
                node = self.tree.add_root(test.state, target)
                self.roots[node] = pending.early[target] = EarlyTest(pending, node, weight=0.0)

    def _give_up_early(self, pending: PendingQuery, targets: Iterable[int]) -> None:
        for early in map(pending.early.pop, targets):
            if self.roots.pop(early.node, None):
                self.tree.remove_root(early.node)
            if early.node.history:
                self.tree.root_histories.remove(early.node.history)

    @property
    def finished(self) -> bool:
        return not self.roots

    @property
    def speculating(self) -> bool:
        return bool(self.roots) and self.usual_chance < SPECULATING

    @property
    def oldest_root(self) -> Node | None:
        """Of equally urgent tests, it is the one that gets the next worker."""
        asked = (root for root, each in self.roots.items() if not isinstance(each, EarlyTest))
        return next(asked, None)

    def next_job(
        self, table: int, budget: int, least_chance: float = 0.0, worker: int | None = None
    ) -> Job | None:
        if (root := self._most_urgent_root(least_chance)) is None:
            if not least_chance:
                self.usual_chance = 0.0
            return None
        self.usual_chance += (self._best_left - self.usual_chance) * RECENCY
        near = nodes_near(self._last_paths[worker]) if worker in self._last_paths else ()
        path = root.path_to_leaf(table if self.tree.affinity else None, near)
        if worker is not None:
            self._last_paths[worker] = path
        waiting = self.roots[root]
        payer = waiting.pending if isinstance(waiting, EarlyTest) else waiting
        trail_parts = SHORT_TRAIL if worker is None else DEEP_TRAIL
        return self.job_for(path[-1], payer, table, budget, trail_parts)

    def job_for(
        self, node: Node, pending: Root, table: int, budget: int, trail_parts: float = SHORT_TRAIL
    ) -> Job:
        """Hand out an idle leaf."""
        job_id = node.job_id = new_job_id()
        node.table = table
        node.touch()
        self.running[job_id] = node, pending
        if node.history:
            self._handed_out.add(job_id)
            node.history.job_ids.append(job_id)
        budget = int(budget * (ROOT_SHARE if node.is_root else 1))
        return Job(job_id, Probe(node.state, node.target, budget, trail_parts))

    def refresh(self) -> None:
        """Work out the chances in the top tree again, and from them the early tests' weights."""
        for root, pending in self.roots.items():
            if root.stale:
                root.refresh()
            if isinstance(pending, PendingQuery):
                for target, early in pending.early.items():
                    chance = root.chance if target > root.target else 1 - root.chance
                    early.weight = EARLY_SHARE * chance**2

    def _most_urgent_root(self, least_chance: float) -> Node | None:
        """The root whose idle leaf is likeliest to be needed, if that is above `least_chance`."""
        if self._best_left <= least_chance:
            return None
        most_urgent, self._best_left = None, 0.0
        self.refresh()
        for root, pending in self.roots.items():
            if (chance := root.urgency * pending.weight) > self._best_left:
                most_urgent, self._best_left = root, chance
        return most_urgent if self._best_left > least_chance else None

    def worth_splitting(self) -> list[int]:
        likely: dict[Node, float] = {}
        least = max(self.usual_chance * SPLIT_ODDS, LONG_SHOT)
        for root, pending in self.roots.items() if least <= 1 else ():
            if pending.weight >= least:
                if root.stale:
                    root.refresh()
                root.collect_likely(pending.weight, least, likely)
        return [node.job_id for node in likely if node.job_id is not None]

    def revise(self, chances: Sequence[tuple[int, float]]) -> None:
        """Set, for running jobs by id, a new chance that the mover reaches the target."""
        for job_id, chance in chances:
            if running := self.running.get(job_id):
                running[0].chance = chance
                running[0].touch()
        self._best_left = 1.0

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        if job_id not in self.running:
            return
        node, pending = self.running.pop(job_id)
        pending.nodes += nodes
        node.cost += nodes
        self._best_left = 1.0
        node.job_id = None
        node.touch()
        if isinstance(result, Bound):
            self.tree.prove(node, result.value)
        elif isinstance(result, Trail):
            self.tree.graft(node, result.splits)
        while self.tree.answered:
            self._answer(*self.tree.answered.pop())
        if len(self.tree.nodes) > self.tree.max_nodes:
            self.tree.fold_side_branches(list(self.roots))
        self._note_abandoned()

    def _answer(self, root: Node, bound: int) -> None:
        pending = self.roots.pop(root)
        if isinstance(pending, EarlyTest):
            pending.bound = bound
        else:
            assert isinstance(pending, PendingQuery)
            self.open(pending, bound)

    def _note_abandoned(self) -> None:
        while self.tree.abandoned:
            self._obsolete.append(self.tree.abandoned.pop())
            del self.running[self._obsolete[-1]]

    def wasted_jobs(self) -> set[int]:
        """Those that no finished proof needed. It takes `keep_history`."""
        needed: set[int] = set()
        for history in self.tree.root_histories:
            history.collect_needed(needed, seen=set())
        return self._handed_out - needed

    def take_proven(self) -> list[Proven]:
        proven, self.tree.proven = self.tree.proven, []
        return proven


class TaskStack(Speculative):
    """Hands out tasks beside queries: the newest first, since the table holds what led to it."""

    least_sure_budget = 0  # for the top tree's jobs that are sure to be needed

    def __init__(self, tree: TopTree | None = None) -> None:
        super().__init__(tree)
        self._tasks: list[tuple[Task, Callable[[Any], None]]] = []
        self._running_tasks: dict[int, tuple[Task, Callable[[Any], None]]] = {}

    def submit(self, task: Task, on_result: Callable[[Any], None]) -> None:
        self._tasks.append((task, on_result))

    @property
    def finished(self) -> bool:
        return not self._tasks and not self._running_tasks and super().finished

    def next_job(
        self, table: int, budget: int, least_chance: float = 0.0, worker: int | None = None
    ) -> Job | None:
        # Speculation comes last: while tasks wait, no work need be wasted.
        return (
            super().next_job(table, max(budget, self.least_sure_budget), SURE, worker)
            or self._next_task()
            or super().next_job(table, budget, least_chance, worker)
        )

    def _next_task(self) -> Job | None:
        if not self._tasks:
            return None
        task, _ = self._running_tasks[job_id := new_job_id()] = self._tasks.pop()
        return Job(job_id, task)

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        if (running := self._running_tasks.pop(job_id, None)) is None:
            super().accept(job_id, result, nodes)
        elif isinstance(result, Unfinished):
            self._tasks.append(running)
        else:
            running[1](result)

    def worth_splitting(self) -> list[int]:
        return [] if self._tasks else super().worth_splitting()

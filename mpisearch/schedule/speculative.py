"""The default policy: give each worker the leaf of the top tree most likely to be needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mpisearch.contracts import Bound, Job, Policy, Probe, Proven, Trail, new_job_id
from mpisearch.schedule.queries import Query
from mpisearch.schedule.toptree import Node, TopTree

ROOT_SHARE = 0.04  # of the budget, since other workers may be waiting for a root to be split
# A running job is worth splitting if it is this many times as likely to be needed as the jobs now
# handed out, and is no long shot itself.
SPLIT_ODDS, LONG_SHOT = 5.0, 0.05
RECENCY = 0.1  # the weight of the latest job in the usual chance


@dataclass(kw_only=True)
class Root:
    """What waits for a root of the top tree."""

    nodes: int = 0
    weight: float = 1.0  # the chance that its answer is needed


@dataclass
class PendingQuery(Root):
    query: Query[Any]
    on_answer: Callable[[Any], None]


class Speculative(Policy):
    """Answers queries, each a series of tests, by growing a top tree below every test."""

    def __init__(self, tree: TopTree | None = None) -> None:
        self.tree = tree or TopTree()
        self.roots: dict[Node, Root] = {}
        self.running: dict[int, tuple[Node, Root]] = {}  # by job id
        self._obsolete: list[int] = []
        self._best_left = 1.0  # no idle leaf is likelier to be needed; it spares us a look
        self.usual_chance = 1.0  # of the jobs that idle workers have lately got
        self._handed_out: set[int] = set()  # if history is kept

    def ask(self, query: Query[Any], on_answer: Callable[[Any], None] = lambda _: None) -> None:
        """Start to answer a query, beside any others."""
        self.open(PendingQuery(query, on_answer))

    def open(self, pending: PendingQuery, bound: Any = None) -> None:
        try:
            test = pending.query.send(bound)
        except StopIteration as end:
            pending.on_answer(end.value)
        else:
            self.roots[self.tree.add_root(*test)] = pending
            self._best_left = 1.0

    @property
    def finished(self) -> bool:
        return not self.roots

    @property
    def oldest_root(self) -> Node | None:
        """Of equally urgent tests, it is the one that gets the next worker."""
        return next(iter(self.roots), None)

    def next_job(self, table: int, budget: int, least_chance: float = 0.0) -> Job | None:
        if (root := self._most_urgent_root(least_chance)) is None:
            if not least_chance:
                self.usual_chance = 0.0
            return None
        self.usual_chance += (self._best_left - self.usual_chance) * RECENCY
        node = root.most_urgent_leaf(table if self.tree.affinity else None)
        return self.job_for(node, self.roots[root], table, budget)

    def job_for(self, node: Node, pending: Root, table: int, budget: int) -> Job:
        """Hand out an idle leaf."""
        job_id = node.job_id = new_job_id()
        node.table = table
        node.touch()
        self.running[job_id] = node, pending
        if node.history:
            self._handed_out.add(job_id)
            node.history.job_ids.append(job_id)
        budget = int(budget * (ROOT_SHARE if node.is_root else 1))
        return Job(job_id, Probe(node.state, node.target, budget))

    def _most_urgent_root(self, least_chance: float) -> Node | None:
        """The root whose idle leaf is likeliest to be needed, if that is above `least_chance`."""
        if self._best_left <= least_chance:
            return None
        most_urgent, self._best_left = None, 0.0
        for root, pending in self.roots.items():
            if root.stale:
                root.refresh()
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

    def take_obsolete(self) -> list[int]:
        obsolete, self._obsolete = self._obsolete, []
        return obsolete

    def take_proven(self) -> list[Proven]:
        proven, self.tree.proven = self.tree.proven, []
        return proven

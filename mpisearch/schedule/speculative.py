"""The default policy: give each worker the leaf of the top tree most likely to be needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpisearch.contracts import Job, Probe, Proven, Trail, new_job_id
from mpisearch.schedule.queries.scores import Query
from mpisearch.schedule.toptree import Node, TopTree

MAX_NODES = 100_000
ROOT_SHARE = 0.04  # of the budget, since other workers may be waiting for a root to be split
# A running job is worth splitting if it is this many times as likely to be needed as the jobs now
# handed out, and is no long shot itself.
SPLIT_ODDS, LONG_SHOT = 5.0, 0.05
RECENCY = 0.1  # the weight of the latest job in the usual chance


@dataclass
class PendingQuery:
    query: Query[Any]
    on_answer: Callable[[Any], None]
    nodes: int = 0


class Speculative:
    def __init__(
        self, *, affinity: bool = False, keep_history: bool = False, max_nodes: int = MAX_NODES
    ) -> None:
        self.tree = TopTree(keep_history=keep_history)
        self._affinity = affinity
        self._max_nodes = max_nodes
        self._roots: dict[Node, PendingQuery] = {}
        self._running: dict[int, tuple[Node, PendingQuery]] = {}
        self._obsolete: list[int] = []
        self._best_left = 1.0  # no idle leaf is likelier to be needed; it spares us a look
        self._usual_chance = 1.0  # of the jobs that idle workers have lately got
        self._handed_out: set[int] = set()  # if history is kept

    def ask(self, query: Query[Any], on_answer: Callable[[Any], None] = lambda _: None) -> None:
        """Questions are worked on side by side."""
        self.open(PendingQuery(query, on_answer))

    def open(self, pending: PendingQuery, bound: Any = None) -> None:
        try:
            test = pending.query.send(bound)
        except StopIteration as end:
            pending.on_answer(end.value)
        else:
            self._roots[self.tree.add_root(*test)] = pending
            self._best_left = 1.0

    @property
    def finished(self) -> bool:
        return not self._roots

    def next_job(self, table: int, budget: int, least_chance: float = 0.0) -> Job | None:
        if (root := self._most_urgent_root(least_chance)) is None:
            if not least_chance:
                self._usual_chance = 0.0
            return None
        self._usual_chance += (root.urgency - self._usual_chance) * RECENCY
        node = root.most_urgent_leaf(table if self._affinity else None)
        job_id = node.job_id = new_job_id()
        node.table = table
        node.touch()
        self._running[job_id] = node, self._roots[root]
        if node.history:
            self._handed_out.add(job_id)
            node.history.job_ids.append(job_id)
        share = ROOT_SHARE if node is root else 1
        return Job(job_id, Probe(node.state, node.target, int(budget * share)))

    def _most_urgent_root(self, least_chance: float) -> Node | None:
        """None if no idle leaf is likelier than `least_chance` to be needed."""
        if self._best_left <= least_chance:
            return None
        most_urgent, self._best_left = None, 0.0
        for root in self._roots:
            if root.stale:
                root.refresh()
            if root.urgency > self._best_left:
                most_urgent, self._best_left = root, root.urgency
        return most_urgent if self._best_left > least_chance else None

    def worth_splitting(self) -> list[int]:
        likely: dict[Node, float] = {}
        least = max(self._usual_chance * SPLIT_ODDS, LONG_SHOT)
        for root in self._roots if least <= 1 else ():
            if root.stale:
                root.refresh()
            root.collect_likely(1.0, least, likely)
        return [node.job_id for node in likely if node.job_id is not None]

    def accept(self, job_id: int, result: int | Trail | None, nodes: int) -> None:
        if job_id not in self._running:
            return
        node, pending = self._running.pop(job_id)
        pending.nodes += nodes
        node.cost += nodes
        self._best_left = 1.0
        node.job_id = None
        node.touch()
        if isinstance(result, int):
            self.tree.prove(node, result)
        elif result is not None:
            self.tree.graft(node, result)
        while self.tree.answered:
            root, bound = self.tree.answered.pop()
            self.open(self._roots.pop(root), bound)
        if len(self.tree.nodes) > self._max_nodes:
            self.tree.fold_side_branches(list(self._roots))
        while self.tree.abandoned:
            self._obsolete.append(self.tree.abandoned.pop())
            del self._running[self._obsolete[-1]]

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

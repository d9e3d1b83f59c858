"""The default policy: give each worker the leaf of the top tree most likely to be needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpisearch.schedule.jobs import Job, Probe, Proven, Trail, new_job_id
from mpisearch.schedule.questions import Question
from mpisearch.schedule.toptree import Node, TopTree

# Shares of the budget: the least while other leaves are idle, and when none is.
SCARCE_SHARE, LAST_LEAF_SHARE = 0.25, 0.04
MAX_NODES = 100_000
HOME_ADVANTAGE = 1.5  # how much likelier a job must be to draw a worker from its host's subtrees


@dataclass
class Inquiry:
    question: Question[Any]
    on_answer: Callable[[Any], None]
    nodes: int = 0


class Speculative:
    def __init__(
        self, *, affinity: bool = False, keep_history: bool = False, max_nodes: int = MAX_NODES
    ) -> None:
        self.tree = TopTree(keep_history=keep_history)
        self._home_advantage = HOME_ADVANTAGE if affinity else 1.0
        self._max_nodes = max_nodes
        self._roots: dict[Node, Inquiry] = {}
        self._running: dict[int, tuple[Node, Inquiry]] = {}
        self._obsolete: list[int] = []
        self._best_left = 1.0  # no idle leaf is likelier to be needed; it spares us a look
        self._handed_out: set[int] = set()  # if history is kept

    def ask(
        self, question: Question[Any], on_answer: Callable[[Any], None] = lambda _: None
    ) -> None:
        """Questions are worked on side by side."""
        self.open(Inquiry(question, on_answer))

    def open(self, inquiry: Inquiry, bound: Any = None) -> None:
        try:
            test = inquiry.question.send(bound)
        except StopIteration as end:
            inquiry.on_answer(end.value)
        else:
            self._roots[self.tree.add_root(*test)] = inquiry
            self._best_left = 1.0

    @property
    def finished(self) -> bool:
        return not self._roots

    def next_job(self, host: int, budget: int, least_chance: float = 0.0) -> Job | None:
        if self._best_left <= least_chance:
            return None
        root, chance, runner_up = None, 0.0, 0.0
        for candidate in self._roots:
            if candidate.stale:
                candidate.refresh()
            if candidate.urgency > chance:
                root, chance, runner_up = candidate, candidate.urgency, chance
            elif candidate.urgency > runner_up:
                runner_up = candidate.urgency
        if root is None or chance <= least_chance:
            self._best_left = chance
            return None

        node, rival = root.most_urgent_leaf(host, self._home_advantage)
        self._best_left = max(runner_up, rival)
        job_id = node.job_id = new_job_id()
        node.host = host
        node.touch()
        self._running[job_id] = node, self._roots[root]
        if node.history:
            self._handed_out.add(job_id)
            node.history.job_ids.append(job_id)
        # When only long shots are left for the next worker, this job must soon split into more.
        share = max(self._best_left**2, SCARCE_SHARE) if self._best_left else LAST_LEAF_SHARE
        return Job(job_id, Probe(node.state, node.target, int(budget * share)))

    def accept(self, job_id: int, result: int | Trail | None, nodes: int) -> None:
        if job_id not in self._running:
            return
        node, inquiry = self._running.pop(job_id)
        inquiry.nodes += nodes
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

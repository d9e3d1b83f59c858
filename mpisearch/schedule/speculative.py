"""The default policy: give each worker the leaf of the top tree most likely to be needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpisearch.schedule.jobs import Job, Probe, Proven, Trail, new_job
from mpisearch.schedule.questions import Question
from mpisearch.schedule.toptree import Node, TopTree

MAX_NODES = 100_000
HOME_ADVANTAGE = 1.5  # how much likelier a job must be to draw a worker from its host's subtrees


@dataclass
class Inquiry:
    question: Question[Any]
    on_answer: Callable[[Any], None]
    nodes: int = 0


class Speculative:
    def __init__(self, *, affinity: bool = False, max_nodes: int = MAX_NODES) -> None:
        self.tree = TopTree()
        self._home_advantage = HOME_ADVANTAGE if affinity else 1.0
        self._max_nodes = max_nodes
        self._roots: dict[Node, Inquiry] = {}
        self._running: dict[int, tuple[Node, Inquiry]] = {}
        self._obsolete: list[int] = []

    def ask(self, question: Question[Any], on_answer: Callable[[Any], None] = lambda _: None) -> None:
        """Questions are worked on side by side."""
        self.open(Inquiry(question, on_answer))

    def open(self, inquiry: Inquiry, bound: Any = None) -> None:
        try:
            test = inquiry.question.send(bound)
        except StopIteration as end:
            inquiry.on_answer(end.value)
        else:
            self._roots[self.tree.add_root(*test)] = inquiry

    @property
    def finished(self) -> bool:
        return not self._roots

    def next_job(self, host: int, budget: int, least_chance: float = 0.0) -> Job | None:
        node = None
        for root in self._roots:
            if root.stale:
                root.refresh()
            if root.urgency > least_chance:
                node, least_chance = root, root.urgency
        if node is None:
            return None
        inquiry = self._roots[node]
        while node.children:
            node = self._most_urgent_child(node, host)
        job = new_job(Probe(node.state, node.target, budget))
        node.job_id, node.host = job.id, host
        node.touch()
        self._running[job.id] = node, inquiry
        return job

    def _most_urgent_child(self, node: Node, host: int) -> Node:
        choice, highest, needed = node, 0.0, 1.0
        for child in node.children:
            urgency = needed * child.urgency
            if child.host == host:
                urgency *= self._home_advantage
            if urgency > highest:
                choice, highest = child, urgency
            needed *= child.chance
        return choice

    def accept(self, job_id: int, result: int | Trail | None, nodes: int) -> None:
        if job_id not in self._running:
            return
        node, inquiry = self._running.pop(job_id)
        inquiry.nodes += nodes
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

    def take_obsolete(self) -> list[int]:
        obsolete, self._obsolete = self._obsolete, []
        return obsolete

    def take_proven(self) -> list[Proven]:
        proven, self.tree.proven = self.tree.proven, []
        return proven

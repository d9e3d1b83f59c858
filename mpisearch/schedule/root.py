"""The default policy at the upper of two levels: each job is a subtree, for a group of workers."""

from __future__ import annotations

from mpisearch.contracts import Job, Subtree, Task, Trail
from mpisearch.schedule.speculative import Root, Speculative
from mpisearch.schedule.toptree import Node


class RootPolicy(Speculative):
    """Here a `table` stands for a group."""

    def __init__(self, *, affinity: bool = False, keep_history: bool = False) -> None:
        super().__init__(affinity=affinity, keep_history=keep_history)
        # A group goes on with the first leaf of a subtree that it has split.
        self._continued: dict[int, tuple[Node, Root]] = {}

    def next_job(self, table: int, budget: int, least_chance: float = 0.0) -> Job | None:
        if table in self._continued:
            node, pending = self._continued.pop(table)
            if node.open and not node.children and node.job_id is None:
                return Job(self._start(node, pending, table), self._task(node, budget))
        return super().next_job(table, budget, least_chance)

    def _task(self, node: Node, budget: int) -> Task:
        weight = node.weight(self._root_weights())
        return Subtree(node.state, node.target, node.key, weight, node.chance)

    def _root_weights(self) -> dict[Node, float]:
        for root in self._roots:
            if root.stale:
                root.refresh()
        return dict.fromkeys(self._roots, 1.0)

    def accept(self, job_id: int, result: int | Trail | None, nodes: int) -> None:
        running = self._running.get(job_id)
        super().accept(job_id, result, nodes)
        if running and isinstance(result, list):
            node, pending = running
            group = node.table
            while node.children:
                node = node.children[0]
            self._continued[group] = node, pending

    def worth_splitting(self) -> list[int]:
        return []  # only a leader knows whether it has work to spare

    def weights(self) -> dict[int, float]:
        known = self._root_weights()
        return {job_id: node.weight(known) for job_id, (node, _) in self._running.items()}

"""A leader's policy: it shares out rank 0's jobs within one group.

A `Subtree` becomes a root of the group's top tree, and any other task goes to one worker as it is.
Each of rank 0's jobs gets exactly one result.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from mpisearch.cluster.groups.protocol import Subtree
from mpisearch.contracts import Bound, Failed, Job, Split, Task, Trail, Unfinished, new_job_id
from mpisearch.schedule.speculative import Root, Speculative
from mpisearch.schedule.toptree import History, Node, OpenMoves, TopTree, open_moves_of

# A move is worth giving to another group if its chance of being needed is at least this share of
# that of the jobs which our own workers get.
SPARE_SHARE = 0.5
LEAST_SPLIT_NODES = 10_000  # spent on a subtree. The parts of a smaller one only burden rank 0
NOTABLE_CHANGE = 0.2  # in the chance that a subtree reaches its target
TURNS_AFTER_SPLIT = 2  # calls of `expire_splits` that a split subtree lasts: part will come back


class Result(NamedTuple):
    job_id: int  # rank 0's
    result: Any
    nodes: int


@dataclass(kw_only=True)
class _SubtreeRoot(Root):
    job_id: int
    chance: float  # that it reaches its target, as rank 0 has it
    turns_left: int = TURNS_AFTER_SPLIT


class GroupPolicy(Speculative):
    def __init__(self, tree: TopTree) -> None:
        super().__init__(tree)
        self.results: list[Result] = []
        self.needed_by: dict[int, int] = {}  # if history is kept: our job ids, and rank 0's
        self.usual_chance = 0.0
        self._closed = False
        self._subtrees: dict[int, tuple[Node, _SubtreeRoot]] = {}
        self._split: dict[Node, _SubtreeRoot] = {}
        self._waiting: deque[Job] = deque()
        self._passed_on: dict[int, Job] = {}  # by our own job id

    @property
    def finished(self) -> bool:
        return self._closed

    @property
    def is_idle(self) -> bool:
        return not (self.roots or self._waiting or self._passed_on)

    def job_ids(self) -> list[int]:
        """Rank 0's jobs that have no result yet."""
        return [*self._subtrees, *(job.id for job in (*self._waiting, *self._passed_on.values()))]

    def add(self, job_id: int, task: Subtree | Task) -> None:
        if not isinstance(task, Subtree):
            self._waiting.append(Job(job_id, task))
            return
        twin = self.tree.nodes.get((task.key, task.target))
        taken = twin is not None and twin.is_root and self._split.pop(twin, None) is None
        node = self.tree.add_root(task.state, task.target, None if taken else task.key, task.chance)
        root = _SubtreeRoot(weight=task.weight, job_id=job_id, chance=task.chance)
        self.roots[node], self._subtrees[job_id] = root, (node, root)
        self._best_left = 1.0

    def reweigh(self, weights: Iterable[tuple[int, float]]) -> None:
        for job_id, weight in weights:
            if job_id in self._subtrees:
                self._subtrees[job_id][1].weight = weight
        self._best_left = 1.0

    def cancel(self, job_id: int, result: Unfinished | Failed) -> None:
        if job_id in self._subtrees:
            node, root = self._subtrees.pop(job_id)
            self.results.append(Result(job_id, result, root.nodes))
            self._remove(node)
        elif job_id in self.job_ids():
            self.results.append(Result(job_id, result, 0))
            self._waiting = deque(job for job in self._waiting if job.id != job_id)
            for own_id in [each for each, job in self._passed_on.items() if job.id == job_id]:
                del self._passed_on[own_id]
                self._obsolete.append(own_id)

    def close(self, result: Unfinished | Failed) -> None:
        self._closed = True
        for job_id in self.job_ids():
            self.cancel(job_id, result)

    def _remove(self, node: Node) -> None:
        del self.roots[node]
        self.tree.remove_root(node)
        self._note_abandoned()

    def next_job(
        self, table: int, budget: int, least_chance: float = 0.0, worker: int | None = None
    ) -> Job | None:
        if not self._waiting or least_chance:
            return super().next_job(table, budget, least_chance, worker)
        job = self._passed_on[own_id := new_job_id()] = self._waiting.popleft()
        return Job(own_id, job.task)

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        if (job := self._passed_on.pop(job_id, None)) is None:
            super().accept(job_id, result, nodes)
        elif isinstance(result, Unfinished):
            self._waiting.appendleft(job)
        else:
            self.results.append(Result(job.id, result, nodes))
            if self.tree.keeps_history:
                self.needed_by[job_id] = job.id

    def _answer(self, root: Node, bound: int) -> None:
        subtree = self.roots.pop(root)
        if self._split.pop(root, None) is None:
            assert isinstance(subtree, _SubtreeRoot)
            self._give_back(subtree, Bound(bound), [root])

    def _give_back(self, subtree: _SubtreeRoot, result: Bound | Trail, line: list[Node]) -> None:
        del self._subtrees[subtree.job_id]
        self.results.append(Result(subtree.job_id, result, subtree.nodes))
        needed: set[int] = set()
        seen: set[History] = set()
        for node in line:
            if node.history:
                node.history.collect_needed(needed, seen)
        self.needed_by |= dict.fromkeys(needed, subtree.job_id)

    def split(self) -> None:
        """Give back the subtree that has the most to spare, as a trail, if any has."""
        offers = [
            (*self._spare(node, root.weight), root)
            for node, root in self._subtrees.values()
            if root.nodes >= LEAST_SPLIT_NODES
        ]
        spare, line, subtree = max(offers, key=lambda offer: offer[0], default=(0.0, [], None))
        if spare and subtree:
            splits: list[Split] = [
                (node.best, [(each.key, each.state, each.place, None) for each in node.children])
                for node in line
            ]
            self._give_back(subtree, Trail(splits), line)
            self._split[line[0]] = subtree

    def _spare(self, node: Node, weight: float) -> tuple[float, list[Node]]:
        """The main line down to where a second move is likely to be needed, and that chance."""
        if node.stale:
            node.refresh()
        line = []
        while node.children:
            line.append(node)
            first, *others = node.children
            if others and (spare := weight * first.chance) >= SPARE_SHARE * self.usual_chance:
                return spare, line
            node = first
        return 0.0, []

    def take_chances(self) -> list[tuple[int, float]]:
        """The subtrees whose chance has changed notably since the last call, for rank 0."""
        changed = []
        for node, subtree in self._subtrees.values():
            if abs(node.chance - subtree.chance) > NOTABLE_CHANGE:
                subtree.chance = node.chance
                changed.append((subtree.job_id, node.chance))
        return changed

    def open_moves(self) -> OpenMoves:
        return {job_id: open_moves_of(node, {}) for job_id, (node, _) in self._subtrees.items()}

    def expire_splits(self) -> None:
        """Stop work on the subtrees that were given back. Call it every millisecond or so."""
        for node, subtree in list(self._split.items()):
            subtree.turns_left -= 1
            if not subtree.turns_left:
                del self._split[node]
                self._remove(node)

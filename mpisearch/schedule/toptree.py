"""The top of the game tree: the tests that are still open, as a graph.

- A node asks whether its mover reaches its target. Transpositions share a node.
- A node is a leaf, which a worker can search, or has open children.
- A node leaves the graph once it is proven, or once no open node needs it. So the graph holds the
  frontier alone, however long the search runs.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from mpisearch.contracts import UNBOUNDED, Child, Proven, Split, interval
from mpisearch.rules.game import State

# Of the nodes that reach their target and have not yet done so, the share that do it with the
# move in this place. The last share serves all later places. First moves cut more often than this,
# but less so at nodes that are costly enough to be split.
CUT_SHARES = 0.75, 0.6, 0.5
MAX_NODES = 100_000
REMEMBERED_BOUNDS = 50_000
HOME_ADVANTAGE = 1.5  # how much likelier a job must be to draw a worker from its table's subtrees
NEAR_ADVANTAGE = 1.5  # or from near its last job, where its history orders moves best


class History:
    """What became of a node. It is kept only for traces, since it outlives the frontier."""

    def __init__(self) -> None:
        self.job_ids: list[int] = []
        self.children: list[History] = []
        self.reached_target: bool | None = None

    def collect_needed(self, job_ids: set[int], seen: set[History]) -> None:
        """The jobs that a sequential search would also have had to do for this proof."""
        if self not in seen:
            seen.add(self)
            job_ids.update(self.job_ids)
            for child in self.children:
                if child.reached_target is not None:
                    child.collect_needed(job_ids, seen)
                if child.reached_target is False:
                    break


@dataclass(slots=True, eq=False, repr=False)
class Node:
    key: Hashable
    state: State
    target: int
    chance: float  # that the mover reaches the target
    table: int  # which knows most about this node
    place: int = 0  # how many of its first parent's moves come before it
    open: bool = True
    is_root: bool = False  # a query waits for it, so it stays even if no parent needs it
    parents: list[Node] = field(default_factory=list)
    children: list[Node] = field(default_factory=list)
    moves: Sequence[Child] = ()  # those that were unsettled when it got its children
    best: int = -UNBOUNDED  # the most that any settled move can score
    cost: int = 0  # nodes spent on it and on its settled children
    job_id: int | None = None
    urgency: float = 1.0  # the best chance that an idle leaf below is needed, if this node is
    most_urgent: Node = field(init=False)  # the child that leads to that leaf
    history: History | None = None
    stale: bool = False  # whether chance and urgency must be worked out again

    def touch(self) -> None:
        self.stale = True
        for parent in self.parents:
            if not parent.stale:
                parent.touch()

    def refresh(self) -> None:
        """Work out the chance and the urgency again.

        A move is needed if no move before it cuts, and a move cuts if its node falls short.
        """
        self.stale = False
        if not self.children:
            self.urgency = 1.0 if self.job_id is None else 0.0
            return
        needed, urgency = 1.0, 0.0
        for child in self.children:
            if child.stale:
                child.refresh()
            if needed * child.urgency > urgency:
                urgency, self.most_urgent = needed * child.urgency, child
            needed *= child.chance
        self.chance, self.urgency = 1.0 - needed, urgency

    def path_to_leaf(self, table: int | None, near: Container[Node]) -> list[Node]:
        """The way down from a fresh node to its most urgent idle leaf.

        A worker prefers the subtrees of its `table`, and the nodes that are `near` its last job.
        """
        path = [node := self]
        while node.children:
            favourite, needed, highest = node.most_urgent, 1.0, 0.0
            for child in node.children if near or table is not None else ():
                appeal = needed * child.urgency
                if child.table == table:
                    appeal *= HOME_ADVANTAGE
                if child in near:
                    appeal *= NEAR_ADVANTAGE
                if appeal > highest:
                    favourite, highest = child, appeal
                needed *= child.chance
            path.append(node := favourite)
        return path

    def weight(self, known: dict[Node, float]) -> float:
        """The chance that this node is needed. `known` has the roots', and gains others."""
        if self not in known:
            for parent in self.parents:
                needed = parent.weight(known)
                for sibling in parent.children:
                    if sibling is self:
                        break
                    needed *= sibling.chance
                known[self] = max(needed, known.get(self, 0.0))
        return known[self]

    def collect_likely(self, needed: float, least: float, found: dict[Node, float]) -> None:
        """Collect this fresh node, and all below it that are at least so likely to be needed."""
        found[self] = needed
        for child in self.children:
            if needed > found.get(child, 0.0):
                child.collect_likely(needed, least, found)
            if (needed := needed * child.chance) < least:
                break


def nodes_near(path: Sequence[Node]) -> set[Node]:
    """The nodes on the way down to a job, and those that were split off from it."""
    near, node = set(path), path[-1]
    while node.children:
        near.update(node.children)
        node = node.children[0]
    return near


class TopTree:
    def __init__(
        self, *, affinity: bool = False, keep_history: bool = False, max_nodes: int = MAX_NODES
    ) -> None:
        """With `affinity`, a worker prefers the subtrees that its table has searched."""
        self.affinity, self.keeps_history, self.max_nodes = affinity, keep_history, max_nodes
        self.root_histories: list[History] = []
        self.nodes: dict[tuple[Hashable, int], Node] = {}
        self.bounds: OrderedDict[Hashable, tuple[int, int]] = OrderedDict()
        self.answered: list[tuple[Node, int]] = []  # roots, with their bounds
        self.abandoned: list[int] = []  # job ids
        self.proven: list[Proven] = []

    def add_root(
        self, state: State, target: int, key: Hashable = None, chance: float = 0.5
    ) -> Node:
        """Add a test as a root. With a key, it may be a node that is in the graph already."""
        if (root := self.nodes.get((key, target))) is None:
            root = Node(key, state, target, chance, table=-1)
            if key is not None:
                self.nodes[key, target] = root
        root.is_root = True
        if self.keeps_history:
            root.history = root.history or History()
            self.root_histories.append(root.history)
        return root

    def remove_root(self, root: Node) -> None:
        root.is_root = False
        if not root.parents:
            self._drop(root)

    def graft(self, node: Node, trail: list[Split]) -> None:
        """Give a leaf its children, and the first child its own, and so on down the trail."""
        for best, children in trail:
            if not self._expand(node, best, children):
                return
            node, (key, _, _, _) = node.children[0], children[0]
            if node.key != key or node.children or node.job_id is not None:
                return

    def _expand(self, node: Node, best: int, children: list[Child]) -> bool:
        """Give a leaf its children. Returns False if known bounds prove it instead."""
        node.best, node.moves = best, children
        target, unsettled = 1 - node.target, []
        for key, state, place, bound in children:
            if bound is not None:
                self._remember(key, *interval(bound, target))
            lower, upper = self.bounds.get(key, (-UNBOUNDED, UNBOUNDED))
            if -upper >= node.target:
                self.prove(node, -upper, derived=True)
                return False
            if -lower < node.target:
                node.best = max(node.best, -lower)
            else:
                unsettled.append((key, state, place))
        if not unsettled:
            self.prove(node, node.best, derived=True)
            return False

        for key, state, place in unsettled:
            if (child := self.nodes.get((key, target))) is None:
                chance = 1.0 - _chance_of_cut(node.chance, place)
                child = self.nodes[key, target] = Node(
                    key, state, target, chance, node.table, place
                )
            if node not in child.parents:  # two moves can lead to one node
                child.parents.append(node)
                node.children.append(child)
            if node.history:
                child.history = child.history or History()
                node.history.children.append(child.history)
        node.touch()
        return True

    def prove(self, node: Node, bound: int, *, derived: bool = False) -> None:
        """Settle a node, and every node above it that this decides."""
        lower, upper = interval(bound, node.target)
        if node.history:
            node.history.reached_target = bound >= node.target
        if derived:
            self.proven.append(Proven(node.state, lower, upper, node.cost))
        if node.is_root:
            self.answered.append((node, bound))
        if node.key is not None:
            self._remember(node.key, lower, upper)
        parents, node.parents = node.parents, []
        for parent in parents:
            parent.children.remove(node)
            parent.best = max(parent.best, -bound)
            parent.cost += node.cost
        self._drop(node)
        for parent in parents:
            if not parent.open:
                continue  # proving an earlier parent settled this one too
            if parent.best >= parent.target or not parent.children:
                self.prove(parent, parent.best, derived=True)
            else:
                parent.touch()

    def _remember(self, key: Hashable, lower: int, upper: int) -> None:
        known_lower, known_upper = self.bounds.get(key, (lower, upper))
        self.bounds[key] = max(lower, known_lower), min(upper, known_upper)
        if len(self.bounds) > REMEMBERED_BOUNDS:
            self.bounds.popitem(last=False)

    def _drop(self, node: Node) -> None:
        node.open = False
        self.nodes.pop((node.key, node.target), None)
        if node.job_id is not None:
            self.abandoned.append(node.job_id)
        self._prune(node)

    def _prune(self, node: Node) -> None:
        children, node.children = node.children, []
        for child in children:
            child.parents.remove(node)
            if not (child.parents or child.is_root):
                self._drop(child)

    def fold_side_branches(self, roots: list[Node]) -> None:
        """Make leaves again of all nodes off the roots' main lines. The tables keep their work."""
        main_lines = set()
        for node in roots:
            while node.children:
                main_lines.add(node)
                node = node.children[0]
        for node in list(self.nodes.values()):
            if node.children and node not in main_lines:
                self._prune(node)
                node.touch()


def _chance_of_cut(node_chance: float, place: int) -> float:
    """The chance that the move in this place reaches the target, if no move before it does."""
    first, second, later = CUT_SHARES
    share = first
    for earlier in range(place):
        node_chance *= (1 - share) / (1 - node_chance * share)  # Bayes: the earlier move failed
        share = later if earlier else second
    return min(max(node_chance * share, 0.001), 0.999)


# By job id: where the unsettled moves of a subtree that a leader holds lead, once it is split.
OpenMoves: TypeAlias = Mapping[int, Sequence[State] | None]


def open_moves_of(node: Node, below: OpenMoves) -> Sequence[State] | None:
    """Where a node's unsettled moves lead, in the order of search. None until it is split."""
    if not node.children:
        return None if node.job_id is None else below.get(node.job_id)
    open_keys = {child.key for child in node.children}
    return [state for key, state, _, _ in node.moves if key in open_keys]

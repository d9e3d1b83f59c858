"""Alpha-beta in MAX and MIN terms, step by step, on a tree from JSON lists or from a game.

Values are MAX's.
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from mpisearch.errors import InputError
from mpisearch.formats.prose import Notation
from mpisearch.positions.any_position import AnyPosition
from mpisearch.rules.horizon import DepthState

MAX_NODES, MAX_DEPTH = 100_000, 200
MAX_BYTES = 16 << 20
TOO_LARGE = f"the tree is too large: the limits are {MAX_NODES:,} nodes and {MAX_DEPTH} levels"


@dataclass(eq=False)
class Node:
    path: tuple[int, ...]
    name: str  # of the move that leads here
    children: list[Node] = field(default_factory=list)
    value: float = 0  # a leaf's

    @property
    def is_max(self) -> bool:
        return len(self.path) % 2 == 0


def _node_maker() -> Callable[[tuple[int, ...], str], Node]:
    made = itertools.count(1)

    def new_node(path: tuple[int, ...], name: str) -> Node:
        if next(made) > MAX_NODES or len(path) > MAX_DEPTH:
            raise InputError(TOO_LARGE)
        return Node(path, name)

    return new_node


def tree_from_json(text: str) -> Node:
    if text.count(",") + text.count("[") > MAX_NODES:
        raise InputError(TOO_LARGE)
    try:
        document = json.loads(text)
    except RecursionError:
        raise InputError(TOO_LARGE) from None
    except ValueError as error:
        raise InputError(f"the tree is not JSON: {str(error)[:100]}") from None
    new_node = _node_maker()

    def build(item: object, path: tuple[int, ...]) -> Node:
        node = new_node(path, str(path[-1]) if path else "")
        if isinstance(item, list) and item:
            for index, child in enumerate(item):
                node.children.append(build(child, (*path, index)))
        elif isinstance(item, int | float) and type(item) is not bool and abs(item) < math.inf:
            node.value = item
        else:
            found = "an object" if isinstance(item, dict) else json.dumps(item)[:20]
            raise InputError(
                f"at {list(path)} in the tree, expected a number or a list of subtrees, not {found}"
            )
        return node

    return build(document, ())


def tree_from_position(position: AnyPosition, depth: int, notation: Notation) -> Node:
    game = position.any_game.horizon
    root = DepthState(position.state, depth, game.plain_evaluation)
    new_node, leaves = _node_maker(), []

    def build(state: DepthState, path: tuple[int, ...], name: str) -> Node:
        node = new_node(path, name)
        if state.depth and game.final_score(state) is None:
            for index, move in enumerate(game.moves(state)):
                label = str(notation.move_name(move))
                node.children.append(build(game.play(state, move), (*path, index), label))
        else:
            leaves.append((node, state))
        return node

    tree = build(root, (), "")
    for leaf, state in leaves:  # only now, so that a tree that is too large is refused quickly
        final = game.final_score(state)
        leaf.value = (game.evaluate(state) if final is None else final) * (1 if leaf.is_max else -1)
    return tree


class Walk:
    def __init__(self, root: Node) -> None:
        self.root = root
        self.steps: list[str] = []
        self.pruned: list[Node] = []  # each with all that is below it
        self.results: dict[Node, str] = {}  # what the search learnt of each node that it visited
        self.best_child: Node | None = None
        self.value = self._visit(root, "root", -math.inf, math.inf)

    def _visit(self, node: Node, place: str, alpha: float, beta: float) -> float:
        indent, is_max = "  " * len(node.path), node.is_max
        if not node.children:
            self.steps.append(f"{indent}leaf {place} = {node.value}")
            self.results[node] = str(node.value)
            return node.value
        side, value = ("MAX", -math.inf) if is_max else ("MIN", math.inf)
        first_alpha, first_beta = alpha, beta
        self.steps.append(f"{indent}{side} {place}: v={value}, alpha={alpha}, beta={beta}")
        prefix = f"{place}." if node.path else ""
        for index, child in enumerate(node.children):
            reply = self._visit(child, prefix + child.name, alpha, beta)
            if reply > value if is_max else reply < value:
                value = reply
                if node is self.root:
                    self.best_child = child
            cut = value >= beta if is_max else value <= alpha
            if not cut:
                alpha, beta = (max(alpha, value), beta) if is_max else (alpha, min(beta, value))
            self.steps.append(f"{indent}{side} {place}: v={value}, alpha={alpha}, beta={beta}")
            if cut and (skipped := node.children[index + 1 :]):
                self.pruned += skipped
                reason = (
                    f"v={value} >= beta={beta}: MIN can already hold MAX to {beta} elsewhere"
                    if is_max
                    else f"v={value} <= alpha={alpha}: MAX is already sure of {alpha} elsewhere"
                )
                names = ", ".join(prefix + each.name for each in skipped)
                self.steps.append(f"{indent}  cut, since {reason}. Pruned: {names}")
                break
        relation = ">=" if value >= first_beta else "<=" if value <= first_alpha else "="
        self.results[node] = f"{relation} {value}"
        self.steps.append(f"{indent}{side} {place} returns {value}")
        return value

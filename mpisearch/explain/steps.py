"""Alpha-beta in MAX and MIN terms, telling each step as it goes."""

from __future__ import annotations

import math

from mpisearch.explain.trees import Node


class Walk:
    def __init__(self, root: Node) -> None:
        self.root = root
        self.steps: list[str] = []
        self.pruned: list[Node] = []  # each with all that is below it
        self.results: dict[Node, str] = {}  # what the search learnt of each node that it visited
        self.best_child: Node | None = None
        self.value = self._visit(root, "root", -math.inf, math.inf)

    def _visit(self, node: Node, place: str, alpha: float, beta: float) -> float:
        indent = "  " * len(node.path)
        if not node.children:
            self.steps.append(f"{indent}leaf {place} = {node.value}")
            self.results[node] = str(node.value)
            return node.value
        side, value = ("MAX", -math.inf) if node.is_max else ("MIN", math.inf)
        first_alpha, first_beta = alpha, beta
        self.steps.append(f"{indent}{side} {place}: v={value}, alpha={alpha}, beta={beta}")
        prefix = f"{place}." if node.path else ""
        for index, child in enumerate(node.children):
            reply = self._visit(child, prefix + child.name, alpha, beta)
            if reply > value if node.is_max else reply < value:
                value = reply
                if node is self.root:
                    self.best_child = child
            cut = value >= beta if node.is_max else value <= alpha
            if not cut:
                alpha, beta = (
                    (max(alpha, value), beta) if node.is_max else (alpha, min(beta, value))
                )
            self.steps.append(f"{indent}{side} {place}: v={value}, alpha={alpha}, beta={beta}")
            if cut and (skipped := node.children[index + 1 :]):
                self.pruned += skipped
                reason = (
                    f"v={value} >= beta={beta}: MIN can already hold MAX to {beta} elsewhere"
                    if node.is_max
                    else f"v={value} <= alpha={alpha}: MAX is already sure of {alpha} elsewhere"
                )
                names = ", ".join(prefix + each.name for each in skipped)
                self.steps.append(f"{indent}  cut, since {reason}. Pruned: {names}")
                break
        relation = ">=" if value >= first_beta else "<=" if value <= first_alpha else "="
        self.results[node] = f"{relation} {value}"
        self.steps.append(f"{indent}{side} {place} returns {value}")
        return value

"""A searched tree as a picture, with the pruned branches in grey."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

from mpisearch.errors import InputError, naming_file
from mpisearch.study.explain import Node, Walk
from mpisearch.study.plots import check_can_plot

DOT_SUFFIXES = ".dot", ".gv"
MAX_DRAWN_LEAVES, MAX_DRAWN_DEPTH = 400, 30
GREY, MAX_COLOUR, MIN_COLOUR = "#a0a0a0", "#cfe2f7", "#fbdcc3"


def _edges(root: Node) -> Iterator[tuple[Node, Node]]:
    stack = [root]
    while stack:
        parent = stack.pop()
        yield from ((parent, child) for child in parent.children)
        stack += reversed(parent.children)


def _nodes(root: Node) -> list[Node]:
    return [root, *(child for _, child in _edges(root))]


def _look(walk: Walk, node: Node) -> tuple[str, str, str]:
    """The label, the ink and the fill."""
    visited = node in walk.results
    if not node.children:
        return str(node.value), "black" if visited else GREY, "white"
    side, fill = ("MAX", MAX_COLOUR) if node.is_max else ("MIN", MIN_COLOUR)
    return (f"{side}\n{walk.results[node]}", "black", fill) if visited else (side, GREY, "white")


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + escaped.replace("\n", "\\n") + '"'


def dot_text(walk: Walk) -> str:
    numbers = {node: number for number, node in enumerate(_nodes(walk.root))}
    lines = ["digraph alphabeta {", "  ordering=out;", "  node [shape=box, style=filled];"]
    for node, number in numbers.items():
        label, ink, fill = map(_quoted, _look(walk, node))
        lines.append(
            f"  n{number} [label={label}, color={ink}, fontcolor={ink}, fillcolor={fill}];"
        )
    for parent, child in _edges(walk.root):
        style = "" if child in walk.results else ", style=dashed, color=grey, fontcolor=grey"
        lines.append(
            f"  n{numbers[parent]} -> n{numbers[child]} [label={_quoted(child.name)}{style}];"
        )
    return "\n".join([*lines, "}\n"])


def draw(walk: Walk, path: Path) -> None:
    if path.suffix.lower() in DOT_SUFFIXES:
        with naming_file("write", path):
            path.write_text(dot_text(walk), encoding="utf-8", errors="replace")
        return
    check_can_plot(path, also=DOT_SUFFIXES)
    nodes = _nodes(walk.root)
    leaves = [node for node in nodes if not node.children]
    depth = max(len(leaf.path) for leaf in leaves)
    if len(leaves) > MAX_DRAWN_LEAVES or depth > MAX_DRAWN_DEPTH:
        raise InputError(
            f"a picture holds up to {MAX_DRAWN_LEAVES} leaves and {MAX_DRAWN_DEPTH} levels; "
            "write a .dot file instead"
        )
    from matplotlib.figure import Figure

    places = _lay_out(walk.root)
    spacing = 0.25 + 0.09 * min(max(4, *(len(str(leaf.value)) for leaf in leaves)), 12)
    figure = Figure(figsize=(len(leaves) * spacing + 0.5, depth * 1.1 + 1))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.8, len(leaves) - 0.2), ylim=(depth + 0.5, -0.5))
    axes.axis("off")
    centred = {"ha": "center", "va": "center", "fontsize": 9}
    for parent, child in _edges(walk.root):
        (x0, y0), (x1, y1), ink = places[parent], places[child], _look(walk, child)[1]
        axes.plot((x0, x1), (y0, y1), "--" if ink == GREY else "-", color=ink, linewidth=1)
        plate = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(x0 + 0.6 * (x1 - x0), y0 + 0.6, child.name, color=ink, bbox=plate, **centred)
    for node in nodes:
        label, ink, fill = _look(walk, node)
        box = {"boxstyle": "round", "facecolor": fill, "edgecolor": ink}
        axes.text(*places[node], label, color=ink, bbox=box, **centred)
    with naming_file("write", path):
        figure.savefig(path, dpi=110)


def _lay_out(root: Node) -> dict[Node, tuple[float, float]]:
    """Leaves stand side by side, and each parent over the middle of its children."""
    places: dict[Node, tuple[float, float]] = {}
    columns = itertools.count()

    def place(node: Node) -> float:
        below = [place(child) for child in node.children]
        places[node] = (below[0] + below[-1]) / 2 if below else next(columns), len(node.path)
        return places[node][0]

    place(root)
    return places

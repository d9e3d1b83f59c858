"""A searched tree as a picture, with the pruned branches in grey."""

from pathlib import Path

from mpisearch.errors import InputError, naming_file
from mpisearch.study.explain import Node, Walk
from mpisearch.study.plots import check_can_plot, new_figure, save

DOT_SUFFIXES = ".dot", ".gv"
MAX_DRAWN_LEAVES, MAX_DRAWN_DEPTH = 400, 30
GREY, MAX_COLOUR, MIN_COLOUR = "#a0a0a0", "#cfe2f7", "#fbdcc3"


def _nodes(node: Node) -> list[Node]:
    """A node and all below it, each before its children."""
    return [node, *(below for child in node.children for below in _nodes(child))]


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
        colours = f"color={ink}, fontcolor={ink}, fillcolor={fill}"
        lines.append(f"  n{number} [label={label}, {colours}];")
        for child in node.children:
            style = "" if child in walk.results else ", style=dashed, color=grey, fontcolor=grey"
            lines.append(f"  n{number} -> n{numbers[child]} [label={_quoted(child.name)}{style}];")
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
    # Leaves stand side by side, and each parent over the middle of its children.
    across = {leaf: float(column) for column, leaf in enumerate(leaves)}
    for node in reversed(nodes):
        if node.children:
            across[node] = (across[node.children[0]] + across[node.children[-1]]) / 2
    spacing = 0.25 + 0.09 * min(max(4, *(len(str(leaf.value)) for leaf in leaves)), 12)
    figure = new_figure(len(leaves) * spacing + 0.5, depth * 1.1 + 1, layout=None)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.8, len(leaves) - 0.2), ylim=(depth + 0.5, -0.5))
    axes.axis("off")
    centred = {"ha": "center", "va": "center", "fontsize": 9}
    plate = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    for node in nodes:
        x, y = across[node], len(node.path)
        for child in node.children:
            end, ink = across[child], _look(walk, child)[1]
            axes.plot((x, end), (y, y + 1), "--" if ink == GREY else "-", color=ink, linewidth=1)
            axes.text(x + 0.6 * (end - x), y + 0.6, child.name, color=ink, bbox=plate, **centred)
        label, ink, fill = _look(walk, node)
        box = {"boxstyle": "round", "facecolor": fill, "edgecolor": ink}
        axes.text(x, y, label, color=ink, bbox=box, **centred)
    save(figure, path)

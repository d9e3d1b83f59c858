"""Show alpha-beta step by step, on a tree of your own or on a game.

mpisearch explain --tree '[[3,5],[2,9]]' --output tree.svg
mpisearch explain 4453 --depth 2
"""

import os
from pathlib import Path

from mpisearch.cli.options import Arguments, Parser
from mpisearch.errors import InputError
from mpisearch.formats.lines import read_text
from mpisearch.rules.catalog import CONNECT
from mpisearch.study import explain
from mpisearch.study.drawing import draw
from mpisearch.study.explain import Walk


def add_options(parser: Parser) -> None:
    parser.add_position()
    add = parser.add_argument
    add("--tree", metavar="FILE", help="nested JSON lists, in a file or inline; - is stdin")
    parser.add_count("--depth", "D", "of the tree below POSITION")
    summary = "draw the tree in a .dot, .svg, .png or .pdf; may be repeated"
    add("--output", type=Path, action="append", default=[], metavar="FILE", help=summary)
    parser.add_shared_options("game")


def _tree_from(arguments: Arguments) -> explain.Node:
    source, text = arguments.tree, arguments.position_text
    if source is None and text.lstrip().startswith("["):
        source = text
    elif source is not None and text:
        raise InputError("give a tree or a position, not both")
    if (source is None) == (arguments.depth is None):
        raise InputError("give either --tree, or --depth for a position")
    if source is None:
        return explain.tree_from_position(arguments.position, arguments.depth, arguments.notation)
    of_game = arguments.sides, arguments.connect, arguments.zero_based
    if any(of_game) or arguments.game_name != CONNECT:
        raise InputError("--game, --board, --connect and --zero-based do nothing for a tree")
    if source.lstrip().startswith(("[", "{")) and not os.path.exists(source):
        return explain.tree_from_json(source)
    return explain.tree_from_json(read_text(source, explain.MAX_BYTES, explain.TOO_LARGE))


def run(arguments: Arguments) -> int:
    walk = Walk(_tree_from(arguments))
    outputs, tree = {"output": set(arguments.output)}, arguments.tree or arguments.position_text
    arguments.check_files(outputs, {"tree": tree}, in_place=outputs)
    for output in arguments.output:
        draw(walk, output)
    best, pruned = walk.best_child, [node.path for node in walk.pruned]
    figures = {"value": walk.value, "pruned": pruned, "nodes": len(walk.results)}
    figures["best_child"] = best and best.path[0]
    summary = f"Value {walk.value}" + (f", by {best.name}" if best else "")
    summary += f". Nodes visited: {len(walk.results)}. Branches pruned: {len(pruned)}."
    arguments.print_result(figures, *walk.steps, "", summary)
    return 0

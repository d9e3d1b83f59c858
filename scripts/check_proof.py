"""Check the graph of a proof from `mpisearch solve --proof`, knowing only the rules of the game.

    python scripts/check_proof.py FILE [--leaves OUT]

It searches nothing. The proof holds if another solver confirms each line `MOVES LOWER UPPER` of
OUT: after these moves, the side to move scores from LOWER to UPPER. A draw scores 0. A win scores
1, and 1 more for every two cells that are left empty. A loss scores the negative of that.
"""

import argparse
import json
import re
import signal
import sys
from pathlib import Path
from typing import Any

LEAVES_HEADER = "# mpisearch leaves on {width}x{height} connect-{connect}: MOVES LOWER UPPER\n"
Columns = tuple[str, ...]  # each from the bottom up, with x for the first player and o the second


class Rejected(Exception):
    pass


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Rejected(fault)


def is_whole(value: object) -> bool:
    """Python takes true and 1.0 for 1, which JSON does not."""
    return type(value) is int


class Game:
    def __init__(self, width: int, height: int, connect: int) -> None:
        sizes = width, height, connect
        whole = all(is_whole(n) and 1 <= n <= 20 for n in sizes)
        require(whole, f"width, height and connect must be whole numbers from 1 to 20: {sizes}")
        self.width, self.height, self.connect = sizes
        self.symbols = "123456789"[:width] if width <= 9 else "abcdefghijklmnopqrst"[:width]

    def empty_cells(self, columns: Columns) -> int:
        return self.width * self.height - sum(map(len, columns))

    def legal_moves(self, columns: Columns) -> list[int]:
        return [x for x in range(self.width) if len(columns[x]) < self.height]

    def play(self, columns: Columns, x: int) -> Columns:
        stone = "xo"[sum(map(len, columns)) % 2]
        return (*columns[:x], columns[x] + stone, *columns[x + 1 :])

    def top_stone_wins(self, columns: Columns, x: int) -> bool:
        y = len(columns[x]) - 1

        def run(dx: int, dy: int) -> int:
            length, i, j = 0, x + dx, y + dy
            while 0 <= i < self.width and 0 <= j < len(columns[i]):
                if columns[i][j] != columns[x][y]:
                    break
                length, i, j = length + 1, i + dx, j + dy
            return length

        directions = (1, 0), (0, 1), (1, 1), (1, -1)
        return any(1 + run(dx, dy) + run(-dx, -dy) >= self.connect for dx, dy in directions)

    def replay(self, moves: str) -> tuple[Columns, int | None]:
        """The position, and the score of the side to move if the game is over."""
        require(isinstance(moves, str) and moves, f"{moves!r} is not a position")
        columns: Columns = ("",) * self.width
        final = None
        for symbol in "" if moves == "-" else moves:
            x = self.symbols.find(symbol)
            legal = final is None and x in self.legal_moves(columns)
            require(legal, f"the position {moves} has an illegal move")
            columns = self.play(columns, x)
            if self.top_stone_wins(columns, x):
                final = -(self.empty_cells(columns) // 2 + 1)
            elif not self.empty_cells(columns):
                final = 0
        return columns, final


class Node:
    """The claim that the side to move scores at least `bound` if `sign` is 1, or at most if -1."""

    def __init__(self, game: Game, record: dict[str, Any]) -> None:
        self.position, self.moves = record["position"], record.get("moves")
        self.name = f"node {record['id']} ({self.position})"
        require(is_whole(record["id"]), f"the id of {self.name} must be a whole number")
        links = record.get("moves", {})
        is_map = isinstance(links, dict) and all(map(is_whole, links.values()))
        require(is_map, f"the moves of {self.name} must give each move the id of a node")
        self.columns, self.final = game.replay(self.position)
        self.sign, self.bound = (1, record["lower"]) if "lower" in record else (-1, record["upper"])
        one_bound = ("lower" in record) != ("upper" in record) and is_whole(self.bound)
        require(one_bound, f"{self.name} must have one bound, a whole number")


def check_node(game: Game, node: Node, nodes: dict[int, Node]) -> None:
    if node.final is not None:
        require(node.moves is None, f"{node.name} has moves, but the game is over")
        holds = node.sign * node.final >= node.sign * node.bound
        require(holds, f"{node.name} is a finished game that scores {node.final}")
    if node.moves is None:
        return
    legal = {str(x + 1): x for x in game.legal_moves(node.columns)}
    require(node.moves.keys() <= legal.keys(), f"{node.name} has an illegal move")
    if node.sign == 1:
        require(len(node.moves) == 1, f"{node.name} must have exactly one move")
    else:
        require(node.moves.keys() == legal.keys(), f"{node.name} has a missing reply")
    for move, number in node.moves.items():
        require(number in nodes, f"{node.name} has a missing reply: there is no node {number}")
        child, after = nodes[number], game.play(node.columns, legal[move])
        # Every move adds a stone, so no bound can rest on itself.
        onward = game.empty_cells(child.columns) < game.empty_cells(node.columns)
        require(onward, f"{node.name} leads back to {child.name}, as in a cycle")
        same = child.columns in (after, after[::-1])  # the rules do not tell left from right
        require(same, f"move {move} of {node.name} does not lead to {child.name}")
        enough = child.sign == -node.sign and node.sign * -child.bound >= node.sign * node.bound
        require(enough, f"the bound of {child.name} is too weak for {node.name}")


def check(proof: dict[str, Any]) -> list[str]:
    """Returns a line for each leaf."""
    require(proof["format"] == "mpisearch-proof", "this is not a proof")
    version, bounds = proof["version"], (proof["lower"], proof["upper"])
    require(is_whole(version) and version == 1, f"this checker reads version 1, not {version!r}")
    require(all(b is None or is_whole(b) for b in bounds), "a bound is a whole number or null")
    is_list = isinstance(proof["roots"], list)
    require(is_list and all(map(is_whole, proof["roots"])), "the roots must be a list of ids")
    game = Game(proof["width"], proof["height"], proof["connect"])
    nodes = {record["id"]: Node(game, record) for record in proof["nodes"]}
    require(len(nodes) == len(proof["nodes"]), "two nodes have the same id")

    start, roots = game.replay(proof["position"])[0], [nodes[root] for root in proof["roots"]]
    require(roots and all(root.columns == start for root in roots), "a root is not at the start")
    claims = {(1, proof["lower"]), (-1, proof["upper"])} - {(1, None), (-1, None)}
    require(claims == {(r.sign, r.bound) for r in roots}, "the roots' bounds are not those claimed")

    leaves, reached = [], set(proof["roots"])
    for node in nodes.values():
        check_node(game, node, nodes)
        if node.moves is not None:
            reached.update(node.moves.values())
        elif node.final is None:
            empty = game.empty_cells(node.columns)  # the other bound is all that the rules allow
            lower = node.bound if node.sign == 1 else -(empty // 2)
            upper = (empty + 1) // 2 if node.sign == 1 else node.bound
            require(lower <= upper, f"{node.name} claims a score that no game has")
            leaves.append(f"{node.position} {lower} {upper}\n")
    require(reached == nodes.keys(), "there is a node that no move reaches")
    return leaves


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--leaves", type=Path, metavar="OUT", help="write the leaves here")
    arguments = parser.parse_args()
    file, out = arguments.file, arguments.leaves
    try:
        if out and out.exists() and out.samefile(file):
            parser.error("OUT is the proof itself; choose another name")
        if out and out.is_file() and re.search(b"mpisearch-|MPSBOOK", out.read_bytes()[:200]):
            parser.error("OUT is a journal, a book or a proof; choose another name")
        leaves = check(proof := json.loads(file.read_bytes()))
        if out:
            out.write_text(LEAVES_HEADER.format_map(proof) + "".join(leaves))
    except Rejected as fault:
        sys.exit(f"REJECTED: {ascii(str(fault))[1:-1]}")
    except OSError as error:
        parser.error(str(error))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        sys.exit(f"REJECTED: {file} is not a whole proof ({type(error).__name__}: {error})")
    sides = ("least", proof["lower"]), ("most", proof["upper"])
    claim = " and ".join(f"at {side} {bound}" for side, bound in sides if bound is not None)
    board = "{width}x{height} connect-{connect}, position {position}".format_map(proof)
    print(f"Claim: on {board}, the side to move scores {claim}.")
    if "program" in proof:
        print(f"It says that it was made by {proof['program']!a}, at {proof.get('date')!a}.")
    print(f"The graph of {len(proof['nodes']):,} nodes is sound.")
    if leaves:
        options = "--board {width}x{height} --connect {connect}".format_map(proof)
        use = f"for `check_leaves.py {out} {options}`"
        where = f"They are in {out}, {use}" if out else "--leaves OUT writes them"
        print(f"Its {len(leaves):,} leaves remain to be confirmed by a solver. {where}.")
    else:
        print("Every line ends the game, so no leaves remain to be confirmed.")


if __name__ == "__main__":
    if hasattr(signal, "SIGPIPE"):  # so that `| head` ends us quietly
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    main()

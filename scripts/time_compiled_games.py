"""Time the compiled examples: on one rank, against the same rules in plain Python, and on two.

    python scripts/time_compiled_games.py

Run it on an idle machine. It takes about five minutes. Times leave out compiling.
"""

from __future__ import annotations

import inspect
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from mpisearch import Game, GamePosition, Solver
from mpisearch.rules.catalog import game_named

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
SMALL = 5, 5  # plain Python solves it in seconds
# The gain from a second rank hangs on a few choices near the root, so one run would say little.
BOARDS = {
    "Cylinder": ["6x6", "5x8", "7x5"],
    "Misere": ["7x5", "9x4", "5x9", "5x10", "8x5", "6x7"],
}
RUNS_ON_TWO_RANKS = 3


def in_plain_python(game: Game) -> Game:
    """The same class with `Game` as its base, and without the checks that CompiledGame adds."""
    methods = inspect.getmembers(type(game), inspect.isfunction)
    members = {name: getattr(method, "unchecked", method) for name, method in methods}
    plain: Game = object.__new__(type("Plain", (Game,), members))
    vars(plain).update(vars(game))
    return plain


def compare_with_plain_python(name: str) -> None:
    game = game_named(name, SMALL)
    with Solver(ranks=1) as solver:
        plain = solver.solve(GamePosition.from_moves(in_plain_python(game)))
        compiled = solver.solve(GamePosition.from_moves(game))
    if plain.score != compiled.score:
        raise SystemExit("the scores differ")
    sooner = plain.seconds / compiled.seconds
    faster = sooner * compiled.nodes / plain.nodes
    print(f"  Against plain Python: {faster:.0f} times the nodes a second, {sooner:.0f} as soon")


def solve(name: str, board: str, ranks: int) -> Any:
    words = "solve", f"--game={name}", f"--board={board}", f"--ranks={ranks}", "--json", "--quiet"
    return json.loads(subprocess.check_output([sys.executable, "-m", "mpisearch", *words]))


def compare_ranks(name: str, boards: list[str]) -> None:
    speeds, speedups = [], []
    for board in boards:
        one, *twos = (solve(name, board, ranks) for ranks in [1, *[2] * RUNS_ON_TWO_RANKS])
        if any(two["score"] != one["score"] for two in twos):
            raise SystemExit("the scores differ")
        speeds.append(one["nodes"] / one["seconds"])
        speedups.append(one["seconds"] / statistics.median(two["seconds"] for two in twos))
        print(f"  {board}: {speeds[-1]:,.0f} nodes a second, {speedups[-1]:.2f} times on two ranks")
    speed, speedup = map(statistics.geometric_mean, (speeds, speedups))
    print(f"  Geometric means: {speed:,.0f} and {speedup:.2f}", flush=True)


def main() -> None:
    for example, boards in BOARDS.items():
        print(example)
        compare_with_plain_python(name := f"{EXAMPLES / example.lower()}.py:{example}")
        compare_ranks(name, boards)


if __name__ == "__main__":
    main()

"""Time one rank of this checkout against another, on random openings of several boards.

    git worktree add ../other main
    python scripts/compare_checkout.py ../other

The two take turns. An opening counts if together they take some seconds over it and neither runs
out of time, so the choice favours neither. The status is 1 if any score differs.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

# The plies after which a solve takes some seconds. The ordering was not fitted on the last three.
PLIES = {"7x6": 2, "8x5": 3, "9x4": 2, "6x8": 3, "7x7": 6, "5x10": 3, "10x4": 5, "6x9": 7, "9x5": 8}
LEAST_NODES = 8_000_000  # of both together
TIME_LIMIT = "12"
OUT_OF_TIME = 3


def solve(checkout: Path, board: str, moves: str) -> Any:
    """None if it ran out of time, or the moves are no game."""
    options = "--board", board, "--time-limit", TIME_LIMIT, "--memory", "512M", "--json", "--quiet"
    command = [sys.executable, "-m", "mpisearch", "solve", moves, *options]
    done = subprocess.run(command, cwd=checkout, capture_output=True)
    if (
        done.returncode == OUT_OF_TIME
        or b"already over" in done.stderr
        or b"is full" in done.stderr
    ):
        return None
    done.check_returncode()
    return json.loads(done.stdout)


def compare(other: Path, board: str, count: int, seed: int) -> list[tuple[float, float]]:
    """For each opening: how many times more nodes, and more time, the other checkout takes."""
    rng, width = random.Random(f"{board} {seed}"), int(board.split("x")[0])
    ratios: list[tuple[float, float]] = []
    seen = set()
    while len(ratios) < count:
        moves = "".join(rng.choices("abcdefghij"[:width], k=PLIES[board]))
        if moves in seen:
            continue
        seen.add(moves)
        ours = solve(Path(__file__).parents[1], board, moves)
        if not ours or not (theirs := solve(other, board, moves)):
            continue
        if ours["score"] != theirs["score"]:
            sys.exit(f"the scores of {moves} on {board} differ")
        if ours["nodes"] + theirs["nodes"] >= LEAST_NODES:
            ratios.append((theirs["nodes"] / ours["nodes"], theirs["seconds"] / ours["seconds"]))
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("other", type=Path, help="the folder of the other checkout")
    parser.add_argument("--openings", type=int, default=3, help="on each board")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    def report(name: str, ratios: list[tuple[float, float]]) -> None:
        nodes, seconds = map(geometric_mean, zip(*ratios, strict=True))
        print(f"{name:5} {nodes:.2f} times fewer nodes, {seconds:.2f} times as fast", flush=True)

    everything = []
    for board in PLIES:
        report(board, ratios := compare(args.other, board, args.openings, args.seed))
        everything += ratios
    report("all", everything)


if __name__ == "__main__":
    main()

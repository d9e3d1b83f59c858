"""Time one rank of mpisearch against bitbully on the same 7x6 positions, in one run.

    pip install bitbully
    python scripts/compare_bitbully.py POSITIONS --lines 40
    python scripts/compare_bitbully.py                         # the empty board

Both start with an empty table and no book, find the score alone, and leave out start-up.
"""

import argparse
import sys
import time
from pathlib import Path

from mpisearch import Solver


def time_bitbully(lines: list[str]) -> tuple[list[int], float]:
    from bitbully.bitbully_core import BitBullyCore, BoardCore

    engine, scores, start = BitBullyCore(), [], time.perf_counter()
    for moves in lines:
        board = BoardCore()
        for move in moves:
            board.play(int(move) - 1)
        scores.append(engine.mtdf(board, 0))
    return scores, time.perf_counter() - start


def time_mpisearch(lines: list[str]) -> tuple[list[int], float]:
    with Solver() as solver:
        list(solver.solve_many(["112233"]))  # loads the search; a win in one stores nothing
        start = time.perf_counter()
        scores = [answer.score for answer in solver.solve_many(lines)]
        return scores, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("positions", nargs="?", type=Path, help="lines of 1-based digits")
    parser.add_argument("--lines", type=int, help="use only the first so many")
    arguments = parser.parse_args()
    lines = [""]
    if arguments.positions:
        rows = arguments.positions.read_text().splitlines()
        lines = [row.split()[0] for row in rows if row.strip()][: arguments.lines]

    our_scores, our_seconds = time_mpisearch(lines)
    print(f"mpisearch {our_seconds:8.2f} s", flush=True)
    their_scores, their_seconds = time_bitbully(lines)
    print(f"bitbully  {their_seconds:8.2f} s")
    if our_scores != their_scores:
        sys.exit("the scores differ")
    print(f"same scores; mpisearch is {their_seconds / our_seconds:.1f} times as fast")


if __name__ == "__main__":
    main()

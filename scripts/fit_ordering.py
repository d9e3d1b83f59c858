"""Fit the weights that order moves, and print them for mpisearch/kernel/exact/ordering.py.

    python scripts/fit_ordering.py --steps 20000

The loss is the logarithm of the nodes that a whole solve takes, so it counts what an order does for
the table too. It has no gradient, so this is an evolution strategy: solve one opening with the
weights nudged each way, and step towards the cheaper. The same seed gives the same result.
"""

from __future__ import annotations

import argparse
import itertools
import math
import random
import statistics
import sys
from typing import NamedTuple

import numpy as np

from mpisearch import Board
from mpisearch.kernel.exact.ordering import WEIGHTS
from mpisearch.kernel.exact.searcher import ExactSearcher
from mpisearch.kernel.jit.pages import private_memory
from mpisearch.rules.connect import Stones, rules
from mpisearch.schedule.queries import answer_alone, find_score, first_interval

BOARDS = [(7, 6), (8, 5), (9, 4), (6, 7), (6, 8), (7, 7), (5, 10), (8, 6)]
TABLE_BYTES = 4 << 20
NUDGE = 0.25  # of each feature's weight
RATE = 0.02
MOST_GROWTH = 4  # a solve that takes this many times its first cost is cut short
AVERAGED = 0.5  # the last steps, whose mean is the result


class Opening(NamedTuple):
    board: Board
    state: Stones
    nodes: int


def cost(board: Board, state: Stones, weights: np.ndarray, budget: int) -> int:
    table = private_memory(TABLE_BYTES)
    searcher = ExactSearcher(board, table, weights=dict(zip(WEIGHTS, weights, strict=True)))
    answer_alone(find_score(state, first_interval(rules(board), state, False)), searcher, budget)
    return min(searcher.nodes, budget)


def random_state(board: Board, plies: int, rng: random.Random) -> Stones:
    game, state = rules(board), (0, 0)
    for _ in range(plies):
        state = game.play(state, rng.choice(game.moves(state)))
        if game.final_score(state) is not None:
            return random_state(board, plies, rng)
    return state


def openings(
    board: Board, count: int, span: list[int], weights: np.ndarray, rng: random.Random
) -> list[Opening]:
    """Their depth drifts to where solves take a number of nodes within `span`."""
    found: list[Opening] = []
    plies, (least, most) = board.width * board.height / 4, span
    while len(found) < count:
        state = random_state(board, max(1, round(plies + rng.uniform(-2, 2))), rng)
        if (nodes := cost(board, state, weights, most)) == most:
            plies += 0.5
        elif nodes < least:
            plies -= 0.1
        else:
            found.append(Opening(board, state, nodes))
    return found


def loss(opening: Opening, weights: np.ndarray) -> float:
    board, state, nodes = opening
    return math.log(cost(board, state, weights, nodes * MOST_GROWTH) / nodes)


def fit(start: np.ndarray, training: list[Opening], steps: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    scale = NUDGE * np.abs(start[:, :1]) * [1, 1, 0.7, 0.7]
    weights, path = start, []
    for step, opening in zip(range(steps), itertools.cycle(training)):
        nudge = rng.standard_normal(start.shape) * scale
        slope = loss(opening, weights + nudge) - loss(opening, weights - nudge)
        weights = weights - RATE * np.clip(slope, -1, 1) * nudge
        path.append(weights)
        if step % 1000 == 0:
            print(f"step {step} of {steps}", file=sys.stderr)
    return np.array(np.mean(path[-math.ceil(steps * AVERAGED) :], axis=0).round())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--openings", type=int, default=100, help="on each board")
    parser.add_argument("--nodes", type=int, nargs=2, default=(10_000, 150_000), help="of a solve")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    start, rng = np.array(list(WEIGHTS.values()), float), random.Random(args.seed)
    pool = [
        opening
        for sides in BOARDS
        for opening in openings(Board(*sides), args.openings, args.nodes, start, rng)
    ]
    rng.shuffle(pool)
    held_out, training = pool[: len(pool) // 4], pool[len(pool) // 4 :]
    weights = fit(start, training, args.steps, args.seed)
    for name, row in zip(WEIGHTS, weights, strict=True):
        print(f'    "{name}": {tuple(map(int, row))},')
    ratio = math.exp(statistics.fmean(loss(opening, weights) for opening in held_out))
    print(f"On {len(held_out)} held-out openings: {ratio:.3f} times the nodes", file=sys.stderr)


if __name__ == "__main__":
    main()

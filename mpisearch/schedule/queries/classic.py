"""The classic algorithms, as strands for `ForkJoin`. Each returns a value and the first move to it.

The master expands `plies` levels of the tree, and a worker searches each node below them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from mpisearch.contracts import Search
from mpisearch.games.game import Move, Rules, State
from mpisearch.games.horizon import DepthState
from mpisearch.schedule.forkjoin import WAIT, Fork, Strand
from mpisearch.schedule.queries.methods import Steps
from mpisearch.schedule.queries.scores import Interval

SPECULATIVE = "speculative"
SEQUENTIAL = "minimax", "alphabeta"
ALGORITHMS = SPECULATIVE, *SEQUENTIAL, "parallel-minimax", "split", "jamboree"
SPLIT_DEPTH, MAX_SPLIT_DEPTH = 3, 100

Result: TypeAlias = tuple[int, Move]
Expansion: TypeAlias = Callable[[DepthState, int, int, int], Steps[Result]]


class Classic:
    """A `Method`. Scores are clamped to `limit`, either way."""

    def __init__(self, game: Rules, limit: int, algorithm: str, split_depth: int) -> None:
        self.game, self._limit = game, limit
        self._prune = not algorithm.endswith("minimax")
        self._plies = 0 if algorithm in SEQUENTIAL else split_depth
        self._expand: Expansion = self._jamboree if algorithm == "jamboree" else self._split
        self._best_moves: dict[State, Move] = {}
        self._master_nodes = 0

    def score(self, state: State, bounds: Interval, guess: int = 0) -> Steps[int]:
        value, self._best_moves[state] = yield from self._visit(
            state, -self._limit, self._limit, self._plies
        )
        bounds.settle(value)
        return bounds.lower

    def best_move(self, state: State, score: int) -> Steps[Move]:
        if state not in self._best_moves:
            yield from self.score(state, Interval(score, score))
        return self._best_moves[state]

    def take_master_nodes(self) -> int:
        nodes, self._master_nodes = self._master_nodes, 0
        return nodes

    def _visit(self, state: DepthState, alpha: int, beta: int, plies: int) -> Steps[Result]:
        if (final := self.game.final_score(state)) is not None:
            self._master_nodes += 1
            return max(-self._limit, min(final, self._limit)), None
        if not plies or not state.depth:
            result: Result = yield Search(state, alpha, beta, self._limit, self._prune)
            return result
        self._master_nodes += 1
        return (yield from self._expand(state, alpha, beta, plies - 1))

    def _split(self, state: DepthState, alpha: int, beta: int, plies: int) -> Steps[Result]:
        """Every child at once, on the full window. No result helps another."""
        moves, strands = self.game.moves(state), []
        for move in moves:
            child = self.game.play(state, move)
            strands.append((yield Fork(self._visit(child, -beta, -alpha, plies))))
        while not all(strand.ended for strand in strands):
            yield WAIT
        values = [-strand.result[0] for strand in strands]
        return max(values), moves[values.index(max(values))]

    def _jamboree(self, state: DepthState, alpha: int, beta: int, plies: int) -> Steps[Result]:
        # 1. The eldest child alone. It often cuts, and otherwise sets the bar for the others.
        best_move, *younger = self.game.moves(state)
        eldest = self.game.play(state, best_move)
        best = -(yield from self._visit(eldest, -beta, -alpha, plies))[0]
        if best >= beta:
            return best, best_move
        bar = alpha = max(alpha, best)

        # 2. Test all the others at once: is any better than that?
        tests: list[tuple[Move, DepthState, Strand]] = []
        for move in younger:
            child = self.game.play(state, move)
            tests.append((move, child, (yield Fork(self._visit(child, -bar - 1, -bar, plies)))))

        def cutoff() -> Result | None:
            """At the root, a tie must go to the first move, so there we wait for our turn."""
            ended = ((-test.result[0], move) for move, _, test in tests if test.ended)
            cuts = (result for result in ended if result[0] >= beta)
            return next(cuts, None) if plies < self._plies - 1 else None

        # 3. In order, search again those that were better. A cutoff abandons the rest.
        for move, child, strand in tests:
            for is_test in True, False:
                while not strand.ended:
                    if result := cutoff():
                        return result
                    yield WAIT
                value = -strand.result[0]
                if not is_test or not bar < value < beta:
                    break
                strand = yield Fork(self._visit(child, -beta, -alpha, plies))
            if value > best:
                best, best_move, alpha = value, move, max(alpha, value)
            if best >= beta:
                break
        return best, best_move

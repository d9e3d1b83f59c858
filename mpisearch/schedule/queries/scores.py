"""Queries about a position, each answered by a series of null-window tests.

A query is a generator. It yields a test and is sent the bound that the test proved, as
`Searcher.test` defines it. So one query can run on a single worker, or over all of them.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

from mpisearch.contracts import Searcher
from mpisearch.games.game import Rules, State

T = TypeVar("T")


class Test(NamedTuple):
    state: State
    target: int


Query: TypeAlias = Generator[Test, int, T]
Known: TypeAlias = Callable[[State], int | None]  # a book: the score of a position, if it has it


def answer_alone(query: Query[T], searcher: Searcher, budget: int) -> T | None:
    """None if it takes more than `budget` nodes."""
    limit = searcher.nodes + budget
    try:
        state, target = next(query)
        while (bound := searcher.test(state, target, limit - searcher.nodes)) is not None:
            state, target = query.send(bound)
    except StopIteration as end:
        answer: T = end.value
        return answer
    return None


@dataclass(slots=True)
class Interval:
    """Where a score is known to lie. A score outside the first interval is clamped to it."""

    lower: int
    upper: int

    def narrow(self, target: int, bound: int) -> None:
        if bound >= target:
            self.lower = min(bound, self.upper)
        else:
            self.upper = max(bound, self.lower)

    def settle(self, score: int) -> None:
        self.lower = self.upper = min(max(score, self.lower), self.upper)


def first_interval(game: Rules, state: State, weak: bool) -> Interval:
    """It is closed already if the game is over, so no query tests a finished game."""
    if (final := game.final_score(state)) is None:
        return Interval(-1, 1) if weak else Interval(*game.score_range(state))
    score = max(-1, min(final, 1)) if weak else final
    return Interval(score, score)


def find_score(state: State, bounds: Interval) -> Query[int]:
    # A test for a quick win is shallow, so it costs little. A test near 0 may wander for long
    # in a game that is nearly decided.
    for margin in range(bounds.upper - 3, max(4, bounds.upper * 9 // 20), -3):
        for target in margin, 1 - margin:
            if bounds.lower < target <= bounds.upper:
                bounds.narrow(target, (yield Test(state, target)))
    # Stepping from each bound to the next costs fewer nodes than bisection.
    guess = 0
    while bounds.lower < bounds.upper:
        target = min(max(guess, bounds.lower + 1), bounds.upper)
        guess = yield Test(state, target)
        bounds.narrow(target, guess)
    return bounds.lower


def find_value(state: State, bounds: Interval, guess: int) -> Query[int]:
    """For scores on a fine scale: ever longer strides from a guess, and bisection once past it."""
    stride, directions = 0, set()
    while bounds.lower < bounds.upper:
        target = min(max(guess, bounds.lower + 1), bounds.upper)
        bound = yield Test(state, target)
        bounds.narrow(target, bound)
        directions.add(bound >= target)
        if len(directions) == 2:
            guess = (bounds.lower + bounds.upper + 1) // 2
        else:
            guess = bound + 1 + stride if bound >= target else bound - stride
        stride = 2 * stride + 1
    return bounds.lower

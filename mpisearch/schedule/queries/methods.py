"""Ways to find a score and a best move, as questions for a policy."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import Any, Protocol, TypeAlias, TypeVar

from mpisearch.contracts import Policy
from mpisearch.games.game import Move, Rules, State
from mpisearch.schedule.queries.scores import Interval, Known, Test, find_score, find_value

T = TypeVar("T")
Steps: TypeAlias = Generator[Any, Any, T]  # what it yields is for its own kind of policy


class QueryPolicy(Policy, Protocol):
    """A policy that works on questions."""

    def ask(self, query: Steps[Any], on_answer: Callable[[Any], None] = ...) -> None: ...


class Method(Protocol):
    game: Rules

    def score(self, state: State, bounds: Interval, guess: int = 0) -> Steps[int]:
        """Narrow `bounds` to the score."""

    def best_move(self, state: State, score: int) -> Steps[Move]:
        """The first move that keeps `score`."""

    def take_master_nodes(self) -> int:
        """Those that it has visited itself since the last call."""


class NullWindows:
    """For `Speculative`. Scores are clamped to `limit`, either way.

    `known` gives a book's score, or None. Such positions never reach a worker.
    """

    def __init__(
        self,
        game: Rules,
        limit: int,
        *,
        fine_scores: bool,
        known: Known | None = None,
    ) -> None:
        self.game, self._limit, self._fine_scores = game, limit, fine_scores
        self._known = known or (lambda _: None)

    def score(self, state: State, bounds: Interval, guess: int = 0) -> Steps[int]:
        if (score := self._known(state)) is not None:
            bounds.settle(score)
        if self._fine_scores:
            return find_value(state, bounds, guess)
        return find_score(state, bounds)

    def test(self, state: State, target: int) -> Steps[int]:
        """As `Searcher.test`, but the game may be over."""
        if (score := self.game.final_score(state)) is None:
            score = self._known(state)
        return (yield Test(state, target)) if score is None else score

    def take_master_nodes(self) -> int:
        return 0

    def best_move(self, state: State, score: int) -> Steps[Move]:
        *moves, last_resort = self.game.moves(state)
        for move in moves:
            if score <= -self._limit:
                return move
            reply = yield from self.test(self.game.play(state, move), 1 - score)
            if -reply >= score:
                return move
        return last_resort

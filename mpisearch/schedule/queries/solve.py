"""The questions behind `solve` and `analyze`, with what they have proven so far."""

from __future__ import annotations

from typing import Any

from mpisearch.games.game import Move, State
from mpisearch.schedule.queries.methods import Method, QueryPolicy, Steps
from mpisearch.schedule.queries.scores import first_interval


class SolveQuery:
    """Finds the score, each move's score if `analyze`, and the first moves of best play."""

    def __init__(
        self, method: Method, state: State, *, weak: bool, analyze: bool, line_length: int
    ) -> None:
        self._method, self._state, self._line_length = method, state, line_length
        self._game = game = method.game
        self.interval = first_interval(game, state, weak)
        moves = game.moves(state) if analyze and game.final_score(state) is None else ()
        self._replies = {move: first_interval(game, game.play(state, move), weak) for move in moves}
        self.line: list[Move] = []

    def start(self, policy: QueryPolicy) -> None:
        if not self._replies:
            policy.ask(self._solve())
            return
        unanswered = len(self._replies)

        def count_answer(_: Any) -> None:
            nonlocal unanswered
            unanswered -= 1
            if not unanswered:
                policy.ask(self._continue_from_best_move())

        for move, interval in self._replies.items():
            child = self._game.play(self._state, move)
            policy.ask(self._method.score(child, interval), count_answer)

    def _solve(self) -> Steps[None]:
        score = yield from self._method.score(self._state, self.interval)
        yield from self._extend_line(self._state, score)

    def _continue_from_best_move(self) -> Steps[None]:
        move = min(self._replies, key=lambda move: self._replies[move].lower)
        self.line.append(move)
        yield from self._extend_line(self._game.play(self._state, move), self._replies[move].lower)

    def _extend_line(self, state: State, score: int) -> Steps[None]:
        while len(self.line) < self._line_length and self._game.final_score(state) is None:
            self.line.append((yield from self._method.best_move(state, score)))
            state, score = self._game.play(state, self.line[-1]), -score

    def move_bounds(self) -> dict[Move, tuple[int, int]]:
        return {move: (-reply.upper, -reply.lower) for move, reply in self._replies.items()}

    def bounds(self) -> tuple[int, int]:
        if not self._replies:
            return self.interval.lower, self.interval.upper
        lowers, uppers = zip(*self.move_bounds().values(), strict=True)
        return max(lowers), max(uppers)

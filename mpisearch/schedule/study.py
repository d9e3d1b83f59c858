"""The questions behind `solve` and `analyze`, with what they have proven so far."""

from __future__ import annotations

from typing import Any

from mpisearch.games.game import Move, Rules, State
from mpisearch.schedule.jobs import UNBOUNDED
from mpisearch.schedule.questions import Question, find_line, find_score, first_window
from mpisearch.schedule.speculative import Speculative


class Study:
    """Finds the score, each move's score if `analyze`, and the first moves of best play."""

    def __init__(
        self, game: Rules, state: State, *, weak: bool, analyze: bool, line_length: int
    ) -> None:
        self._game, self._state, self._line_length = game, state, line_length
        self._limit = 1 if weak else UNBOUNDED
        self._window = first_window(game, state, weak)
        moves = game.moves(state) if analyze and game.final_score(state) is None else ()
        self._replies = {move: first_window(game, game.play(state, move), weak) for move in moves}
        self.line: list[Move] = []

    def start(self, policy: Speculative) -> None:
        if not self._replies:
            policy.ask(self._solve())
            return
        unanswered = len(self._replies)

        def count_answer(_: Any) -> None:
            nonlocal unanswered
            unanswered -= 1
            if not unanswered:
                policy.ask(self._continue_from_best_move())

        for move, window in self._replies.items():
            child = self._game.play(self._state, move)
            policy.ask(find_score(self._game, child, window), count_answer)

    def _solve(self) -> Question[None]:
        score = yield from find_score(self._game, self._state, self._window)
        yield from self._extend_line(self._state, score)

    def _continue_from_best_move(self) -> Question[None]:
        move = min(self._replies, key=lambda move: self._replies[move].lower)
        self.line.append(move)
        yield from self._extend_line(self._game.play(self._state, move), self._replies[move].lower)

    def _extend_line(self, state: State, score: int) -> Question[None]:
        length = self._line_length - len(self.line)
        self.line += yield from find_line(self._game, state, score, self._limit, length)

    def move_bounds(self) -> dict[Move, tuple[int, int]]:
        return {move: (-reply.upper, -reply.lower) for move, reply in self._replies.items()}

    def bounds(self) -> tuple[int, int]:
        if not self._replies:
            return self._window.lower, self._window.upper
        lowers, uppers = zip(*self.move_bounds().values(), strict=True)
        return max(lowers), max(uppers)

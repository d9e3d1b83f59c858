"""Judging each move of a game. The last comes first, since its search helps those before it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from mpisearch.analysis.best import Limits, MoveSearch
from mpisearch.analysis.context import Context
from mpisearch.analysis.settings import check_time
from mpisearch.analysis.solve import PROGRESS_SECONDS
from mpisearch.cluster.run import BRIEF_DRAIN_SECONDS, Cost, Run
from mpisearch.contracts import Steps, Stop, T
from mpisearch.formats.prose import score_of_choice
from mpisearch.positions.record import Played
from mpisearch.results import Review, ReviewedMove, Verdict, outcomes_lost
from mpisearch.rules.connect import Stones
from mpisearch.rules.horizon import SQUARES
from mpisearch.schedule.queries import NullWindows, first_interval

REVIEW_SECONDS = 5.0
# Once so many positions in a row are out of reach, earlier ones get only a look for a quick win.
FAILURES, QUICK_SHARE = 2, 0.1
_BY_OUTCOMES_LOST: tuple[Verdict, ...] = "inaccuracy", "mistake", "blunder"


class Solved(NamedTuple):
    score: int
    best_move: int | None  # None if the game is over


def verdict_of(score: int, best_score: int) -> Verdict:
    return "best" if score == best_score else _BY_OUTCOMES_LOST[outcomes_lost(score, best_score)]


@dataclass(eq=False)
class Reviewer:
    """The review of one game. Each position gets so many `seconds`."""

    context: Context
    game: Played
    seconds: float
    use_book: bool
    stop: Stop | None
    progress: Callable[[Review], None] | None

    def __post_init__(self) -> None:
        check_time(self.seconds)
        context, game = self.context, self.game
        context.require_default_algorithm("reviews")
        self._rules, self._positions = game.start.any_game, game.positions
        book = context.book(self._rules, use=self.use_book, builtin=True)
        self._is_exact, known = context.can_prove(self._rules), book.score if book else None
        self._method = NullWindows(self._rules, known)
        self._cost, self._next_report = Cost(context.pool.workers), 0.0
        self._solved: dict[int, Solved | None] = {}  # by index in the game, once it has been tried
        self._better_line: list[int] = []

    def review(self) -> Review:
        seconds, failures = self.seconds, 0
        for index in reversed(range(len(self._positions))):
            self._solved[index] = solved = self._solve(index, seconds)
            failures = 0 if solved else failures + 1
            if failures == FAILURES:
                seconds = self.seconds * QUICK_SHARE
            self._report()
        if (ply := self._so_far().decisive_ply) is not None:
            self._follow_best_play(ply - 1 - self.game.start.ply)
        return self._so_far()

    def _solve(self, index: int, seconds: float) -> Solved | None:
        state = self._positions[index].state
        if (final := self._rules.final_score(state)) is not None:
            return Solved(final, None)
        after = self._solved.get(index + 1)
        played = after and Solved(-after.score, self.game.moves[index])
        if self._is_exact:
            return self._answer(self._improve_on(state, played), seconds)
        solved = self._deepen(index, seconds)
        return played if solved and played and played.score == solved.score else solved

    def _improve_on(self, state: Stones, played: Solved | None) -> Steps[Solved]:
        """Find the score and a best move. If the played move is best, one test shows it."""
        bounds = first_interval(self._rules, state, weak=False)
        if played:
            bound = yield from self._method.test(state, played.score + 1)
            if bound <= played.score:
                return played
            bounds.lower = bound
        score = yield from self._method.score(state, bounds)
        return Solved(score, (yield from self._method.best_move(state, score)))

    def _deepen(self, index: int, seconds: float) -> Solved | None:
        """Look for a short win by deepening, on a board too large for the exact search."""
        if self.stop and self.stop():
            return None
        position, limits = self._positions[index], Limits(seconds=seconds, stop=self.stop)
        search = MoveSearch(self.context, position, limits, SQUARES, cost=self._cost)
        choice = search.choose(use_book=False)
        score = score_of_choice(position, choice)
        return None if score is None else Solved(score, choice.best_move)

    def _follow_best_play(self, index: int) -> None:
        solved = self._solved[index]
        assert solved is not None and solved.best_move is not None
        line = self._better_line = [solved.best_move]

        def extend(state: Stones, score: int) -> Steps[None]:
            while self._rules.final_score(state := self._rules.play(state, line[-1])) is None:
                line.append((yield from self._method.best_move(state, score := -score)))

        if self._is_exact:
            self._answer(extend(self._positions[index].state, solved.score), self.seconds)

    def _answer(self, query: Steps[T], seconds: float) -> T | None:
        """Answer a query on the workers. None if it is stopped or runs out of time."""
        context = self.context
        policy, answers = context.new_policy(self._rules), list[T]()
        policy.ask(query, answers.append)
        if not answers and not (self.stop and self.stop()):
            engine = context.exact_engine(self._rules)
            run = Run(engine, policy, self._cost, max_seconds=self._cost.seconds + seconds)
            run.drain_seconds = BRIEF_DRAIN_SECONDS
            context.pool.complete(run, self.stop, self._report)
        return answers[0] if answers else None

    def _report(self) -> None:
        if self.progress is not None and self._cost.seconds > self._next_report:
            self._next_report = self._cost.seconds + PROGRESS_SECONDS
            self.progress(self._so_far())

    def _so_far(self) -> Review:
        last = self._solved.get(len(self.game.moves))
        return Review(
            moves=tuple(map(self._judged, range(len(self.game.moves)))),
            better_line=tuple(self._better_line),
            score=last.score if last else None,
            positions_left=len(self._positions) - len(self._solved),
            nodes=self._cost.nodes,
            seconds=self._cost.seconds,
            workers=self._cost.worker_stats(),
        )

    def _judged(self, index: int) -> ReviewedMove:
        move = self.game.moves[index]
        best, after = self._solved.get(index), self._solved.get(index + 1)
        score = -after.score if after else best.score if best and best.best_move == move else None
        return ReviewedMove(
            ply=self._positions[index].ply + 1,
            move=move,
            score=score,
            best_move=best.best_move if best else None,
            best_score=best.score if best else None,
            verdict="unproven" if best is None or score is None else verdict_of(score, best.score),
        )

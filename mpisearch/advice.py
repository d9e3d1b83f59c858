"""What each move is worth, for a person who waits: proven if it can be, and guessed if not."""

from __future__ import annotations

import functools
import math
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from mpisearch.analysis.best import Limits, MoveSearch
from mpisearch.cluster.run import Cost
from mpisearch.contracts import Stop
from mpisearch.formats.prose import describe_move, score_of_choice
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.position import Position
from mpisearch.positions.record import Played
from mpisearch.results import Choice, Progress, Review, TimeLimitReached, WorkerStats
from mpisearch.rules.game import Move
from mpisearch.solver import Solver

PATIENCE = 1.5  # seconds of waiting, after which a guess is better than nothing
GUESS_SECONDS, REVIEW_POSITION_SECONDS = 1.0, 3.0
OPENING_PLIES = 6
LIKELY_END = 100_000  # no sum of heuristic terms is so large: a forced win is in sight


class MoveAdvice(NamedTuple):
    """What is known of one move."""

    bounds: tuple[int, int] | None = None  # proven, on the move's score
    guess: int | None = None  # the heuristic value

    @property
    def score(self) -> int | None:
        return self.bounds[0] if self.bounds and self.bounds[0] == self.bounds[1] else None

    def with_news(self, news: MoveAdvice) -> MoveAdvice:
        if self.score is not None:
            return self
        guess = self.guess if news.guess is None else news.guess
        return MoveAdvice(news.bounds or self.bounds, guess)

    def result(self, position: AnyPosition) -> str | None:
        """The move's result in words, as far as it is proven."""
        if self.score is not None:
            return describe_move(position, self.score)
        lower, upper = self.bounds or (-1, 1)
        if lower > 0 or upper < 0:
            return "wins" if lower > 0 else "loses"
        return "wins or draws" if lower == 0 else "draws or loses" if upper == 0 else None

    def guess_text(self) -> str | None:
        if self.guess is None or self.score is not None:
            return None
        if abs(self.guess) >= LIKELY_END:
            return "may win" if self.guess > 0 else "may lose"
        return f"{self.guess:+}" if self.guess else "0"


@dataclass(eq=False)
class Adviser:
    """Finds what each move of a position is worth.

    Guesses are made in a second thread, beside the exact search. Both call `on_change`.
    """

    solver: Solver
    position: AnyPosition
    use_book: bool = True
    stop: Stop = lambda: False
    on_change: Callable[[Adviser], None] = lambda _: None

    def __post_init__(self) -> None:
        self._lock, self._enough = threading.Lock(), False
        self.moves = dict.fromkeys(self.position.legal_moves(), MoveAdvice())
        self.depth = 0  # of the guesses
        self.workers: tuple[WorkerStats, ...] = ()  # their work so far
        self.seconds = 0.0

    @property
    def bounds(self) -> tuple[int, int] | None:
        """Bounds on the position's score, once anything is proven of any move."""
        known = [advice.bounds for advice in self.moves.values() if advice.bounds]
        if len(known) < len(self.moves):
            if not known:
                return None
            game = self.position.any_game
            least, most = game.score_range(game.root(self.position.state))
            known.append((game.reported(least), game.reported(most)))
        return max(lower for lower, _ in known), max(upper for _, upper in known)

    def advise(self, seconds: float) -> dict[Move, MoveAdvice]:
        game = self.position.any_game
        if game.is_always_drawn or not game.is_solvable:
            self._guess(min(seconds, 3 * GUESS_SECONDS), Cost(self.solver.context.pool.workers))
            return self.moves
        with ThreadPoolExecutor(1) as guesser:
            try:
                self._prove(seconds, functools.cache(lambda: guesser.submit(self._guess)))
            finally:
                self._enough = True
        return self.moves

    def _prove(self, seconds: float, start_guessing: Callable[[], Future[None]]) -> None:
        def on_progress(progress: Progress) -> None:
            self.workers, self.seconds = progress.workers, progress.seconds
            self._learn({move: MoveAdvice(bounds) for move, bounds in progress.moves.items()})

        def stop() -> bool:
            # Guessing starts here, since `on_progress` is not called during a compile.
            if time.monotonic() > patient_until:
                start_guessing()
            return self.stop()

        patient_until = time.monotonic() + PATIENCE
        try:
            solution = self.solver.analyze(
                self.position,
                use_book=self.use_book,
                builtin_book=True,
                time_limit=seconds,
                stop=stop,
                progress=on_progress,
            )
        except TimeLimitReached as limit:
            on_progress(limit.progress)
            start_guessing().result()
        else:
            self.workers, self.seconds = solution.workers, solution.seconds
            self._learn({move: MoveAdvice((s, s)) for move, s in (solution.moves or {}).items()})

    def _learn(self, news: dict[Move, MoveAdvice]) -> None:
        with self._lock:
            self.moves = self.moves | {m: self.moves[m].with_news(new) for m, new in news.items()}
            self.on_change(self)

    def _guess(self, seconds: float = GUESS_SECONDS, cost: Cost | None = None) -> None:
        """Guess each move's value, all at one depth. With `cost`, this is the work to report."""
        deadline = math.inf  # until the first depth is done, which may have to compile

        def stop() -> bool:
            return self._enough or self.stop() or time.monotonic() > deadline

        while unsolved := [move for move, advice in self.moves.items() if advice.score is None]:
            depth, news = self.depth + 1, {}
            for move in unsolved:
                if stop():
                    return
                after, limits = self.position.play(move), Limits(depth, stop=stop)
                search = MoveSearch(self.solver.context, after, limits, cost=cost)
                choice = search.choose(use_book=False)
                if cost is not None:
                    self.workers, self.seconds = choice.workers or self.workers, cost.seconds
                if (score := score_of_choice(after, choice)) is not None:
                    news[move] = MoveAdvice((-score, -score))
                elif choice.depth == depth:
                    news[move] = MoveAdvice(guess=-choice.value)
                else:
                    return
            self.depth, deadline = depth, min(deadline, time.monotonic() + seconds)
            self._learn(news)


def varied_opening(solver: Solver, position: Position, choice: Choice, stop: Stop) -> int | None:
    """A random move near the centre, so that games differ. None if a win or loss is in sight."""

    def is_quiet(found: Choice) -> bool:
        return not found.proven and abs(found.value) < LIKELY_END

    if position.ply >= OPENING_PLIES or not is_quiet(choice):
        return None
    middle = (position.board.width + 1) / 2
    move = random.choice(sorted(position.legal_moves(), key=lambda m: abs(m - middle))[:3])
    reply = solver.best(position.play(move), depth=max(choice.depth - 1, 1), stop=stop)
    return move if is_quiet(reply) else None


def review_within(
    solver: Solver,
    game: Played,
    seconds: float,
    use_book: bool,
    progress: Callable[[Review], None],
    stop: Stop = lambda: False,
) -> Review:
    """Review a game within a total time, which does not count a compile."""
    spent = 0.0

    def on_progress(so_far: Review) -> None:
        nonlocal spent
        spent = so_far.seconds
        progress(so_far)

    return solver.review(
        game.moves,
        start=game.start,
        time=min(REVIEW_POSITION_SECONDS, seconds),
        use_book=use_book,
        progress=on_progress,
        stop=lambda: stop() or spent >= seconds,
    )

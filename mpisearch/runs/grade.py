"""Grading a bot. Only the position and the move that it chose are solved, not every move."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.bots import Bot, BotRaised, IllegalMove
from mpisearch.games.position import Position
from mpisearch.results import Fault, Grade, Miss, PlyGrade, outcomes_lost
from mpisearch.runs.batch import solve_many
from mpisearch.runs.context import Context
from mpisearch.runs.solve import solve

if TYPE_CHECKING:
    from mpisearch.formats.batch.questions import Question

WORST = 10
MAX_CAUSES = 20  # an exception's message may differ each time
OTHER_CAUSES = "failed in other ways"


class _Judged(NamedTuple):
    position: Position
    move: int
    score: int
    best_score: int
    best_move: int | None = None


class Grader:
    def __init__(self, context: Context, bot: Bot, *, worst: int, use_book: bool) -> None:
        self._context, self._bot, self._worst, self._use_book = context, bot, worst, use_book
        self._counts = defaultdict[int, Counter[str]](Counter)  # by ply
        self._misses: list[_Judged] = []
        self._causes = Counter[str]()
        self._examples: dict[str, Position] = {}
        self._finished = self._exceptions = 0

    def grade(
        self, board: Board, questions: Iterable[Question], on_position: Callable[[], None]
    ) -> Grade:
        unsolved: deque[tuple[Position, int]] = deque()

        def to_solve() -> Iterator[Position]:
            for position, scores in questions:
                if (move := self._ask(position)) is not None and scores:
                    best = max(scores, key=scores.__getitem__)
                    self._count(_Judged(position, move, scores[move], scores[best], best))
                elif move is not None:
                    unsolved.append((position, move))
                    yield from (position.play(move), position)  # the first helps the second
                on_position()

        answers = solve_many(self._context, board, to_solve(), builtin_book=self._use_book)
        for after in answers:
            before = next(answers)
            assert not isinstance(after, InputError) and not isinstance(before, InputError)
            self._count(_Judged(*unsolved.popleft(), -after.score, before.score))
        return self._result()

    def _ask(self, position: Position) -> int | None:
        if position.is_over:
            self._finished += 1
            return None
        self._counts[position.ply]["positions"] += 1
        try:
            move: int = self._bot.move(position)
        except IllegalMove as error:
            known = str(error) in self._causes or len(self._causes) < MAX_CAUSES
            cause = str(error) if known else OTHER_CAUSES
            self._counts[position.ply]["illegal"] += 1
            self._exceptions += isinstance(error, BotRaised)
            self._causes[cause] += 1
            self._examples.setdefault(cause, position)
            return None
        return move

    def _count(self, judged: _Judged) -> None:
        counts = self._counts[judged.position.ply]
        counts["optimal"] += judged.score == judged.best_score
        counts["kept_outcome"] += not outcomes_lost(judged.score, judged.best_score)
        if judged.score < judged.best_score:
            self._misses.append(judged)
            self._misses.sort(key=_loss, reverse=True)
            del self._misses[self._worst :]

    def _miss(self, judged: _Judged) -> Miss:
        best_move = judged.best_move
        if best_move is None:
            best_move = solve(self._context, judged.position, builtin_book=self._use_book).best_move
        return Miss(**judged._replace(best_move=best_move)._asdict())

    def _result(self) -> Grade:
        names = "positions", "optimal", "kept_outcome", "illegal"
        total = sum(self._counts.values(), Counter[str]())
        return Grade(
            **{name: total[name] for name in names},
            exceptions=self._exceptions,
            finished=self._finished,
            by_ply=tuple(
                PlyGrade(ply=ply, **{name: counts[name] for name in names})
                for ply, counts in sorted(self._counts.items())
            ),
            worst=tuple(map(self._miss, self._misses)),
            faults=tuple(
                Fault(cause=cause, count=count, position=self._examples[cause])
                for cause, count in self._causes.most_common()
            ),
        )


def _loss(judged: _Judged) -> tuple[int, int]:
    return outcomes_lost(judged.score, judged.best_score), judged.best_score - judged.score

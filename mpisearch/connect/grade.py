"""Grading a player: its move in each position, against the exact scores of all the moves."""

from __future__ import annotations

import dataclasses
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from mpisearch.analysis.batch import solve_many
from mpisearch.analysis.context import Context
from mpisearch.analysis.solve import PROGRESS_SECONDS
from mpisearch.errors import InputError
from mpisearch.games.connect import connect_game
from mpisearch.players.bots import BotRaised
from mpisearch.players.match import IllegalMove, Player
from mpisearch.players.programs import EnginePlayer
from mpisearch.positions.position import Position
from mpisearch.results import Baseline, Fault, Grade, Miss, PlyGrade, outcomes_lost
from mpisearch.rules.board import Board

if TYPE_CHECKING:
    from mpisearch.batch.questions import Question

WORST = 10
MAX_CAUSES = 20  # an exception's message may differ each time
OTHER_CAUSES = "failed in other ways"
Scores: TypeAlias = Mapping[int, int]  # by move


@dataclass(eq=False)
class Grader:
    """Asks a player for a move in each position, and counts how good the moves are."""

    context: Context
    player: Player
    worst: int
    use_book: bool
    progress: Callable[[Grade], None] | None

    def __post_init__(self) -> None:
        self._counts = defaultdict[int, Counter[str]](Counter)  # by ply
        self._misses: list[Miss] = []
        self._faults: dict[str, Fault] = {}  # by cause
        self._finished = 0
        self._random_optimal = self._random_kept = self._next_report = 0.0

    def grade(self, board: Board, questions: Iterable[Question]) -> Grade:
        unsolved: deque[Position] = deque()

        def to_solve() -> Iterator[Position]:
            for position, scores in questions:
                if position.is_over:
                    self._finished += 1
                elif scores:
                    self._count(position, self._ask(position), scores)
                elif isinstance(self.player, EnginePlayer):
                    # It shares our table and workers, so it must move before we solve.
                    move = self._ask(position)
                    self._count(position, move, *self._move_scores(board, [position]))
                else:
                    unsolved.append(position)
                    yield position

        try:
            # A bot is asked last, so that Ctrl-C finds none of its moves waiting to be judged.
            for scores in self._move_scores(board, to_solve()):
                position = unsolved.popleft()
                self._count(position, self._ask(position), scores)
        except KeyboardInterrupt:
            if self.progress is not None:
                self.progress(self._result())
            raise
        return self._result()

    def _move_scores(self, board: Board, positions: Iterable[Position]) -> Iterator[Scores]:
        book = self.context.book(game := connect_game(board), use=self.use_book, builtin=True)
        for answer in solve_many(self.context, game, positions, analyze=True, book=book):
            if isinstance(answer, InputError):
                raise answer
            assert answer.moves is not None
            yield answer.moves

    def _ask(self, position: Position) -> int | IllegalMove:
        try:
            return int(self.player.choose(position)[0])
        except IllegalMove as error:
            return error

    def _count(self, position: Position, move: int | IllegalMove, scores: Scores) -> None:
        best_score, centre = max(scores.values()), (position.board.width + 1) / 2
        optimal = [each for each in scores if scores[each] == best_score]
        keeping = [each for each in scores if not outcomes_lost(scores[each], best_score)]
        counts = self._counts[position.ply]
        counts.update(positions=1, optimal=move in optimal, kept_outcome=move in keeping)
        self._random_optimal += len(optimal) / len(scores)
        self._random_kept += len(keeping) / len(scores)
        if isinstance(move, IllegalMove):
            counts.update(illegal=1, exceptions=isinstance(move, BotRaised))
            has_room = str(move) in self._faults or len(self._faults) < MAX_CAUSES
            cause = str(move) if has_room else OTHER_CAUSES
            fault = self._faults.get(cause) or Fault(cause=cause, count=0, position=position)
            self._faults[cause] = dataclasses.replace(fault, count=fault.count + 1)
        elif move not in optimal:
            best_move = min(optimal, key=lambda each: (abs(each - centre), each))
            miss = Miss(
                position=position,
                move=move,
                score=scores[move],
                best_move=best_move,
                best_score=best_score,
            )
            self._misses = sorted([*self._misses, miss], key=_loss, reverse=True)[: self.worst]
        if self.progress is not None and time.monotonic() >= self._next_report:
            self.progress(self._result())
            self._next_report = time.monotonic() + PROGRESS_SECONDS

    def _result(self) -> Grade:
        names = "positions", "optimal", "kept_outcome", "illegal"
        total = sum(self._counts.values(), Counter[str]())
        return Grade(
            **{name: total[name] for name in names},
            exceptions=total["exceptions"],
            finished=self._finished,
            by_ply=tuple(
                PlyGrade(ply=ply, **{name: int(counts[name]) for name in names})
                for ply, counts in sorted(self._counts.items())
            ),
            worst=tuple(self._misses),
            faults=tuple(sorted(self._faults.values(), key=lambda fault: -fault.count)),
            baseline=Baseline(optimal=self._random_optimal, kept_outcome=self._random_kept),
        )


def _loss(miss: Miss) -> tuple[int, int]:
    return outcomes_lost(miss.score, miss.best_score), miss.best_score - miss.score

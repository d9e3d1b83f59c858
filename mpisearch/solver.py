"""The public API, which the command line uses too."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from mpisearch.cluster.protocol import MESSAGES
from mpisearch.contracts import UNBOUNDED
from mpisearch.errors import InputError
from mpisearch.formats.batch.records import printed_scores
from mpisearch.games.board import Board
from mpisearch.games.game_position import AnyPosition
from mpisearch.games.position import STANDARD_BOARD, Position, stones_of
from mpisearch.results import Answer, Choice, Progress, Solution
from mpisearch.runs import batch as many
from mpisearch.runs import solve as exact
from mpisearch.runs.best import Limits, MoveSearch, engine_for
from mpisearch.runs.runner import Runner
from mpisearch.runs.settings import Settings
from mpisearch.schedule.batch import Item
from mpisearch.schedule.queries.classic import SPECULATIVE, SPLIT_DEPTH
from mpisearch.sizes import parse_size

if TYPE_CHECKING:
    import numpy as np


class Solver:
    """Searches on every rank of the MPI job, or in this process if there is none.

    Under mpiexec, only rank 0 runs the body of `with Solver()` and whatever follows it. The other
    ranks work for this solver and any later one, and exit when rank 0 does.

    `memory` is the size of each host's table, in bytes or as text such as "512M". With
    `dedicated_master`, rank 0 only schedules. Without `share_bounds`, hosts learn nothing from each
    other. `trace` names a file that gets a record of every job when the solver closes. `book` and
    `journal` name files too. The other options are those of the command line.
    """

    def __init__(
        self,
        *,
        memory: int | str | None = None,
        dedicated_master: bool = False,
        share_bounds: bool = True,
        algorithm: str = SPECULATIVE,
        split_depth: int = SPLIT_DEPTH,
        transport: str = MESSAGES,
        trace: str | os.PathLike[str] | None = None,
        book: str | os.PathLike[str] | None = None,
        journal: str | os.PathLike[str] | None = None,
    ) -> None:
        settings = Settings(
            memory=parse_size(memory) if isinstance(memory, str) else memory,
            dedicated_master=dedicated_master,
            share_bounds=share_bounds,
            algorithm=algorithm,
            split_depth=split_depth,
            transport=transport,
            trace=None if trace is None else Path(trace),
            book=None if book is None else Path(book),
            journal=None if journal is None else Path(journal),
        )
        self._runner = Runner(settings)

    def __enter__(self) -> Solver:
        self._runner.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.__exit__()

    def solve(
        self,
        position: AnyPosition,
        *,
        weak: bool = False,
        pv: bool = False,
        progress: Callable[[Progress], None] | None = None,
        time_limit: float | None = None,
    ) -> Solution:
        """The exact score and a best move.

        With `weak`, the score is only -1, 0 or 1. With `pv`, best play is followed to the end.
        `progress` is called about ten times a second, and once more on Ctrl-C. After `time_limit`
        seconds it raises TimeLimitReached.
        """
        length = UNBOUNDED if pv else 1
        return exact.solve(self._runner, position, weak, False, length, progress, time_limit)

    def analyze(
        self,
        position: AnyPosition,
        *,
        weak: bool = False,
        pv: bool = False,
        progress: Callable[[Progress], None] | None = None,
        time_limit: float | None = None,
    ) -> Solution:
        """Like `solve`, and with the score of every legal move in `moves`."""
        length = UNBOUNDED if pv else 1
        return exact.solve(self._runner, position, weak, True, length, progress, time_limit)

    def best(
        self,
        position: AnyPosition,
        *,
        depth: int | None = None,
        time: float | None = None,
        nodes: int | None = None,
        stop: Callable[[], bool] | None = None,
        evaluation: str | None = None,
        use_book: bool = True,
        progress: Callable[[Choice], None] | None = None,
    ) -> Choice:
        """A good move, on a board of any size. The search ends at the first limit it meets.

        `time` is in seconds, and `stop` is asked at least every 50 ms. Without `depth`, the move
        comes from the opening book or from a proof if it can. `evaluation` is "threats" or
        "squares". `progress` is called after each depth.
        """
        limits = Limits(depth, time, nodes, stop)
        search = MoveSearch(self._runner, position, limits, evaluation, progress)
        return search.choose(use_book=use_book)

    def warm_up(self, position: AnyPosition) -> None:
        """Compile and start the workers now, so that a timed `best` here starts at once."""
        with self._runner.session(engine_for(self._runner, position, timed=True)):
            pass

    @overload
    def solve_many(
        self,
        positions: Iterable[Position | str],
        *,
        board: Board | None = ...,
        weak: bool = ...,
        analyze: bool = ...,
        zero_based: bool = ...,
        on_pause: Callable[[], None] | None = ...,
        return_errors: Literal[False] = ...,
    ) -> Iterator[Answer]: ...

    @overload
    def solve_many(
        self,
        positions: Iterable[Position | str | InputError],
        *,
        board: Board | None = ...,
        weak: bool = ...,
        analyze: bool = ...,
        zero_based: bool = ...,
        on_pause: Callable[[], None] | None = ...,
        return_errors: Literal[True],
    ) -> Iterator[Answer | InputError]: ...

    def solve_many(
        self,
        positions: Iterable[Position | str | InputError],
        *,
        board: Board | None = None,
        weak: bool = False,
        analyze: bool = False,
        zero_based: bool = False,
        on_pause: Callable[[], None] | None = None,
        return_errors: bool = False,
    ) -> Iterator[Answer | InputError]:
        """Answer a stream of positions or move strings, in order and in constant memory.

        All are on `board`, which defaults to that of the first position, or else to 7x6. A bad one
        raises InputError in its turn; with `return_errors`, the error is yielded in its place.
        `on_pause` is called whenever no further answer is ready, which is the time to flush.
        """
        stream = iter(positions)
        head = list(itertools.islice(stream, 1))
        if not head:
            return
        board = board or (head[0].board if isinstance(head[0], Position) else STANDARD_BOARD)
        items = map(functools.partial(_as_item, board), itertools.chain(head, stream))
        options = {"weak": weak, "analyze": analyze, "zero_based": zero_based}
        for answer in many.solve_many(self._runner, board, items, on_pause, **options):
            if isinstance(answer, InputError) and not return_errors:
                raise answer
            yield answer

    def solve_array(
        self,
        boards: Any,
        *,
        board: Board | None = None,
        layout: str | None = None,
        weak: bool = False,
        analyze: bool = False,
    ) -> np.ndarray:
        """The scores of an array of grids, each as `Position.from_grid` takes it.

        With `analyze` there is a row for each grid and a score for each column, or -1000 where no
        move can be made. Every grid is checked before any is searched.
        """
        import numpy as np

        positions = []
        for index, grid in enumerate(boards):
            try:
                positions.append(Position.from_grid(grid, board, layout=layout))
            except InputError as error:
                raise InputError(f"board {index}: {error}") from None
            board = positions[0].board
        width = (board or STANDARD_BOARD).width
        answers = self.solve_many(positions, weak=weak, analyze=analyze)
        scores = np.array([printed_scores(answer, width) for answer in answers], np.int16)
        return scores.reshape((len(positions), width) if analyze else len(positions))


def _as_item(board: Board, position: Position | str | InputError) -> Item:
    if isinstance(position, str | InputError):
        return position
    if not isinstance(position, Position):
        return InputError(f"expected a Position or a move string, not {type(position).__name__}")
    if position.board != board:
        return InputError(f"a position on {position.board} is in a batch for {board}")
    return stones_of(position)


def runner_of(solver: Solver) -> Runner:
    """For the commands that have no counterpart in the API."""
    return solver._runner

"""The public API, which the command line uses too."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, overload

from mpisearch.cluster.crew import crew
from mpisearch.cluster.master import Run
from mpisearch.cluster.protocol import Seat
from mpisearch.cluster.session import Session, Setup
from mpisearch.errors import InputError, naming_file
from mpisearch.formats.trace import TracedJob, write_trace
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.games.position import STANDARD_BOARD, Position, stones_of
from mpisearch.kernel.engines import Engine, ExactEngine
from mpisearch.results import Answer, Progress, Solution, WorkerStats
from mpisearch.schedule.batch import Batch, Item, Request
from mpisearch.schedule.jobs import UNBOUNDED, Policy
from mpisearch.schedule.speculative import Speculative
from mpisearch.schedule.study import Study
from mpisearch.sizes import parse_size

PROGRESS_SECONDS = 0.1
OnProgress = Callable[[Progress], None]


class Solver:
    """Searches on every rank of the MPI job, or in this process if there is none.

    Under mpiexec, only rank 0 runs the body of `with Solver()` and whatever follows it. The other
    ranks work for this solver and any later one, and exit when rank 0 does.

    `memory` is the size of each host's table, in bytes or as text such as "512M". With
    `dedicated_master`, rank 0 only schedules. Without `share_bounds`, hosts learn nothing from each
    other. `trace` names a file that gets a record of every job when the solver closes.
    """

    def __init__(
        self,
        *,
        memory: int | str | None = None,
        dedicated_master: bool = False,
        share_bounds: bool = True,
        trace: str | os.PathLike[str] | None = None,
    ) -> None:
        self._memory = parse_size(memory) if isinstance(memory, str) else memory
        self._dedicated_master = dedicated_master
        self._share_bounds = share_bounds
        self._trace = None if trace is None else Path(trace)
        self._traced: list[tuple[Sequence[Seat], Run, Speculative]] = []
        self._entered = False

    def __enter__(self) -> Solver:
        crew.gather()
        if self._trace is not None:
            with naming_file("write", self._trace):
                self._trace.open("a").close()  # fail now rather than after the search
        self._entered = True
        return self

    def __exit__(self, *_: object) -> None:
        self._entered = False
        crew.close(self)
        if self._trace is not None and self._traced:
            write_trace(self._trace, [job for traced in self._traced for job in _jobs_of(*traced)])

    def solve(
        self,
        position: Position,
        *,
        weak: bool = False,
        pv: bool = False,
        progress: OnProgress | None = None,
    ) -> Solution:
        """The exact score and a best move.

        With `weak`, the score is only -1, 0 or 1. With `pv`, best play is followed to the end.
        `progress` is called about ten times a second, and once more on Ctrl-C.
        """
        return self._study(position, weak, pv, progress, analyze=False)

    def analyze(
        self,
        position: Position,
        *,
        weak: bool = False,
        pv: bool = False,
        progress: OnProgress | None = None,
    ) -> Solution:
        """Like `solve`, and with the score of every legal column in `moves`."""
        return self._study(position, weak, pv, progress, analyze=True)

    def _study(
        self, position: Position, weak: bool, pv: bool, progress: OnProgress | None, analyze: bool
    ) -> Solution:
        game, state = rules(position.board), stones_of(position)
        study = Study(game, state, weak=weak, analyze=analyze, line_length=UNBOUNDED if pv else 1)
        with self._session(ExactEngine(position.board)) as session:
            policy = session.new_policy(keep_history=self._trace is not None)
            study.start(policy)
            run = self._new_run(session, policy, policy)

            def report() -> None:
                if progress is not None:
                    lower, upper = study.bounds()
                    moves = dict(sorted(study.move_bounds().items()))
                    progress(
                        Progress(
                            lower=lower,
                            upper=upper,
                            moves=moves,
                            nodes=run.nodes,
                            seconds=run.seconds,
                        )
                    )

            _complete(session, run, report)
        scores = {move: score for move, (score, _) in sorted(study.move_bounds().items())}
        return Solution(
            score=study.bounds()[0],
            moves=scores if analyze else None,
            best_move=study.line[0] if study.line else None,
            pv=tuple(study.line) if pv else None,
            nodes=run.nodes,
            seconds=run.seconds,
            workers=_worker_stats(session, run),
            master_seconds=run.master_seconds,
        )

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
        request = Request(weak, analyze, zero_based, time.perf_counter)
        with self._session(ExactEngine(board)) as session:
            splitter = session.new_policy(keep_history=self._trace is not None)
            batch = Batch(rules(board), items, request, splitter)
            for _ in session.master.drive(self._new_run(session, batch, splitter)):
                for outcome in batch.take_outcomes():
                    if not isinstance(outcome, InputError):
                        score, moves, nodes, seconds = outcome
                        moves = moves and dict(sorted(moves.items()))
                        yield Answer(score=score, moves=moves, nodes=nodes, seconds=seconds)
                    elif return_errors:
                        yield outcome
                    else:
                        raise outcome
                if on_pause is not None:
                    on_pause()
                if crew.current is not session:
                    raise RuntimeError("another board or solver was used during solve_many")

    def _new_run(self, session: Session, policy: Policy, splitter: Speculative) -> Run:
        run = session.master.new_run(policy, trace=self._trace is not None)
        if self._trace is not None:
            self._traced.append((session.master.seats, run, splitter))
        return run

    @contextlib.contextmanager
    def _session(self, engine: Engine) -> Iterator[Session]:
        if not self._entered:
            raise RuntimeError("use the solver in a with statement: `with Solver() as solver:`")
        try:
            yield crew.open(
                self, Setup(engine, self._memory, self._dedicated_master, self._share_bounds)
            )
        except (InputError, GeneratorExit):
            raise
        except BaseException:
            crew.spoil()  # it may have been stopped between any two of its steps
            raise


def _as_item(board: Board, position: Position | str | InputError) -> Item:
    if isinstance(position, str | InputError):
        return position
    if not isinstance(position, Position):
        return InputError(f"expected a Position or a move string, not {type(position).__name__}")
    if position.board != board:
        return InputError(f"a position on {position.board} is in a batch for {board}")
    return stones_of(position)


def _complete(session: Session, run: Run, report: Callable[[], None]) -> None:
    next_report = PROGRESS_SECONDS
    try:
        for _ in session.master.drive(run):
            if run.seconds >= next_report:
                next_report = run.seconds + PROGRESS_SECONDS
                report()
    except KeyboardInterrupt:
        report()
        raise
    session.master.drain()


def _jobs_of(seats: Sequence[Seat], run: Run, splitter: Speculative) -> Iterator[TracedJob]:
    wasted = splitter.wasted_jobs()
    for worker, reply in run.log or ():
        seat, end = seats[worker], reply.start + reply.seconds
        yield TracedJob(
            seat.rank, seat.host, reply.start, end, reply.nodes, reply.job_id not in wasted
        )


def _worker_stats(session: Session, run: Run) -> tuple[WorkerStats, ...]:
    return tuple(
        WorkerStats(rank=seat.rank, host=seat.host, **vars(load))
        for seat, load in zip(session.master.seats, run.loads, strict=True)
    )

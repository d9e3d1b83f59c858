"""The public API."""

from __future__ import annotations

import contextlib
import os
import random
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpisearch.analysis.batch import solve_many
from mpisearch.analysis.best import Limits, MoveSearch, engines_for
from mpisearch.analysis.context import Context
from mpisearch.analysis.settings import FileName, Settings, read_time_limit
from mpisearch.analysis.solve import Solve
from mpisearch.batch.given import read_grids, score_array, with_game
from mpisearch.cluster.start import sources
from mpisearch.connect.book import build_book, check_book, check_size
from mpisearch.connect.estimate import estimate
from mpisearch.connect.grade import WORST, Grader
from mpisearch.connect.proof import ProofWriter
from mpisearch.connect.review import REVIEW_SECONDS, Reviewer
from mpisearch.connect.verify import Check, OnCount
from mpisearch.contracts import UNBOUNDED
from mpisearch.errors import InputError
from mpisearch.formats.game_file import as_game
from mpisearch.players.programs import SEEDED_PLAYERS, Players
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.given import as_position
from mpisearch.positions.marking import Marking
from mpisearch.positions.position import STANDARD_BOARD, Position
from mpisearch.results import (
    Answer,
    Choice,
    Estimate,
    Grade,
    Progress,
    Review,
    Solution,
    Verification,
)
from mpisearch.rules.board import Board
from mpisearch.rules.files import refuse_search_on_import
from mpisearch.rules.game import Game
from mpisearch.store.book import Book

if TYPE_CHECKING:
    import numpy as np

    from mpisearch.batch.source import Source

    Grid = np.ndarray | Sequence[Any] | Mapping[str, Any]
    PositionLike = AnyPosition | str | Grid

ESTIMATE_SECONDS = 50.0
BOOK_SAMPLE = 10


def _close_in(process: int, context: Context) -> None:
    """Close the context, unless this is a forked child: the files and workers are its parent's."""
    if os.getpid() == process:
        context.close()


@dataclass(eq=False, kw_only=True)
class Solver(Settings):
    """Searches on a pool of workers, which it holds until it is closed. Any thread may call it.

    - `Solver()` uses every rank of the MPI job, or this process if there is none. Under mpiexec,
      only rank 0 runs the `with` block and whatever follows it. The other ranks work for this
      solver and any later one, and exit when rank 0 does.
    - `Solver(ranks=N)` starts N ranks of its own, on the hosts of `hostfile` if there is one. It
      opens itself when first used. `ranks=1` is this process alone, even under mpiexec.
    - `Solver.on(comm)` borrows the ranks of a communicator, and gives them back.

    `memory` is the size of each host's table, in bytes or as text such as "512M". With
    `dedicated_master`, rank 0 only schedules. Without `share_bounds`, hosts learn nothing from each
    other. With `levels=2`, the default on many ranks, each group of up to `group_size` ranks has a
    leader. `trace` names a file that gets a record of every job when the solver closes. `book` and
    `journal` name files too, and the book may be "builtin". The other options are those of the
    command line.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._opens_itself = self.ranks is not None
        self._lock = threading.Lock()
        self._opened: tuple[Context, Callable[[], object]] | None = None  # and how to close it
        self._opener: int | None = None  # the ID of the process in which it is open

    @classmethod
    @contextlib.contextmanager
    def on(cls, comm: Any, **options: Any) -> Iterator[Solver | None]:
        """Borrow the ranks of an mpi4py communicator, for a `with` block that all of them enter.

        Its rank 0 gets the solver. The others work until rank 0 leaves the block, and then get
        None. Only rank 0's options count. If it cannot open the solver, every rank raises.
        """
        with sources.borrow(comm) as connect:
            if connect is None:
                yield None
                return
            if options.keys() & {"ranks", "hostfile"}:
                raise InputError("Solver.on takes its ranks from the communicator")
            with contextlib.closing(cls(**options)) as solver:
                yield solver.open(connect)

    def open(self, connect: sources.Connect | None = None) -> Solver:
        """Open the files and start the workers, as `with` does, such as for a notebook's cells.

        `connect` is for a source of workers other than the options', such as the simulator.
        """
        refuse_search_on_import()
        self._refuse_after_fork()
        with self._lock:
            if self._opened is None:
                hostfile = None if self.hostfile is None else Path(self.hostfile)
                connect = connect or sources.choose(self.ranks, hostfile)
                # A copy, so that the context does not keep a forgotten solver alive.
                context = Context(Settings(**self.keywords()), connect)
                self._opener = os.getpid()
                self._opened = context, weakref.finalize(self, _close_in, self._opener, context)
        return self

    def _refuse_after_fork(self) -> None:
        if self._opener not in (None, os.getpid()):
            raise RuntimeError(
                "this process was forked after the solver was opened, and its workers stay with "
                "the parent; make a new Solver in the child"
            )

    def close(self) -> None:
        """Free the workers and tables, and finish the files. A search in progress raises."""
        with self._lock:
            opened, self._opened, self._opener, self._opens_itself = self._opened, None, None, False
            if opened is not None:
                opened[1]()

    def __enter__(self) -> Solver:
        return self.open()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def context(self) -> Context:
        """The pool and files of an open solver. It is no part of the public API."""
        self._refuse_after_fork()
        if (opened := (self.open() if self._opens_itself else self)._opened) is None:
            raise RuntimeError("the solver is not open: call its `open()`, or use a with statement")
        return opened[0]

    def solve(
        self,
        position: PositionLike,
        *,
        weak: bool = False,
        pv: bool = False,
        progress: Callable[[Progress], None] | None = None,
        time_limit: float | None = None,
        stop: Callable[[], bool] | None = None,
        board: Board | None = None,
        proof: FileName | None = None,
        leaf_nodes: int | None = None,
        use_book: bool = True,
        first_mark: int | str | None = None,
        layout: str | None = None,
    ) -> Solution:
        """The exact score and a best move. Text is read as on the command line, on `board`.

        An array is read as by `Position.from_grid`, with `first_mark` and `layout`.
        With `weak`, the score is only -1, 0 or 1. With `pv`, best play is followed to the end.
        `progress` is called about ten times a second, and once more on Ctrl-C. After `time_limit`
        seconds, or once `stop` returns true, it raises TimeLimitReached. `proof` names a file for
        the top of the proof, which takes further search within the same limits, and
        `leaf_nodes` is the most that one of its leaves may take.
        """
        text = position if isinstance(position, str) and first_mark is None else None
        context = self.context
        position = as_position(position, board, Marking.of(first_mark, layout))
        book = context.book(position.any_game, use=use_book)
        writer = None
        if proof is not None:
            writer = ProofWriter(context, position, text, Path(proof), leaf_nodes)
        elif leaf_nodes is not None:
            raise InputError("--leaf-nodes needs --proof")
        length = UNBOUNDED if pv else 1
        solve = Solve(context, position, weak, length, book, time_limit)
        solution = solve.run(progress, stop)
        return solution if writer is None else writer.write(solve, solution, progress, stop)

    def analyze(
        self,
        position: PositionLike,
        *,
        weak: bool = False,
        pv: bool = False,
        progress: Callable[[Progress], None] | None = None,
        time_limit: float | None = None,
        stop: Callable[[], bool] | None = None,
        board: Board | None = None,
        use_book: bool = True,
        builtin_book: bool = False,
        first_mark: int | str | None = None,
        layout: str | None = None,
    ) -> Solution:
        """Like `solve`, and with the score of every legal move in `moves`.

        With `builtin_book`, it uses that book on 7x6, and the solver still takes other boards.
        """
        position = as_position(position, board, Marking.of(first_mark, layout))
        book = self.context.book(position.any_game, use=use_book, builtin=builtin_book)
        length = UNBOUNDED if pv else 1
        solve = Solve(self.context, position, weak, length, book, time_limit, analyze=True)
        return solve.run(progress, stop)

    def review(
        self,
        game: str | Iterable[int] | os.PathLike[str] | Mapping[str, Any],
        *,
        board: Board | None = None,
        start: Position | None = None,
        time: float = REVIEW_SECONDS,
        use_book: bool = True,
        progress: Callable[[Review], None] | None = None,
        stop: Callable[[], bool] | None = None,
        first_mark: int | str | None = None,
    ) -> Review:
        """A verdict on each move of a game: text, columns from 1, a Kaggle episode or a `Path`.

        Columns are played from `start`, if it is given. A position that is not solved in `time`
        seconds is unproven, and so are all that are left once `stop` returns true. `progress` gets
        the review so far, about ten times a second.
        """
        if isinstance(game, os.PathLike):
            self.context.protect(game)
        played, context = as_game(game, board, start, Marking.of(first_mark)), self.context
        return Reviewer(context, played, time, use_book, stop, progress).review()

    def grade(
        self,
        player: Callable[..., Any] | str | os.PathLike[str],
        positions: Iterable[Position | str | Grid] | str | os.PathLike[str] | Source,
        *,
        board: Board | None = None,
        worst: int = WORST,
        use_book: bool = True,
        trust_scores: bool = False,
        move_limit: float | None = None,
        time: float | None = None,
        seed: int | None = None,
        zero_based: bool = False,
        format: str | None = None,
        encoding: str | None = None,
        first_mark: int | str | None = None,
        layout: str | None = None,
        progress: Callable[[Grade], None] | None = None,
        on_error: Callable[[str], None] | None = None,
    ) -> Grade:
        """How often `player` finds a best move. `positions` may name a file, as `batch` reads it.

        The player is a function, or a name as on the command line, whose options these are too.
        A function runs in this process, with no time limit, unless `move_limit` is given.
        `progress` gets the grade so far, now and then and once more on Ctrl-C. A bad line of the
        file raises InputError, unless `on_error` is there to take its message.
        """
        # Imported here, or every rank would import all the file readers.
        from mpisearch.batch.questions import open_questions

        questions = open_questions(
            positions,
            board,
            zero_based=zero_based,
            trust_scores=trust_scores,
            on_error=on_error,
            format=format,
            encoding=encoding,
            marking=Marking.of(first_mark, layout),
        )
        if seed is not None and player not in SEEDED_PLAYERS:
            raise InputError("--seed is for the players `random`, `perfect` and `learner`")
        players = Players(self, random.Random(seed), use_book, move_limit, seconds=time)
        with questions as (board, asked), players:
            players.check_used([graded := players.make(player)])
            self.context.protect(positions, *players.files)
            return Grader(self.context, graded, worst, use_book, progress).grade(board, asked)

    def estimate(
        self,
        position: PositionLike,
        *,
        weak: bool = False,
        time: float = ESTIMATE_SECONDS,
        stop: Callable[[], bool] | None = None,
        board: Board | None = None,
        workers: int = 1,
        first_mark: int | str | None = None,
        layout: str | None = None,
    ) -> Estimate:
        """What `solve` would cost on so many `workers`, with an empty table and no book.

        It samples for at most `time` seconds, or until `stop` returns true, but always for a few
        hundredths of a second.
        """
        position = as_position(position, board, Marking.of(first_mark, layout))
        return estimate(self.context, position, time, stop, weak=weak, workers=workers)

    def best(
        self,
        position: PositionLike,
        *,
        depth: int | None = None,
        time: float | None = None,
        nodes: int | None = None,
        stop: Callable[[], bool] | None = None,
        evaluation: str | None = None,
        use_book: bool = True,
        progress: Callable[[Choice], None] | None = None,
        board: Board | None = None,
        first_mark: int | str | None = None,
        layout: str | None = None,
    ) -> Choice:
        """A good move, on a board of any size. The search ends at the first limit it meets.

        `time` is in seconds, and `stop` is asked every 10 ms. Without `depth`, the move comes from
        the opening book or from a proof if it can. `evaluation` is "threats" or "squares".
        `progress` is called after each depth.
        """
        position = as_position(position, board, Marking.of(first_mark, layout))
        limits = Limits(depth, time, nodes, stop)
        return MoveSearch(self.context, position, limits, evaluation, progress).choose(use_book)

    @property
    def compiling(self) -> tuple[str, ...]:
        """The names of the searches that the workers are compiling now. Any thread may ask."""
        return self.context.pool.compiling

    def warm_up(
        self,
        position: PositionLike,
        *,
        board: Board | None = None,
        first_mark: int | str | None = None,
        layout: str | None = None,
    ) -> None:
        """Compile and start the workers now, so that a timed `best` here starts at once."""
        context = self.context
        position = as_position(position, board, Marking.of(first_mark, layout))
        for engine in filter(None, engines_for(context, position.any_game, timed=True)):
            context.pool.load(engine)

    def solve_many(
        self,
        positions: Iterable[PositionLike | InputError],
        *,
        board: Board | None = None,
        game: Game | None = None,
        weak: bool = False,
        analyze: bool = False,
        zero_based: bool = False,
        use_book: bool = True,
        on_pause: Callable[[], None] | None = None,
        return_errors: bool = False,
        first_mark: int | str | None = None,
        layout: str | None = None,
    ) -> Iterator[Answer | Any]:  # Any, so that only callers who ask for errors must test for them
        """Answer a stream of positions or their text, in order and in constant memory.

        All are on `board`, or of another `game`. The default is that of the first position, or else
        7x6. A bad one raises InputError in its turn, or with `return_errors` yields it.
        `on_pause` is called whenever no further answer is ready, which is the time to flush.
        """
        marking = Marking.of(first_mark, layout)
        if (given := with_game(positions, board, game, marking, zero_based=zero_based)) is None:
            return
        searched, items = given
        book = self.context.book(searched, use=use_book)
        options: dict[str, Any] = {"weak": weak, "analyze": analyze, "zero_based": zero_based}
        for answer in solve_many(self.context, searched, items, on_pause, book=book, **options):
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
        first_mark: int | str | None = None,
    ) -> np.ndarray:
        """The scores of an array of grids, each as `Position.from_grid` takes it.

        With `analyze` there is a row for each grid and a score for each column, or -1000 where no
        move can be made. Every grid is checked before any is searched.
        """
        positions = read_grids(boards, board, Marking.of(first_mark, layout))
        width = (positions[0].board if positions else board or STANDARD_BOARD).width
        answers = self.solve_many(positions, weak=weak, analyze=analyze)
        return score_array(answers, width, analyze=analyze)

    def build_book(
        self,
        output: FileName,
        plies: int,
        *,
        board: Board = STANDARD_BOARD,
        progress: OnCount = lambda *_: None,
    ) -> None:
        """Solve every position of up to so many plies, and write their book.

        `progress` gets how many positions are done, and of how many.
        """
        self.context.check_files({"book": output})
        check_size(board, plies)
        build_book(self.context, board, plies, progress).save(Path(output))

    def verify_book(
        self,
        file: FileName,
        *,
        sample: int = BOOK_SAMPLE,
        seed: int | None = None,
        progress: OnCount = lambda *_: None,
    ) -> Verification:
        """Check each entry of a book against its moves, and solve a sample of the last ply."""
        self.context.protect(file)
        return check_book(self.context, Book.load(Path(file)), sample, seed, progress)

    def verify(
        self,
        file: FileName,
        *,
        sample: int | None = None,
        seed: int | None = None,
        progress: OnCount = lambda *_: None,
        part: tuple[int, int] | None = None,
        journal: FileName | None = None,
        time_limit: float | None = None,
        stop: Callable[[], bool] | None = None,
    ) -> Verification:
        """Check a journal or a proof by minimax, and search its leaves, or a sample, again.

        Like `verify_book`, it searches on a new table, without the solver's book and journal.
        `part=(I, N)` takes the Ith of N parts of the leaves. `journal` names a file of the check's
        own, from which it resumes. After `time_limit` seconds, or once `stop` returns true, it
        returns with `timed_out` set.
        """
        if journal is not None and sample is not None and seed is None:
            raise InputError("--sample with --journal needs --seed, to resume the same sample")
        self.context.protect(file)
        self.context.require_default_algorithm("checks")
        self.context.check_files({"journal": journal})
        seconds = read_time_limit(time_limit)
        check = Check(self.context, Path(file), part, sample, seed)
        return check.run(journal, progress, seconds, stop)

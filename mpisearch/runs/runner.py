"""What all searches of one solver share: the workers, the book, the journal and the trace."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from mpisearch.cluster.crew import crew
from mpisearch.cluster.master import Master, Run
from mpisearch.cluster.protocol import SHARED_QUEUE, WorkerInfo
from mpisearch.cluster.session import Setup
from mpisearch.contracts import UNBOUNDED, Proven, Searcher
from mpisearch.errors import InputError, TimeLimitReached, naming_file
from mpisearch.formats.trace import TracedJob, write_trace
from mpisearch.games.board import Board
from mpisearch.games.game import Game, Rules
from mpisearch.kernel.engines import Engine, ExactEngine, GameEngine, LimitedEngine
from mpisearch.results import WorkerStats
from mpisearch.runs.settings import Settings
from mpisearch.schedule.budget import Budget
from mpisearch.schedule.forkjoin import ForkJoin
from mpisearch.schedule.queries.classic import Classic
from mpisearch.schedule.queries.methods import Method, NullWindows, QueryPolicy
from mpisearch.schedule.speculative import Speculative
from mpisearch.store.book import Book
from mpisearch.store.journal import Journal

if TYPE_CHECKING:
    import numpy as np

JOURNAL_JOB_NODES = 250_000  # a journal sees no finer than a job
GAME_TABLE_BYTES = 128 << 20


@dataclass(frozen=True)
class _PreloadedEngine(ExactEngine):
    book: Book | None
    journal: Sequence[Proven] | None  # what it held when it was opened

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher:
        from mpisearch.runs.preloaded import PreloadedSearcher

        searcher = PreloadedSearcher(self.board, table, interrupted, other_tables)
        searcher.preload(self.book, self.journal)
        return searcher


class Runner:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.book: Book | None = None
        self.journal: Journal | None = None
        self._preloaded: Engine | None = None
        self._traced: list[tuple[Sequence[WorkerInfo], Run]] = []
        self._traced_policies: list[QueryPolicy] = []
        self._entered = False

    def __enter__(self) -> Self:
        crew.gather()
        if self.settings.book is not None:
            self.book = Book.load(self.settings.book)
        if self.settings.trace is not None:
            with naming_file("write", self.settings.trace):
                self.settings.trace.open("a").close()  # fail now rather than after the search
        self._entered = True
        return self

    def __exit__(self, *_: object) -> None:
        journal, self.journal, self._preloaded, self._entered = self.journal, None, None, False
        with contextlib.closing(journal) if journal else contextlib.nullcontext():
            crew.close(self)
        if self.settings.trace is not None and self._traced:
            write_trace(self.settings.trace, list(self._traced_jobs()))

    def book_for(self, board: Board) -> Book | None:
        if self.book is not None and self.book.board != board:
            raise InputError(f"the book {self.settings.book} is for {self.book.board}, not {board}")
        return self.book

    def exact_engine(self, board: Board) -> Engine:
        """The first call opens the journal, which binds it to this board."""
        engine, book, path = ExactEngine(board), self.book_for(board), self.settings.journal
        if self.settings.is_classic:
            return self.limited_engine(board)
        if book is None and path is None:
            return engine
        if self._preloaded is None:
            known = None
            if path is not None:
                self.journal = Journal(path, board)
                bounds = self.journal.contents.bounds.items()
                known = [Proven(state, *known[:3]) for state, known in bounds]
            self._preloaded = _PreloadedEngine(board, book, known)
        if self.journal and self.journal.contents.board != board:
            raise InputError(
                f"the journal {path} is for {self.journal.contents.board}, not {board}"
            )
        return self._preloaded

    def limited_engine(self, board: Board) -> Engine:
        if self.settings.is_classic:
            return LimitedEngine(board, LimitedEngine.smallest_table_bytes)
        return LimitedEngine(board)

    def game_engine(self, game: Game) -> Engine:
        if self.settings.book or self.settings.journal:
            raise InputError("books and journals are for connect-k only")
        return GameEngine(game, self.settings.memory or GAME_TABLE_BYTES)

    @contextlib.contextmanager
    def session(self, engine: Engine) -> Iterator[Master]:
        if not self._entered:
            raise RuntimeError("use the solver in a with statement: `with Solver() as solver:`")
        settings = self.settings
        memory = None if isinstance(engine, GameEngine) else settings.memory
        setup = Setup(
            engine, memory, settings.dedicated_master, settings.share_bounds, settings.transport
        )
        try:
            yield crew.open(self, setup).master
        except (InputError, TimeLimitReached, GeneratorExit):
            raise
        except BaseException:
            crew.spoil()  # it may have been stopped between any two of its steps
            raise

    def new_run(self, master: Master, *, journalled: bool = False) -> Run:
        run = master.new_run()
        if self.settings.trace is not None:
            run.log = []
            self._traced.append((master.workers, run))
        if journalled and (journal := self.journal):
            run.on_proven = lambda proven: journal.record(proven) if journal.is_open else None
            run.budget = Budget(len(master.workers), JOURNAL_JOB_NODES)
        return run

    def new_speculative(self, master: Master) -> Speculative:
        several_tables = len({info.table for info in master.workers}) > 1
        tracing = self.settings.trace is not None
        policy = Speculative(
            affinity=several_tables and self.settings.share_bounds, keep_history=tracing
        )
        self._traced_policies += [policy] * tracing
        return policy

    def new_policy(self, master: Master) -> QueryPolicy:
        if not self.settings.is_classic:
            return self.new_speculative(master)
        policy = ForkJoin(reserves=self.settings.transport == SHARED_QUEUE)
        self._traced_policies += [policy] * (self.settings.trace is not None)
        return policy

    def new_method(self, game: Rules, *, weak: bool = False, fine_scores: bool) -> Method:
        limit = 1 if weak else UNBOUNDED
        if self.settings.is_classic:
            return Classic(game, limit, self.settings.algorithm, self.settings.split_depth)
        return NullWindows(game, limit, fine_scores=fine_scores)

    def _traced_jobs(self) -> Iterator[TracedJob]:
        wasted = set().union(*(policy.wasted_jobs() for policy in self._traced_policies))
        for workers, run in self._traced:
            for worker, reply in run.log or ():
                span = reply.start, reply.start + reply.seconds
                needed = reply.job_id not in wasted
                yield TracedJob(reply.rank, workers[worker].host, *span, reply.nodes, needed)


def count_master_nodes(run: Run, method: Method) -> None:
    """The first worker is credited with them, so that the workers' nodes add up to the tree's."""
    if isinstance(method, Classic):
        run.loads[0].nodes += method.master_nodes
        method.master_nodes = 0


def worker_stats(master: Master, run: Run) -> tuple[WorkerStats, ...]:
    return tuple(
        WorkerStats(rank=info.rank, host=info.host, **vars(load))
        for info, load in zip(master.workers, run.loads, strict=True)
    )

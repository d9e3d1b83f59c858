"""What all searches of one solver share: its workers, its files and its algorithm."""

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path

from mpisearch.analysis.settings import Settings, refuse_static_search
from mpisearch.analysis.tracing import finish_trace
from mpisearch.cluster.pool import Pool
from mpisearch.cluster.protocol import SHARED_QUEUE
from mpisearch.cluster.run import Run
from mpisearch.cluster.start.sources import Connect
from mpisearch.contracts import SMALL_TABLE, UNBOUNDED, Engine, MasterPolicy, Proven
from mpisearch.errors import InputError
from mpisearch.formats.trace import write_trace
from mpisearch.games.interface import AnyGame
from mpisearch.results import TotalCost
from mpisearch.rules.game import Rules
from mpisearch.schedule.budget import Budget
from mpisearch.schedule.classic import SPLIT_DEPTH, Classic, ForkJoin
from mpisearch.schedule.custom import Supervisor
from mpisearch.schedule.queries import Method, NullWindows
from mpisearch.schedule.speculative import Speculative
from mpisearch.schedule.toptree import TopTree
from mpisearch.store.book import Book, shipped_book
from mpisearch.store.files import Files, check_outputs
from mpisearch.store.journal import Journal

JOURNAL_JOB_NODES = 100_000  # a journal sees no finer than a job


class Context:
    """A solver's pool, book and journal, from its making until `close`. Any thread may use it."""

    def __init__(self, settings: Settings, connect: Connect) -> None:
        self.settings, self._lock = settings, threading.Lock()
        self._inputs = [os.path.abspath(settings.hostfile)] if settings.hostfile else []
        # Files come first, so that a bad one is refused before any rank starts.
        self.check_files()
        self._book = None if settings.book is None else Book.load(Path(settings.book))
        self._journal: Journal | None = None
        self._recorded: list[Proven] = []  # what the journal held when it was opened
        self.pool = Pool(connect(settings.pool_options), settings.pool_options)
        if settings.trace is not None:
            self.pool.start_tracing()

    def close(self) -> None:
        """Free the workers, and finish the journal and the trace."""
        pool, settings = self.pool, self.settings
        # The trace of `split`, which has no journal, takes a search of its own.
        needs_workers = settings.algorithm == "split" and all(r.ended for r in pool.history or ())
        try:
            if not needs_workers:
                pool.close()
            with self._lock:
                journal = self._journal
            if journal is not None:
                journal.close()
        finally:
            with contextlib.closing(pool):
                if settings.trace is not None and pool.history:
                    self.check_files()  # again, since a game may have been imported meanwhile
                    write_trace(Path(settings.trace), finish_trace(pool, settings.algorithm))

    def check_files(self, outputs: Files | None = None) -> None:
        """Refuse to let the journal, the trace or these other outputs destroy a file."""
        settings = self.settings
        written = {"journal": settings.journal, "trace": settings.trace, **(outputs or {})}
        check_outputs(written, {"book": settings.book, "input": self._inputs}, in_place=["trace"])

    def protect(self, *sources: object) -> None:
        """Make sure that no source which names a file is ever written. Call it before reading."""
        self._inputs += [os.path.abspath(s) for s in sources if isinstance(s, str | os.PathLike)]
        self.check_files()

    def book(self, game: AnyGame, *, use: bool, builtin: bool = False) -> Book | None:
        """The book for one search: the solver's own, or else with `builtin` the shipped one."""
        if not use:
            return None
        if self._book is None:
            return shipped_book(game) if builtin else None
        if self._book.game != game:
            raise InputError(f"the book {self.settings.book} is for {self._book.game}, not {game}")
        return self._book

    def journal(self, game: AnyGame) -> Journal | None:
        """The solver's journal. The first call opens it, which binds it to this game."""
        if (path := self.settings.journal) is None:
            return None
        game.exact_engine(None)  # a game that is too large must leave no file behind
        with self._lock:
            if self.pool.closed:
                raise RuntimeError("the solver is closed")
            if self._journal is None:
                self._journal = Journal(Path(path), game)
                bounds = self._journal.contents.bounds.items()
                self._recorded = [Proven(state, *known[:3]) for state, known in bounds]
        self._journal.require(game)
        return self._journal

    def exact_engine(self, game: AnyGame) -> Engine:
        """The exact search on the game's table, which starts from what the journal holds."""
        if self.settings.journal is None:
            return game.exact_engine(self.settings.table_bytes)
        recorded: list[Proven] = []
        if os.path.exists(self.settings.journal):
            with contextlib.suppress(InputError):  # a search that writes to it will say why not
                self.journal(game)
                recorded = self._recorded
        return game.exact_engine(self.settings.table_bytes, recorded)

    def limited_engine(self, game: AnyGame, *, beside_exact: bool) -> Engine:
        """The depth-limited search. Beside the exact search's table, its own stays small."""
        if self.settings.is_classic:
            return game.limited_engine(SMALL_TABLE)
        size, usual = self.settings.table_bytes, game.limited_engine(None)
        if size and (beside_exact or any(map(usual.goes_with, self.pool.engines))):
            size = min(size, usual.usual_table_bytes)
        return game.limited_engine(size)

    def can_prove(self, game: AnyGame) -> bool:
        """Whether a search for a move may try the exact search too."""
        return not self.settings.is_classic and game.is_solvable

    def require_default_algorithm(self, subject: str) -> None:
        if not self.settings.is_default:
            raise InputError(f"{subject} are for the default algorithm only")
        refuse_static_search(self.settings)

    def new_tree(self) -> TopTree:
        several_tables = len({info.table for info in self.pool.workers}) > 1
        affinity = several_tables and self.settings.share_bounds
        return TopTree(affinity=affinity, keep_history=self.pool.traces)

    def new_policy(self, game: Rules) -> MasterPolicy:
        """The policy that answers queries about this game's states."""
        refuse_static_search(self.settings)
        if self.settings.own_policy:
            return Supervisor(self.settings.own_policy, game)
        if self.settings.is_classic:
            reserves = self.settings.transport == SHARED_QUEUE
            return ForkJoin(reserves=reserves, keep_history=self.pool.traces)
        return Speculative(self.new_tree())

    def new_method(self, game: Rules, limit: int = UNBOUNDED) -> Method:
        """The method for a game over `DepthState`. Scores are clamped to `limit`, either way."""
        settings = self.settings
        if settings.is_classic:
            return Classic(
                game, limit, str(settings.algorithm), settings.split_depth or SPLIT_DEPTH
            )
        return NullWindows(game, None, limit, fine=True)


def recording(
    journal: Journal | None, run: Run, meter: Callable[[], TotalCost] | None = None
) -> contextlib.AbstractContextManager[None]:
    """Have the journal keep a run's bounds, and its cost for as long as the block lasts."""
    if journal is None:
        return contextlib.nullcontext()
    run.on_proven = journal.record
    run.budget = Budget(len(run.cost.workers), JOURNAL_JOB_NODES)
    return journal.charging(meter or run.cost.total)

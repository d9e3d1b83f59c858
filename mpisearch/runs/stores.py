"""A solver's book and journal, and the exact search that starts from what they hold."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mpisearch.cluster.run import Run
from mpisearch.contracts import Proven, Searcher
from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.kernel.engines import ExactEngine
from mpisearch.results import TotalCost
from mpisearch.runs.settings import Settings
from mpisearch.schedule.budget import Budget
from mpisearch.store.book import Book, shipped_book
from mpisearch.store.journal import Journal

if TYPE_CHECKING:
    import numpy as np

JOURNAL_JOB_NODES = 250_000  # a journal sees no finer than a job


@dataclass(frozen=True)
class _PreloadedEngine(ExactEngine):
    book: Book | None = None
    journal: Sequence[Proven] | None = field(default=None, repr=False)  # as it was when opened

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher:
        from mpisearch.runs.preloaded import PreloadedSearcher

        searcher = PreloadedSearcher(self.board, table, interrupted, other_tables)
        searcher.preload(self.book, self.journal)
        return searcher


class Stores:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._book = None if settings.book is None else Book.load(settings.book)
        self._journal: Journal | None = None
        self._recorded: list[Proven] | None = None
        self._closed = False

    def book_for(self, board: Board) -> Book | None:
        if self._book is not None and self._book.board != board:
            path = self._settings.book
            raise InputError(f"the book {path} is for {self._book.board}, not {board}")
        return self._book

    def journal_for(self, board: Board) -> Journal | None:
        """The first call opens the journal, which binds it to this board."""
        ExactEngine(board), self.book_for(board)  # a refused board must leave no file behind
        if (path := self._settings.journal) is None:
            return None
        with self._lock:
            if self._closed:
                raise RuntimeError("the solver is closed")
            if self._journal is None:
                journal = Journal(path, board)
                bounds = journal.contents.bounds.items()
                self._recorded = [Proven(state, *known[:3]) for state, known in bounds]
                self._journal = journal
        if (own := self._journal.contents.board) != board:
            raise InputError(f"the journal {path} is for {own}, not {board}")
        return self._journal

    def exact_engine(self, board: Board, *, builtin_book: bool = False) -> ExactEngine:
        """It knows the book, and the journal if that is open for this board."""
        book, journal = self.book_for(board), self._journal
        book = book or (shipped_book(board) if builtin_book else None)
        recorded = self._recorded if journal and journal.contents.board == board else None
        if book is None and recorded is None:
            return ExactEngine(board, self._settings.memory)
        return _PreloadedEngine(board, self._settings.memory, book, recorded)

    def refuse_other_games(self) -> None:
        if self._settings.book or self._settings.journal:
            raise InputError("books and journals are for connect-k only")

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._journal is not None:
            self._journal.close()


def charging(
    journal: Journal | None, meter: Callable[[], TotalCost]
) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if journal is None else journal.charging(meter)


def record_in(journal: Journal | None, run: Run) -> None:
    if journal is not None:
        run.on_proven = journal.record
        run.budget = Budget(len(run.cost.workers), JOURNAL_JOB_NODES)

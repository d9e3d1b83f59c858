"""Recipes for searchers. They travel to the workers, and import Numba only when they are used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from mpisearch.contracts import Proven, Searcher, Trail
from mpisearch.games.board import Board
from mpisearch.games.game import Game, State
from mpisearch.games.horizon import DepthState
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.jit import cache
from mpisearch.kernel.plain import PlainSearcher

if TYPE_CHECKING:
    import numpy as np

SMALL_TABLE = 1 << 10


class Engine(Protocol):
    @property
    def smallest_table_bytes(self) -> int: ...

    @property
    def usual_table_bytes(self) -> int: ...

    def uncompiled(self) -> list[str]:
        """The names of the searches that must be compiled first."""

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher: ...


@dataclass(frozen=True)
class ExactEngine:
    board: Board

    def __post_init__(self) -> None:
        Shape(self.board)  # refuses a board that is too large

    @property
    def smallest_table_bytes(self) -> int:
        return Shape(self.board).smallest_table_bytes

    @property
    def usual_table_bytes(self) -> int:
        cells = self.board.width * self.board.height
        return (16 if cells <= 30 else 128 if cells <= 42 else 512) << 20

    def uncompiled(self) -> list[str]:
        return [] if cache.is_compiled(str(self.board)) else [f"the exact search for {self.board}"]

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher:
        from mpisearch.kernel.exact.searcher import ExactSearcher

        return ExactSearcher(self.board, table, interrupted, other_tables)


@dataclass(frozen=True)
class LimitedEngine:
    """Depth-limited tests, and textbook negamax, which needs no table."""

    board: Board
    usual_table_bytes: int = 64 << 20
    smallest_table_bytes = SMALL_TABLE

    def uncompiled(self) -> list[str]:
        return [] if cache.is_compiled(cache.ANY_BOARD) else ["the depth-limited search"]

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher:
        from mpisearch.kernel.limited.searcher import LimitedSearcher

        return LimitedSearcher(self.board, table, interrupted)


@dataclass(frozen=True)
class PairedEngine:
    """The exact and the depth-limited search, with half of the table each."""

    board: Board

    @property
    def smallest_table_bytes(self) -> int:
        return 2 * max(ExactEngine(self.board).smallest_table_bytes, SMALL_TABLE)

    @property
    def usual_table_bytes(self) -> int:
        return min(2 * ExactEngine(self.board).usual_table_bytes, 256 << 20)

    def uncompiled(self) -> list[str]:
        return ExactEngine(self.board).uncompiled() + LimitedEngine(self.board).uncompiled()

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher:
        half = table.nbytes // 2
        return _Pair(
            ExactEngine(self.board).make_searcher(table[:half], other_tables, interrupted),
            LimitedEngine(self.board).make_searcher(table[half:], other_tables, interrupted),
        )


@dataclass
class _Pair(Searcher):
    exact: Searcher
    limited: Searcher

    @property
    def nodes(self) -> int:
        return self.exact.nodes + self.limited.nodes

    def _searcher_of(self, state: State) -> Searcher:
        return self.limited if isinstance(state, DepthState) else self.exact

    def test(self, state: State, target: int, budget: int) -> int | None:
        return self._searcher_of(state).test(state, target, budget)

    def trail(self, state: State) -> Trail:
        return self._searcher_of(state).trail(state)

    def learn(self, proven: Sequence[Proven], entries: Sequence[bytes]) -> None:
        self.exact.learn((), entries)
        for bounds in proven:
            self._searcher_of(bounds.state).learn([bounds], ())

    def export_entries(self) -> bytes:
        return self.exact.export_entries()


@dataclass(frozen=True)
class GameEngine:
    """Plain Python for any game. The table is each worker's own, so the host's is a token."""

    game: Game
    worker_table_bytes: int
    smallest_table_bytes = usual_table_bytes = SMALL_TABLE

    def uncompiled(self) -> list[str]:
        return []

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher:
        return PlainSearcher(self.game, self.worker_table_bytes, interrupted)

"""Recipes for searchers. They travel to the workers, and import Numba only when they are used."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from mpisearch.games.board import Board
from mpisearch.kernel import cache
from mpisearch.kernel.shape import Shape
from mpisearch.schedule.jobs import Searcher

if TYPE_CHECKING:
    import numpy as np


class Engine(Protocol):
    @property
    def smallest_table_bytes(self) -> int: ...

    @property
    def usual_table_bytes(self) -> int: ...

    def is_compiled(self) -> bool: ...

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher: ...


@dataclass(frozen=True)
class ExactEngine:
    board: Board

    def __post_init__(self) -> None:
        Shape(self.board)  # refuses a board that is too large

    def __str__(self) -> str:
        return f"the exact search for {self.board}"

    @property
    def smallest_table_bytes(self) -> int:
        return Shape(self.board).smallest_table_bytes

    @property
    def usual_table_bytes(self) -> int:
        cells = self.board.width * self.board.height
        return (16 if cells <= 30 else 128 if cells <= 42 else 512) << 20

    def is_compiled(self) -> bool:
        return cache.is_compiled(str(self.board))

    def make_searcher(
        self, table: np.ndarray, other_tables: int, interrupted: Callable[[], bool]
    ) -> Searcher:
        from mpisearch.kernel.exact import ExactSearcher

        return ExactSearcher(self.board, table, interrupted, other_tables)

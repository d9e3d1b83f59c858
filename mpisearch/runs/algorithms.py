"""All that differs between the default algorithm and the classic ones, chosen once a solver."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from mpisearch.cluster.pool import RankPool
from mpisearch.cluster.protocol import SHARED_QUEUE
from mpisearch.contracts import UNBOUNDED
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.games.game import Game, Rules, State
from mpisearch.games.horizon import (
    MAX_PLIES,
    NEVER,
    SQUARES,
    WIN,
    ConnectHorizon,
    DepthState,
    GameHorizon,
)
from mpisearch.kernel.engines import (
    LIMITED_TABLE_BYTES,
    SMALL_TABLE,
    Engine,
    ExactEngine,
    GameEngine,
    LimitedEngine,
)
from mpisearch.kernel.exact.shape import can_solve
from mpisearch.runs.settings import Settings
from mpisearch.runs.stores import Stores
from mpisearch.schedule.forkjoin import ForkJoin
from mpisearch.schedule.queries.classic import SPLIT_DEPTH, Classic
from mpisearch.schedule.queries.methods import Method, NullWindows, QueryPolicy
from mpisearch.schedule.speculative import Speculative
from mpisearch.schedule.toptree import TopTree
from mpisearch.store.book import Book

GAME_TABLE_BYTES = 128 << 20


class ExactSearch(NamedTuple):
    """How to search one position to the end."""

    engine: Engine
    method: Method
    root: State
    score_of: Callable[[int], int]  # from the searcher's values to the user's scores


def _sign(value: int) -> int:
    return (value > 0) - (value < 0)


def _connect_score(value: int) -> int:
    return _sign(value) * max((abs(value) - WIN) // 2 + 1, 0)


class Algorithm(ABC):
    has_table: bool  # so that one search helps the next

    def __init__(self, settings: Settings, pool: RankPool, stores: Stores) -> None:
        self._settings, self._pool, self._stores = settings, pool, stores

    @abstractmethod
    def new_policy(self) -> QueryPolicy: ...

    @abstractmethod
    def new_method(self, game: Rules, limit: int = UNBOUNDED) -> Method:
        """For a game over `DepthState`. Scores are clamped to `limit`, either way."""

    @abstractmethod
    def connect_search(
        self, board: Board, state: State, limit: int, book: Book | None = None
    ) -> ExactSearch:
        """`book` is one that the master consults, whatever the workers hold."""

    @abstractmethod
    def limited_engine(self, board: Board, *, beside_exact: bool) -> Engine: ...

    def can_prove(self, board: Board) -> bool:
        """Whether a search for a move may try the exact search too."""
        return self.has_table and can_solve(board)

    def game_engine(self, game: Game) -> Engine:
        self._stores.refuse_other_games()
        return GameEngine(game, self._settings.memory or GAME_TABLE_BYTES)

    def game_search(self, game: Game, state: State, limit: int) -> ExactSearch:
        method, root = (
            self.new_method(GameHorizon(game), limit),
            DepthState(state, MAX_PLIES, NEVER),
        )
        return ExactSearch(self.game_engine(game), method, root, _sign)


class SpeculativeAlgorithm(Algorithm):
    has_table = True

    def new_policy(self) -> Speculative:
        return Speculative(self.new_tree())

    def new_tree(self) -> TopTree:
        several_tables = len({info.table for info in self._pool.workers}) > 1
        return TopTree(
            affinity=several_tables and self._settings.share_bounds,
            keep_history=self._settings.trace is not None,
        )

    def new_method(self, game: Rules, limit: int = UNBOUNDED) -> Method:
        return NullWindows(game, limit, fine_scores=True)

    def connect_search(
        self, board: Board, state: State, limit: int, book: Book | None = None
    ) -> ExactSearch:
        known = None if book is None else book.score
        method = NullWindows(rules(board), limit, fine_scores=False, known=known)
        return ExactSearch(self._stores.exact_engine(board), method, state, int)

    def limited_engine(self, board: Board, *, beside_exact: bool) -> Engine:
        """`memory` is not spent twice: beside the exact search's table, this one stays small."""
        memory, loaded = self._settings.memory, self._pool.engines
        if memory and (
            beside_exact or any(isinstance(e, ExactEngine) and e.board == board for e in loaded)
        ):
            memory = min(memory, LIMITED_TABLE_BYTES)
        return LimitedEngine(board, memory)


class ClassicAlgorithm(Algorithm):
    has_table = False

    def new_policy(self) -> QueryPolicy:
        return ForkJoin(reserves=self._settings.transport == SHARED_QUEUE)

    def new_method(self, game: Rules, limit: int = UNBOUNDED) -> Method:
        depth = self._settings.split_depth or SPLIT_DEPTH
        return Classic(game, limit, self._settings.algorithm, depth)

    def connect_search(
        self, board: Board, state: State, limit: int, book: Book | None = None
    ) -> ExactSearch:
        game, engine = rules(board), self.limited_engine(board, beside_exact=False)
        method = self.new_method(ConnectHorizon(game), limit)
        root = DepthState(state, game.count_empty(state), SQUARES)
        return ExactSearch(engine, method, root, int if limit == 1 else _connect_score)

    def limited_engine(self, board: Board, *, beside_exact: bool) -> Engine:
        return LimitedEngine(board, SMALL_TABLE)

"""Connect-k as a game to be searched."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from mpisearch.contracts import Engine, Proven
from mpisearch.games.interface import AnyGame, Identity
from mpisearch.kernel.engines import ExactEngine, LimitedEngine
from mpisearch.kernel.exact.shape import can_solve
from mpisearch.rules import grids, notation
from mpisearch.rules.board import Board
from mpisearch.rules.connect import ConnectK, Stones
from mpisearch.rules.horizon import ConnectHorizon

CONNECT = "connect"


class ConnectGame(ConnectK, AnyGame):
    """A score is 1 for a win with the winner's last stone, and 1 more for each stone sooner."""

    reports_distance, move_noun, symbols = True, "column", notation.SYMBOLS

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.board, self.rules, self.horizon = board, self, ConnectHorizon(self)
        self.is_solvable, self.is_always_drawn = can_solve(board), not self.steps

    def __str__(self) -> str:
        return str(self.board)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConnectGame) and other.board == self.board

    def __hash__(self) -> int:
        return hash(self.board)

    def __reduce__(self) -> tuple[Any, ...]:
        return connect_game, (self.board,)

    def root(self, state: Stones) -> Stones:
        return state

    def plies(self, state: Stones) -> int:
        return (state[0] | state[1]).bit_count()

    def winning_ply(self, score: int, winner: int) -> int:
        latest = self.size + 2 - 2 * abs(score)
        return latest - (latest + winner) % 2

    def score_of_win(self, ply: int) -> int:
        return (self.size - ply) // 2 + 1

    def exact_engine(
        self, table_bytes: int | None, journal: Sequence[Proven] | None = None
    ) -> ExactEngine:
        return ExactEngine(self.board, table_bytes, journal)

    def limited_engine(self, table_bytes: int | None) -> Engine:
        return LimitedEngine(self.board, table_bytes)

    def listed(self, moves: Sequence[int]) -> list[int]:
        return sorted(moves)

    def read_moves(self, text: str, *, zero_based: bool = False) -> Stones:
        return self.parse(text, zero_based=zero_based)

    def write_moves(self, moves: Sequence[int], *, zero_based: bool = False) -> str:
        return notation.write_moves(moves, self.width, zero_based=zero_based)

    def result_fields(self) -> dict[str, Any]:
        return {"board": f"{self.width}x{self.height}", "connect": self.connect}

    def identity(self) -> Identity:
        return {"game": CONNECT, **dataclasses.asdict(self.board)}

    def write_state(self, recorded: Stones) -> str:
        return grids.write_fen(self, recorded)

    def read_state(self, text: str) -> Stones:
        return grids.stones_from(self, grids.read_fen(text))


@functools.cache
def connect_game(board: Board) -> ConnectGame:
    return ConnectGame(board)

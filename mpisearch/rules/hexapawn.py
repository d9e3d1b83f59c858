"""Martin Gardner's Hexapawn. Pawns race to the far row, and a player who cannot move loses."""

import string
from dataclasses import dataclass
from typing import TypeAlias

from mpisearch.errors import InputError
from mpisearch.rules.board import MAX_SIDE
from mpisearch.rules.game import Game

# The squares row by row from a1, each "X", "O" or ".", and then who moves. X moves up.
Pawns: TypeAlias = tuple[str, str]
OPPONENT = {"X": "O", "O": "X"}


@dataclass(frozen=True)
class Hexapawn(Game):
    """Hexapawn on a board of any size. A move is written like a1a2."""

    width: int = 3
    height: int = 3

    def __post_init__(self) -> None:
        if not (1 <= self.width <= MAX_SIDE and 3 <= self.height <= MAX_SIDE):
            raise InputError(f"hexapawn needs 1 to {MAX_SIDE} columns and 3 to {MAX_SIDE} rows")

    def start(self) -> Pawns:
        return "X" * self.width + "." * self.width * (self.height - 2) + "O" * self.width, "X"

    def moves(self, state: Pawns) -> list[str]:
        squares, mover = state
        forward = self.width if mover == "X" else -self.width
        return [
            self._name(square) + self._name(square + forward + sideways)
            for square, pawn in enumerate(squares)
            if pawn == mover
            for sideways in (0, -1, 1)
            if 0 <= square % self.width + sideways < self.width
            and squares[square + forward + sideways] == (OPPONENT[mover] if sideways else ".")
        ]

    def play(self, state: Pawns, move: str) -> Pawns:
        squares, mover = list(state[0]), state[1]
        middle = 2 if move[2].isalpha() else 3
        squares[self._square(move[:middle])] = "."
        squares[self._square(move[middle:])] = mover
        return "".join(squares), OPPONENT[mover]

    def final_score(self, state: Pawns) -> int | None:
        promoted = "O" in state[0][: self.width] or "X" in state[0][-self.width :]
        return -1 if promoted or not self.moves(state) else None

    def mirror(self, state: Pawns) -> Pawns:
        starts = range(0, len(state[0]), self.width)
        return "".join(state[0][start : start + self.width][::-1] for start in starts), state[1]

    def show(self, state: Pawns) -> str:
        rows = [
            f"{row + 1:>3} {' '.join(state[0][row * self.width : (row + 1) * self.width])}"
            for row in reversed(range(self.height))
        ]
        return "\n".join([*rows, f"    {' '.join(string.ascii_lowercase[: self.width])}"])

    def _name(self, square: int) -> str:
        return f"{string.ascii_lowercase[square % self.width]}{square // self.width + 1}"

    def _square(self, name: str) -> int:
        return (int(name[1:]) - 1) * self.width + ord(name[0]) - ord("a")

    def __str__(self) -> str:
        return f"{self.width}x{self.height} hexapawn"

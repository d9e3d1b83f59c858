"""Tic-tac-toe. A state is nine characters, and a move is a cell from 1, top left, to 9."""

from mpisearch.rules.game import Game

LINES = (0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)


class TicTacToe(Game):
    def start(self) -> str:
        return "." * 9

    def moves(self, state: str) -> list[int]:
        return [cell for cell, mark in enumerate(state, 1) if mark == "."]

    def play(self, state: str, move: int) -> str:
        return state[: move - 1] + "OX"[state.count(".") % 2] + state[move:]

    def final_score(self, state: str) -> int | None:
        for a, b, c in LINES:
            if state[a] == state[b] == state[c] != ".":
                return -1
        return None if "." in state else 0

    def show(self, state: str) -> str:
        rows = (range(first, first + 3) for first in (0, 3, 6))
        return "\n".join(
            f"  {' '.join(state[cell] for cell in row)}    {' '.join(str(c + 1) for c in row)}"
            for row in rows
        )

    def __str__(self) -> str:
        return "tic-tac-toe"

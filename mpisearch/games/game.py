"""What the scheduler needs to know of a game."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

State: TypeAlias = Any  # hashable, picklable and never changed
Move: TypeAlias = Any


class Game(Protocol):
    """Two players who move in turn, with nothing hidden and no chance."""

    def moves(self, state: State) -> Sequence[Move]:
        """The legal moves of an unfinished game. Of equally good moves, the first is chosen."""

    def play(self, state: State, move: Move) -> State:
        """The state after `move`, with the other player to move."""

    def final_score(self, state: State) -> int | None:
        """The score for the side to move if the game is over, otherwise None."""


class Rules(Game, Protocol):
    """A game that can be solved in batches."""

    def score_range(self, state: State) -> tuple[int, int]:
        """The least and the most that the mover of an unfinished game can score."""

    def parse(self, text: str, *, zero_based: bool = False) -> State:
        """The state after the moves in `text`, or else InputError."""

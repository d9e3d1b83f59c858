"""The one kind of position that all searches take."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

from mpisearch.games.interface import AnyGame
from mpisearch.rules.game import Move, State, final_outcome


class AnyPosition(ABC):
    """A state of some game, after `ply` moves. It is immutable, and the players are 1 and 2."""

    if TYPE_CHECKING:  # each is a field of one subclass, and may be computed in another

        @property
        def state(self) -> State: ...

        @property
        def ply(self) -> int: ...

    @property
    @abstractmethod
    def any_game(self) -> AnyGame:
        """The game as the searches see it. It is no part of the public API."""

    @abstractmethod
    def play(self, move: Move) -> Self:
        """The position after a legal move. Any other raises InputError."""

    @abstractmethod
    def read_move(self, text: str, *, zero_based: bool = False) -> Move:
        """The legal move that a person has typed, or else InputError."""

    @property
    def to_move(self) -> int:
        return 1 + self.ply % 2

    @property
    def is_over(self) -> bool:
        return final_outcome(self.any_game.rules, self.state) is not None

    @property
    def winner(self) -> int | None:
        score = final_outcome(self.any_game.rules, self.state)
        return None if not score else self.to_move if score > 0 else 3 - self.to_move

    def legal_moves(self) -> list[Any]:
        game = self.any_game
        return [] if self.is_over else game.listed(game.rules.moves(self.state))

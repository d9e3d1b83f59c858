"""One game between two players, and the score of many."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mpisearch.games.game import Move
from mpisearch.games.game_position import AnyPosition
from mpisearch.players.programs import Player

MAX_GAME_PLIES = 10_000  # a game that goes round in circles is called a draw


class Undo(Exception):
    """Raised by a player who takes back their last move."""


class Redo(Exception):
    """Raised by a player who wants back what was last taken back."""


class GameRecord:
    def __init__(self, start: AnyPosition, opening: Sequence[Move] = ()) -> None:
        self.positions, self.moves = [start], list[Move]()
        self._taken_back: list[list[Move]] = []  # the moves of each undo
        self._extend(opening)

    @property
    def position(self) -> AnyPosition:
        return self.positions[-1]

    def _extend(self, moves: Sequence[Move]) -> None:
        for move in moves:
            self.positions.append(self.position.play(move))
            self.moves.append(move)

    def can_undo(self, player: int) -> bool:
        return any(position.to_move == player for position in self.positions[-3:-1])

    def undo(self, player: int) -> None:
        """Back to the player's last turn."""
        plies = 2 if self.position.to_move == player else 1
        self._taken_back.append(self.moves[-plies:])
        del self.positions[-plies:], self.moves[-plies:]

    @property
    def can_redo(self) -> bool:
        return bool(self._taken_back)

    def play_out(
        self,
        players: Sequence[Player],
        on_move: Callable[[str], None],
        on_jump: Callable[[str], None],
    ) -> None:
        """`on_move` gets the player's remark, and `on_jump` tells of an undo or a redo."""
        while not self.position.is_over and len(self.moves) < MAX_GAME_PLIES:
            try:
                move, remark = players[self.position.to_move - 1].choose(self.position)
            except Undo:
                self.undo(self.position.to_move)
                on_jump("Taken back.")
            except Redo:
                self._extend(self._taken_back.pop())
                on_jump("Played again.")
            else:
                self._taken_back.clear()
                self._extend([move])
                on_move(remark)
        if (winner := self.position.winner) is not None:
            turns = [position for position in self.positions[:-1] if position.to_move != winner]
            players[2 - winner].lost(turns, self.position)


def random_opening(start: AnyPosition, plies: int, chooser: random.Random) -> list[Move]:
    """It stops early rather than end the game."""
    position, moves = start, []
    for _ in range(plies):
        quiet = [move for move in position.legal_moves() if not position.play(move).is_over]
        if not quiet:
            break
        moves.append(chooser.choice(quiet))
        position = position.play(moves[-1])
    return moves


@dataclass
class Tally:
    player: str
    wins: int = 0
    draws: int = 0
    losses: int = 0
    last_loss: int | None = None  # the game's number

    def count(self, game: int, side: int, winner: int | None) -> None:
        if winner is None:
            self.draws += 1
        elif winner == side:
            self.wins += 1
        else:
            self.losses, self.last_loss = self.losses + 1, game

    @property
    def share(self) -> float:
        return (self.wins + self.draws / 2) / max(self.wins + self.draws + self.losses, 1)

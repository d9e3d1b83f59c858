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


class GameRecord:
    def __init__(self, start: AnyPosition, opening: Sequence[Move] = ()) -> None:
        self.positions, self.moves, self._opening_plies = [start], list(opening), len(opening)
        for move in opening:
            self.positions.append(self.position.play(move))

    @property
    def position(self) -> AnyPosition:
        return self.positions[-1]

    @property
    def can_undo(self) -> bool:
        return len(self.moves) >= self._opening_plies + 2

    def play_out(self, players: Sequence[Player], on_move: Callable[[str | None], None]) -> None:
        """`on_move` gets the player's remark, or None after an undo."""
        while not self.position.is_over and len(self.moves) < MAX_GAME_PLIES:
            try:
                move, remark = players[self.position.to_move - 1].choose(self.position)
            except Undo:
                del self.positions[-2:], self.moves[-2:]
                on_move(None)
                continue
            self.positions.append(self.position.play(move))
            self.moves.append(move)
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

"""What a player must do, one game between two players, and the score of many."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from mpisearch.positions.any_position import AnyPosition
from mpisearch.rules.game import Move

MAX_GAME_PLIES = 10_000  # a game that goes round in circles is called a draw
OPENING_PLIES = range(2, 9)  # the lengths of the openings, unless the user chooses one
OPENING_TRIES = 30  # draws that find no new opening, after which they count as used up
Z_95 = 1.96  # a 95% interval reaches so many standard deviations each way

OnText: TypeAlias = Callable[[str], None]


class Player(Protocol):
    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        """A move, and a remark on it. It may raise one of the exceptions below."""

    def new_game(self) -> None:
        """Prepare for a game."""
        return

    def lost(self, turns: Sequence[AnyPosition], end: AnyPosition) -> None:
        """Learn from a loss, given the positions in which this player was to move."""
        return


class IllegalMove(Exception):
    """Raised for a bot that gave no legal move. The message says what it did."""


class Undo(Exception):
    """Raised by a player who takes back their last move."""


class Redo(Exception):
    """Raised by a player who wants back what was last taken back."""


class GameRecord:
    """A game in progress: its moves, its positions, and what was taken back."""

    def __init__(self, start: AnyPosition, opening: Sequence[Move] = ()) -> None:
        self.positions, self.moves = [start], list[Move]()
        self._taken_back: list[list[Move]] = []  # the moves of each undo
        self.forfeit: str | None = None  # what the side to move did, if it gave no legal move
        self._extend(opening)

    @property
    def position(self) -> AnyPosition:
        return self.positions[-1]

    @property
    def winner(self) -> int | None:
        return 3 - self.position.to_move if self.forfeit else self.position.winner

    def _extend(self, moves: Sequence[Move]) -> None:
        for move in moves:
            self.positions.append(self.position.play(move))
            self.moves.append(move)

    def can_undo(self, player: int) -> bool:
        return any(position.to_move == player for position in self.positions[-3:-1])

    def undo(self, player: int) -> None:
        """Take back moves, as far as the player's last turn."""
        plies = 2 if self.position.to_move == player else 1
        self._taken_back.append(self.moves[-plies:])
        del self.positions[-plies:], self.moves[-plies:]

    @property
    def can_redo(self) -> bool:
        return bool(self._taken_back)

    def play_out(self, players: Sequence[Player], on_move: OnText, on_jump: OnText) -> None:
        """Have the players play the game to its end.

        `on_move` gets the player's remark, and `on_jump` tells of an undo or a redo.
        """
        for player in players:
            player.new_game()
        while not self.position.is_over and len(self.moves) < MAX_GAME_PLIES:
            try:
                move, remark = players[self.position.to_move - 1].choose(self.position)
            except IllegalMove as error:
                self.forfeit = str(error)
                return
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


def openings(start: AnyPosition, plies: int | None, chooser: random.Random) -> Iterator[list[Move]]:
    """Random openings without end, each to a new position as long as one can be found.

    Without `plies`, they get longer as the short ones are used up.
    """
    seen = set[AnyPosition]()
    for length in OPENING_PLIES if plies is None else [plies]:
        repeats = 0
        while repeats < OPENING_TRIES:
            moves, position = _random_opening(start, length, chooser)
            repeats = repeats + 1 if position in seen else 0
            if not repeats:
                seen.add(position)
                yield moves
    while True:
        yield _random_opening(start, length, chooser)[0]


def _random_opening(
    position: AnyPosition, plies: int, chooser: random.Random
) -> tuple[list[Move], AnyPosition]:
    """Random moves, and where they lead. It stops early rather than end the game."""
    moves = []
    for _ in range(plies):
        quiet = [move for move in position.legal_moves() if not position.play(move).is_over]
        if not quiet:
            break
        moves.append(chooser.choice(quiet))
        position = position.play(moves[-1])
    return moves, position


@dataclass
class Tally:
    """One player's results in a match."""

    player: str
    wins: int = 0
    draws: int = 0
    losses: int = 0
    forfeits: int = 0  # among the losses
    last_loss: int | None = None  # the game's number, which shows when the learner has learnt

    def count(self, game: int, side: int, record: GameRecord) -> None:
        if record.winner is None:
            self.draws += 1
        elif record.winner == side:
            self.wins += 1
        else:
            self.losses, self.last_loss = self.losses + 1, game
            self.forfeits += record.forfeit is not None

    @property
    def share(self) -> float:
        return (self.wins + self.draws / 2) / max(self.wins + self.draws + self.losses, 1)


def elo_interval(share: float, games: int) -> tuple[float | None, float | None, float | None]:
    """The Elo difference for this share of the points, and its 95% interval. None is unbounded.

    It is Wilson's interval, which holds for few games and for one-sided results. It takes each
    game for a win or a loss, so draws make it wider than it need be.
    """
    if not games:
        return None, None, None
    weight = Z_95**2 / games
    spread = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    low, high = ((share + weight / 2 + sign * spread) / (1 + weight) for sign in (-1, 1))
    return _elo(share), _elo(low) if share > 0 else None, _elo(high) if share < 1 else None


def _elo(share: float) -> float | None:
    return 400 * math.log10(share / (1 - share)) if 0 < share < 1 else None

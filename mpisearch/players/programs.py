"""The engine, a user's own player, the random player and the learner."""

from __future__ import annotations

import dataclasses
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mpisearch.formats.prose import describe_choice
from mpisearch.games.bots import Bot, IllegalMove
from mpisearch.games.game import Move
from mpisearch.games.game_position import AnyPosition
from mpisearch.games.hexapawn import Hexapawn
from mpisearch.games.position import Position
from mpisearch.results import Choice
from mpisearch.solver import Solver

LEVEL_DEPTHS = {1: 1, 2: 2, 3: 4, 4: 8, 5: None}  # the top level has the book, and proves
MOVE_SECONDS = 1.0


class Player(Protocol):
    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        """A move, and a remark on it."""

    def lost(self, turns: Sequence[AnyPosition], end: AnyPosition) -> None:
        """Told after a loss, with the positions in which this player was to move."""
        return


@dataclass
class Engine(Player):
    solver: Solver
    depth: int | None
    seconds: float | None
    evaluation: str | None
    use_book: bool
    book_moves: int = 0

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        move, choice = self.search(position)
        return move, describe_choice(position, choice)

    def search(
        self, position: AnyPosition, stop: Callable[[], bool] | None = None
    ) -> tuple[Move, Choice]:
        choice = self.solver.best(
            position,
            depth=self.depth,
            time=self.seconds,
            stop=stop,
            evaluation=self.evaluation,
            use_book=self.use_book,
        )
        self.book_moves += choice.from_book
        move = choice.best_move
        if choice.value < 0 and choice.ends_in == 2:
            # All moves lose alike, but the opponent may have seen only the threat that we block.
            move = min([move, *position.legal_moves()], key=lambda m: _wins(position.play(m)))
        return move, choice


def _wins(position: AnyPosition) -> int:
    return sum(position.play(move).winner == position.to_move for move in position.legal_moves())


@dataclass
class OwnPlayer(Player):
    """A user's function."""

    name: str
    bot: Bot

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        try:
            return self.bot.move(position), ""
        except IllegalMove as error:
            raise IllegalMove(f"{self.name} {error}") from error


@dataclass
class RandomPlayer(Player):
    chooser: random.Random

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        return self.chooser.choice(position.legal_moves()), ""


@dataclass
class Learner(Player):
    """Gardner's matchbox machine: a box for each position, with a bead for each legal move.

    It starts with the whole tree, so it need only store where it has lost. A bead is gone once a
    reply to it is known to lead there. As in Gardner's, mirror images share a box.
    """

    chooser: random.Random
    lost_positions: set[AnyPosition] = field(default_factory=set)

    def _beads(self, position: AnyPosition) -> list[Move]:
        def has_lost(after: AnyPosition) -> bool:
            return not self.lost_positions.isdisjoint(
                [after, *map(after.play, after.legal_moves())]
            )

        return [move for move in position.legal_moves() if not has_lost(position.play(move))]

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        beads = self._beads(position)
        return self.chooser.choice(beads or position.legal_moves()), "" if beads else "no hope left"

    def lost(self, turns: Sequence[AnyPosition], end: AnyPosition) -> None:
        """That takes out the last bead. If its box is then empty, the move before it lost too."""
        self.lost_positions |= {end, _mirror(end)}
        for position in reversed(turns):
            if self._beads(position):
                return
            self.lost_positions |= {position, _mirror(position)}


def _mirror(position: AnyPosition) -> AnyPosition:
    if isinstance(position, Position):
        return position.mirrored()
    if isinstance(position.game, Hexapawn):
        return dataclasses.replace(position, state=position.game.mirror(position.state))
    return position

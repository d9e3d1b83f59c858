"""The players of `play` and `grade`: the engine, a user's bot, and those that `--seed` fixes."""

import os
import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from mpisearch.contracts import Stop
from mpisearch.errors import InputError
from mpisearch.formats.prose import describe_choice, describe_score
from mpisearch.players.bots import Bot, is_submission
from mpisearch.players.match import Player
from mpisearch.players.process import MOVE_LIMIT, BotProcess
from mpisearch.positions.any_position import AnyPosition
from mpisearch.results import Choice, Solution
from mpisearch.rules.connect import ConnectK
from mpisearch.rules.game import Move
from mpisearch.rules.hexapawn import Hexapawn
from mpisearch.rules.horizon import CONNECT_EVALUATIONS

LEVEL_DEPTHS = {1: 1, 2: 2, 3: 4, 4: 8, 5: None}  # the top level has the book, and proves
TOP_LEVEL = max(LEVEL_DEPTHS)
MOVE_SECONDS = 1.0
SEEDED_PLAYERS = "random", "perfect", "learner"
MOVE_LIMIT_HELP = f"for each move of a bot (default: {MOVE_LIMIT:g}, or else Kaggle's clock)"
PROGRAMS = (
    "random, perfect, learner, engine (or like engine:2 or engine:squares), module:function, "
    "file.py:function, or a Kaggle submission such as main.py"
)


class MoveFinder(Protocol):
    """What players need of a `Solver`."""

    @property
    def best(self) -> Callable[..., Choice]: ...

    @property
    def analyze(self) -> Callable[..., Solution]: ...


@dataclass
class EnginePlayer(Player):
    solver: MoveFinder
    depth: int | None
    seconds: float | None
    evaluation: str | None
    use_book: bool
    book_moves: int = 0

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        move, choice = self.search(position)
        return move, describe_choice(position, choice)

    def search(self, position: AnyPosition, stop: Stop | None = None) -> tuple[Move, Choice]:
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
            moves = [move, *position.legal_moves()]
            move = min(moves, key=lambda each: _winning_moves(position.play(each)))
        return move, choice


def _winning_moves(position: AnyPosition) -> int:
    return sum(position.play(move).winner == position.to_move for move in position.legal_moves())


@dataclass
class RandomPlayer(Player):
    chooser: random.Random

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        return self.chooser.choice(position.legal_moves()), ""


@dataclass
class PerfectPlayer(Player):
    """Plays any of the moves with the best score, however long they take to find."""

    solver: MoveFinder
    chooser: random.Random
    use_book: bool

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        solution = self.solver.analyze(position, use_book=self.use_book, builtin_book=True)
        scores = solution.moves or {}
        best = [move for move in position.legal_moves() if scores[move] == solution.score]
        return self.chooser.choice(best), describe_score(position, solution.score, weak=False)


@dataclass
class Learner(Player):
    """Gardner's matchbox machine: a box for each position, with a bead for each legal move.

    It starts with the whole tree, so it need only store where it has lost. A bead is gone once a
    reply to it is known to lead there. As in Gardner's, mirror images share a box.
    """

    chooser: random.Random
    lost_boxes: set[Hashable] = field(default_factory=set)

    def _beads(self, position: AnyPosition) -> list[Move]:
        def has_lost(after: AnyPosition) -> bool:
            reached = after, *map(after.play, after.legal_moves())
            return any(_box(each) in self.lost_boxes for each in reached)

        return [move for move in position.legal_moves() if not has_lost(position.play(move))]

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        beads = self._beads(position)
        return self.chooser.choice(beads or position.legal_moves()), "" if beads else "no hope left"

    def lost(self, turns: Sequence[AnyPosition], end: AnyPosition) -> None:
        """Take out the last bead. If its box is then empty, the move before it lost too."""
        self.lost_boxes.add(_box(end))
        for position in reversed(turns):
            if self._beads(position):
                return
            self.lost_boxes.add(_box(position))


def _box(position: AnyPosition) -> Hashable:
    """The learner's key for a position, which in our own games is also its mirror image's."""
    rules, state = position.any_game.rules, position.state
    if isinstance(rules, ConnectK | Hexapawn):
        state = min(state, rules.mirror(state))
    return position.ply, state


@dataclass
class Players:
    """Makes players from their names, and ends their processes when its `with` block ends."""

    solver: MoveFinder
    chooser: random.Random
    use_book: bool
    move_limit: float | None = None  # for a bot; the rest are for an engine
    seconds: float | None = None
    level: int | None = None
    depth: int | None = None
    evaluation: str | None = None
    _processes: list[BotProcess] = field(default_factory=list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.close()

    @property
    def files(self) -> list[str]:
        """The files that the bots were loaded from."""
        return [name for process in self._processes for name in process.files]

    def make(self, player: str | os.PathLike[str] | Callable[..., Any]) -> Player:
        """Make a player. A function with no move limit stays in this process, with its state."""
        if isinstance(player, str | os.PathLike):
            player = os.fspath(player)
            kind, *settings = player.split(":")
            if kind == "engine":
                return self.engine(settings)
            if player == "perfect":
                return PerfectPlayer(self.solver, self.chooser, self.use_book)
            if player in SEEDED_PLAYERS:
                return (RandomPlayer if player == "random" else Learner)(self.chooser)
            if not (settings or is_submission(player)):
                raise InputError(f"there is no player {player!r}; a program is {PROGRAMS}")
        elif self.move_limit is None:
            return Bot(player)
        self._processes.append(BotProcess(player, self.move_limit))
        return self._processes[-1]

    def engine(self, settings: Sequence[str]) -> EnginePlayer:
        """Make an engine. Each setting is a level or an evaluation."""
        depth, evaluation = self.depth or LEVEL_DEPTHS[self.level or TOP_LEVEL], self.evaluation
        for setting in settings:
            if setting in CONNECT_EVALUATIONS:
                evaluation = setting
            elif setting in map(str, LEVEL_DEPTHS):
                depth = LEVEL_DEPTHS[int(setting)]
            else:
                raise InputError(
                    f"{setting!r} is neither a level from 1 to {TOP_LEVEL} nor an evaluation"
                )
        seconds = self.seconds or (None if depth and self.depth else MOVE_SECONDS)
        return EnginePlayer(self.solver, depth, seconds, evaluation, self.use_book)

    def check_used(self, players: Sequence[Player]) -> None:
        """Refuse an option that applies to none of these players."""
        if not any(isinstance(player, EnginePlayer) for player in players):
            if self.seconds:
                raise InputError("--time is for the engine; a bot's time is --move-limit")
            if self.level or self.depth or self.evaluation:
                raise InputError(
                    "--level, --depth and --eval are for the engine, which is not here"
                )
        if self.move_limit and not self._processes:
            raise InputError("--move-limit is for a bot of your own; the engine's time is --time")

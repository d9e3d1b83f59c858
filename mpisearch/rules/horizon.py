"""Games that are searched to a depth. The depth left is part of the state, so that the scheduler
needs to know nothing of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.rules.connect import ConnectK
from mpisearch.rules.game import Game, Move, Moves, State, final_outcome

WIN = 1_000_000  # and more, the sooner it comes
LARGEST_GUESS = WIN - 1000
MAX_PLIES = 500  # how far a `Game` is followed; Python's stack allows little more

# The evaluations: of connect-k, and then of a `Game`.
THREATS, SQUARES = "threats", "squares"
OWN, HOPEFUL, FEARFUL, NEVER = "own", "hopeful", "fearful", "never"
CONNECT_EVALUATIONS = THREATS, SQUARES


class DepthState(NamedTuple):
    state: State
    depth: int
    evaluation: str


class Horizon(ABC):
    """`Rules` over `DepthState`. Only a real end is final: at depth 0, the searcher evaluates."""

    evaluations: tuple[str, ...]  # the default comes first
    plain_evaluation: str  # the one that `evaluate` has

    def __init__(self, game: Moves) -> None:
        self._game = game

    @abstractmethod
    def evaluate(self, ahead: DepthState) -> int:
        """A guess at the value of an unfinished game, in plain Python."""

    @abstractmethod
    def to_the_end(self, state: State) -> DepthState:
        """The root of a search that needs no evaluation."""

    def exact_score(self, value: int) -> int:
        """The exact search's score, for the value of such a search."""
        return value

    def value_of(self, state: State, score: int) -> int:
        """The reverse of `exact_score`."""
        return score

    @abstractmethod
    def plies_left(self, ahead: DepthState) -> int:
        """What a win here earns beyond WIN. It falls by one with each move."""

    @abstractmethod
    def longest_game(self, state: State) -> int:
        """The greatest depth that is worth searching."""

    def moves(self, state: DepthState) -> Sequence[Move]:
        return self._game.moves(state.state)

    def play(self, state: DepthState, move: Move) -> DepthState:
        return DepthState(self._game.play(state.state, move), state.depth - 1, state.evaluation)

    def final_score(self, state: DepthState) -> int | None:
        outcome = final_outcome(self._game, state.state)
        return outcome and outcome * (WIN + self.plies_left(state))

    def score_range(self, state: DepthState) -> tuple[int, int]:
        soonest = WIN + self.plies_left(state) - 1
        return -soonest, soonest


class ConnectHorizon(Horizon):
    _game: ConnectK
    evaluations, plain_evaluation = CONNECT_EVALUATIONS, SQUARES

    def evaluate(self, ahead: DepthState) -> int:
        mover, opponent = ahead.state
        counts = (((mover & w).bit_count(), (opponent & w).bit_count()) for w in self._windows)
        return sum(own**2 - other**2 for own, other in counts if not own or not other)

    @cached_property
    def _windows(self) -> list[int]:
        return [sum(1 << bit for bit in window) for window in self._game.windows]

    def to_the_end(self, state: State) -> DepthState:
        return DepthState(state, self.longest_game(state), SQUARES)

    def exact_score(self, value: int) -> int:
        if abs(value) < WIN:  # a draw, or no more than an outcome
            return value
        return ((abs(value) - WIN) // 2 + 1) * (1 if value > 0 else -1)

    def value_of(self, state: State, score: int) -> int:
        # A score counts the winner's moves. Whose turn it is gives the odd ply.
        left_at_end = 2 * (abs(score) - 1) + (self.longest_game(state) - (score > 0)) % 2
        return score and (WIN + left_at_end) * (1 if score > 0 else -1)

    def plies_left(self, ahead: DepthState) -> int:
        return self._game.count_empty(ahead.state)

    def longest_game(self, state: State) -> int:
        return self._game.count_empty(state)


class GameHorizon(Horizon):
    _game: Game
    evaluations, plain_evaluation = (OWN,), OWN

    def to_the_end(self, state: State) -> DepthState:
        return DepthState(state, MAX_PLIES, NEVER)

    def plies_left(self, ahead: DepthState) -> int:
        return ahead.depth

    def longest_game(self, state: State) -> int:
        return MAX_PLIES

    def moves(self, state: DepthState) -> Sequence[Move]:
        if not (moves := list(self._game.moves(state.state))):
            raise InputError(
                f"{self._game} gives neither a move nor a final score for {state.state!r}"
            )
        return moves

    def evaluate(self, ahead: DepthState) -> int:
        if ahead.evaluation == OWN:
            value = self._game.evaluate(ahead.state)
            if not abs(value) <= LARGEST_GUESS or value != int(value):
                raise InputError(
                    f"the evaluate of {self._game} must give a whole number within "
                    f"{LARGEST_GUESS:,} of 0, but gives {value!r} for {ahead.state!r}"
                )
            return int(value)
        if ahead.evaluation == NEVER:
            raise InputError(
                f"a game of {self._game} can last over {MAX_PLIES} moves, so it cannot be solved; "
                "use `best`"
            )
        return 1 if ahead.evaluation == HOPEFUL else -1

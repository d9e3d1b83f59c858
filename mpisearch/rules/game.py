"""What a game must say of itself to be searched, in Python or compiled."""

import functools
import hashlib
import inspect
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from mpisearch.errors import InputError, describe_error

State: TypeAlias = Any  # hashable, picklable and never changed
Move: TypeAlias = Any  # likewise; people type it as `str(move)`
MAX_MOVES = 256  # in one position
PRIORITY_LIMIT = 1 << 31


class Game(ABC):
    """Two players who move in turn, with nothing hidden and no chance.

    The game is pickled and sent to every rank, so each must be able to import its class.
    """

    @abstractmethod
    def start(self) -> State:
        """The state before the first move."""

    @abstractmethod
    def moves(self, state: State) -> Sequence[Move]:
        """The legal moves of an unfinished game. Of equally good moves, the first is chosen."""

    @abstractmethod
    def play(self, state: State, move: Move) -> State:
        """The state after `move`, with the other player to move."""

    @abstractmethod
    def final_score(self, state: State) -> int | None:
        """1, 0 or -1 for the side to move if the game is over, otherwise None."""

    def evaluate(self, state: State) -> int:
        """A guess at how well the side to move stands, for searches that stop short of the end."""
        return 0

    def show(self, state: State) -> str:
        return str(state)

    def __str__(self) -> str:
        return type(self).__name__

    def __eq__(self, other: object) -> bool:
        """Games are equal if they have one class and the same attributes."""
        return isinstance(other, Game) and fingerprint(self) == fingerprint(other)

    def __hash__(self) -> int:
        return hash(type(self))


def fingerprint(game: Game) -> object:
    """A value that differs between any two games whose rules may differ."""
    try:
        return id(type(game)), hashlib.sha256(pickle.dumps(game.__getstate__())).digest()
    except Exception:  # it holds something that only this process can use
        return id(game)


class Moves(Protocol):
    """The part of a game that walks its tree. Scores may be of any size."""

    def moves(self, state: State) -> Sequence[Move]: ...

    def play(self, state: State, move: Move) -> State: ...

    def final_score(self, state: State) -> int | None: ...


class Rules(Moves, Protocol):
    """A game as the scheduler sees it."""

    def score_range(self, state: State) -> tuple[int, int]:
        """The least and the most that the mover of an unfinished game can score."""


def final_outcome(game: Moves, state: State) -> int | None:
    """The final score's sign. A `Game` may give no more than that, since the size would be lost."""
    score = game.final_score(state)
    if score not in (None, 1, 0, -1) and isinstance(game, Game):
        raise InputError(
            f"the final_score of {game} must be 1, 0, -1 or None, but is {score!r} for {state!r}; "
            "only who wins is searched, not by how much"
        )
    return None if score is None else 1 if score > 0 else -1 if score < 0 else 0


def _is_word(value: object) -> bool:
    return isinstance(value, int) and 0 <= value < 1 << 64


def _is_words(value: object) -> bool:
    is_pair = type(value) is tuple and len(value) == 2
    return all(map(_is_word, value)) if is_pair else _is_word(value)  # type: ignore[call-overload]


_WORDS = _is_words, "an integer from 0 to 2**64 - 1, or a tuple of two"
_RESULTS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "start": _WORDS,
    "play": _WORDS,
    "key": _WORDS,
    "moves": (
        lambda moves: len(moves) <= MAX_MOVES and all(map(_is_word, moves)),
        f"at most {MAX_MOVES} integers, each from 0 to 2**64 - 1",
    ),
    "final_score": (lambda score: score in (None, 1, 0, -1), "1, 0, -1 or None"),
    "priority": (
        lambda rank: isinstance(rank, int) and -PRIORITY_LIMIT <= rank < PRIORITY_LIMIT,
        "an integer from -2**31 to 2**31 - 1",
    ),
}


def _checked(name: str, rule: Any) -> Callable[..., Any]:
    """The method `rule`, with an InputError for whatever goes wrong in it."""
    is_valid, expected = _RESULTS[name]

    @functools.wraps(rule)
    def method(game: Game, *arguments: Any, **keywords: Any) -> Any:
        try:
            result = rule.__get__(game)(*arguments, **keywords)
            if is_valid(result := list(result) if name == "moves" else result):
                return result
            fault = f"must give {expected}, but gives {result!r:.80}"
        except InputError:
            raise
        except Exception as error:
            fault = f"raises {describe_error(error)}"
        raise InputError(f"{name}({', '.join(map(repr, arguments))}) of {game} {fault}")

    method.unchecked = rule  # type: ignore[attr-defined]
    return method


class CompiledGame(Game):
    """A game that `solve` compiles to machine code.

    A state is a 64-bit word or a tuple of two, and a move is a word. `moves`, `play`,
    `final_score`, `key` and `priority` keep to the part of Python that docs/games.md lists.
    """

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name in _RESULTS:
            if not hasattr(rule := inspect.getattr_static(cls, name), "unchecked"):
                setattr(cls, name, _checked(name, rule))

    def key(self, state: State) -> int | tuple[int, int]:
        """The table's key. States may share one only if they are the same game, as mirrors are."""
        return state  # type: ignore[no-any-return]

    def priority(self, state: State, move: int) -> int:
        """Moves of higher priority are searched first. It changes no result."""
        return 0

"""Random moves of a game, by which a rank can tell that its rules are not those of rank 0.

A game's attributes travel with it. Its globals and class attributes do not, since each rank imports
them. Comparing those would refuse a harmless cache or counter, so what the rules do is compared.
"""

import contextlib
import random
import time
from typing import TypeAlias

from mpisearch.errors import InputError
from mpisearch.rules.game import Game, Move, State

MOST_MOVES, MOST_SECONDS = 1000, 0.02
# Each move with the state before it, and with the final score and the number of moves after it.
Playouts: TypeAlias = list[tuple[State, Move, tuple[int | None, int]]]


def _result_of(game: Game, state: State, move: Move) -> tuple[int | None, int]:
    final = game.final_score(child := game.play(state, move))
    return final, len(list(game.moves(child))) if final is None else 0


def play_out(game: Game) -> Playouts:
    """Play random games for a moment."""
    chooser, playouts, deadline = random.Random(0), Playouts(), time.monotonic() + MOST_SECONDS
    with contextlib.suppress(Exception):  # the search reports a fault, if it ever comes there
        state = game.start()
        while len(playouts) < MOST_MOVES and time.monotonic() < deadline:
            move = chooser.choice(list(game.moves(state)))
            playouts.append((state, move, result := _result_of(game, state, move)))
            state = game.play(state, move) if result[0] is None else game.start()
    return playouts


def require_same_rules(game: Game, playouts: Playouts) -> None:
    """Refuse a game that does not repeat the playouts of another process."""
    if any(_result_of(game, state, move) != result for state, move, result in playouts):
        raise InputError(
            f"the rules of {game} differ between the ranks. Each imports the game for itself, so "
            "keep a value that you change in an attribute of the game, not of its class or module"
        )

"""Games by name."""

from __future__ import annotations

import pkgutil

from mpisearch.errors import InputError, describe_error
from mpisearch.games.game import Game
from mpisearch.games.hexapawn import Hexapawn
from mpisearch.games.tictactoe import TicTacToe

CONNECT = "connect"
CONNECT_NAMES = CONNECT, "connect4", "connect-k"


def game_named(name: str, sides: tuple[int, int] | None = None) -> Game:
    """Any game but connect-k. A user's class is given the sides, if there are any."""
    if name == "hexapawn":
        return Hexapawn(*sides or ())
    if name == "tictactoe":
        if sides not in (None, (3, 3)):
            raise InputError("tictactoe is played on 3x3 only")
        return TicTacToe()
    if ":" not in name:
        raise InputError(
            f"there is no game {name!r}; choose {CONNECT}, tictactoe, hexapawn or "
            "package.module:Class"
        )
    try:
        kind = pkgutil.resolve_name(name)
        if not (isinstance(kind, type) and issubclass(kind, Game)):
            raise TypeError("it is not a subclass of mpisearch.Game")
        game = kind(*sides or ())
        hash(game.start())
    except Exception as error:
        raise InputError(f"cannot load the game {name}: {describe_error(error)}") from error
    return game

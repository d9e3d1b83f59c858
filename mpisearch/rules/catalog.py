"""Games by name."""

from mpisearch.errors import InputError
from mpisearch.rules.files import class_named, loading, names_class
from mpisearch.rules.game import Game
from mpisearch.rules.hexapawn import Hexapawn
from mpisearch.rules.tictactoe import TicTacToe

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
    if not names_class(name):
        raise InputError(
            f"there is no game {name!r}; choose {CONNECT}, tictactoe, hexapawn, file.py:Class or "
            "package.module:Class"
        )
    with loading(f"the game {name}"):
        game: Game = class_named(name, Game)(*sides or ())
        hash(game.start())
    return game

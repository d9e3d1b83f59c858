"""The game that a journal's header names."""

import dataclasses
from typing import Any

from mpisearch.errors import InputError
from mpisearch.games.connect import CONNECT, connect_game
from mpisearch.games.custom import CUSTOM, CustomGame
from mpisearch.games.interface import AnyGame, Identity
from mpisearch.rules.board import Board
from mpisearch.rules.game import Game
from mpisearch.rules.horizon import WIN, DepthState


class Outline(Game):
    """Stands in for rules that a journal does not hold. It knows one position, and its moves.

    Its states are digests.
    """

    def __init__(self, name: str) -> None:
        self.name, self.root, self.ply, self.drawing = name, "", 0, ""
        self.children: dict[str, str] = {}  # by move
        self.ends: dict[str, int | None] = {}

    def __str__(self) -> str:
        return self.name

    def start(self) -> str:
        return self.root

    def moves(self, state: str) -> list[str]:
        return list(self.children) if state == self.root else []

    def play(self, state: str, move: str) -> str:
        return self.children[move]

    def final_score(self, state: str) -> int | None:
        return self.ends.get(state)

    def show(self, state: str) -> str:
        return self.drawing


class RecordedGame(CustomGame):
    """A `Game` as its journal knows it."""

    rules: Outline

    def __init__(self, identity: Identity) -> None:
        super().__init__(Outline(identity["name"]))
        self._identity = identity

    def identity(self) -> Identity:
        return self._identity

    def moves(self, state: DepthState) -> list[str]:
        return self.rules.moves(state.state)

    def score_range(self, state: DepthState) -> tuple[int, int]:
        """It allows for a game that is over, which a digest does not show."""
        return -WIN - state.depth, WIN + state.depth

    def read_outline(self, recorded: DepthState, outline: Any) -> None:
        match outline:
            case {"ply": int(ply), "drawing": str(drawing), "end": end, "moves": list(moves)} if (
                all(map(_is_move, [["", recorded.state, end], *moves]))
            ):
                rules = self.rules
                rules.root, rules.ply, rules.drawing = recorded.state, ply, drawing
                rules.children = {name: child for name, child, _ in moves}
                rules.ends = {recorded.state: end} | {child: end for _, child, end in moves}
            case _:
                raise InputError("the outline has the wrong fields")


def _is_move(entry: object) -> bool:
    match entry:
        case [str(), str(), None | -1 | 0 | 1]:
            return True
    return False


def game_with(identity: Identity) -> AnyGame | None:
    """None if this release knows no such kind of game. Bad fields raise InputError."""
    if identity.get("game") == CONNECT:
        return connect_game(Board(*(identity.get(f.name, 0) for f in dataclasses.fields(Board))))
    if identity.get("game") != CUSTOM:
        return None
    if not all(isinstance(identity.get(name), str) for name in ("name", "rules", "source")):
        raise InputError("the game has the wrong fields")
    return RecordedGame(identity)


def describe_mismatch(recorded: AnyGame, game: AnyGame) -> str | None:
    """Why a journal of the one does not serve the other. None if it does."""
    theirs = recorded.identity()
    differing = {name for name, ours in game.identity().items() if theirs.get(name, ours) != ours}
    if str(recorded) != str(game) and differing:
        return f"{recorded}, not {game}"
    if differing & {"game", "rules"}:
        return f"{game} with another board or other attributes"
    if differing:
        return f"an earlier {game}: its source, or a value that it uses, has changed since"
    return None

"""The player at the keyboard."""

from __future__ import annotations

import sys
from collections.abc import Callable

from mpisearch.cli import terminal
from mpisearch.errors import InputError
from mpisearch.formats.lines import LineReader, open_input
from mpisearch.formats.naming import Notation
from mpisearch.formats.prose import printable
from mpisearch.games.game import Move
from mpisearch.games.game_position import AnyPosition, GamePosition
from mpisearch.games.notation import read_columns
from mpisearch.players.match import Undo
from mpisearch.players.programs import Player


class Quit(Exception):
    pass


class Human(Player):
    """One serves both sides, since there is one keyboard."""

    def __init__(
        self,
        adviser: Player,
        can_undo: Callable[[], bool],
        notation: Notation,
        *,
        on_stderr: bool,
    ) -> None:
        self._adviser, self._can_undo, self._notation = adviser, can_undo, notation
        self._screen = sys.stderr if on_stderr else sys.stdout
        self._keyboard = LineReader(open_input("-"))

    def _say(self, text: str, end: str = "\n") -> None:
        print(printable(text), end=end, file=self._screen, flush=True)

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        while True:
            try:
                text = self._ask(position)
                if (move := self._obey(position, text)) is not None:
                    return move, ""
            except InputError as error:
                self._say(f"{str(error).removeprefix('move 1: ')}. Try again.")

    def _ask(self, position: AnyPosition) -> str:
        # A launcher may hold back a line that has no end.
        inline = terminal.is_terminal(self._screen) and sys.stdin.isatty()
        side, noun = self._notation.side_name(position.to_move), self._notation.move_noun
        self._say(f"{side}: a {noun}, hint, undo or quit?", " " if inline else "\n")
        if (line := self._keyboard.take()) is None:
            self._say("", "\n" * inline)
            raise Quit
        if isinstance(line[1], InputError):
            raise line[1]
        return line[1].strip()

    def _obey(self, position: AnyPosition, text: str) -> Move:
        """The move that was typed, or None after a command. A move wins over a short command."""
        word = text.lower()
        try:
            return self._read_move(position, text)
        except InputError:
            if word in ("quit", "q", "exit"):
                raise Quit from None
            if word in ("undo", "u") and self._can_undo():
                raise Undo from None
            if word in ("undo", "u"):
                self._say("There is no move of yours to take back.")
            elif word in ("hint", "h"):
                move, remark = self._adviser.choose(position)
                self._say(f"Hint: {self._notation.move_name(move)} ({remark}).")
            elif word in ("", "help", "?"):
                names = (str(self._notation.move_name(move)) for move in position.legal_moves())
                self._say(f"You can play {' '.join(names)}.")
            else:
                raise
        return None

    def _read_move(self, position: AnyPosition, text: str) -> Move:
        if isinstance(position, GamePosition):
            position.play(move := position.move_named(text))
            return move
        (column,) = read_columns([text], zero_based=self._notation.zero_based)
        if column not in range(position.board.width):
            raise InputError(f"there is no column {text}")
        if column + 1 not in position.legal_moves():
            raise InputError(f"column {text} is full")
        return column + 1

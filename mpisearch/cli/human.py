"""The player at the keyboard."""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mpisearch.advice import Adviser
from mpisearch.cli import terminal
from mpisearch.errors import InputError
from mpisearch.formats.lines import LineReader, open_input
from mpisearch.formats.prose import Notation, printable
from mpisearch.players.match import GameRecord, Player, Redo, Undo
from mpisearch.players.programs import EnginePlayer
from mpisearch.positions.any_position import AnyPosition
from mpisearch.rules.game import Move
from mpisearch.solver import Solver

COMMANDS = {
    "hint": "what each move leads to",
    "undo": "take back your last move, and any reply",
    "redo": "play again what you took back",
    "help": "this list",
    "quit": "leave, with the moves to resume from",
}
_SHORT = {"h": "hint", "u": "undo", "r": "redo", "?": "help", "": "help", "q": "quit"}
_SHORT["exit"] = "quit"


class Quit(Exception):
    """The person has left the game."""


@dataclass(eq=False)
class Human(Player):
    """Reads moves and commands from stdin. With two people, one `Human` plays both sides."""

    solver: Solver
    engine: EnginePlayer  # for hints
    record: Callable[[], GameRecord]
    notation: Notation
    screen: Any
    _keyboard: LineReader = field(default_factory=lambda: LineReader(open_input("-")))

    def _say(self, text: str, end: str = "\n") -> None:
        print(printable(text), end=end, file=self.screen, flush=True)

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        side, noun = self.notation.side_name(position.to_move), self.notation.move_noun
        while True:
            try:
                text = self._ask(f"{side}: a {noun}, hint, undo, help or quit?")
                if (move := self._obey(position, text)) is not None:
                    return move, ""
            except InputError as error:
                self._say(f"{error}. Try again.")

    def wants_to_go_back(self) -> bool:
        """Ask whether to take back a move of a game that was loaded already over."""
        try:
            word = self._ask("The game is over: undo, or Enter for its review?").lower()
        except (Quit, InputError):
            return False
        return _SHORT.get(word, word) == "undo"

    def _ask(self, question: str) -> str:
        # A launcher may hold back a line that has no end.
        inline = terminal.is_terminal(self.screen) and sys.stdin.isatty()
        if inline and self.screen is sys.stdout:
            return self._edited_line(f"{printable(question)} ")
        self._say(question, " " if inline else "\n")
        if (line := self._keyboard.take()) is None:
            self._say("", "\n" * inline)
            raise Quit
        if isinstance(line[1], InputError):
            raise line[1]
        return line[1].strip()

    def _edited_line(self, prompt: str) -> str:
        with contextlib.suppress(ImportError):  # Python can be built without it
            import readline  # noqa: F401 - it gives `input` the arrow keys and a history

        try:
            return input(prompt).strip()
        except UnicodeError:
            raise InputError("that is not text") from None
        except EOFError:
            self._say("")
            raise Quit from None

    def _obey(self, position: AnyPosition, text: str) -> Move:
        """The move that was typed, or None after a command. A move wins over a short command."""
        try:
            return position.read_move(text, zero_based=self.notation.zero_based)
        except InputError:
            if (word := _SHORT.get(text.lower(), text.lower())) not in COMMANDS:
                raise
        if word == "quit":
            raise Quit
        if word == "undo":
            if self.record().can_undo(position.to_move):
                raise Undo
            self._say("There is no move of yours to take back.")
        elif word == "redo":
            if self.record().can_redo:
                raise Redo
            self._say("There is no move to play again.")
        elif word == "hint":
            self._hint(position)
        else:
            self._help(position, in_full=bool(text))
        return None

    def _hint(self, position: AnyPosition) -> None:
        engine, name = self.engine, self.notation.move_name
        move, remark = engine.choose(position)
        self._say(f"Hint: {name(move)} ({remark}).")
        adviser = Adviser(self.solver, position, use_book=engine.use_book)
        for move, advice in adviser.advise(engine.seconds or 1.0).items():
            guess = advice.guess_text()
            parts = advice.result(position), guess and f"{guess} (a guess)"
            self._say(f"{name(move):>4}  {', '.join(filter(None, parts)) or 'unproven'}")

    def _help(self, position: AnyPosition, *, in_full: bool) -> None:
        names = (str(self.notation.move_name(move)) for move in position.legal_moves())
        self._say(f"You can play {' '.join(names)}.")
        for command, meaning in COMMANDS.items() if in_full else ():
            self._say(f"  {command}  {meaning}")

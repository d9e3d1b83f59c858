r"""Speak the UGI engine protocol on stdin and stdout.

printf 'position startpos moves d\ngo movetime 500\n' | mpisearch ugi
"""

import dataclasses
import itertools
import math
import string
import time
from collections import deque

from mpisearch import __version__
from mpisearch.cli.options import Arguments, Parser
from mpisearch.errors import InputError
from mpisearch.formats.lines import Line, LineReader, open_input
from mpisearch.formats.prose import printable
from mpisearch.positions.position import Position, position_of
from mpisearch.results import Choice
from mpisearch.rules import grids
from mpisearch.rules.board import MAX_CONNECT, MAX_SIDE, Board
from mpisearch.rules.connect import rules
from mpisearch.rules.horizon import CONNECT_EVALUATIONS, THREATS
from mpisearch.rules.notation import read_columns
from mpisearch.solver import Solver

OVERHEAD_SECONDS = 0.03  # kept back for stopping, and for the pipe
SHORTEST_SECONDS = 0.001
_SIDES = {"columns": "width", "rows": "height", "connect": "connect"}


def _say(line: str) -> None:
    print(printable(line), flush=True)


def _words(line: Line) -> list[str]:
    return [] if isinstance(line[1], InputError) else line[1].split()


def _number(text: str) -> int:
    try:
        return max(-(10**15), min(int(text), 10**15))
    except ValueError:
        raise InputError(f"{text[:20]!r} is not a whole number") from None


def seconds_for_move(clock: float, increment: float, empty_cells: int) -> float:
    """How long to think. Most games are decided well before the board is full."""
    share = clock / min(max(empty_cells / 4, 3), 20) + increment * 0.8
    return max(min(share, clock / 2 - OVERHEAD_SECONDS), SHORTEST_SECONDS)


class UgiSession:
    """Obeys the commands on stdin, one after another."""

    def __init__(self, solver: Solver, board: Board, arguments: Arguments) -> None:
        self._solver, self._board, self._position = solver, board, Position(board)
        self._evaluation, self._use_book = arguments.eval or THREATS, arguments.use_book
        self._zero_based = arguments.zero_based
        self._input = LineReader(open_input("-"))
        self._pending: deque[list[str]] = deque()  # commands that came during a search

    def run(self) -> None:
        while self._pending or self._wait_for_command():
            if (words := self._pending.popleft())[:1] == ["quit"]:
                return
            self._obey(words)

    def _obey(self, words: list[str]) -> None:
        handlers = {
            "ugi": self._introduce,
            "isready": self._get_ready,
            "uginewgame": lambda _: self._set_position(["startpos"]),
            "setoption": self._set_option,
            "position": self._set_position,
            "go": self._go,
            "query": self._answer_query,
        }
        try:
            if words and words[0] in handlers:
                handlers[words[0]](words[1:])
        except InputError as error:
            _say(f"info string error: {error}")

    def _wait_for_command(self) -> bool:
        if line := self._input.take():
            self._pending.append(_words(line))
        return line is not None

    def _introduce(self, _: list[str]) -> None:
        _say(f"id name mpisearch {__version__}")
        _say("id author the mpisearch project")
        for name, field in _SIDES.items():
            limits = f"min 1 max {MAX_CONNECT if field == 'connect' else MAX_SIDE}"
            default = getattr(self._board, field)
            _say(f"option name {name.title()} type spin default {default} {limits}")
        choices = " ".join(f"var {name}" for name in CONNECT_EVALUATIONS)
        _say(f"option name Evaluation type combo default {self._evaluation} {choices}")
        _say(f"option name OwnBook type check default {str(self._use_book).lower()}")
        _say("ugiok")

    def _get_ready(self, _: list[str]) -> None:
        self._solver.warm_up(self._position)
        _say("readyok")

    def _set_option(self, words: list[str]) -> None:
        match [word.lower() for word in words]:
            case ["name", name, "value", value] if name in _SIDES:
                self._board = dataclasses.replace(self._board, **{_SIDES[name]: _number(value)})
                self._position = Position(self._board)
            case ["name", "evaluation", "value", value] if value in CONNECT_EVALUATIONS:
                self._evaluation = value
            case ["name", "ownbook", "value", "true" | "false" as value]:
                self._use_book = value == "true"

    def _set_position(self, words: list[str]) -> None:
        """Obey `position`. An error leaves the position as it was."""
        cut = words.index("moves") if "moves" in words else len(words)
        match words[:cut]:
            case ["startpos"]:
                position = Position(self._board)
            case ["fen", *fen]:
                rows = grids.read_fen(" ".join(fen))
                board = Board(len(rows[0]), len(rows), self._board.connect)
                # Runners' test positions need not come from a real game.
                stones = grids.stones_from(rules(board), rows, any_counts=True)
                position = position_of(board, stones)
            case _:
                raise InputError("position needs startpos or fen")
        for column in read_columns(words[cut + 1 :], zero_based=self._zero_based):
            position = position.play(column + 1)
        self._position = position

    def _answer_query(self, words: list[str]) -> None:
        position = self._position
        result = f"p{position.winner}win" if position.winner else "draw"
        answers = {
            "p1turn": str(position.to_move == 1).lower(),
            "gameover": str(position.is_over).lower(),
            "result": result if position.is_over else "none",
        }
        if words and words[0] in answers:
            _say(f"response {answers[words[0]]}")

    def _go(self, words: list[str]) -> None:
        """Search, and always answer with `bestmove`. A limit that cannot be read is passed over."""
        numbers = {
            name: _number(value)
            for name, value in itertools.pairwise(words)
            if value.removeprefix("-").isdecimal() and len(value) < 100
        }
        depth, nodes = (max(numbers[n], 1) if n in numbers else None for n in ("depth", "nodes"))
        seconds = self._seconds(numbers)
        endless = "infinite" in words or (depth, nodes, seconds) == (None, None, None)
        # The solver's clock leaves out a compile, but the runner's does not.
        deadline = time.monotonic() + (seconds or math.inf)
        choice = self._solver.best(
            self._position,
            depth=depth,
            time=seconds,
            nodes=nodes,
            stop=lambda: self._must_stop(endless) or time.monotonic() > deadline,
            evaluation=self._evaluation,
            use_book=self._use_book,
            progress=_report,
        )
        if choice.from_book:
            _say("info string from the opening book")
            _report(choice)
        elif not (choice.depth or choice.proven) and time.monotonic() > deadline:
            _say("info string no time to search; send isready after the first position on a board")
        while "infinite" in words and not self._must_stop(endless):
            time.sleep(0.01)
        _say(f"bestmove {_letter(choice)}")

    def _seconds(self, numbers: dict[str, int]) -> float | None:
        position, limits = self._position, []
        if "movetime" in numbers:
            allowed = numbers["movetime"] / 1000
            limits.append(max(allowed - OVERHEAD_SECONDS, allowed / 2, SHORTEST_SECONDS))
        if (clock := numbers.get(f"p{position.to_move}time")) is not None:
            increment = numbers.get(f"p{position.to_move}inc", 0)
            empty = position.board.width * position.board.height - position.ply
            limits.append(seconds_for_move(clock / 1000, increment / 1000, empty))
        return min(limits, default=None)

    def _must_stop(self, endless: bool) -> bool:
        """Obey the commands that can be obeyed during a search, and say whether one ends it."""
        self._pending += filter(None, map(_words, self._input.take_waiting()))
        while self._pending and self._pending[0][0] not in ("go", "stop", "quit"):
            if (command := self._pending.popleft())[0] == "isready":
                _say("readyok")
            else:
                self._obey(command)
        # What follows another `go` is meant for that search.
        commands = [words[0] for words in self._pending if words]
        if {"stop", "quit"} & set(itertools.takewhile("go".__ne__, commands)):
            return True
        return endless and (self._input.ended or "go" in commands)


def _letter(choice: Choice) -> str:
    return "none" if choice.best_move is None else string.ascii_lowercase[choice.best_move - 1]


def _report(choice: Choice) -> None:
    score = f"cp {choice.value}"
    if choice.ends_in is not None:
        score = f"mate {(choice.ends_in + 1) // 2 * (1 if choice.value > 0 else -1)}"
    effort = f"nodes {choice.nodes} time {choice.seconds * 1000:.0f}"
    rate = choice.nodes / choice.seconds if choice.seconds else 0
    _say(f"info depth {choice.depth} score {score} {effort} nps {rate:.0f} pv {_letter(choice)}")


def add_options(parser: Parser) -> None:
    parser.add_evaluation_option()
    parser.add_shared_options("book", "board", "algorithm", json=False)


def run(arguments: Arguments) -> int:
    board = arguments.board
    with arguments.solver() as solver:
        UgiSession(solver, board, arguments).run()
    return 0

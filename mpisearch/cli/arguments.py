"""A parsed command line, and what its shared options describe."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from mpisearch.analysis.settings import Settings, read_policy, refuse_static_search
from mpisearch.cli.terminal import StatusLine
from mpisearch.errors import InputError
from mpisearch.formats.game_file import read_game_file
from mpisearch.formats.naming import Notation
from mpisearch.formats.prose import printable
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.game_position import GamePosition
from mpisearch.positions.marking import Marking
from mpisearch.positions.position import STANDARD_BOARD
from mpisearch.positions.record import Played, read_game
from mpisearch.rules.board import Board
from mpisearch.rules.catalog import CONNECT, CONNECT_NAMES, game_named
from mpisearch.rules.game import Game
from mpisearch.solver import Solver
from mpisearch.store.files import Files, check_outputs

NO_FILES: Files = {}


class Arguments(argparse.Namespace):
    """The options, as attributes. The game and the position are read once, when first used."""

    # For the commands that lack these options.
    algorithm: Any = None
    book: str | None = None
    journal: str | None = None
    trace: str | None = None
    first_mark: str | None = None
    layout: str | None = None
    ranks: int | None = None
    hostfile: Path | None = None
    quiet, use_book = False, True

    dash_is_stdin = False  # as the position; otherwise it is the empty board
    _game_file: str | None = None  # from which the position was read

    @cached_property
    def board(self) -> Board:
        if self.game_name not in CONNECT_NAMES:
            raise InputError(f"this command is for --game {CONNECT} only")
        width, height = self.sides or (STANDARD_BOARD.width, STANDARD_BOARD.height)
        return Board(width, height, self.connect or STANDARD_BOARD.connect)

    @cached_property
    def other_game(self) -> Game | None:
        """The game of `--game`, unless that is connect-k."""
        if self.game_name in CONNECT_NAMES:
            return None
        game = game_named(self.game_name, self.sides)
        for option in "connect", "zero_based", "first_mark", "layout":
            if getattr(self, option):
                raise InputError(f"--{option.replace('_', '-')} does not apply to {game}")
        return game

    @cached_property
    def played(self) -> Played:
        """POSITION as a game of connect-k. Text that reads as one never names a file."""
        board, text = self.board, self.position_text
        options = self.named("connect", "zero_based")
        options |= {"board": board if self.sides else None, "marking": Marking.of(self.first_mark)}
        if self.dash_is_stdin and text == "-":
            played, self._game_file = read_game_file(text, **options), text
        else:
            try:
                played = read_game(text, **options)
            except InputError:
                is_name = re.fullmatch(r"[^\n=]*\.(json|txt)", text, re.IGNORECASE)
                if not (is_name or os.path.exists(text)):
                    raise
                played, self._game_file = read_game_file(text, **options), text
        if self.first_mark and played.moves:
            raise InputError("--first-mark is for a grid, not for moves")
        return played

    @cached_property
    def position(self) -> AnyPosition:
        if self.other_game is None:
            return self.played.position
        return GamePosition.from_moves(self.other_game, self.position_text)

    @cached_property
    def notation(self) -> Notation:
        return Notation(self.position.any_game, zero_based=self.zero_based)

    def check_files(
        self, outputs: Files = NO_FILES, inputs: Files = NO_FILES, *, in_place: Collection[str] = ()
    ) -> None:
        """Run `check_outputs` on a command's own files together with those of the shared options.

        Call it once the position is read, and the game or the players are imported.
        """
        if isinstance(self.algorithm, str):
            read_policy(self.algorithm)  # once it is imported, no output may replace its file
        written = {"journal": self.journal, "trace": self.trace, **outputs}
        read = {"book": self.book, "hostfile": self.hostfile, **inputs}
        read["position's file"] = self._game_file
        check_outputs(written, read, in_place=["trace", *in_place])

    def settings(self) -> dict[str, Any]:
        """The keywords for `Solver`, but for the ranks, which `main` has started."""
        names = Settings().keywords().keys() - {"ranks", "hostfile"}
        return {name: value for name, value in vars(self).items() if name in names}

    def named(self, *names: str) -> dict[str, Any]:
        """These options, for a function whose keywords have the same names."""
        return {name: getattr(self, name) for name in names}

    def solver(self, *, for_batch: bool = False) -> Solver:
        """Check the files and the options, and make a solver that is still to be opened."""
        if self.book and not self.use_book:
            raise InputError("choose --book or --no-book, not both")
        self.check_files()
        solver = Solver(**self.settings())
        if not for_batch:
            refuse_static_search(solver)
        return solver

    def status_line(self) -> StatusLine:
        return StatusLine(quiet=self.quiet)

    def print_result(self, figures: object, *lines: str) -> None:
        """Print the figures with `--json`, and otherwise the lines."""
        print(json.dumps(figures) if self.json else "\n".join(map(printable, lines)), flush=True)

"""The parser, the options that several commands share, and what they describe once parsed."""

from __future__ import annotations

import argparse
import contextlib
import inspect
import json
import math
import os
import re
import sys
import textwrap
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from mpisearch.analysis.settings import (
    DEALABLE,
    SCHEDULES,
    SPLITTING,
    Settings,
    read_policy,
    refuse_static_search,
)
from mpisearch.cli.terminal import StatusLine
from mpisearch.cluster.options import GROUP_SIZE, TWO_LEVEL_RANKS
from mpisearch.cluster.protocol import TRANSPORTS
from mpisearch.errors import InputError
from mpisearch.formats.game_file import read_game_file
from mpisearch.formats.prose import Notation, printable
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.game_position import GamePosition
from mpisearch.positions.marking import Marking
from mpisearch.positions.position import STANDARD_BOARD
from mpisearch.positions.record import Played, read_game
from mpisearch.rules.board import Board, read_sides
from mpisearch.rules.catalog import CONNECT, CONNECT_NAMES, game_named
from mpisearch.rules.game import Game
from mpisearch.rules.horizon import CONNECT_EVALUATIONS
from mpisearch.schedule.classic import ALGORITHMS, SPLIT_DEPTH
from mpisearch.solver import Solver
from mpisearch.store.files import Files, check_outputs

GAME_FORMS = "moves like 4453, ddec or '1. d1 d2'; a link, a FEN or a drawing; or a file with one"
SPLIT_DEPTH_HELP = (
    f"plies that the master expands in {', '.join(SPLITTING)} (default: {SPLIT_DEPTH})"
)
SCHEDULE_HELP = (
    f"for {', '.join(DEALABLE)} and batches: dynamic (the default) keeps the jobs in a queue, "
    "and static deals them out in turn"
)
RANKS_HELP = "start P ranks with the matching mpiexec"
LEVELS_HELP = f"2 gives each group of ranks a leader (default: 2 from {TWO_LEVEL_RANKS} ranks on)"
JOB_NODES_HELP = "a fixed budget for the default algorithm's jobs (default: it adapts)"

_CLOCK = re.compile(r"(?:(?:(\d{1,9})-)?(\d{1,9}):(?=[0-5]\d:))?(\d{1,9}):([0-5]\d)")
NO_FILES: Files = {}


def positive(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def natural(text: str) -> int:
    return 0 if text == "0" else positive(text)


def seconds(text: str) -> float:
    """A number of seconds, or a time as Slurm prints it: M:SS, H:MM:SS or D-HH:MM:SS."""
    total = math.nan
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, rest = map(int, clock.groups("0"))
        total = 60.0 * (60 * (24 * days + hours) + minutes) + rest
    else:
        with contextlib.suppress(ValueError):
            total = float(text)
    if 0 < total < math.inf:
        return total
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0, or H:MM:SS")


def _sides(text: str) -> tuple[int, int]:
    try:
        return read_sides(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


class Parser(argparse.ArgumentParser):
    """A parser that raises InputError, and has a method for each kind and group of options."""

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_args(args, namespace or Arguments())

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # argparse hides a failure to print the help
        super().exit(status, message)

    def add_flag(self, flag: str, summary: str) -> None:
        self.add_argument(flag, action="store_true", help=summary)

    def add_count(self, flag: str, metavar: str, summary: str, default: int | None = None) -> None:
        summary += f" (default: {default})" if default else ""
        self.add_argument(flag, type=positive, default=default, metavar=metavar, help=summary)

    def add_seconds(self, flag: str, summary: str, default: float | None = None) -> None:
        summary += f" (default: {default:g})" if default else ""
        self.add_argument(flag, type=seconds, default=default, metavar="SECONDS", help=summary)

    def add_position(self) -> None:
        summary = f"{GAME_FORMS} (default: the start)"
        self.add_argument("position_text", nargs="?", default="", metavar="POSITION", help=summary)
        add_first_mark(self)

    def add_shared_options(self, *groups: str, json: bool = True) -> None:
        """Add `--json`, `--quiet`, and the groups that these options head.

        They are "book" or "journal", "board" or "game", and "ranks" or "algorithm".
        """
        if json:
            self.add_flag("--json", "print JSON")
        self.add_flag("--quiet", "print no progress or notes")
        for group in groups:
            if group in ("book", "journal"):
                self._add_storage_options(journal=group == "journal")
            elif group in ("board", "game"):
                self._add_game_options(other_games=group == "game")
            else:
                self._add_cluster_options(algorithms=group == "algorithm")

    def _add_game_options(self, *, other_games: bool) -> None:
        add = self.add_argument_group("game").add_argument
        names = "connect (the default), tictactoe, hexapawn, file.py:Class or module:Class"
        summary = names if other_games else argparse.SUPPRESS
        add("--game", dest="game_name", default=CONNECT, metavar="NAME", help=summary)
        size = "columns x rows (default: 7x6)"
        add("--board", dest="sides", type=_sides, metavar="WxH", help=size)
        add("--connect", type=positive, metavar="K", help="stones in a winning line (default: 4)")
        add("--zero-based", action="store_true", help="columns count from 0, in input and output")

    def add_resource_options(self) -> argparse._ArgumentGroup:
        group = self.add_argument_group("resources")
        add = group.add_argument
        add("--memory", metavar="SIZE", help="the table on each host, such as 512M")
        add("--dedicated-master", action="store_true", help="rank 0 only schedules")
        sharing = "no bounds pass between hosts, and no affinity"
        add("--no-sharing", action="store_false", dest="share_bounds", help=sharing)
        add("--levels", type=positive, choices=(1, 2), metavar="N", help=LEVELS_HELP)
        size = f"two levels, with up to N ranks in a group (default: {GROUP_SIZE})"
        add("--group-size", type=positive, metavar="N", help=size)
        add("--hostfile", type=Path, metavar="FILE", help="the hosts for --ranks")
        return group

    def _add_cluster_options(self, *, algorithms: bool) -> None:
        """Add the options for ranks and methods. Without `algorithms`, it has only the default."""
        add = self.add_resource_options().add_argument
        add("--ranks", type=positive, metavar="P", help=RANKS_HELP)
        add("--trace", metavar="FILE", help="record each job, for Perfetto or `plot`")
        add = self.add_argument_group("method").add_argument

        def add_choice(flag: str, choices: tuple[str, ...]) -> None:
            summary = f"{choices[0]} (the default), {', '.join(choices[1:])}"
            add(flag, default=choices[0], metavar="NAME", help=summary)

        add_choice("--transport", TRANSPORTS)
        if algorithms:
            add_choice("--algorithm", (*ALGORITHMS, "or your own Policy as file.py:Class"))
            add("--split-depth", type=positive, metavar="N", help=SPLIT_DEPTH_HELP)
            add("--schedule", default=SCHEDULES[0], metavar="NAME", help=SCHEDULE_HELP)
            add("--job-nodes", type=positive, metavar="N", help=JOB_NODES_HELP)

    def _add_storage_options(self, *, journal: bool) -> None:
        add = self.add_argument_group("files").add_argument
        add("--book", metavar="FILE", help="take scores from this opening book, or from `builtin`")
        if journal:
            add("--journal", metavar="FILE", help="record proofs here; the same command resumes")
        else:
            summary = "use no book, not even the built-in one"
            add("--no-book", dest="use_book", action="store_false", help=summary)

    def add_evaluation_option(self) -> None:
        summary = f"{CONNECT_EVALUATIONS[0]} (the default) or {CONNECT_EVALUATIONS[1]}"
        self.add_argument("--eval", choices=CONNECT_EVALUATIONS, metavar="NAME", help=summary)


def add_first_mark(parser: argparse._ActionsContainer) -> None:
    summary = "in a grid, the mark of the player who began, such as o or 2"
    parser.add_argument("--first-mark", metavar="MARK", help=summary)


def add_command(commands: argparse._SubParsersAction[Parser], name: str, doc: str | None) -> Parser:
    """Add a command, whose help is a docstring: one sentence, an empty line, and examples."""
    sentence, _, examples = inspect.cleandoc(doc or "").partition("\n\n")
    return commands.add_parser(
        name,
        help=sentence[:1].lower() + sentence[1:-1],
        description=sentence,
        epilog="examples:\n" + textwrap.indent(examples, "  "),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or every new option could break a script
    )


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

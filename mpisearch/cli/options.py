"""Options that several commands share."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.position import STANDARD_BOARD, Position
from mpisearch.solver import Solver

Commands: TypeAlias = Any  # what add_subparsers returns has no public type


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def add_command(
    commands: Commands,
    name: str,
    run: Callable[[argparse.Namespace], int],
    summary: str,
    *examples: str,
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog="examples:\n" + "\n".join(f"  {example}" for example in examples),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or every new option could break a script
    )
    parser.set_defaults(run=run)
    return parser


def positive(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _sides(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,9})[xX]([0-9]{1,9})", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not columns x rows, such as 7x6")
    return int(match[1]), int(match[2])


def add_position(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "position",
        nargs="?",
        default="",
        metavar="POSITION",
        help="the moves so far: 4453, ddec or 4,4,5,3 (default: the empty board)",
    )


def add_game_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("game").add_argument
    add("--board", type=_sides, metavar="WxH", help="columns x rows (default: 7x6)")
    add("--connect", type=int, default=4, metavar="K", help="stones in a winning line (default: 4)")
    add("--zero-based", action="store_true", help="columns count from 0, in input and output")


def add_table_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("resources")
    add = group.add_argument
    add("--memory", metavar="SIZE", help="the table on each host, such as 512M")
    add("--dedicated-master", action="store_true", help="rank 0 only schedules")
    add("--no-sharing", action="store_true", help="no bounds pass between hosts, and no affinity")
    add("--hostfile", type=Path, metavar="FILE", help="the hosts for --ranks")
    return group


def add_ranks_option(parser: argparse._ActionsContainer) -> None:
    summary = "start P ranks with the matching mpiexec"
    parser.add_argument("--ranks", type=positive, metavar="P", help=summary)


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    group = add_table_options(parser)
    add_ranks_option(group)
    group.add_argument("--trace", metavar="FILE", help="record each job, for Perfetto or `plot`")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--quiet", action="store_true", help="print no progress or notes")


def board_from(arguments: argparse.Namespace) -> Board:
    width, height = arguments.board or (STANDARD_BOARD.width, STANDARD_BOARD.height)
    return Board(width, height, arguments.connect)


def position_from(arguments: argparse.Namespace) -> Position:
    board = board_from(arguments)
    return Position.from_moves(arguments.position, board, zero_based=arguments.zero_based)


def solver_from(arguments: argparse.Namespace) -> Solver:
    return Solver(
        memory=arguments.memory,
        dedicated_master=arguments.dedicated_master,
        share_bounds=not arguments.no_sharing,
        trace=arguments.trace,
    )

"""`ugi`."""

from __future__ import annotations

import argparse

from mpisearch import __version__
from mpisearch.cli import options
from mpisearch.cli.ugi import UgiSession


def register(commands: options.Commands) -> None:
    example = "printf 'position startpos moves d\\ngo movetime 500\\n' | mpisearch ugi"
    summary = "speak the UGI engine protocol on stdin and stdout"
    parser = options.add_command(commands, "ugi", run, summary, example)
    options.add_evaluation_option(parser)
    parser.add_argument("--quiet", action="store_true", help="print no notes")
    options.add_storage_options(parser, journal=False)
    options.add_game_options(parser, other_games=False)
    options.add_cluster_options(parser)


def run(arguments: argparse.Namespace) -> int:
    board = options.board_from(arguments)
    with options.solver_from(arguments) as solver:
        UgiSession(
            solver,
            board,
            arguments.eval,
            name=f"mpisearch {__version__}",
            use_book=not arguments.no_book,
            zero_based=arguments.zero_based,
        ).run()
    return 0

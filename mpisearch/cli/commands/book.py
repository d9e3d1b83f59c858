"""`book build`, `book verify` and `book export`."""

from __future__ import annotations

import argparse
import json
import random
from pathlib import Path

from mpisearch.cli import options
from mpisearch.cli.commands.verify import add_sample_options, conclude, sampling_gaps
from mpisearch.cli.terminal import StatusLine
from mpisearch.errors import InputError
from mpisearch.games.connect import rules
from mpisearch.games.layers import layers
from mpisearch.games.notation import write_moves
from mpisearch.runs.book import build_book, check_book, check_size
from mpisearch.store.book import SHIPPED, Book

USUAL_SAMPLE = 10


def register(commands: options.Commands) -> None:
    build_example = "mpisearch book build --board 6x5 --plies 4 --output 6x5.book --ranks 2"
    summary = "build, check and export opening books"
    group = options.add_command(commands, "book", _build, summary, build_example)
    actions = group.add_subparsers(title="actions", metavar="ACTION", required=True)

    summary = "solve every position of up to so many plies"
    build = options.add_command(actions, "build", _build, summary, build_example)
    build.add_argument("--plies", type=options.natural, required=True, metavar="N")
    build.add_argument("--output", type=Path, required=True, metavar="FILE")
    options.add_storage_options(build)
    options.add_game_options(build, other_games=False)

    summary = "check each entry against its moves, and solve a sample again"
    verify = options.add_command(
        actions, "verify", _verify, summary, "mpisearch book verify 6x5.book"
    )
    add_sample_options(verify, USUAL_SAMPLE)
    for parser in build, verify:
        options.add_output_options(parser)
        options.add_cluster_options(parser, algorithms=parser is build)

    summary = "print a book as MOVES SCORE lines"
    example = "mpisearch book export 6x5.book > 6x5.txt"
    export = options.add_command(actions, "export", _export, summary, example)
    export.add_argument("--zero-based", action="store_true", help="columns count from 0")
    for parser in verify, export:
        built_in = "default: the built-in 7x6 book"
        parser.add_argument("file", nargs="?", type=Path, default=SHIPPED, help=built_in)


def _build(arguments: argparse.Namespace) -> int:
    board, output = options.board_from(arguments), arguments.output
    options.check_files(arguments, {"book": output})
    check_size(board, arguments.plies)
    with options.context_from(arguments) as context:
        with StatusLine(quiet=arguments.quiet) as status:
            book = build_book(context, board, arguments.plies, status.count)
        book.save(output)
        score = book.score((0, 0))
        figures = {"plies": book.plies, "entries": len(book), "score": score}
        text = (
            f"{board} to {book.plies} plies: {len(book):,} entries; the empty board scores {score}"
        )
        print(json.dumps(figures) if arguments.json else text, flush=True)
    return 0


def _verify(arguments: argparse.Namespace) -> int:
    options.check_files(arguments, inputs={"book": arguments.file})
    book, chooser = Book.load(arguments.file), random.Random(arguments.seed)
    with options.context_from(arguments) as context:
        with StatusLine(quiet=arguments.quiet) as status:
            faults, solved, leaves = check_book(
                context, book, arguments.sample, chooser, status.count
            )
        text = f"{book.board}: {len(book):,} entries checked, {solved:,} solved again"
        figures: dict[str, object] = {"entries": len(book), "leaves": leaves, "searched": solved}
        return conclude(arguments, faults, sampling_gaps(solved, leaves), figures, text)


def _export(arguments: argparse.Namespace) -> int:
    book = Book.load(arguments.file)
    for layer in layers(rules(book.board), book.plies, mirrors=True):
        for state, moves in layer.items():
            name = write_moves(moves, book.board.width, zero_based=arguments.zero_based)
            if (score := book.score(state)) is None:
                raise InputError(f"the book {arguments.file} is damaged: it lacks {name}")
            print(name, score)
    return 0

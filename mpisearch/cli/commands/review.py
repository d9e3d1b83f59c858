"""Judge every move of a game, and name the decisive mistake.

mpisearch review 2534334
mpisearch review '1. d1 d2 2. e1 c1'
mpisearch review episode.json --ranks 4
"""

import functools
import json

from mpisearch.cli.options import GAME_FORMS, Arguments, Parser, add_first_mark
from mpisearch.cli.terminal import console, until_interrupted
from mpisearch.connect.review import REVIEW_SECONDS
from mpisearch.errors import INTERRUPTED
from mpisearch.formats.review import describe_end, review_object
from mpisearch.results import Review


def add_options(parser: Parser) -> None:
    parser.add_argument("position_text", metavar="GAME", help=f"{GAME_FORMS}; - is stdin")
    parser.add_seconds("--time", "for each position; after that it is unproven", REVIEW_SECONDS)
    parser.set_defaults(dash_is_stdin=True)
    add_first_mark(parser)
    parser.add_shared_options("book", "board", "ranks")


def run(arguments: Arguments) -> int:
    game, notation = arguments.played, arguments.notation
    total = len(game.moves) + 1

    def show(so_far: Review) -> None:
        status.count(total - so_far.positions_left, total)

    with arguments.solver() as solver:
        options = arguments.named("time", "use_book")
        search = functools.partial(solver.review, game.moves, start=game.start, **options)
        with arguments.status_line() as status:
            review, interrupted = until_interrupted(search, show)
        if arguments.json:
            stopped = {"interrupted": True} if interrupted else {}
            print(json.dumps(review_object(review, notation) | stopped), flush=True)
        else:
            from mpisearch.cli import render

            screen = console()
            last_move = game.moves[-1] if game.moves else None
            screen.print(f"{game.start.board}\n")
            screen.print(render.board_text(game.position, notation, last_move), end="\n\n")
            render.print_review(screen, game, review, notation)
            screen.print(describe_end(game, review), soft_wrap=True)
    return INTERRUPTED if interrupted else 0

"""Choose a good move on any board, by depth or by time.

mpisearch best 4453 --depth 12
mpisearch best --board 15x13 --connect 5 --time 2 --ranks 4
"""

import functools
import json
import sys

from mpisearch.cli.options import Arguments, Parser
from mpisearch.cli.terminal import until_interrupted
from mpisearch.errors import INTERRUPTED, InputError
from mpisearch.formats.objects import choice_object
from mpisearch.formats.prose import describe_choice, printable
from mpisearch.results import Choice


def add_options(parser: Parser) -> None:
    parser.add_position()
    parser.add_count("--depth", "D", "search so many plies")
    parser.add_seconds("--time", "search so long, or to a proof")
    parser.add_evaluation_option()
    parser.add_shared_options("book", "game", "algorithm")


def run(arguments: Arguments) -> int:
    position, notation = arguments.position, arguments.notation
    if arguments.depth is None and arguments.time is None:
        raise InputError("give --depth or --time (see `mpisearch best --help`)")
    if arguments.depth and arguments.book:
        raise InputError("--book does nothing with --depth, which always searches")

    def on_depth(choice: Choice) -> None:
        line = (
            f"depth {choice.depth:>2}  value {choice.value:>8}  {notation.move_noun} "
            f"{notation.move_name(choice.best_move)}  {choice.nodes:>13,} nodes  "
            f"{choice.seconds:.2f} s"
        )
        if choice.proven:
            line += f"  {describe_choice(position, choice)}"
        if not arguments.quiet:
            print(printable(line), file=sys.stderr, flush=True)

    with arguments.solver() as solver:
        options = arguments.named("depth", "time", "use_book")
        search = functools.partial(solver.best, position, evaluation=arguments.eval, **options)
        choice, interrupted = until_interrupted(search, on_depth)
        if arguments.json:
            print(json.dumps(choice_object(choice, notation)), flush=True)
        else:
            from mpisearch.cli.render import print_choice

            print_choice(position, choice, notation)
    return INTERRUPTED if interrupted else 0

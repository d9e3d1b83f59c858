"""Build, check and export opening books.

mpisearch book build --board 6x5 --plies 4 --output 6x5.book --ranks 2
"""

from pathlib import Path

from mpisearch.cli.commands.verify import add_sample_options, conclude
from mpisearch.cli.options import Arguments, Parser, add_command, natural
from mpisearch.errors import InputError
from mpisearch.rules.connect import rules
from mpisearch.rules.notation import write_moves
from mpisearch.rules.reachable import layers
from mpisearch.solver import BOOK_SAMPLE
from mpisearch.store.book import SHIPPED, Book


def add_options(parser: Parser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True, dest="action")
    build, verify, export = (add_command(actions, name, f.__doc__) for name, f in ACTIONS.items())
    build.add_argument("--plies", type=natural, required=True, metavar="N")
    build.add_argument("--output", type=Path, required=True, metavar="FILE")
    build.add_shared_options("journal", "board", "algorithm")
    add_sample_options(verify, BOOK_SAMPLE)
    verify.add_shared_options("ranks")
    export.add_flag("--zero-based", "columns count from 0")
    for action in verify, export:
        built_in = "default: the built-in 7x6 book"
        action.add_argument("file", nargs="?", type=Path, default=SHIPPED, help=built_in)


def run(arguments: Arguments) -> int:
    return ACTIONS[arguments.action](arguments)


def _build(arguments: Arguments) -> int:
    """Solve every position of up to so many plies.

    mpisearch book build --board 6x5 --plies 4 --output 6x5.book --ranks 2
    """
    board, output = arguments.board, arguments.output
    arguments.check_files({"book": output})
    with arguments.solver() as solver:
        with arguments.status_line() as status:
            solver.build_book(output, arguments.plies, board=board, progress=status.count)
        book = Book.load(output.absolute())
        score = book.score((0, 0))
        arguments.print_result(
            {"plies": book.plies, "entries": len(book), "score": score},
            f"{board} to {book.plies} plies: {len(book):,} entries; the empty board scores {score}",
        )
    return 0


def _verify(arguments: Arguments) -> int:
    """Check each entry against its moves, and solve a sample again.

    mpisearch book verify 6x5.book
    """
    arguments.check_files(inputs={"book": arguments.file})
    with arguments.solver() as solver:
        options = arguments.named("sample", "seed")
        with arguments.status_line() as status:
            found = solver.verify_book(arguments.file, progress=status.count, **options)
        text = f"{found.board}: {found.entries:,} entries checked, {found.searched:,} solved again"
        return conclude(arguments, found, {"entries": found.entries}, [text])


def _export(arguments: Arguments) -> int:
    """Print a book as MOVES SCORE lines.

    mpisearch book export 6x5.book > 6x5.txt
    """
    book = Book.load(arguments.file)
    for layer in layers(rules(book.board), book.plies, mirrors=True):
        for state, moves in layer.items():
            name = write_moves(moves, book.board.width, zero_based=arguments.zero_based)
            if (score := book.score(state)) is None:
                raise InputError(f"the book {arguments.file} is damaged: it lacks {name}")
            print(name, score)
    return 0


ACTIONS = {"build": _build, "verify": _verify, "export": _export}

"""Measure how often a bot finds a best move.

mpisearch grade mybot:act positions.txt
mpisearch grade main.py scores.csv --trust-scores --json
mpisearch grade engine:2 positions.txt
"""

import json
import shlex
from functools import partial
from typing import Any

from mpisearch.batch.source import Source
from mpisearch.cli.commands.batch import FileProgress, add_reading_options, reading_options
from mpisearch.cli.options import Arguments, Parser, natural
from mpisearch.cli.terminal import console, note, until_interrupted
from mpisearch.connect.grade import WORST
from mpisearch.formats.lines import open_input
from mpisearch.formats.prose import Notation, describe_move, printable
from mpisearch.games.connect import connect_game
from mpisearch.players.programs import MOVE_LIMIT_HELP, PROGRAMS
from mpisearch.positions.position import Position
from mpisearch.results import Baseline, Grade, PlyGrade
from mpisearch.rules.connect import rules
from mpisearch.rules.reachable import moves_to


def add_options(parser: Parser) -> None:
    add = parser.add_argument
    add("player", metavar="PLAYER", help=PROGRAMS)
    add("file", metavar="FILE", help="positions, as `batch` reads them; - is stdin")
    add_reading_options(parser)
    parser.add_flag("--trust-scores", "the file's scores are exact, so use them")
    parser.add_seconds("--move-limit", MOVE_LIMIT_HELP)
    parser.add_seconds("--time", "for each engine move (default: 1)")
    add("--seed", type=int, metavar="N", help="for the players `random` and `perfect`")
    worst = f"list so many misses (default: {WORST})"
    add("--worst", type=natural, default=WORST, metavar="N", help=worst)
    parser.add_shared_options("book", "board", "algorithm")


def run(arguments: Arguments) -> int:
    board, bad = arguments.board, 0
    arguments.check_files(inputs={"input": arguments.file})

    def on_error(message: str) -> None:
        nonlocal bad
        bad += 1
        file_progress.clear()
        note(f"{'stdin' if arguments.file == '-' else arguments.file}, {message}")

    def on_progress(grade: Grade) -> None:
        file_progress.advance(grade.positions + grade.finished + bad, "graded")

    with open_input(arguments.file) as stream, arguments.solver() as solver:
        source = Source(stream, board, **reading_options(arguments))
        options = arguments.named("worst", "use_book", "trust_scores", "move_limit", "time", "seed")
        search = partial(solver.grade, arguments.player, source, on_error=on_error, **options)
        with FileProgress(source, arguments.file, quiet=arguments.quiet) as file_progress:
            grade, interrupted = until_interrupted(search, on_progress)
        notation = Notation(connect_game(board), zero_based=arguments.zero_based)
        if arguments.json:
            print(json.dumps(_grade_object(grade, notation)), flush=True)
        else:
            _print_table(grade, notation, arguments)
        if interrupted:
            raise KeyboardInterrupt(f"{grade.positions:,} positions were graded")
    return 2 if bad else 0


def _name(position: Position, notation: Notation) -> str:
    """The position as moves, which every command and the page take, or else as a FEN."""
    moves = moves_to(rules(position.board), position.state)
    return position.fen() if moves is None else notation.move_string(moves)


def _grade_object(grade: Grade, notation: Notation) -> dict[str, Any]:
    def with_names(fields: dict[str, Any]) -> dict[str, Any]:
        moves = {key: notation.move_name(fields[key]) for key in fields if key.endswith("move")}
        return fields | moves | {"position": _name(fields["position"], notation)}

    return vars(grade) | {
        "baseline": vars(grade.baseline),
        "by_ply": [vars(ply) for ply in grade.by_ply],
        "worst": [with_names(vars(miss)) for miss in grade.worst],
        "faults": [with_names(vars(fault)) for fault in grade.faults],
    }


def _print_table(grade: Grade, notation: Notation, arguments: Arguments) -> None:
    from mpisearch.cli.render import table

    def shares(counts: Grade | PlyGrade | Baseline, positions: int) -> list[str]:
        return [f"{n / (positions or 1):.1%}" for n in (counts.optimal, counts.kept_outcome)]

    def row(name: object, counts: Grade | PlyGrade) -> tuple[object, ...]:
        positions = counts.positions
        return name, f"{positions:,}", *shares(counts, positions), f"{counts.illegal:,}"

    screen, rows = console(), [row(ply.ply, ply) for ply in grade.by_ply]
    headings = "ply", "positions", "optimal", "kept the outcome", "illegal"
    screen.print(table(headings, [*rows, row("all", grade)]))
    optimal, kept = shares(grade.baseline, grade.positions)
    lines = ["", f"A random mover would be optimal in {optimal}, and keep the outcome in {kept}."]
    lines *= bool(grade.positions)
    if grade.finished:
        lines.append(f"{grade.finished:,} finished games were left out.")
    for fault in grade.faults:
        first = _name(fault.position, notation)
        lines.append(f"{fault.count:,} times it {fault.cause}; first in {first}")
    if grade.worst:
        lines += "", "The worst misses:"
    flags = ["--zero-based"] * arguments.zero_based
    flags += ["--board", "{}x{}".format(*arguments.sides)] if arguments.sides else []
    flags += ["--connect", str(arguments.connect)] if arguments.connect else []
    for miss in grade.worst:
        played, best = (
            f"{notation.move_name(move)} {describe_move(miss.position, score)}"
            for move, score in ((miss.move, miss.score), (miss.best_move, miss.best_score))
        )
        command = shlex.join(["mpisearch", "analyze", _name(miss.position, notation), *flags])
        lines.append(f"  {command}  # its {played}, but {best}")
    for line in lines:
        screen.print(printable(line), soft_wrap=True)

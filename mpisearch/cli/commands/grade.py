"""`grade`."""

from __future__ import annotations

import argparse
import json
import shlex
from typing import Any

from mpisearch.cli import options
from mpisearch.cli.countdown import Countdown
from mpisearch.cli.terminal import note
from mpisearch.formats.batch.questions import questions_in
from mpisearch.formats.batch.source import FORMATS, Source
from mpisearch.formats.lines import open_input
from mpisearch.formats.naming import ColumnNotation
from mpisearch.formats.prose import describe_move, printable
from mpisearch.games.bots import Bot, load_function
from mpisearch.games.connect import rules
from mpisearch.games.history import moves_to
from mpisearch.games.position import Position, stones_of
from mpisearch.results import Grade, PlyGrade
from mpisearch.runs.grade import WORST, Grader
from mpisearch.runs.settings import check_distinct


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "grade",
        run,
        "measure how often a bot finds a best move",
        "mpisearch grade mybot:act positions.txt",
        "mpisearch grade submission.py:agent scores.csv --json",
    )
    add = parser.add_argument
    player = "a function of a Position, or a Kaggle agent; the module may be a file.py"
    add("player", metavar="MODULE:FUNCTION", help=player)
    add("file", metavar="FILE", help="positions, as `batch` reads them; - is stdin")
    add("--format", choices=FORMATS, help="the input's format (default: detected)")
    worst = f"list so many misses (default: {WORST})"
    add("--worst", type=options.natural, default=WORST, metavar="N", help=worst)
    options.add_output_options(parser)
    options.add_storage_options(parser, journal=False)
    options.add_game_options(parser, other_games=False)
    options.add_cluster_options(parser)


def run(arguments: argparse.Namespace) -> int:
    board, bad, done = options.board_from(arguments), 0, 0
    check_distinct(input=arguments.file, trace=arguments.trace)

    def on_error(message: str) -> None:
        nonlocal bad
        bad += 1
        countdown.clear()
        note(f"{'stdin' if arguments.file == '-' else arguments.file}, {message}")

    def on_position() -> None:
        nonlocal done
        countdown.advance((done := done + 1) + bad, "graded")

    with open_input(arguments.file) as stream:
        bot, zero_based = Bot(load_function(arguments.player)), arguments.zero_based
        source = Source(
            stream, board, need_score=False, format=arguments.format, zero_based=zero_based
        )
        with options.context_from(arguments) as context:
            grader = Grader(context, bot, worst=arguments.worst, use_book=not arguments.no_book)
            with Countdown(source, arguments.file, quiet=arguments.quiet) as countdown:
                grade = grader.grade(board, questions_in(source, on_error), on_position)
            notation = ColumnNotation(board, zero_based=zero_based)
            if arguments.json:
                print(json.dumps(_grade_object(grade, notation)), flush=True)
            else:
                _print_grade(grade, notation, arguments)
    return 2 if bad else 0


def _name(position: Position, notation: ColumnNotation) -> str:
    """Some moves that lead to it, since every command and the page take those."""
    moves = moves_to(rules(position.board), stones_of(position))
    return position.fen() if moves is None else notation.move_string(moves)


def _grade_object(grade: Grade, notation: ColumnNotation) -> dict[str, Any]:
    def with_names(fields: dict[str, Any]) -> dict[str, Any]:
        moves = {key: notation.move_name(fields[key]) for key in fields if key.endswith("move")}
        return fields | moves | {"position": _name(fields["position"], notation)}

    return vars(grade) | {
        "by_ply": [vars(ply) for ply in grade.by_ply],
        "worst": [with_names(vars(miss)) for miss in grade.worst],
        "faults": [with_names(vars(fault)) for fault in grade.faults],
    }


def _print_grade(grade: Grade, notation: ColumnNotation, arguments: argparse.Namespace) -> None:
    from mpisearch.cli.render import console, table

    def row(name: object, counts: Grade | PlyGrade) -> tuple[object, ...]:
        shares = (
            f"{n / (counts.positions or 1):.1%}" for n in (counts.optimal, counts.kept_outcome)
        )
        return name, f"{counts.positions:,}", *shares, f"{counts.illegal:,}"

    screen, rows = console(), [row(ply.ply, ply) for ply in grade.by_ply]
    headings = "ply", "positions", "optimal", "kept the outcome", "illegal"
    screen.print(table(headings, [*rows, row("all", grade)]))
    lines = [""] * bool(grade.finished or grade.faults)
    if grade.finished:
        lines.append(f"{grade.finished:,} finished games were left out.")
    for fault in grade.faults:
        first = _name(fault.position, notation)
        lines.append(f"{fault.count:,} times it {fault.cause}; first in {first}")
    if grade.worst:
        lines += "", "The worst misses:"
    flags = ["--zero-based"] * arguments.zero_based
    flags += ["--board", "{}x{}".format(*arguments.board)] if arguments.board else []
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

"""Find the exact score and a best move.

mpisearch solve 4453
mpiexec -n 2 mpisearch solve --board 6x5 --pv
"""

import functools
import json
from collections.abc import Callable
from pathlib import Path

from mpisearch.cli.options import Arguments, Parser
from mpisearch.cli.terminal import note, resume_advice, until_interrupted
from mpisearch.errors import INTERRUPTED
from mpisearch.formats.objects import answer_object, run_object, unfinished_object
from mpisearch.formats.progress import describe_effort, describe_proven, progress_lines
from mpisearch.formats.prose import describe_bounds, total_lines
from mpisearch.results import Progress, Solution, TimeLimitReached
from mpisearch.rules.notation import write_moves
from mpisearch.solver import Solver
from mpisearch.store.proof import draft_path

OUT_OF_TIME = 3


def add_options(parser: Parser, *, analyze: bool = False) -> None:
    parser.add_position()
    parser.add_flag("--weak", "only win, draw or loss")
    parser.add_flag("--pv", "show best play to the end")
    limit = f"stop with the bounds proven so far, and status {OUT_OF_TIME}"
    parser.add_seconds("--time-limit", limit)
    if not analyze:
        proof = "write the top of the proof, for others to check"
        parser.add_argument("--proof", metavar="FILE", help=proof)
        size = "the most that a leaf of the proof may take; small ones suit a plain solver"
        parser.add_count("--leaf-nodes", "N", size)
    parser.set_defaults(analyze=analyze, proof=None)
    parser.add_shared_options("journal", "game", "algorithm")


def run(arguments: Arguments) -> int:
    position, notation = arguments.position, arguments.notation
    if arguments.proof:
        draft = arguments.journal and draft_path(Path(arguments.proof))
        arguments.check_files({"proof": arguments.proof, "proof's draft": draft})

    def on_progress(progress: Progress) -> None:
        if status.due():
            status.show(*progress_lines(position, progress, notation, weak=arguments.weak))

    with arguments.solver() as solver:
        options = arguments.named("weak", "pv", "time_limit")
        search = functools.partial(_search(solver, arguments), **options)
        try:
            with arguments.status_line() as status:
                result, _ = until_interrupted(search, on_progress)
        except TimeLimitReached as stop:
            _print_bounds(stop.progress, "timed_out", arguments)
            return OUT_OF_TIME
        if isinstance(result, Progress):
            _print_bounds(result, "interrupted", arguments)
            return INTERRUPTED

        if arguments.json:
            facts = run_object(position, result)
            print(json.dumps(answer_object(result, notation) | facts), flush=True)
        else:
            from mpisearch.cli.render import print_solution

            print_solution(position, result, notation, weak=arguments.weak)
    return 0


def _search(solver: Solver, arguments: Arguments) -> Callable[..., Solution]:
    """The solver's method, with the arguments that `solve` and `analyze` do not share."""
    if arguments.analyze:
        return functools.partial(solver.analyze, arguments.position)
    solve = functools.partial(solver.solve, proof=arguments.proof, leaf_nodes=arguments.leaf_nodes)
    if arguments.proof and arguments.other_game is None and arguments.played.history:
        start, moves = arguments.played  # as text, the moves keep their order in the proof
        return functools.partial(solve, write_moves(moves, start.board.width), board=start.board)
    return functools.partial(solve, arguments.position)


def _print_bounds(progress: Progress, cause: str, arguments: Arguments) -> None:
    position, notation = arguments.position, arguments.notation
    bounds = describe_bounds(progress.lower, progress.upper)
    proven = describe_proven(position, progress.lower, progress.upper, weak=arguments.weak)
    lines = [f"{cause.replace('_', ' ').capitalize()}. Proven so far: {bounds}; {proven}"]
    for move, (lower, upper) in progress.moves.items():
        lines.append(f"  move {notation.move_name(move)}: {describe_bounds(lower, upper)}")
    lines += [describe_effort(progress), *total_lines(progress.total, progress.nodes)]
    figures = unfinished_object(progress, cause, notation) | run_object(position, progress)
    arguments.print_result(figures, *lines)
    if arguments.proof:
        note(f"the proof is unfinished, so {arguments.proof} was not written")
    if arguments.journal:
        note(resume_advice(arguments.journal))

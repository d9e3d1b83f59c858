"""Check a journal or a proof by minimax, and search its leaves again.

mpisearch verify 7x6.proof
mpisearch verify run.journal --sample 100 --ranks 2
mpisearch verify 7x6.proof --part 3/8 --journal part3.journal --time-limit 600
"""

import argparse
import dataclasses
import re
from pathlib import Path

from mpisearch.cli.commands.solve import OUT_OF_TIME
from mpisearch.cli.options import Arguments, Parser, natural
from mpisearch.cli.terminal import note, resume_advice
from mpisearch.errors import InputError
from mpisearch.formats.prose import describe_bounds, describe_total
from mpisearch.results import Verification
from mpisearch.solver import Solver

SHOWN = 10  # roots, and faults


def add_options(parser: Parser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a journal or a proof")
    add_sample_options(parser, None)
    add = parser.add_argument
    add("--part", type=_part, metavar="I/N", help="search only the Ith of N parts of the leaves")
    add("--journal", metavar="FILE", help="record the progress here; the same command resumes")
    parser.add_seconds("--time-limit", f"stop with a partial check, and status {OUT_OF_TIME}")
    parser.add_shared_options("ranks")


def _part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 1/8")
    return int(match[1]), int(match[2])


def add_sample_options(parser: Parser, default: int | None) -> None:
    summary = f"search only so many leaves again (default: {default or 'all'})"
    parser.add_argument("--sample", type=natural, default=default, metavar="N", help=summary)
    parser.add_argument("--seed", type=int, metavar="N", help="for the sample (default: random)")


def run(arguments: Arguments) -> int:
    if arguments.seed is not None and arguments.sample is None:
        raise InputError("--seed needs --sample")
    arguments.check_files(inputs={"input": arguments.file})
    settings = arguments.settings()
    journal = settings.pop("journal")  # it is the check's own, and not the solver's
    with Solver(**settings) as solver:
        options = arguments.named("sample", "seed", "part", "journal", "time_limit")
        with arguments.status_line() as status:
            found = solver.verify(arguments.file, progress=status.count, **options)
        names = "kind", "followed", "resumed", "timed_out", "program", "date"
        roots = [{"position": fen, "lower": low, "upper": up} for fen, low, up in found.roots]
        figures = {name: getattr(found, name) for name in names} | {"roots": roots}
        size = "a proof of {:,} nodes" if found.kind == "proof" else "bounds on {:,} positions"
        origin = f", made by {found.program:.40} at {found.date!s:.40}" if found.program else ""
        lines = [
            f"{found.board}: {size.format(found.entries)}{origin}",
            *(f"  {fen}: {describe_bounds(*bounds)}" for fen, *bounds in found.roots[:SHOWN]),
            f"{found.followed:,} follow by minimax; "
            f"{found.searched:,} of {found.leaves:,} leaves were searched again",
        ]
        if found.resumed:
            lines[-1] += f", {found.resumed:,} of them in earlier runs"
        if found.timed_out and journal and not found.faults:
            note(resume_advice(journal))
        if found.total:
            figures["total"] = dataclasses.asdict(found.total)
            lines.append(f"The journal's cost: {describe_total(found.total)}")
        return conclude(arguments, found, figures, lines)


def conclude(
    arguments: Arguments, found: Verification, figures: dict[str, object], lines: list[str]
) -> int:
    """Print the verdict after the lines, or else with the figures. Returns the exit status."""
    faults, gaps = found.faults, found.gaps
    for fault in faults[:SHOWN]:
        note(f"{arguments.file}: {fault}")
    if faults:
        verdict = [f"FAILED: {len(faults)} wrong"]
    elif gaps:
        verdict = ["This is only a partial check:", *(f"  {gap}" for gap in gaps)]
    else:
        verdict = ["No fault found."]
    figures = {"ok": not faults, "partial": bool(gaps), **figures}
    figures |= {"leaves": found.leaves, "searched": found.searched, "faults": faults, "gaps": gaps}
    arguments.print_result(figures, *lines, *verdict)
    return 1 if faults else OUT_OF_TIME if found.timed_out else 0

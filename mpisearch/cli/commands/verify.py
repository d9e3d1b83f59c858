"""`verify`."""

from __future__ import annotations

import argparse
import dataclasses
import json
from pathlib import Path

from mpisearch.cli import options
from mpisearch.cli.terminal import StatusLine, note
from mpisearch.errors import InputError
from mpisearch.formats.prose import describe_bounds, describe_total
from mpisearch.results import Verification

SHOWN = 10  # roots, and faults


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "verify",
        run,
        "check a journal or a proof by minimax, and search its leaves again",
        "mpisearch verify 7x6.proof",
        "mpisearch verify run.journal --sample 100 --ranks 2",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a journal or a proof")
    add_sample_options(parser, None)
    options.add_output_options(parser)
    options.add_cluster_options(parser, algorithms=False)


def add_sample_options(parser: argparse.ArgumentParser, default: int | None) -> None:
    summary = f"search only so many leaves again (default: {default or 'all'})"
    parser.add_argument(
        "--sample", type=options.natural, default=default, metavar="N", help=summary
    )
    parser.add_argument("--seed", type=int, metavar="N", help="for the sample (default: random)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.seed is not None and arguments.sample is None:
        raise InputError("--seed needs --sample")
    options.check_files(arguments, inputs={"input": arguments.file})
    with options.solver_from(arguments) as solver:
        with StatusLine(quiet=arguments.quiet) as status:
            found = solver.verify(
                arguments.file, sample=arguments.sample, seed=arguments.seed, progress=status.count
            )
        figures: dict[str, object] = {
            "kind": found.kind,
            "roots": [{"position": fen, "lower": lo, "upper": up} for fen, lo, up in found.roots],
            "followed": found.followed,
        }
        size = "a proof of {:,} nodes" if found.kind == "proof" else "bounds on {:,} positions"
        lines = [
            f"{found.board}: {size.format(found.entries)}",
            *(f"  {fen}: {describe_bounds(*bounds)}" for fen, *bounds in found.roots[:SHOWN]),
            f"{found.followed:,} follow by minimax; "
            f"{found.searched:,} of {found.leaves:,} leaves were searched again",
        ]
        if found.total:
            figures["total"] = dataclasses.asdict(found.total)
            lines.append(f"The journal's cost: {describe_total(found.total)}")
        return conclude(arguments, found, figures, "\n".join(lines))


def conclude(
    arguments: argparse.Namespace, found: Verification, figures: dict[str, object], text: str
) -> int:
    """Print the verdict after the text, or else with the figures. Returns the exit status."""
    faults, gaps = found.faults, found.gaps
    for fault in faults[:SHOWN]:
        note(f"{arguments.file}: {fault}")
    if arguments.json:
        verdict = {"ok": not faults, "partial": bool(gaps)}
        figures |= {"leaves": found.leaves, "searched": found.searched}
        print(json.dumps({**verdict, **figures, "faults": faults, "gaps": gaps}), flush=True)
    elif faults:
        print(f"{text}\nFAILED: {len(faults)} wrong", flush=True)
    elif gaps:
        reasons = "".join(f"\n  {gap}" for gap in gaps)
        print(f"{text}\nThis is only a partial check:{reasons}", flush=True)
    else:
        print(f"{text}\nNo fault found.", flush=True)
    return 1 if faults else 0

"""`verify`."""

from __future__ import annotations

import argparse
import dataclasses
import json
import random
from pathlib import Path

from mpisearch.cli import options
from mpisearch.cli.terminal import StatusLine, note
from mpisearch.formats.prose import describe_bounds, describe_total
from mpisearch.games.connect import rules
from mpisearch.games.grids import write_fen
from mpisearch.runs.settings import check_distinct
from mpisearch.runs.verify import false_claims
from mpisearch.store.audit import audit
from mpisearch.store.journal import load_journal

SHOWN = 10  # roots, and faults


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "verify",
        run,
        "check a journal: rebuild its scores by minimax, and search its leaves again",
        "mpisearch verify run.journal --sample 100 --ranks 2",
    )
    parser.add_argument("file", type=Path, metavar="JOURNAL")
    add_sample_options(parser, None)
    options.add_output_options(parser)
    options.add_cluster_options(parser)


def add_sample_options(parser: argparse.ArgumentParser, default: int | None) -> None:
    summary = f"search only so many leaves again (default: {default or 'all'})"
    parser.add_argument(
        "--sample", type=options.natural, default=default, metavar="N", help=summary
    )
    parser.add_argument("--seed", type=int, metavar="N", help="for the sample (default: random)")


def run(arguments: argparse.Namespace) -> int:
    check_distinct(journal=arguments.file, trace=arguments.trace)
    contents = load_journal(arguments.file)
    found, game = audit(contents), rules(contents.board)
    leaves = list(found.leaves)
    if arguments.sample is not None:
        leaves = random.Random(arguments.seed).sample(leaves, min(arguments.sample, len(leaves)))
    roots = [
        {"position": write_fen(game, state), "lower": bounds.lower, "upper": bounds.upper}
        for state, bounds in contents.bounds.items()
        if bounds.root
    ]
    figures: dict[str, object] = {"roots": roots, "followed": found.followed}
    figures |= {"leaves": len(found.leaves), "searched": len(leaves)}
    lines = [f"{contents.board}: bounds on {len(contents.bounds):,} positions"]
    lines += [
        f"  {write_fen(game, state)}: {describe_bounds(bounds.lower, bounds.upper)}"
        for state, bounds in contents.bounds.items()
        if bounds.root
    ][:SHOWN]
    lines.append(
        f"{found.followed:,} follow by minimax; "
        f"{len(leaves):,} of {len(found.leaves):,} leaves were searched again"
    )
    figures["total"] = dataclasses.asdict(contents.cost)
    lines.append(f"The journal's cost: {describe_total(contents.cost)}")
    with options.context_from(arguments) as context:
        with StatusLine(quiet=arguments.quiet) as status:
            false = false_claims(context, contents.board, leaves, status.count)
        return conclude(arguments, found.faults + false, figures, "\n".join(lines))


def conclude(
    arguments: argparse.Namespace, faults: list[str], figures: dict[str, object], text: str
) -> int:
    for fault in faults[:SHOWN]:
        note(f"{arguments.file}: {fault}")
    if arguments.json:
        print(json.dumps({"ok": not faults, **figures, "faults": faults}), flush=True)
    else:
        print(
            f"{text}\n{f'FAILED: {len(faults)} wrong' if faults else 'No fault found.'}", flush=True
        )
    return 1 if faults else 0

"""`verify`."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import random
from pathlib import Path
from typing import NamedTuple

from mpisearch.cli import options
from mpisearch.cli.terminal import StatusLine, note
from mpisearch.errors import InputError, naming_file
from mpisearch.formats.prose import describe_bounds, describe_total
from mpisearch.games.board import Board
from mpisearch.games.connect import Stones, rules
from mpisearch.games.grids import write_fen
from mpisearch.results import TotalCost
from mpisearch.runs.verify import false_claims
from mpisearch.store.audit import Audit, audit, journal_gaps
from mpisearch.store.entries import FORMAT as JOURNAL_FORMAT
from mpisearch.store.entries import read_journal
from mpisearch.store.proof import Proof, read_proof
from mpisearch.store.proof_audit import audit_proof

SHOWN = 10  # roots, and faults


class Subject(NamedTuple):
    """A file, with all that can be checked of it without a search."""

    kind: str
    board: Board
    size: str
    roots: list[tuple[Stones, int, int]]
    audit: Audit
    gaps: list[str]
    cost: TotalCost | None = None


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
    subject = _read(arguments.file)
    options.check_files(arguments, inputs={subject.kind: arguments.file})
    found, game = subject.audit, rules(subject.board)
    leaves = list(found.leaves)
    if arguments.sample is not None:
        leaves = random.Random(arguments.seed).sample(leaves, min(arguments.sample, len(leaves)))
    roots = [(write_fen(game, state), lower, upper) for state, lower, upper in subject.roots]
    figures: dict[str, object] = {
        "kind": subject.kind,
        "roots": [{"position": fen, "lower": lower, "upper": upper} for fen, lower, upper in roots],
        "followed": found.followed,
        "leaves": len(found.leaves),
        "searched": len(leaves),
    }
    lines = [
        f"{subject.board}: {subject.size}",
        *(f"  {fen}: {describe_bounds(lower, upper)}" for fen, lower, upper in roots[:SHOWN]),
        f"{found.followed:,} follow by minimax; "
        f"{len(leaves):,} of {len(found.leaves):,} leaves were searched again",
    ]
    if subject.cost:
        figures["total"] = dataclasses.asdict(subject.cost)
        lines.append(f"The journal's cost: {describe_total(subject.cost)}")
    gaps = sampling_gaps(len(leaves), len(found.leaves)) + subject.gaps
    with options.context_from(arguments) as context:
        with StatusLine(quiet=arguments.quiet) as status:
            false = false_claims(context, subject.board, leaves, status.count, subject.kind)
        return conclude(arguments, found.faults + false, gaps, figures, "\n".join(lines))


def _read(path: Path) -> Subject:
    with naming_file("read", path), path.open("rb") as file:  # only once, since it may be a pipe
        head = file.peek()
        if head.decode(json.detect_encoding(head), "ignore").lstrip().startswith("{"):
            return _proof_subject(read_proof(file.read(), path))
        if JOURNAL_FORMAT.encode() not in head:
            raise InputError(f"{path} is not a journal or a proof")
        contents = read_journal(file, path)
    roots = [(state, *known[:2]) for state, known in contents.bounds.items() if known.root]
    size = f"bounds on {len(contents.bounds):,} positions"
    found, gaps = audit(contents), journal_gaps(contents)
    return Subject("journal", contents.board, size, roots, found, gaps, contents.cost)


def _proof_subject(proof: Proof) -> Subject:
    game, roots = rules(proof.board), []
    with contextlib.suppress(InputError):  # the audit reports it
        least, most = game.possible_scores(state := game.parse(proof.position))
        lower = least if proof.lower is None else proof.lower
        roots.append((state, lower, most if proof.upper is None else proof.upper))
    size = f"a proof of {len(proof.nodes):,} nodes"
    return Subject("proof", proof.board, size, roots, audit_proof(proof), [])


def sampling_gaps(searched: int, leaves: int) -> list[str]:
    return [f"{leaves - searched:,} of {leaves:,} leaves were not searched"] * (searched < leaves)


def conclude(
    arguments: argparse.Namespace,
    faults: list[str],
    gaps: list[str],
    figures: dict[str, object],
    text: str,
) -> int:
    """`gaps` say what the check leaves open."""
    for fault in faults[:SHOWN]:
        note(f"{arguments.file}: {fault}")
    if arguments.json:
        verdict = {"ok": not faults, "partial": bool(gaps)}
        print(json.dumps({**verdict, **figures, "faults": faults, "gaps": gaps}), flush=True)
    elif faults:
        print(f"{text}\nFAILED: {len(faults)} wrong", flush=True)
    elif gaps:
        reasons = "".join(f"\n  {gap}" for gap in gaps)
        print(f"{text}\nThis is only a partial check:{reasons}", flush=True)
    else:
        print(f"{text}\nNo fault found.", flush=True)
    return 1 if faults else 0

"""Checking a journal or a proof: by minimax, and then by searching its leaves on a new table."""

from __future__ import annotations

import contextlib
import json
import random
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from mpisearch.analysis.context import Context
from mpisearch.cluster.run import Cost, Run
from mpisearch.errors import InputError, naming_file
from mpisearch.games.board import Board
from mpisearch.games.connect import Stones, rules
from mpisearch.positions.grids import write_fen
from mpisearch.results import TotalCost, Verification
from mpisearch.schedule.queries import Query, Test
from mpisearch.store.audit import Audit, Claim, audit, audit_proof, journal_gaps
from mpisearch.store.entries import FORMAT as JOURNAL_FORMAT
from mpisearch.store.entries import read_journal
from mpisearch.store.proof import Proof, read_proof


class Subject(NamedTuple):
    """A file, with all that can be checked of it without a search."""

    kind: str
    board: Board
    entries: int
    roots: list[tuple[Stones, int, int]]
    audit: Audit
    gaps: list[str]
    cost: TotalCost | None = None


def verify(
    context: Context,
    path: Path,
    sample: int | None,
    chooser: random.Random,
    on_count: Callable[[int, int], None],
) -> Verification:
    """Check the file. With `sample`, only so many of its leaves are searched."""
    subject = _read(path)
    found, game = subject.audit, rules(subject.board)
    leaves = list(found.leaves)
    if sample is not None:
        leaves = chooser.sample(leaves, min(sample, len(leaves)))
    false = _false_claims(context, subject.board, leaves, on_count, subject.kind)
    return Verification(
        kind=subject.kind,
        board=subject.board,
        entries=subject.entries,
        roots=tuple(
            (write_fen(game, state), lower, upper) for state, lower, upper in subject.roots
        ),
        followed=found.followed,
        leaves=len(found.leaves),
        searched=len(leaves),
        faults=(*found.faults, *false),
        gaps=(*sampling_gaps(len(leaves), len(found.leaves)), *subject.gaps),
        total=subject.cost,
    )


def sampling_gaps(searched: int, leaves: int) -> list[str]:
    return [f"{leaves - searched:,} of {leaves:,} leaves were not searched"] * (searched < leaves)


def _read(path: Path) -> Subject:
    with naming_file("read", path), path.open("rb") as file:  # only once, since it may be a pipe
        head = file.peek()
        if head.decode(json.detect_encoding(head), "ignore").lstrip().startswith("{"):
            return _proof_subject(read_proof(file.read(), path))
        if JOURNAL_FORMAT.encode() not in head:
            raise InputError(f"{path} is not a journal or a proof")
        contents = read_journal(file, path)
    roots = [(state, *known[:2]) for state, known in contents.bounds.items() if known.root]
    found, gaps = audit(contents), journal_gaps(contents)
    return Subject(
        "journal", contents.board, len(contents.bounds), roots, found, gaps, contents.cost
    )


def _proof_subject(proof: Proof) -> Subject:
    game, roots = rules(proof.board), []
    with contextlib.suppress(InputError):  # the audit reports it
        least, most = game.possible_scores(state := game.parse(proof.position))
        lower = least if proof.lower is None else proof.lower
        roots.append((state, lower, most if proof.upper is None else proof.upper))
    return Subject("proof", proof.board, len(proof.nodes), roots, audit_proof(proof), [])


def _false_claims(
    context: Context,
    board: Board,
    claims: Iterable[Claim],
    on_count: Callable[[int, int], None],
    source: str,
) -> list[str]:
    """Search the claims, and describe the false ones. `source` is the kind of their file."""
    pool = context.pool
    context.require_default_algorithm("checks")
    game, faults = rules(board), []
    # Late positions go first, since their results shorten the searches of earlier ones.
    waiting = sorted(claims, key=lambda claim: game.count_empty(claim.state), reverse=True)
    total = len(waiting)

    def check_in_turn() -> Query[None]:
        while waiting:
            state, score, at_least = waiting.pop()
            target = score if at_least else score + 1
            if (bound := game.final_score(state)) is None:
                bound = yield Test(state, max(-game.size, min(target, game.size)))
            if (bound >= target) != at_least:
                claimed, found = ("least", "most") if at_least else ("most", "least")
                faults.append(
                    f"the {source} needs {write_fen(game, state)} to score at {claimed} {score}, "
                    f"but it scores at {found} {bound}"
                )

    policy = context.new_policy()
    for _ in range(2 * len(pool.workers)):
        policy.ask(check_in_turn())
    with pool.drive(Run(context.cold_engine(board), policy, Cost(pool.workers))) as turns:
        for _ in turns:
            on_count(total - len(waiting), total)
    return faults

"""Rebuilding a journal's bounds by plain minimax. It shares no code with the scheduler.

Every recorded bound either follows from bounds one move further on, or rests on a claim that must
be searched again. Positions only ever gain stones, so no bound can support itself.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from mpisearch.games.connect import Stones, rules
from mpisearch.games.grids import write_fen
from mpisearch.store.entries import Contents


class Claim(NamedTuple):
    state: Stones
    score: int
    at_least: bool  # or else at most


@dataclass
class Audit:
    followed: int = 0  # bounds that follow from others
    leaves: dict[Claim, None] = field(default_factory=dict)  # an ordered set
    faults: list[str] = field(default_factory=list)


def journal_gaps(contents: Contents) -> list[str]:
    """Why a journal whose every bound holds may still not prove what its run was asked."""
    game = rules(contents.board)

    def is_answered(state: Stones, lower: int, upper: int) -> bool:
        # A weak solve ends with one bound untouched. An exact one tests that bound first.
        least, most = game.possible_scores(state)
        return lower == upper or (lower > 0 and upper >= most) or (upper < 0 and lower <= least)

    roots = [
        is_answered(state, *known[:2]) for state, known in contents.bounds.items() if known.root
    ]
    gaps = []
    if not all(roots):
        gaps.append(
            f"the journal is unfinished, with {sum(roots):,} of {len(roots):,} positions solved"
        )
    if contents.checkpoint:
        gaps.append("a batch's answers are not in its journal; `batch --check` checks them")
    elif not roots:
        gaps.append("the journal names no position that was asked for")
    return gaps


def audit(contents: Contents) -> Audit:
    game, result = rules(contents.board), Audit(faults=list(contents.clashes))

    def known(state: Stones) -> tuple[int, int]:
        least, most = game.possible_scores(state)
        bounds = contents.bounds.get(game.canonical(state))
        return (max(least, bounds.lower), min(most, bounds.upper)) if bounds else (least, most)

    for state in contents.bounds:
        if game.final_score(state) is not None:
            continue
        (lower, upper), (least, most) = known(state), game.possible_scores(state)
        replies = {
            child: known(child) for child in (game.play(state, m) for m in game.moves(state))
        }
        best_lower = max(-reply_upper for _, reply_upper in replies.values())
        best_upper = max(-reply_lower for reply_lower, _ in replies.values())
        if lower > best_upper or upper < best_lower:
            result.faults.append(
                f"{write_fen(game, state)} is recorded from {lower} to {upper}, "
                f"but its moves give from {best_lower} to {best_upper}"
            )
            continue
        if lower > best_lower:
            result.leaves[Claim(state, lower, at_least=True)] = None
        elif lower > least:
            result.followed += 1
        unproven = [child for child, (reply_lower, _) in replies.items() if -reply_lower > upper]
        if len(unproven) == len(replies):
            result.leaves[Claim(state, upper, at_least=False)] = None
        elif upper < most:
            result.followed += 1
            for child in unproven:
                result.leaves[Claim(game.canonical(child), -upper, at_least=True)] = None
    return result

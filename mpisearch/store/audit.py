"""Checking a journal or a proof by the rules alone. It shares no code with the scheduler.

Every bound either follows by minimax from bounds one move further on, or rests on a claim that must
be searched again. Positions only ever gain stones, so no bound can support itself.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.rules.connect import ConnectK, Stones, rules
from mpisearch.store.entries import Contents
from mpisearch.store.proof import Proof, ProofNode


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
    game = contents.game

    def is_answered(state: Stones, lower: int, upper: int) -> bool:
        # A weak solve ends with one bound untouched. An exact one tests that bound first.
        least, most = game.possible_scores(state)
        return lower == upper or (lower > 0 and upper >= most) or (upper < 0 and lower <= least)

    roots = [is_answered(s, *known[:2]) for s, known in contents.bounds.items() if known.root]
    solved = f"{sum(roots):,} of {len(roots):,} positions solved"
    gaps = [] if all(roots) else [f"the journal is unfinished, with {solved}"]
    if contents.checkpoint and not contents.checkpoint.is_of_check:
        gaps.append("a batch's answers are not in its journal; `batch --check` checks them")
    elif not roots:
        gaps.append("the journal names no position that was asked for")
    return gaps


def audit(contents: Contents) -> Audit:
    game, result = contents.game, Audit(faults=list(contents.clashes))
    known = contents.known

    for state in contents.bounds:
        if game.final_score(state) is not None:
            continue
        (lower, upper), (least, most) = known(state), game.possible_scores(state)
        children = (game.play(state, move) for move in game.moves(state))
        replies = {child: known(child) for child in children}
        best_lower = max(-reply_upper for _, reply_upper in replies.values())
        best_upper = max(-reply_lower for reply_lower, _ in replies.values())
        if lower > best_upper or upper < best_lower:
            result.faults.append(
                f"{game.write_state(state)} is recorded from {lower} to {upper}, "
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


def audit_proof(proof: Proof) -> Audit:
    game, result = rules(proof.board), Audit()
    states: dict[int, Stones] = {}
    for number, node in proof.nodes.items():
        try:
            states[number] = game.parse(node.position)
        except InputError as error:
            result.faults.append(f"node {number} has an illegal position: {error}")
    if result.faults:
        return result
    if fault := _root_fault(game, proof, states):
        result.faults.append(fault)
    used = {*proof.roots}.union(*((node.moves or {}).values() for node in proof.nodes.values()))
    for number, node in proof.nodes.items():
        state = states[number]
        if fault := _node_fault(game, proof, states, number):
            result.faults.append(f"node {number} ({node.position}) {fault}")
        elif number not in used:
            result.faults.append(f"node {number} ({node.position}) is not reached by any move")
        elif node.moves is None and game.final_score(state) is None:
            result.leaves[Claim(state, node.score, node.at_least)] = None
        else:
            result.followed += 1
    return result


def _root_fault(game: ConnectK, proof: Proof, states: dict[int, Stones]) -> str | None:
    try:
        start = game.parse(proof.position)
    except InputError as error:
        return f"the position is illegal: {error}"
    if not proof.roots or any(states.get(root) != start for root in proof.roots):
        return f"there must be roots, each a node at the position {proof.position}"
    sides = (True, proof.lower), (False, proof.upper)
    claimed = {(at_least, score) for at_least, score in sides if score is not None}
    if claimed != {(proof.nodes[root].at_least, proof.nodes[root].score) for root in proof.roots}:
        return "the bounds of the roots are not those that the proof claims"
    return None


def _node_fault(game: ConnectK, proof: Proof, states: dict[int, Stones], number: int) -> str | None:
    node, state = proof.nodes[number], states[number]
    if (final := game.final_score(state)) is not None:
        if node.moves is not None:
            return "has moves, but the game is over"
        holds = final >= node.score if node.at_least else final <= node.score
        return None if holds else f"is a finished game that scores {final}"
    if node.moves is None:
        return None
    legal = set(game.moves(state))
    if illegal := node.moves.keys() - legal:
        return f"has the illegal move {min(illegal)}"
    if node.at_least and len(node.moves) != 1:
        return "must have exactly one move"
    if not node.at_least and (missing := legal - node.moves.keys()):
        return f"lacks the reply {min(missing)}"
    for move, child in node.moves.items():
        after = game.play(state, move)
        if states.get(child) != after and states.get(child) != game.mirror(after):
            return f"has a move {move} that does not lead to node {child}"
        if not _supports(proof.nodes[child], node):
            return f"needs a stronger bound at node {child}"
    return None


def _supports(child: ProofNode, node: ProofNode) -> bool:
    enough = -child.score >= node.score if node.at_least else -child.score <= node.score
    return enough and child.at_least != node.at_least

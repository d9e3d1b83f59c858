"""Checking a proof's graph by the rules alone. What is left to search is its leaves.

Each move must lead to the position with that stone added, so no bound can support itself.
"""

from __future__ import annotations

from mpisearch.errors import InputError
from mpisearch.games.connect import ConnectK, Stones, rules
from mpisearch.store.audit import Audit, Claim
from mpisearch.store.proof import Proof, ProofNode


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

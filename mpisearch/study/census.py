"""The complete tree of a small game, labelled by backward induction."""

from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.rules.game import Moves, State, final_outcome
from mpisearch.rules.horizon import MAX_PLIES

MAX_POSITIONS = 1_000_000


class Subtree(NamedTuple):
    """From the side of the player to move at its root."""

    score: int  # 1, 0 or -1
    nodes: int
    wins: int  # games, that is leaves
    draws: int
    losses: int


def label_tree(game: Moves, root: State) -> dict[State, Subtree]:
    """Label every position that can be reached. Equal subtrees are worked out once."""
    labels: dict[State, Subtree] = {}

    def label(state: State, ply: int) -> Subtree:
        if state in labels:
            return labels[state]
        if len(labels) >= MAX_POSITIONS or ply > MAX_PLIES:
            raise InputError(
                f"the tree is too large: the limits are {MAX_POSITIONS:,} positions "
                f"and {MAX_PLIES} moves"
            )
        if (final := final_outcome(game, state)) is not None:
            score, nodes = final, 1
            wins, draws, losses = int(final > 0), int(final == 0), int(final < 0)
        else:
            score, nodes, wins, draws, losses = -1, 1, 0, 0, 0
            for move in game.moves(state):
                child = label(game.play(state, move), ply + 1)
                score, nodes = max(score, -child.score), nodes + child.nodes
                wins, draws, losses = wins + child.losses, draws + child.draws, losses + child.wins
        labels[state] = Subtree(score, nodes, wins, draws, losses)
        return labels[state]

    label(root, 0)
    return labels

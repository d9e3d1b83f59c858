"""Guessing how far a test has come, from the shape of the top tree.

A node's work is shared among its moves. A later move gets less, since the table holds more by
then, and far less if an earlier one is likely to cut. A settled move's share is done.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mpisearch.games.game import State
from mpisearch.schedule.toptree import Node

LATER_MOVE_COST = 0.8  # of the move before it; fitted to openings on 7x6, 8x5 and 6x8
LEAST_SHARE = 0.003  # of the test. A smaller side branch is not worth the master's time


class Headway(NamedTuple):
    """How far a test has come."""

    share: float  # of its work that is done: a guess
    open_moves: Sequence[State] | None  # where its unsettled moves lead; None until it is split


UNKNOWN = Headway(0.0, None)


def headway_of(root: Node, below: Mapping[int, Headway]) -> Headway:
    """`below` is what leaders say of the jobs that they hold."""
    if root.stale:
        root.refresh()
    if not root.children:
        return _of_leaf(root, below)
    open_keys = {child.key for child in root.children}
    open_moves = [state for key, state, _, _ in root.moves if key in open_keys]
    return Headway(_share_done(root, 1.0, below), open_moves)


def _of_leaf(node: Node, below: Mapping[int, Headway]) -> Headway:
    return UNKNOWN if node.job_id is None else below.get(node.job_id, UNKNOWN)


def _share_done(node: Node, share_of_test: float, below: Mapping[int, Headway]) -> float:
    if not node.children:
        return _of_leaf(node, below).share
    children = {child.key: child for child in node.children}
    done = sum(LATER_MOVE_COST**place for place in range(node.moves[0][2]))
    needed, seen, unsettled = 1.0, set(), []
    for key, _, place, glance in node.moves:
        if glance is None and key not in seen:
            seen.add(key)
            cost = LATER_MOVE_COST**place * needed
            if child := children.get(key):
                unsettled.append((child, cost))
                needed *= child.chance
            else:
                done += cost
    whole = done + sum(cost for _, cost in unsettled)
    for child, cost in unsettled if whole else ():
        share = share_of_test * cost / whole
        if share >= LEAST_SHARE or child is node.children[0]:
            done += cost * _share_done(child, share, below)
    return done / whole if whole else 0.0

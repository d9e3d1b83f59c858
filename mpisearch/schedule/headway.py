"""Guessing how far a test has come, from the shape of the top tree.

A node's work is shared among its moves. A later move gets less, since the table holds more by
then, and far less if an earlier one is likely to cut. A settled move's share is done.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping

from mpisearch.contracts import Headway
from mpisearch.schedule.toptree import Node

LATER_MOVE_COST = 0.8  # of the move before it; fitted to openings on 7x6, 8x5 and 6x8
LEAST_SHARE = 0.003  # of the test. A smaller side branch is not worth the master's time
# The pace leaves out the start of a test, where a journal or the table settles much at no cost.
SKIPPED_START = 0.25
LEAST_SECONDS, LEAST_GROWTH = 0.5, 1.1  # less to go by gives wild guesses
SAMPLE_STEP = 1.02  # so that a test of months keeps only a hundred samples or so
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


class Pace:
    """How fast one test's share grows."""

    def __init__(self, start: float) -> None:
        self._start = start
        self._samples: deque[tuple[float, float]] = deque()  # seconds since the start, and share

    def seconds_left(self, now: float, share: float) -> float | None:
        """Takes a sample. None while there is too little to go by."""
        seconds, samples = now - self._start, self._samples
        if not samples or seconds > samples[-1][0] * SAMPLE_STEP:
            samples.append((seconds, share))
        while len(samples) > 1 and samples[1][0] <= seconds * SKIPPED_START:
            samples.popleft()
        then, share_then = samples[0]
        if seconds - then < LEAST_SECONDS or share <= share_then * LEAST_GROWTH:
            return None
        return (1 - share) * (seconds - then) / (share - share_then)

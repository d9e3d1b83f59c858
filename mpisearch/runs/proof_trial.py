"""A worker's part in a proof: is a position cheap enough for a leaf, and if not, what to play?"""

from __future__ import annotations

from typing import NamedTuple

from mpisearch.contracts import Searcher, Unfinished
from mpisearch.games.connect import Stones

COLD_TABLE_BYTES = 8 << 20  # each worker has one beside `--memory`, so it is small
GLANCE_SHARES = 4096, 256, 16  # each move gets one part in so many of a leaf's nodes


class Verdict(NamedTuple):
    bound: int | None = None  # if the cold search came to an end
    candidates: tuple[Stones, ...] = ()  # or else the children that may serve, likeliest first
    proven: bool = False  # whether the first of them is known to


class LeafTrial(NamedTuple):
    """Of a position whose mover should score at least `target`, and cannot win at once."""

    state: Stones
    target: int
    leaf_nodes: int

    def run(self, searcher: Searcher) -> Verdict | Unfinished:
        # The solve's table, a book or a journal would make any position look cheap.
        with searcher.cold(COLD_TABLE_BYTES) as cold:
            if (bound := cold.test(self.state, self.target, self.leaf_nodes)) is not None:
                return Verdict(bound)
            if cold.nodes < self.leaf_nodes:
                return Unfinished()
            _, unsettled = cold.trail(self.state)[0]
        children = [state for _, state, _, _ in unsettled]
        # The warm table most likely holds the move that the solve found. Short looks at all moves
        # find it without refuting those before it.
        for share in GLANCE_SHARES:
            budget, start = self.leaf_nodes // share, searcher.nodes
            bounds = {child: searcher.test(child, 1 - self.target, budget) for child in children}
            known = {child: bound for child, bound in bounds.items() if bound is not None}
            children = [child for child in children if child not in known]
            if known and min(known.values()) <= -self.target:
                return Verdict(None, (min(known, key=known.__getitem__),), proven=True)
            if searcher.nodes - start < budget * len(children):
                return Unfinished()  # a test ended before its budget did, so the job was stopped
        return Verdict(None, tuple(children))

"""Watching the present test of a solve."""

from __future__ import annotations

from mpisearch.cluster.run import Run
from mpisearch.games.connect import ConnectK, Stones
from mpisearch.results import PresentTest
from mpisearch.schedule.headway import headway_of
from mpisearch.schedule.speculative import Speculative
from mpisearch.schedule.toptree import Node

LOOK_SECONDS = 0.1


class TestWatch:
    """The master's thread calls `look`, since it owns the top tree. Any thread may read `test`."""

    def __init__(self, run: Run, policy: Speculative, game: ConnectK, state: Stones) -> None:
        self._run, self._policy, self._game, self._state = run, policy, game, state
        self._moves = {game.play(state, move): move for move in sorted(game.moves(state))}
        self._root: Node | None = None
        self._next_look = 0.0
        self.test: PresentTest | None = None

    def look(self) -> None:
        root, now = self._policy.oldest_root, self._run.cost.seconds
        if root is not self._root:
            self._root, self.test = root, None
        if root is not None and now >= self._next_look:
            self._next_look = now + LOOK_SECONDS
            self.test = self._describe(root)

    def _describe(self, root: Node) -> PresentTest | None:
        move = self._moves.get(root.state)
        if move is None and root.state != self._state:
            return None  # it is further down the line of best play
        below = {job: each for group in self._run.headway.values() for job, each in group.items()}
        share, open_moves = headway_of(root, below)
        short: list[int] = []
        if move is None and open_moves is not None:
            unsettled = set(map(self._game.canonical, open_moves))
            short += (m for s, m in self._moves.items() if self._game.canonical(s) not in unsettled)
        return PresentTest(
            move=move,
            target=root.target if move is None else 1 - root.target,
            short_moves=tuple(short),
            share_done=share,
        )

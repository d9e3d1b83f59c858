"""The query behind `best`: iterative deepening, with a move ready at every moment."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from mpisearch.contracts import Steps
from mpisearch.rules.game import Move, State
from mpisearch.rules.horizon import FEARFUL, HOPEFUL, OWN, WIN, DepthState, Horizon
from mpisearch.schedule.queries import Interval, Method, first_interval


class IterativeDeepening:
    """Holds the result of the deepest finished search, or at first of a look two plies ahead."""

    def __init__(self, game: Horizon, state: State, evaluation: str) -> None:
        self._game, self._state, self._evaluation = game, state, evaluation
        self._values = [0, 0]  # by the parity of the depth, which sways them
        self.depth = self.value = 0
        self.proven = False
        self.move: Move = None
        self._safe_moves: list[Move] = []  # that do not lose to the next reply
        if (final := game.final_score(self.root(0))) is not None:
            self.value, self.proven = final, True
            return
        root = self.root(2)
        glances = {move: self._glance(game.play(root, move)) for move in game.moves(root)}
        self._safe_moves = [move for move, glance in glances.items() if glance >= 0]
        self.move = max(glances, key=glances.__getitem__)

    def root(self, depth: int) -> DepthState:
        return DepthState(self._state, depth, self._evaluation)

    def _glance(self, child: DepthState) -> int:
        """Above 0 if the move to `child` wins, and below 0 if it loses to the next reply."""
        if (final := self._game.final_score(child)) is not None:
            return -final
        ends = (self._game.final_score(self._game.play(child, m)) for m in self._game.moves(child))
        return min(0, *(end or 0 for end in ends))

    def deepen(
        self, method: Method, depths: Iterable[int], on_depth: Callable[[], None], seek_draws: bool
    ) -> Steps[None]:
        for depth in depths:
            if self.proven:
                return
            root = self.root(depth)
            bounds = first_interval(self._game, root, weak=False)
            value = yield from method.score(root, bounds, self._values[depth % 2])
            move = yield from method.best_move(root, value)
            proven = abs(value) >= WIN or depth == self._game.longest_game(self._state)
            if self._evaluation == OWN and abs(value) < WIN:
                hopeful = seek_draws and not value
                drawing = (yield from self._find_sure_draw(method, depth)) if hopeful else None
                proven, move = (True, drawing[0]) if drawing else (False, move)
            # A search of one ply cannot see a winning reply, so it must not replace a safe move.
            if depth > 1 or move in self._safe_moves or not self._safe_moves:
                self.move = move
            self.depth, self.value, self.proven = depth, value, proven
            self._values[depth % 2] = value
            on_depth()

    def _find_sure_draw(self, method: Method, depth: int) -> Steps[list[Move]]:
        """A list of one move that is proven to draw, or else an empty one.

        A game of unknown length is a draw if it scores 0 whichever side the horizon favours.
        """
        against, towards = (HOPEFUL, FEARFUL) if depth % 2 else (FEARFUL, HOPEFUL)
        for evaluation in against, towards:
            root = DepthState(self._state, depth, evaluation)
            if (yield from method.score(root, Interval(-1, 1))):
                return []
        return [(yield from method.best_move(DepthState(self._state, depth, against), 0))]

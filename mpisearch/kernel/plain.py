"""The searches for any `Game`, in plain Python."""

import statistics
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from mpisearch.contracts import SHORT_TRAIL, UNBOUNDED, Child, Proven, Search, Searcher, Split, Stop
from mpisearch.rules.game import Game, Move, State, final_outcome
from mpisearch.rules.horizon import LARGEST_GUESS, MAX_PLIES, NEVER, WIN, DepthState, GameHorizon

ENTRY_BYTES = 400  # a guess at a state, its bounds and their place in a dict
NODE_COST = 50  # in the compiled nodes that budgets count
POLL_SECONDS = 0.002
MOST_REMEMBERED_MOVES = 100_000

# An entry has a lower and an upper bound, and the nodes that they cost.
Table: TypeAlias = dict[State, tuple[int, int, int]]
UNKNOWN = -UNBOUNDED, UNBOUNDED, 0
FINAL_SCORES = {1: WIN, 0: 0, -1: -WIN}


class _Stopped(Exception):
    pass


def _shifted(score: int, plies: int) -> int:
    """A win or a loss, had it come so many plies sooner. It stays beyond every guess."""
    if score > LARGEST_GUESS:
        return max(score + plies, LARGEST_GUESS + 1)
    return min(score - plies, -LARGEST_GUESS - 1) if score < -LARGEST_GUESS else score


class PlainSearcher(Searcher):
    """Python objects cannot live in shared memory, so each worker has a table of its own.

    Inside the search and the table, a score counts from its own state: a win with the next move is
    WIN - 1. So without an evaluation, an entry holds at every depth.
    """

    def __init__(self, game: Game, table_bytes: int, interrupted: Stop) -> None:
        self._rules, self._game, self._interrupted = game, GameHorizon(game), interrupted
        self._capacity = max(table_bytes // ENTRY_BYTES, 2)
        exact: Table = {}
        # By evaluation, and then by depth.
        self._tables = defaultdict[str, defaultdict[int, Table]](lambda: defaultdict(dict))
        self._tables[NEVER] = defaultdict(lambda: exact)
        self._evaluation = NEVER
        # The history heuristic, for each side: the nodes that each move has wasted, less its gains.
        self._history = defaultdict[Move, int](int), defaultdict[Move, int](int)
        self._nodes = self._node_limit = self._next_check = self._next_count = 0
        self._next_poll = 0.0
        self._trail: list[tuple[int, Split]] = []  # from the bottom up, each with its nodes

    @property
    def nodes(self) -> int:
        return self._nodes

    def _check(self) -> None:
        """Stop the search if that is due, and keep the tables within their size."""
        if self._nodes > self._node_limit:
            raise _Stopped
        if (now := time.monotonic()) > self._next_poll:
            self._next_poll = now + POLL_SECONDS
            if self._interrupted():
                raise _Stopped
        if self._nodes > self._next_count:
            self._next_count = self._nodes + self._make_room()  # a node adds one entry at most
        self._next_check = min(self._node_limit, self._next_count)

    def _make_room(self) -> int:
        """Drop the cheaper half of the entries if the tables are nearly full. Returns the room."""
        tables = {id(table): table for each in self._tables.values() for table in each.values()}
        if sum(map(len, tables.values())) > 0.9 * self._capacity:
            costs = (entry[2] for table in tables.values() for entry in table.values())
            median = statistics.median(costs)
            for table in tables.values():
                kept = {state: entry for state, entry in table.items() if entry[2] > median}
                table.clear()
                table.update(kept)
        for history in self._history:
            if len(history) > MOST_REMEMBERED_MOVES:
                history.clear()
        return self._capacity - sum(map(len, tables.values()))

    def test(self, state: DepthState, target: int, budget: int) -> int | None:
        self._node_limit, self._trail = self._nodes + max(budget // NODE_COST, 1), []
        self._next_check, (own, depth, self._evaluation) = 0, state
        tables, target = self._tables[self._evaluation], _shifted(target, -depth)
        try:
            return _shifted(self._test(tables, own, depth, target), depth)
        except _Stopped:
            return None

    def _test(self, tables: Mapping[int, Table], state: State, depth: int, target: int) -> int:
        """It is one function, since a call costs as much as a game's own work on a move."""
        self._nodes = start = self._nodes + 1
        if not depth:
            return self._game.evaluate(DepthState(state, 0, self._evaluation))
        if not 1 - WIN < target < WIN:
            return WIN - 1 if target > 0 else 1 - WIN
        table, below = tables[depth], tables[depth - 1]
        lower, upper, cost = table.get(state, UNKNOWN)
        if not lower < target <= upper:
            return lower if target <= lower else upper
        if start > self._next_check or time.monotonic() > self._next_poll:
            self._check()

        # The target is reached if the opponent, after some move, falls short of this one.
        reply_target = 1 - target - (target > LARGEST_GUESS) + (target < -LARGEST_GUESS)
        rules, least, unsettled = self._rules, UNBOUNDED, []
        # First the moves that need no search: those that lead to an entry, or end the game.
        for move in rules.moves(state):
            child = rules.play(state, move)
            if entry := below.get(child):
                if (reply := entry[0]) < reply_target and (reply := entry[1]) >= reply_target:
                    unsettled.append((move, child))
                    continue
            elif (final := rules.final_score(child)) is None:
                unsettled.append((move, child))
                continue
            else:
                if final not in (1, 0, -1):
                    final_outcome(rules, child)  # raises
                reply = FINAL_SCORES[final]
            if reply < least and (least := reply) < reply_target:
                break
        else:
            if not unsettled and least == UNBOUNDED:
                self._game.moves(DepthState(state, depth, NEVER))  # raises, since there are none
            # The root keeps its order, since the first of its best moves is wanted anyway. So do
            # moves that waste more than they gain, since a steady order meets more transpositions.
            history: Any = self._history[depth % 2] if depth < MAX_PLIES else None
            try:
                if history is not None:
                    unsettled.sort(key=lambda pair: net if (net := history[pair[0]]) < 0 else 0)
            except TypeError:  # moves need not be hashable
                history = None
            counts = []  # of nodes, before each move
            for place, (move, child) in enumerate(unsettled):
                counts.append(self._nodes)
                try:
                    reply = self._test(tables, child, depth - 1, reply_target)
                except _Stopped:
                    self._add_split(unsettled, place, depth - 1, least, self._nodes - start)
                    raise
                if reply < least and (least := reply) < reply_target:
                    if history is not None:
                        history[move] -= (self._nodes - start + 1) // 3
                        for failed in range(place):
                            history[unsettled[failed][0]] += counts[failed + 1] - counts[failed]
                    break

        best = -least + (least > LARGEST_GUESS) - (least < -LARGEST_GUESS)
        cost += self._nodes - start
        table[state] = (best, upper, cost) if best >= target else (lower, best, cost)
        return best

    def _add_split(
        self, unsettled: list[tuple[Move, State]], done: int, depth: int, least: int, nodes: int
    ) -> None:
        states = (DepthState(child, depth, self._evaluation) for _, child in unsettled[done:])
        children: list[Child] = [(s, s, place, None) for place, s in enumerate(states, done)]
        self._trail.append((nodes, (max(-_shifted(least, depth), -UNBOUNDED), children)))

    def trail(self, state: DepthState, parts: float = SHORT_TRAIL) -> list[Split]:
        least = self._trail[-1][0] / parts if self._trail else 0
        return [split for nodes, split in reversed(self._trail) if nodes >= least]

    def learn(self, proven: Sequence[Proven], entries: Sequence[bytes]) -> None:
        for (state, depth, evaluation), lower, upper, nodes in proven:
            table = self._tables[evaluation][depth]
            old_lower, old_upper, cost = table.get(state, UNKNOWN)
            lower, upper = _shifted(lower, -depth), _shifted(upper, -depth)
            table[state] = max(lower, old_lower), min(upper, old_upper), max(nodes, cost)

    def negamax(self, search: Search) -> tuple[int, Move] | None:
        self._node_limit = UNBOUNDED
        try:
            return self._negamax(search, search.state, search.alpha, search.beta)
        except _Stopped:
            return None

    def _negamax(
        self, search: Search, state: DepthState, alpha: int, beta: int
    ) -> tuple[int, Move]:
        self._nodes += 1
        if (final := self._game.final_score(state)) is not None:
            return max(-search.limit, min(final, search.limit)), None
        if not state.depth:
            return self._game.evaluate(state), None
        self._check()
        best, best_move = -UNBOUNDED, None
        for move in self._game.moves(state):
            child = self._game.play(state, move)
            value = -self._negamax(search, child, -beta, -max(alpha, best))[0]
            if value > best:
                best, best_move = value, move
            if search.prune and best >= beta:
                break
        return best, best_move

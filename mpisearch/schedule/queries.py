"""Queries about a position: its score, a best move, and best play. Each is a series of tests.

A query is a generator. It yields a null-window test and is sent the bound that the test proved, as
`Searcher.test` defines it. So one query can run on a single worker, or over all of them. Stepping
from each bound to the next is MTD(f).
"""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from mpisearch.contracts import UNBOUNDED, MasterPolicy, Searcher, Steps, T
from mpisearch.rules.game import Move, Rules, State
from mpisearch.rules.horizon import FEARFUL, HOPEFUL, OWN, WIN, DepthState, Horizon


class Test(NamedTuple):
    state: State
    target: int
    later_targets: tuple[int, ...] = ()  # of the same state. Spare workers may begin them early


Query: TypeAlias = Generator[Test, int, T]
Known: TypeAlias = Callable[[State], int | None]  # a book: the score of a position, if it has it


def answer_alone(query: Query[T], searcher: Searcher, budget: int) -> T | None:
    """Answer a query on one searcher. None if it takes more than `budget` nodes."""
    limit = searcher.nodes + budget
    try:
        state, target, _ = next(query)
        while (bound := searcher.test(state, target, limit - searcher.nodes)) is not None:
            state, target, _ = query.send(bound)
    except StopIteration as end:
        answer: T = end.value
        return answer
    return None


@dataclass(slots=True)
class Interval:
    """Where a score is known to lie. A score outside the first interval is clamped to it."""

    lower: int
    upper: int

    def narrow(self, target: int, bound: int) -> None:
        if bound >= target:
            self.lower = min(bound, self.upper)
        else:
            self.upper = max(bound, self.lower)

    def open_targets(self, *targets: int) -> tuple[int, ...]:
        """Those whose tests would tell something new."""
        return tuple(target for target in targets if self.lower < target <= self.upper)

    def settle(self, score: int) -> None:
        self.lower = self.upper = min(max(score, self.lower), self.upper)


def first_interval(game: Rules, state: State, weak: bool) -> Interval:
    """The bounds that the rules give. They meet if the game is over, so no query tests that."""
    if (final := game.final_score(state)) is None:
        return Interval(-1, 1) if weak else Interval(*game.score_range(state))
    score = max(-1, min(final, 1)) if weak else final
    return Interval(score, score)


def find_score(state: State, bounds: Interval) -> Query[int]:
    # A test for a quick win is shallow, so it costs little. A test near 0 may wander for long
    # in a game that is nearly decided.
    most = bounds.upper
    for margin in range(most - 3, max(4, most * 9 // 20), -3):
        for target in margin, 1 - margin:
            if bounds.lower < target <= bounds.upper:
                bounds.narrow(target, (yield Test(state, target, bounds.open_targets(0))))
    # Stepping from each bound to the next costs fewer nodes than bisection.
    guess = 0
    while bounds.lower < bounds.upper:
        target = min(max(guess, bounds.lower + 1), bounds.upper)
        guess = yield Test(state, target, bounds.open_targets(target - 1, target + 1))
        bounds.narrow(target, guess)
    return bounds.lower


def find_value(state: State, bounds: Interval, guess: int) -> Query[int]:
    """Find a score on a fine scale: ever longer strides from a guess, then bisection."""
    stride, directions = 0, set()
    while bounds.lower < bounds.upper:
        target = min(max(guess, bounds.lower + 1), bounds.upper)
        bound = yield Test(state, target)
        bounds.narrow(target, bound)
        directions.add(bound >= target)
        if len(directions) == 2:
            guess = (bounds.lower + bounds.upper + 1) // 2
        else:
            guess = bound + 1 + stride if bound >= target else bound - stride
        stride = 2 * stride + 1
    return bounds.lower


class Method(Protocol):
    game: Rules

    def score(self, state: State, bounds: Interval, guess: int = 0) -> Steps[int]:
        """Narrow `bounds` to the score."""

    def best_move(self, state: State, score: int) -> Steps[Move]:
        """The first move that keeps `score`."""

    def take_master_nodes(self) -> int:
        """Those that it has visited itself since the last call."""
        return 0


class NullWindows(Method):
    """The default `Method`, for `Speculative`: a series of null-window tests.

    `known` gives a book's score, or None. Such positions never reach a worker. Scores are clamped
    to `limit`, either way.
    """

    def __init__(
        self, game: Rules, known: Known | None = None, limit: int = UNBOUNDED, *, fine: bool = False
    ) -> None:
        """With `fine`, scores are on too fine a scale to step through."""
        self.game, self._limit, self._fine = game, limit, fine
        self._known = known or (lambda _: None)

    def score(self, state: State, bounds: Interval, guess: int = 0) -> Steps[int]:
        if (score := self._known(state)) is not None:
            bounds.settle(score)
        return find_value(state, bounds, guess) if self._fine else find_score(state, bounds)

    def test(self, state: State, target: int) -> Steps[int]:
        """As `Searcher.test`, but the game may be over."""
        if (score := self.game.final_score(state)) is None:
            score = self._known(state)
        return (yield Test(state, target)) if score is None else score

    def best_move(self, state: State, score: int) -> Steps[Move]:
        *moves, last_resort = self.game.moves(state)
        for move in moves:
            if score <= -self._limit:
                return move
            reply = yield from self.test(self.game.play(state, move), 1 - score)
            if -reply >= score:
                return move
        return last_resort


class SolveQuery:
    """Finds the score, each move's score if `analyze`, and the first moves of best play."""

    def __init__(
        self, method: Method, state: State, *, weak: bool, analyze: bool, line_length: int
    ) -> None:
        self._method, self.state, self._line_length = method, state, line_length
        self._game = game = method.game
        self.interval = first_interval(game, state, weak)
        moves = game.moves(state) if analyze and game.final_score(state) is None else ()
        self._replies = {move: first_interval(game, game.play(state, move), weak) for move in moves}
        self.line: list[Move] = []

    def start(self, policy: MasterPolicy) -> None:
        if not self._replies:
            policy.ask(self._solve())
            return
        unanswered = len(self._replies)

        def count_answer(_: Any) -> None:
            nonlocal unanswered
            unanswered -= 1
            if not unanswered:
                policy.ask(self._continue_from_best_move())

        for move, interval in self._replies.items():
            child = self._game.play(self.state, move)
            policy.ask(self._method.score(child, interval), count_answer)

    def in_turn(self) -> Steps[None]:
        """In place of `start`: the moves' scores alone, as one query."""
        for move, interval in self._replies.items():
            yield from self._method.score(self._game.play(self.state, move), interval)

    def _solve(self) -> Steps[None]:
        score = yield from self._method.score(self.state, self.interval)
        yield from self._extend_line(self.state, score)

    def _continue_from_best_move(self) -> Steps[None]:
        move = min(self._replies, key=lambda move: self._replies[move].lower)
        self.line.append(move)
        yield from self._extend_line(self._game.play(self.state, move), self._replies[move].lower)

    def _extend_line(self, state: State, score: int) -> Steps[None]:
        while len(self.line) < self._line_length and self._game.final_score(state) is None:
            self.line.append((yield from self._method.best_move(state, score)))
            state, score = self._game.play(state, self.line[-1]), -score

    def move_bounds(self) -> dict[Move, tuple[int, int]]:
        return {move: (-reply.upper, -reply.lower) for move, reply in self._replies.items()}

    def bounds(self) -> tuple[int, int]:
        if not self._replies:
            return self.interval.lower, self.interval.upper
        lowers, uppers = zip(*self.move_bounds().values(), strict=True)
        return max(lowers), max(uppers)


class IterativeDeepening:
    """The query behind `best`. It holds the deepest result so far, at first that of two plies."""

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

"""Choosing a move: from the book, by proof if there is time for one, or else by deepening."""

import dataclasses
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from mpisearch.analysis.context import Context
from mpisearch.analysis.settings import check_choice, check_time
from mpisearch.cluster.run import BRIEF_DRAIN_SECONDS, Cost, Run
from mpisearch.contracts import Engine, MasterPolicy, Stop
from mpisearch.errors import InputError
from mpisearch.games.interface import AnyGame
from mpisearch.positions.any_position import AnyPosition
from mpisearch.results import Choice
from mpisearch.rules.game import Move
from mpisearch.rules.horizon import WIN
from mpisearch.schedule.budget import FixedBudget
from mpisearch.schedule.queries import IterativeDeepening, NullWindows, SolveQuery
from mpisearch.store.book import Book

# Shares of the time: when the first deepening ends, and when an unlikely proof is given up.
FIRST_LOOK, LONG_SHOT = 0.1, 0.25
CELLS_IN_A_SECOND = 46  # a proof is likely with this many empty, and two more for twice the time
NODES_A_SECOND, UNTIMED_SECONDS = 5e6, 20.0  # to plan by, when there is no time limit


@dataclass(frozen=True)
class Limits:
    """A search for a move ends at the first of these that it meets."""

    depth: int | None = None
    seconds: float | None = None
    nodes: int | None = None
    stop: Stop | None = None

    def __post_init__(self) -> None:
        if all(limit is None for limit in vars(self).values()):
            raise InputError("give a depth or a time")
        for name, count in ("depth", self.depth), ("nodes", self.nodes):
            if count is not None and (not isinstance(count, int) or count < 1):
                raise InputError(f"the {name} must be a whole number above 0, not {count!r}")
        if self.seconds is not None:
            check_time(self.seconds)


def engines_for(context: Context, game: AnyGame, *, timed: bool) -> tuple[Engine, Engine | None]:
    """The engine that deepens, and the one that may try for a proof."""
    # A proof serves only if its score says how soon the game ends, as a choice does.
    proves = timed and game.reports_distance and context.can_prove(game)
    limited = context.limited_engine(game, beside_exact=proves)
    return limited, context.exact_engine(game) if proves else None


class MoveSearch:
    """One search for a move. The best move so far is always in its `IterativeDeepening`."""

    def __init__(
        self,
        context: Context,
        position: AnyPosition,
        limits: Limits,
        evaluation: str | None = None,
        progress: Callable[[Choice], None] | None = None,
        cost: Cost | None = None,
    ) -> None:
        """With `cost`, this search adds to earlier ones, and its time counts from their end."""
        self._context, self._position, self._limits = context, position, limits
        self._progress, self._state = progress, position.state
        self._game = position.any_game.horizon
        if evaluation is not None and len(self._game.evaluations) == 1:
            raise InputError(f"{position.any_game} has its own evaluation, and no other")
        evaluation = evaluation or self._game.evaluations[0]
        check_choice("evaluation", evaluation, self._game.evaluations)
        self._deepening = IterativeDeepening(self._game, self._state, evaluation)
        self._last_depth = min(limits.depth or WIN, self._game.longest_game(self._state))
        self._cost = cost or Cost(context.pool.workers)
        self._start = self._cost.seconds
        self._reports: deque[Choice] = deque()  # from the master's thread to the caller's
        self._stopped = False

    def choose(self, use_book: bool) -> Choice:
        context, game = self._context, self._position.any_game
        if self._position.is_over:
            return dataclasses.replace(self._choice(), workers=())
        book = context.book(game, use=use_book and self._limits.depth is None, builtin=True)
        if book and (moves := book.best_moves(self._state)):
            self._settle(book.score(self._state) or 0, moves[0])
            return dataclasses.replace(self._choice(), workers=(), from_book=True)
        if game.is_always_drawn and not context.settings.is_classic:
            self._settle(0, game.rules.moves(self._state)[0])
            return dataclasses.replace(self._choice(), workers=())
        self._search(book)
        return self._choice()

    def _search(self, book: Book | None) -> None:
        """Deepen briefly, try for a proof, and deepen for whatever time is left."""
        limits, pool, game = self._limits, self._context.pool, self._position.any_game
        limited, exact = engines_for(self._context, game, timed=limits.depth is None)
        end = limits.seconds or math.inf
        if exact is not None:
            self._stopped = not pool.load(exact, limits.stop)  # before the clock starts
            plan = limits.seconds or (limits.nodes or 0) / NODES_A_SECOND or UNTIMED_SECONDS
            self._deepen(limited, plan * FIRST_LOOK)
            reach = CELLS_IN_A_SECOND + 2 * math.log2(plan * len(pool.workers))
            self._prove(exact, book, end if self._last_depth <= reach else plan * LONG_SHOT)
        self._deepen(limited, end)

    def _new_run(self, engine: Engine, policy: MasterPolicy, until: float) -> Run:
        nodes, timed = self._limits.nodes, self._limits.depth is None
        run = Run(engine, policy, self._cost, max_seconds=self._start + until)
        run.drain_seconds = BRIEF_DRAIN_SECONDS * (1 if timed else 5)
        if nodes is not None:
            run.max_nodes = nodes
            run.budget = FixedBudget(min(nodes // (8 * len(run.cost.workers)), 200_000))
        return run

    def _drive(self, run: Run) -> None:
        self._context.pool.complete(run, self._limits.stop, self._report)
        self._report()
        out_of_time = run.cost.seconds >= self._start + (self._limits.seconds or math.inf)
        self._stopped = run.stopped or out_of_time or run.cost.nodes >= run.max_nodes

    def _deepen(self, engine: Engine, until: float) -> None:
        if self._stopped or self._deepening.proven:
            return
        context, limits = self._context, self._limits
        # Without a table, nothing is gained from the depths before.
        direct = context.settings.is_classic and not (limits.seconds or limits.nodes or limits.stop)
        first = self._last_depth if direct else self._deepening.depth + 1
        method, policy = context.new_method(self._game), context.new_policy(self._game)
        run = self._new_run(engine, policy, until)

        def on_depth() -> None:
            run.cost.add(0, method.take_master_nodes())
            if self._progress is not None:
                self._reports.append(self._choice())
                run.notify()

        depths = range(first, self._last_depth + 1)
        policy.ask(self._deepening.deepen(method, depths, on_depth, seek_draws=not direct))
        self._drive(run)

    def _prove(self, engine: Engine, book: Book | None, until: float) -> None:
        if self._stopped or self._deepening.proven:
            return
        game = self._position.any_game
        method = NullWindows(game, book.score if book else None)
        query = SolveQuery(method, game.root(self._state), weak=False, analyze=False, line_length=1)
        query.start(policy := self._context.new_policy(game))
        self._drive(self._new_run(engine, policy, until))
        if policy.finished:
            self._settle(query.interval.lower, query.line[0])
            self._reports.append(self._choice())
            self._report()

    def _report(self) -> None:
        while self._reports and self._progress is not None:
            self._progress(self._reports.popleft())

    def _settle(self, score: int, move: Move) -> None:
        """Take an exact score and its move as the result of the deepening."""
        deepening, value = self._deepening, self._game.value_of(self._state, score)
        deepening.move, deepening.proven, deepening.value = move, True, value
        deepening.depth = self._game.longest_game(self._state) - max(abs(value) - WIN, 0)

    def _choice(self) -> Choice:
        deepening, plies_left = self._deepening, self._game.plies_left
        value, depth, ends_in = deepening.value, deepening.depth, None
        if abs(value) >= WIN:
            ends_in = plies_left(deepening.root(depth)) - (abs(value) - WIN)
        if deepening.proven and self._limits.depth is not None and deepening.move is not None:
            depth = self._last_depth  # a proof holds at every greater depth
            if ends_in is not None:
                sign = 1 if value > 0 else -1
                value = sign * (WIN + plies_left(deepening.root(depth)) - ends_in)
        return Choice(
            best_move=deepening.move,
            value=value,
            depth=depth,
            proven=deepening.proven,
            ends_in=ends_in,
            from_book=False,
            nodes=self._cost.nodes,
            seconds=self._cost.seconds,
            workers=self._cost.worker_stats(),
        )

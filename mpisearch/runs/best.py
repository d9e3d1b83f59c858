"""Choosing a move: from the book, by proof if there is time for one, or else by deepening."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

from mpisearch.cluster.crew import crew
from mpisearch.cluster.master import Master, Run
from mpisearch.contracts import Policy
from mpisearch.errors import InputError
from mpisearch.games.connect import rules
from mpisearch.games.game import Move
from mpisearch.games.game_position import AnyPosition, GamePosition, tree_of
from mpisearch.games.horizon import (
    CONNECT_EVALUATIONS,
    OWN,
    THREATS,
    WIN,
    ConnectHorizon,
    GameHorizon,
    Horizon,
)
from mpisearch.games.position import Position
from mpisearch.kernel.engines import Engine, PairedEngine
from mpisearch.kernel.exact.shape import MAX_BITS
from mpisearch.results import Choice
from mpisearch.runs.runner import Runner, count_master_nodes, worker_stats
from mpisearch.runs.settings import check_choice
from mpisearch.schedule.budget import FixedBudget
from mpisearch.schedule.queries.deepening import IterativeDeepening
from mpisearch.schedule.queries.solve import SolveQuery
from mpisearch.store.book import Book, shipped_book

# Shares of the time: when the first deepening ends, and when an unlikely proof is given up.
FIRST_LOOK, LONG_SHOT = 0.1, 0.25
CELLS_IN_A_SECOND = 44  # a proof is likely with this many empty, and two more for twice the time
NODES_A_SECOND, UNTIMED_SECONDS = 5e6, 20.0  # to plan by, when there is no time limit
DRAIN_SECONDS = 0.01


@dataclass(frozen=True)
class Limits:
    depth: int | None = None
    seconds: float | None = None
    nodes: int | None = None
    stop: Callable[[], bool] | None = None

    def __post_init__(self) -> None:
        if all(limit is None for limit in vars(self).values()):
            raise InputError("give a depth or a time")
        for name, count in ("depth", self.depth), ("nodes", self.nodes):
            if count is not None and (not isinstance(count, int) or count < 1):
                raise InputError(f"the {name} must be a whole number above 0, not {count!r}")
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise InputError(f"the time must be above 0, not {self.seconds}")


def engine_for(runner: Runner, position: AnyPosition, *, timed: bool) -> Engine:
    if isinstance(position, GamePosition):
        return runner.game_engine(position.game)
    paired = PairedEngine(position.board)
    if not timed:  # a game may mix both kinds of move, and should not restart its workers
        timed = crew.current is not None and crew.current.setup.engine == paired
    if timed and rules(position.board).bits <= MAX_BITS and not runner.settings.is_classic:
        return paired
    return runner.limited_engine(position.board)


class MoveSearch:
    def __init__(
        self,
        runner: Runner,
        position: AnyPosition,
        limits: Limits,
        evaluation: str | None,
        progress: Callable[[Choice], None] | None,
    ) -> None:
        self._runner, self._position, self._limits = runner, position, limits
        self._progress, self._state = progress, tree_of(position)[1]
        self._game: Horizon
        if isinstance(position, GamePosition):
            if evaluation is not None:
                raise InputError(f"{position.game} has its own evaluation, and no other")
            self._game, evaluation = GameHorizon(position.game), OWN
        else:
            self._game, evaluation = ConnectHorizon(rules(position.board)), evaluation or THREATS
            check_choice("evaluation", evaluation, CONNECT_EVALUATIONS)
        self._deepening = IterativeDeepening(self._game, self._state, evaluation)
        self._last_depth = min(limits.depth or WIN, self._game.longest_game(self._state))
        self._known_score: int | None = None
        self._stopped = False

    def choose(self, *, use_book: bool) -> Choice:
        position, limits = self._position, self._limits
        if isinstance(position, Position):
            book = self._runner.book_for(position.board)
            if use_book and limits.depth is None and not position.is_over:
                book = book or shipped_book(position.board)
                if book and self._consult(book):
                    return dataclasses.replace(self._choice(), from_book=True)
        if position.is_over:
            return self._choice()

        engine = engine_for(self._runner, position, timed=limits.depth is None)
        with self._runner.session(engine) as master:
            run = self._runner.new_run(master)
            if limits.nodes is not None:
                run.budget = FixedBudget(min(limits.nodes // (8 * len(master.workers)), 200_000))
            end = limits.seconds or math.inf
            if isinstance(engine, PairedEngine) and limits.depth is None:
                plan = limits.seconds or (limits.nodes or 0) / NODES_A_SECOND or UNTIMED_SECONDS
                self._deepen(master, run, plan * FIRST_LOOK)
                reach = CELLS_IN_A_SECOND + 2 * math.log2(plan * len(master.workers))
                self._prove(master, run, end if self._last_depth <= reach else plan * LONG_SHOT)
            self._deepen(master, run, end)
            master.drain(DRAIN_SECONDS if limits.depth is None else 5 * DRAIN_SECONDS)
            return self._choice(master, run)

    def _consult(self, book: Book) -> bool:
        game = rules(book.board)
        self._known_score = book.score(self._state)
        for move in game.moves(self._state) if self._known_score is not None else ():
            reply = book.score(game.play(self._state, move))
            if reply is not None and -reply == self._known_score:
                self._settle(-reply, move)
                return True
        return False

    def _drive(self, master: Master, run: Run, policy: Policy, until: float) -> None:
        nodes, stop = self._limits.nodes or math.inf, self._limits.stop
        for _ in master.drive(run, policy, until):
            if run.nodes >= nodes or (stop is not None and stop()):
                self._stopped = True
                return

    def _deepen(self, master: Master, run: Run, until: float) -> None:
        if self._stopped:
            return
        method = self._runner.new_method(self._game, fine_scores=True)
        # Without a table, a classic algorithm gains nothing from the depths before.
        limits = self._limits
        may_stop_early = limits.seconds or limits.nodes or limits.stop
        direct = self._runner.settings.is_classic and not may_stop_early
        depths = range(
            self._last_depth if direct else self._deepening.depth + 1, self._last_depth + 1
        )

        def on_depth() -> None:
            count_master_nodes(run, method)
            self._report(master, run)

        policy = self._runner.new_policy(master)
        policy.ask(self._deepening.deepen(method, depths, on_depth, seek_draws=not direct))
        self._drive(master, run, policy, until)

    def _prove(self, master: Master, run: Run, until: float) -> None:
        if self._stopped or self._deepening.proven:
            return
        assert isinstance(self._position, Position)
        method = self._runner.new_method(rules(self._position.board), fine_scores=False)
        query = SolveQuery(method, self._state, weak=False, analyze=False, line_length=1)
        if self._known_score is not None:
            query.interval.settle(self._known_score)
        policy = self._runner.new_policy(master)
        query.start(policy)
        self._drive(master, run, policy, until)
        if policy.finished:
            self._settle(query.interval.lower, query.line[0])
            self._report(master, run)

    def _settle(self, score: int, move: Move) -> None:
        deepening, empty = self._deepening, self._game.longest_game(self._state)
        deepening.move, deepening.proven, deepening.value, deepening.depth = move, True, 0, empty
        if score:
            # A score counts the winner's moves. Whose turn it is gives the odd ply.
            left_at_end = 2 * (abs(score) - 1) + (empty - (score > 0)) % 2
            deepening.value = (WIN + left_at_end) * (1 if score > 0 else -1)
            deepening.depth = empty - left_at_end

    def _report(self, master: Master, run: Run) -> None:
        if self._progress is not None:
            seconds = master.transport.now() - run.start
            self._progress(dataclasses.replace(self._choice(master, run), seconds=seconds))

    def _choice(self, master: Master | None = None, run: Run | None = None) -> Choice:
        deepening, plies_left = self._deepening, self._game.plies_left
        value, depth, ends_in = deepening.value, deepening.depth, None
        if abs(value) >= WIN:
            ends_in = plies_left(deepening.root(depth)) - (abs(value) - WIN)
        if deepening.proven and self._limits.depth is not None and deepening.move is not None:
            depth = self._last_depth  # a proof holds at every greater depth
            if ends_in is not None:
                value = (WIN + plies_left(deepening.root(depth)) - ends_in) * (
                    1 if value > 0 else -1
                )
        return Choice(
            best_move=deepening.move,
            value=value,
            depth=depth,
            proven=deepening.proven,
            ends_in=ends_in,
            from_book=False,
            nodes=run.nodes if run else 0,
            seconds=run.seconds if run else 0.0,
            workers=worker_stats(master, run) if master and run else (),
        )

"""Solving one position, and reporting how far that has come."""

import contextlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from mpisearch.analysis.context import Context, recording
from mpisearch.analysis.settings import read_time_limit
from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import UNBOUNDED, Stop
from mpisearch.games.interface import AnyGame
from mpisearch.positions.any_position import AnyPosition
from mpisearch.results import PresentTest, Progress, Solution, TimeLimitReached
from mpisearch.rules.game import Move, State
from mpisearch.schedule.queries import Method, NullWindows, SolveQuery
from mpisearch.schedule.speculative import Speculative
from mpisearch.schedule.toptree import Node, open_moves_of
from mpisearch.store.book import Book

PROGRESS_SECONDS = 0.1
TEST_RECORD_SECONDS = 5.0  # how often a journal is told of the present test

OnProgress: TypeAlias = Callable[[Progress], None]
LOOK_SECONDS = 0.1
OPEN_PLIES = 16


@dataclass(eq=False)
class Solve:
    """The search of one position to the end of the game."""

    context: Context
    position: AnyPosition
    weak: bool = False
    line_length: int = 1
    book: Book | None = None
    time_limit: float | None = None
    analyze: bool = False

    def __post_init__(self) -> None:
        context, position, weak, book = self.context, self.position, self.weak, self.book
        seconds = read_time_limit(self.time_limit)
        self._game = game = position.any_game
        self._journal, limit = context.journal(game), 1 if weak else UNBOUNDED
        self._is_classic = context.settings.is_classic
        self._method: Method
        if self._is_classic:
            self._method = context.new_method(game.horizon, limit)
            root = game.horizon.to_the_end(position.state)
            engine = context.limited_engine(game, beside_exact=False)
        else:
            known, fine = book.score if book else None, not game.reports_distance
            self._method = NullWindows(game, known, limit, fine=fine)
            root, engine = game.root(position.state), context.exact_engine(game)
        self._query = SolveQuery(
            self._method, root, weak=weak, analyze=self.analyze, line_length=self.line_length
        )
        self._query.start(policy := context.new_policy(self._method.game))
        self._run = Run(engine, policy, Cost(context.pool.workers), max_seconds=seconds)
        self._watch: TestWatch | None = None
        # A test's target means something to users only if they get the search's own scores.
        if game.reports_distance and isinstance(policy, Speculative):
            self._watch = TestWatch(self._run, policy, game, root)
            self._run.on_round = self._watch.look
        self._last_test: PresentTest | None = None  # it outlasts the gaps between tests

    def run(self, progress: OnProgress | None = None, stop: Stop | None = None) -> Solution:
        """Search until the score is known. If it must stop sooner, it raises TimeLimitReached."""
        cost, line = self._run.cost, self._query.line
        self._record_bounds()
        latest = self._journal and self._journal.contents.latest
        recorded = self._journal and self._game.recorded(self._query.state)
        if not (latest and latest.state == recorded):
            self._record_test(None)
        try:
            self._drive(progress, stop)
        except KeyboardInterrupt:
            if progress is not None and cost.seconds:
                progress(self.snapshot())
            raise
        cost.add(0, self._method.take_master_nodes())  # so that the workers' add up to the tree's
        self._record_bounds()
        final = self.snapshot()
        if not self._run.policy.finished:
            if self._last_test:
                self._record_test(self._last_test)
            raise TimeLimitReached(final)
        self._record_test(None)
        scores = {move: score for move, (score, _) in final.moves.items()}
        return Solution(
            score=final.lower,
            moves=scores if self.analyze else None,
            best_move=line[0] if line else None,
            pv=tuple(line) if self.line_length > 1 else None,
            nodes=cost.nodes,
            seconds=cost.seconds,
            workers=final.workers,
            master_seconds=cost.master_seconds,
            total=final.total,
            table_bytes=final.table_bytes,
        )

    def _drive(self, progress: OnProgress | None, stop: Stop | None) -> None:
        run, cost, pool = self._run, self._run.cost, self.context.pool
        # By the time of the first record, a resumed run is back where it stopped.
        next_report, next_record = PROGRESS_SECONDS, TEST_RECORD_SECONDS
        # An answer from the book needs no table, and waits for no compile.
        driving = contextlib.nullcontext(()) if run.policy.finished else pool.drive(run, stop)
        with recording(self._journal, run), driving as turns:
            for _ in itertools.chain(turns, [None]):
                self._record_bounds()  # or a killed solve could pass for a finished weak one
                self._last_test = (self._watch and self._watch.test) or self._last_test
                if self._last_test and cost.seconds >= next_record:
                    next_record = cost.seconds + TEST_RECORD_SECONDS
                    self._record_test(self._last_test)
                if progress is not None and cost.seconds >= next_report:
                    next_report = cost.seconds + PROGRESS_SECONDS
                    progress(self.snapshot())

    def _reported(self, bounds: tuple[int, int]) -> tuple[int, int]:
        scores = map(self._game.horizon.exact_score, bounds) if self._is_classic else bounds
        lower, upper = map(self._game.reported, scores)
        return lower, upper

    def snapshot(self) -> Progress:
        run, cost, by_move = self._run, self._run.cost, self._query.move_bounds()
        lower, upper = self._reported(self._query.bounds())
        return Progress(
            lower=lower,
            upper=upper,
            moves={move: self._reported(by_move[move]) for move in self._game.listed([*by_move])},
            nodes=cost.nodes,
            seconds=cost.seconds,
            total=cost.total() if self._journal is None else self._journal.cost,
            table_bytes=run.table_bytes if run.engine.is_exact_kernel else None,
            table_fill=run.table_fill,
            test=self._watch.test if self._watch else None,
            proof_leaves=None,
            workers=cost.worker_stats(),
        )

    def _record_bounds(self) -> None:
        """Give the journal what is proven of the position, and in an analysis of its moves."""
        if self._journal is None:
            return
        roots = {self._query.state: self._query.bounds()}
        for move, (lower, upper) in self._query.move_bounds().items():
            roots[self._game.play(self._query.state, move)] = -upper, -lower
        known = [(state, *_unclamped(*bounds, self.weak), 0) for state, bounds in roots.items()]
        self._journal.record(known, root=True)

    def _record_test(self, test: PresentTest | None) -> None:
        if self._journal is not None:
            self._journal.record_solve(self._query.state, test, ply=self.position.ply)


def _unclamped(lower: int, upper: int, weak: bool) -> tuple[int, int]:
    """The bounds as a journal may keep them. In a weak solve, 1 stands for any win."""
    return -UNBOUNDED if weak and lower < 0 else lower, UNBOUNDED if weak and upper > 0 else upper


class TestWatch:
    """Describes the present test of a solve.

    The master's thread calls `look`, since it owns the top tree. Any thread may read `test`.
    """

    def __init__(self, run: Run, policy: Speculative, game: AnyGame, state: State) -> None:
        self._run, self._policy, self._game, self._state = run, policy, game, state
        self._moves = {game.play(state, move): move for move in game.moves(state)}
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
        plies, legal = self._open_moves(root), self._game.listed(self._game.moves(root.state))
        refuted = tuple(each for each in legal if plies and each not in plies[0])
        return PresentTest(
            move=move,
            target=root.target if move is None else 1 - root.target,
            short_moves=refuted if move is None else (),
            share_done=len(refuted) / len(legal) if refuted else 0.0,
            open_moves=tuple(plies if move is None else [(move,), *plies]),
        )

    def _open_moves(self, node: Node) -> list[tuple[Move, ...]]:
        """For each ply of the line being searched, its unsettled moves."""
        game, state, plies = self._game, node.state, list[tuple[Move, ...]]()
        below = self._run.open_moves_by_job()
        while len(plies) < OPEN_PLIES and (states := open_moves_of(node, below)):
            # A node stands for its mirror image too, so its own state may not be this line's.
            leads_to = {move: game.canonical(game.play(state, move)) for move in game.moves(state)}
            keys = dict.fromkeys(map(game.canonical, states))
            plies.append(tuple(move for key in keys for move in leads_to if leads_to[move] == key))
            if not node.children or game.canonical(node.children[0].state) != next(iter(keys)):
                break  # a leader holds the rest, or the next node came from an equivalent position
            node, state = node.children[0], game.play(state, plies[-1][0])
        return plies

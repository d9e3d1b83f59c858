"""Solving one position."""

from __future__ import annotations

from collections.abc import Callable

from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import UNBOUNDED
from mpisearch.errors import InputError, TimeLimitReached
from mpisearch.games.connect import rules
from mpisearch.games.game_position import AnyPosition, GamePosition
from mpisearch.games.position import stones_of
from mpisearch.kernel.engines import ExactEngine
from mpisearch.results import Progress, Solution
from mpisearch.runs.context import Context
from mpisearch.runs.stores import charging, record_in
from mpisearch.runs.watch import TestWatch
from mpisearch.schedule.queries.solve import SolveQuery
from mpisearch.schedule.speculative import Speculative
from mpisearch.store.book import shipped_book

PROGRESS_SECONDS = 0.1


def solve(
    context: Context,
    position: AnyPosition,
    *,
    weak: bool = False,
    analyze: bool = False,
    line_length: int = 1,
    builtin_book: bool = False,
    progress: Callable[[Progress], None] | None = None,
    time_limit: float | None = None,
    stop: Callable[[], bool] | None = None,
) -> Solution:
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"the time limit must be above 0, not {time_limit}")
    pool, stores, algorithm = context
    limit, journal = 1 if weak else UNBOUNDED, None
    if isinstance(position, GamePosition):
        search = algorithm.game_search(position.game, position.state, limit)
    else:
        journal = stores.journal_for(position.board)
        book = shipped_book(position.board) if builtin_book else None
        search = algorithm.connect_search(position.board, stones_of(position), limit, book)
    engine, method, root, score_of = search
    query = SolveQuery(method, root, weak=weak, analyze=analyze, line_length=line_length)
    policy, cost = algorithm.new_policy(), Cost(pool.workers)
    run = Run(engine, policy, cost, max_seconds=time_limit or float("inf"))
    record_in(journal, run)
    watch = None
    if isinstance(engine, ExactEngine) and isinstance(policy, Speculative):
        watch = TestWatch(run, policy, rules(engine.board), root)
        run.on_round = watch.look

    def snapshot() -> Progress:
        by_move = query.move_bounds()
        order = position.legal_moves() if by_move else ()
        lower, upper = map(score_of, query.bounds())
        moves = {move: (score_of(by_move[move][0]), score_of(by_move[move][1])) for move in order}
        return Progress(
            lower=lower,
            upper=upper,
            moves=moves,
            nodes=cost.nodes,
            seconds=cost.seconds,
            total=cost.total() if journal is None else journal.cost,
            table_bytes=run.table_bytes if isinstance(engine, ExactEngine) else None,
            table_fill=run.table_fill,
            test=watch.test if watch else None,
            proof_leaves=None,
            workers=cost.worker_stats(),
        )

    def record_roots() -> None:
        if journal is not None:
            roots = {root: query.bounds()}
            for move, (lower, upper) in query.move_bounds().items():
                roots[method.game.play(root, move)] = -upper, -lower
            known = [(state, *_unclamped(*bounds, weak), 0) for state, bounds in roots.items()]
            journal.record(known, root=True)

    query.start(policy)
    record_roots()
    next_report = PROGRESS_SECONDS
    try:
        with charging(journal, cost.total), pool.drive(run, stop) as turns:
            for _ in turns:
                record_roots()  # or a killed solve could pass for a finished weak one
                if progress is not None and cost.seconds >= next_report:
                    next_report = cost.seconds + PROGRESS_SECONDS
                    progress(snapshot())
    except KeyboardInterrupt:
        if progress is not None and cost.seconds:
            progress(snapshot())
        raise
    cost.add(0, method.take_master_nodes())  # so that the workers' nodes add up to the tree's
    record_roots()
    final = snapshot()
    if not policy.finished:
        raise TimeLimitReached(final)
    return Solution(
        score=final.lower,
        moves={move: score for move, (score, _) in final.moves.items()} if analyze else None,
        best_move=query.line[0] if query.line else None,
        pv=tuple(query.line) if line_length > 1 else None,
        nodes=cost.nodes,
        seconds=cost.seconds,
        workers=cost.worker_stats(),
        master_seconds=cost.master_seconds,
        total=final.total,
        table_bytes=final.table_bytes,
    )


def _unclamped(lower: int, upper: int, weak: bool) -> tuple[int, int]:
    """In a weak solve, 1 stands for any win."""
    return -UNBOUNDED if weak and lower < 0 else lower, UNBOUNDED if weak and upper > 0 else upper

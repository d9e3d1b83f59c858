"""Solving one position."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from mpisearch.contracts import UNBOUNDED
from mpisearch.errors import InputError, TimeLimitReached
from mpisearch.games.connect import ConnectK, rules
from mpisearch.games.game import Rules, State
from mpisearch.games.game_position import AnyPosition, GamePosition, tree_of
from mpisearch.games.horizon import (
    MAX_PLIES,
    NEVER,
    SQUARES,
    WIN,
    ConnectHorizon,
    DepthState,
    GameHorizon,
)
from mpisearch.kernel.engines import Engine
from mpisearch.results import Progress, Solution
from mpisearch.runs.runner import Runner, count_master_nodes, worker_stats
from mpisearch.schedule.queries.solve import SolveQuery

PROGRESS_SECONDS = 0.1
OnProgress = Callable[[Progress], None]


class _Subject(NamedTuple):
    engine: Engine
    game: Rules
    state: State
    score_of: Callable[[int], int]  # from the searcher's values to the user's scores


def _sign(value: int) -> int:
    return (value > 0) - (value < 0)


def _connect_score(value: int) -> int:
    return _sign(value) * max((abs(value) - WIN) // 2 + 1, 0)


def _subject(runner: Runner, position: AnyPosition, weak: bool) -> _Subject:
    _, state = tree_of(position)
    if isinstance(position, GamePosition):
        engine, ahead = runner.game_engine(position.game), DepthState(state, MAX_PLIES, NEVER)
        return _Subject(engine, GameHorizon(position.game), ahead, _sign)
    engine, game = runner.exact_engine(position.board), rules(position.board)
    if not runner.settings.is_classic:
        return _Subject(engine, game, state, int)
    ahead = DepthState(state, game.count_empty(state), SQUARES)
    return _Subject(engine, ConnectHorizon(game), ahead, int if weak else _connect_score)


def solve(
    runner: Runner,
    position: AnyPosition,
    weak: bool = False,
    analyze: bool = False,
    line_length: int = 1,
    progress: OnProgress | None = None,
    time_limit: float | None = None,
) -> Solution:
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"the time limit must be above 0, not {time_limit}")
    engine, game, state, score_of = _subject(runner, position, weak)
    method = runner.new_method(game, weak=weak, fine_scores=not isinstance(game, ConnectK))
    query = SolveQuery(method, state, weak=weak, analyze=analyze, line_length=line_length)

    def snapshot() -> Progress:
        by_move = query.move_bounds()
        order = position.legal_moves() if by_move else ()
        lower, upper = map(score_of, query.bounds())
        moves = {move: (score_of(by_move[move][0]), score_of(by_move[move][1])) for move in order}
        return Progress(lower=lower, upper=upper, moves=moves, nodes=run.nodes, seconds=run.seconds)

    def record_roots() -> None:
        if runner.journal is not None and runner.journal.is_open:
            roots = {state: query.bounds()}
            for move, (lower, upper) in query.move_bounds().items():
                roots[game.play(state, move)] = -upper, -lower
            runner.journal.record(
                [(root, *_unclamped(*bounds, weak), 0) for root, bounds in roots.items()], root=True
            )

    with runner.session(engine) as master:
        run, policy = runner.new_run(master, journalled=True), runner.new_policy(master)
        query.start(policy)
        record_roots()
        next_report = PROGRESS_SECONDS
        try:
            for _ in master.drive(run, policy, time_limit or math.inf):
                if progress is not None and run.seconds >= next_report:
                    next_report = run.seconds + PROGRESS_SECONDS
                    progress(snapshot())
        except KeyboardInterrupt:
            if progress is not None:
                progress(snapshot())
            raise
        master.drain()
        count_master_nodes(run, method)
        record_roots()
        final = snapshot()
        if not policy.finished:
            raise TimeLimitReached(final)
    return Solution(
        score=final.lower,
        moves={move: score for move, (score, _) in final.moves.items()} if analyze else None,
        best_move=query.line[0] if query.line else None,
        pv=tuple(query.line) if line_length > 1 else None,
        nodes=run.nodes,
        seconds=run.seconds,
        workers=worker_stats(master, run),
        master_seconds=run.master_seconds,
    )


def _unclamped(lower: int, upper: int, weak: bool) -> tuple[int, int]:
    """In a weak solve, 1 stands for any win."""
    return -UNBOUNDED if weak and lower < 0 else lower, UNBOUNDED if weak and upper > 0 else upper

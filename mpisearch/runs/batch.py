"""Solving a stream of positions."""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Callable, Iterable, Iterator

from mpisearch.cluster.run import Cost, Run
from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.games.position import Position, position_of, stones_of
from mpisearch.results import Answer
from mpisearch.runs.algorithms import SpeculativeAlgorithm
from mpisearch.runs.context import Context
from mpisearch.runs.solve import solve
from mpisearch.runs.stores import charging, record_in
from mpisearch.schedule.batch import Batch, Item, Request


def solve_many(
    context: Context,
    board: Board,
    positions: Iterable[Position | str | InputError],
    on_pause: Callable[[], None] | None = None,
    *,
    weak: bool = False,
    analyze: bool = False,
    zero_based: bool = False,
    builtin_book: bool = False,
) -> Iterator[Answer | InputError]:
    """Text is a move string. Positions are read in the caller's thread, as they are wanted."""
    on_pause = on_pause or (lambda: None)
    pool, stores, algorithm = context
    journal, items = stores.journal_for(board), map(functools.partial(_as_item, board), positions)
    request = Request(board, weak, analyze, zero_based, time.perf_counter)
    if not isinstance(algorithm, SpeculativeAlgorithm):
        for item in items:
            yield _solve_one(context, item, request)
            on_pause()
        return
    batch = Batch(request, len(pool.workers), algorithm.new_tree())
    run = Run(stores.exact_engine(board, builtin_book=builtin_book), batch, Cost(pool.workers))
    batch.on_change = run.notify
    record_in(journal, run)

    def feed() -> None:
        if count := batch.wanted():
            taken = list(itertools.islice(items, count))
            batch.feed(taken, last=len(taken) < count)
            pool.wake()

    feed()
    if batch.finished:
        return
    with charging(journal, run.cost.total), pool.drive(run) as turns:
        for _ in turns:
            yield from _answers(batch)
            on_pause()
            feed()
    yield from _answers(batch)
    on_pause()


def _answers(batch: Batch) -> Iterator[Answer | InputError]:
    for outcome in batch.take_outcomes():
        if isinstance(outcome, InputError):
            yield outcome
        else:
            score, moves, nodes, seconds = outcome
            moves = moves and dict(sorted(moves.items()))
            yield Answer(score=score, moves=moves, nodes=nodes, seconds=seconds)


def _as_item(board: Board, position: Position | str | InputError) -> Item:
    if isinstance(position, str | InputError):
        return position
    if not isinstance(position, Position):
        return InputError(f"expected a Position or a move string, not {type(position).__name__}")
    if position.board != board:
        return InputError(f"a position on {position.board} is in a batch for {board}")
    return stones_of(position)


def _solve_one(context: Context, item: Item, request: Request) -> Answer | InputError:
    if isinstance(item, str):
        try:
            item = rules(request.board).parse(item, zero_based=request.zero_based)
        except InputError as error:
            return error
    if isinstance(item, InputError):
        return item
    position = position_of(request.board, item)
    found = solve(context, position, weak=request.weak, analyze=request.analyze, line_length=0)
    return Answer(score=found.score, moves=found.moves, nodes=found.nodes, seconds=found.seconds)

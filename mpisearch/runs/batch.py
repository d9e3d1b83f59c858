"""Solving a stream of positions."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator

from mpisearch.cluster.crew import crew
from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.games.position import position_of
from mpisearch.results import Answer
from mpisearch.runs import solve as exact
from mpisearch.runs.runner import Runner
from mpisearch.schedule.batch import Batch, Item, Request


def solve_many(
    runner: Runner,
    board: Board,
    items: Iterable[Item],
    on_pause: Callable[[], None] | None = None,
    *,
    weak: bool = False,
    analyze: bool = False,
    zero_based: bool = False,
) -> Iterator[Answer | InputError]:
    on_pause = on_pause or (lambda: None)
    engine = runner.exact_engine(board)
    request = Request(board, weak, analyze, zero_based, time.perf_counter)
    if runner.settings.is_classic:
        for item in items:
            yield _solve_one(runner, item, request)
            on_pause()
        return
    with runner.session(engine) as master:
        batch = Batch(iter(items), request, runner.new_speculative(master))
        for _ in master.drive(runner.new_run(master, journalled=True), batch):
            for outcome in batch.take_outcomes():
                if isinstance(outcome, InputError):
                    yield outcome
                else:
                    score, moves, nodes, seconds = outcome
                    moves = moves and dict(sorted(moves.items()))
                    yield Answer(score=score, moves=moves, nodes=nodes, seconds=seconds)
            on_pause()
            if crew.current is None or crew.current.master is not master:
                raise RuntimeError("another board or solver was used during solve_many")


def _solve_one(runner: Runner, item: Item, request: Request) -> Answer | InputError:
    if isinstance(item, str):
        try:
            item = rules(request.board).parse(item, zero_based=request.zero_based)
        except InputError as error:
            return error
    if isinstance(item, InputError):
        return item
    position = position_of(request.board, item)
    found = exact.solve(runner, position, weak=request.weak, analyze=request.analyze, line_length=0)
    return Answer(score=found.score, moves=found.moves, nodes=found.nodes, seconds=found.seconds)

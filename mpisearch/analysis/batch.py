"""Solving a stream of positions."""

import functools
import itertools
import time
from collections.abc import Callable, Iterable, Iterator

from mpisearch.analysis.context import Context, recording
from mpisearch.analysis.solve import Solve
from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import Engine
from mpisearch.errors import InputError
from mpisearch.games.interface import AnyGame
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.given import position_at
from mpisearch.results import Answer
from mpisearch.schedule.batch import Batch, Item, Request, StaticBatch
from mpisearch.store.book import Book

PIECE_ITEMS = 1000


def solve_many(
    context: Context,
    game: AnyGame,
    positions: Iterable[AnyPosition | str | InputError],
    on_pause: Callable[[], None] | None = None,
    *,
    weak: bool = False,
    analyze: bool = False,
    zero_based: bool = False,
    book: Book | None = None,
    cold: Engine | None = None,
) -> Iterator[Answer | InputError]:
    """Answer positions in order. They are read in the caller's thread, as they are wanted.

    Text is a move string. With a `cold` engine, which has a new table, there is no journal.
    """
    pool, on_pause = context.pool, on_pause or (lambda: None)
    journal = None if cold else context.journal(game)
    weak = weak or not game.reports_distance  # since a batch gives no best move
    plies = book.plies if book else -1
    request = Request(game, weak, analyze, zero_based, time.perf_counter, plies)
    if not context.settings.is_default:
        for position in positions:
            yield _solve_one(context, position, request)
            on_pause()
        return
    items = map(functools.partial(_as_item, game), positions)
    workers, known = len(pool.workers), book.score if book else None
    if context.settings.is_static:
        batch: Batch = StaticBatch(request, workers, known)
    else:
        batch = Batch(request, workers, context.new_tree(), known, context.settings.job_nodes)
    run = Run(cold or context.exact_engine(game), batch, Cost(pool.workers))
    batch.on_change = run.notify

    def feed() -> None:
        if count := batch.wanted():
            taken = list(itertools.islice(items, count))
            batch.feed(taken, last=len(taken) < count)
            pool.wake()

    if pool.transport.simulated:
        _feed_all(batch, items)
    feed()
    if batch.finished:
        return
    with recording(journal, run), pool.drive(run) as turns:
        for _ in turns:
            yield from _answers(batch, game)
            on_pause()
            feed()
    yield from _answers(batch, game)
    on_pause()


def _feed_all(batch: Batch, items: Iterator[Item]) -> None:
    """Queue every position before the run, so that simulated time leaves out the reading."""
    # In pieces, since the master copies what is left of one each time that it takes a chunk.
    while piece := list(itertools.islice(items, PIECE_ITEMS)):
        batch.feed(piece, last=False)
    batch.feed([], last=True)


def _answers(batch: Batch, game: AnyGame) -> Iterator[Answer | InputError]:
    for outcome in batch.take_outcomes():
        if isinstance(outcome, InputError):
            yield outcome
        else:
            score, moves, nodes, seconds = outcome
            moves = moves and {move: moves[move] for move in game.listed([*moves])}
            yield Answer(score=score, moves=moves, nodes=nodes, seconds=seconds)


def _as_item(game: AnyGame, position: AnyPosition | str | InputError) -> Item:
    if isinstance(position, str | InputError):
        return position
    if not isinstance(position, AnyPosition):
        return InputError(f"expected a Position or a move string, not {type(position).__name__}")
    if (own := position.any_game).rules is not game.rules and own != game:
        return InputError(f"a position of {own} is in a batch for {game}")
    return game.root(position.state)


def _solve_one(
    context: Context, position: AnyPosition | str | InputError, request: Request
) -> Answer | InputError:
    game = request.game
    try:
        if isinstance(position, str):
            position = position_at(game, game.read_moves(position, zero_based=request.zero_based))
        request.state_of(_as_item(game, position))
    except InputError as error:
        return error
    assert isinstance(position, AnyPosition)
    found = Solve(context, position, request.weak, line_length=0, analyze=request.analyze).run()
    return Answer(score=found.score, moves=found.moves, nodes=found.nodes, seconds=found.seconds)

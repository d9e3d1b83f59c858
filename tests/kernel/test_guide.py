"""The guide changes the order of moves, for the better, and never a score."""

import numpy as np
import pytest
from helpers import holds, new_searcher, new_table, stones
from reference import Reference

from mpisearch import Board
from mpisearch.contracts import UNBOUNDED
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.guide.layout import FLOAT, first_weights
from mpisearch.kernel.guide.searcher import GuidedSearcher


def guided(board, weights, table_bytes=1, interrupted=lambda: False, **options):
    searcher = GuidedSearcher(board, new_table(board, table_bytes), interrupted)
    searcher.use(weights, board.width * board.height - 1, **options)
    return searcher


def weights_of(kind, board):
    first = first_weights(Shape(board))
    if kind == "trained":
        return guided(board, first).train(first, [((0, 0), 0, 1)], 300, 1.0, 0)
    if kind == "any bits":  # with NaNs, infinities and huge numbers among them
        return np.random.RandomState(0).bytes(len(first))
    return (np.frombuffer(first, FLOAT) * 8).tobytes()


@pytest.mark.parametrize("kind", ["trained", "large", "any bits"])
@pytest.mark.parametrize(
    "sides",
    [
        (7, 6, 4),
        *(pytest.param(sides, marks=pytest.mark.slow) for sides in [(8, 8, 5), (4, 4, 3)]),
    ],
    ids=str,
)
def test_every_bound_is_true_whatever_the_weights(sides, kind):
    board, reference = Board(*sides), Reference(*sides)
    searcher = guided(board, weights_of(kind, board), least_empty=0)
    games = [reference.random_moves(seed, 3 + seed % 9) for seed in range(25)]
    games = [moves for moves in games if moves is not None]
    assert games
    for moves in games:
        score = reference.score(reference.replay(moves))
        for target in range(-6, 8):
            assert holds(searcher.test(stones(board, moves), target, UNBOUNDED), target, score)


def test_training_saves_nodes():
    """Rounding differs among processors, so the margin is wide: seeds give 0.15 to 0.2 of them."""
    board = Board()
    state, weights = stones(board, "1"), first_weights(Shape(board))
    for step in range(4):
        weights = guided(board, weights).train(weights, [(state, 1, 2)], 15_000, 1 - step / 4, step)
    plain, helped = new_searcher(board, 32 << 20), guided(board, weights, 32 << 20, least_empty=25)
    assert plain.test(state, 2, UNBOUNDED) == helped.test(state, 2, UNBOUNDED) == 2
    assert helped.nodes < 0.8 * plain.nodes


def test_training_counts_its_nodes_and_can_be_interrupted():
    weights = first_weights(Shape(Board()))
    searcher = guided(Board(), weights, interrupted=lambda: searcher.nodes > 10_000)
    assert searcher.train(weights, [((0, 0), 0, 1)], 10**9, 1.0, 0) is None
    assert 10_000 < searcher.nodes < 20_000


@pytest.mark.slow
def test_guides_for_two_boards_from_the_cache_do_not_share_code(solver):
    """A solver compiles each in a process of its own, where Numba may give both the same names."""
    for board, moves in (Board(), "4453"), (Board(6, 5), "33"):
        on, off = (solver.solve(moves, board=board, guide=mode) for mode in ("on", "off"))
        assert on.score == off.score

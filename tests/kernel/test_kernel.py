"""The compiled search against plain minimax."""

import functools

import pytest
from helpers import holds, new_searcher, new_table, stones
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import Reference

from mpisearch import Board
from mpisearch.contracts import UNBOUNDED, Proven
from mpisearch.kernel.exact.storing import MAX_EXPORTS

# Odd and even heights, one row, one column, k from 1 up, full 64- and 128-bit words, and wide ones.
SHAPES = [(4, 3, 3), (5, 4, 4), (6, 5, 4), (7, 6, 4), (8, 8, 4), (10, 6, 4)]
MORE_SHAPES = [
    (1, 1, 1), (5, 1, 2), (2, 2, 2), (1, 4, 2), (3, 3, 4), (4, 4, 3), (7, 8, 4), (8, 7, 4),
    (9, 7, 5), (16, 7, 6), (6, 20, 5), (20, 2, 3),
]  # fmt: skip
SHAPES += [pytest.param(sides, marks=pytest.mark.slow) for sides in MORE_SHAPES]

LEAST_ROOT_EMPTY = 18  # so that searches stay long enough to crowd the shared table

reference_for = functools.cache(Reference)


@functools.cache
def searcher_for(sides):
    """Its table is as small as can be, and lives on, so that entries are evicted and reused."""
    return new_searcher(Board(*sides), table_bytes=1)


@pytest.mark.parametrize("sides", SHAPES, ids=str)
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), empty_cells=st.integers(1, 11), data=st.data())
def test_every_bound_is_true(sides, seed, empty_cells, data):
    reference, searcher = reference_for(*sides), searcher_for(sides)
    moves = reference.random_moves(seed, empty_cells)
    assume(moves is not None)
    state = stones(Board(*sides), moves)
    score = reference.score(reference.replay(moves))
    for target in data.draw(st.permutations(range(-6, 8))):
        assert holds(searcher.test(state, target, UNBOUNDED), target, score)


@pytest.mark.slow
def test_a_whole_small_game_through_the_main_table():
    """The shared tables and mirror keys come into play only far from the end."""
    reference, searcher = reference_for(3, 7, 3), new_searcher(Board(3, 7, 3), table_bytes=1)
    for moves in [], [1], [3], [2], [1, 1], [3, 3], [1, 2], [3, 2], [1, 3], [3, 1]:
        state = stones(Board(3, 7, 3), moves)
        score = reference.score(reference.replay(moves))
        for target in range(-8, 9):
            assert holds(searcher.test(state, target, UNBOUNDED), target, score)


@pytest.mark.parametrize(
    ("sides", "game"),
    [
        ((7, 6, 4), "777344747734434333155"),
        # The last column is open, since it is the one that reaches into the second word.
        ((8, 8, 4), "773412317223247243777413373314112444212188"),
    ],
    ids=["one word", "two words"],
)
def test_deep_searches_through_a_crowded_main_table(sides, game):
    """Over 20 cells are empty, but they lie in so few columns that minimax can finish."""
    board, reference = Board(*sides), Reference(*sides)
    lines = [list(map(int, game))]
    for moves in lines:  # it grows, to every position with so many empty cells
        columns = reference.replay(moves)
        if board.width * board.height - len(moves) > LEAST_ROOT_EMPTY:
            lines += [
                [*moves, m] for m in reference.legal(columns) if not reference.wins(columns, m)
            ]

    def nodes_with(table, lines):
        """The searcher is new, so it knows only what this main table holds."""
        searcher = new_searcher(board, table=table)
        for moves in lines:
            score = reference.score(reference.replay(moves))
            for target in score + 2, score - 1, score + 1, score:
                assert holds(searcher.test(stones(board, moves), target, UNBOUNDED), target, score)
        return searcher.nodes

    tiny, roomy = new_table(board, 1), new_table(board, 1 << 16)
    # Each table was read: the same searches cost less the second time.
    for table in tiny, roomy:
        first = nodes_with(table, lines[:1])
        assert nodes_with(table, lines[:1]) < first
        nodes_with(table, lines + lines[::-1])
    # The tiny one was written, and with more than it could keep.
    assert tiny.any()
    assert (roomy.view("u8") != 0).sum() > tiny.view("u8").size


def test_stopped_searches_leave_the_table_true():
    searcher = new_searcher(Board())
    state = stones(Board(), "35333571")  # a loss, by Fhourstones
    for budget in 1, 2, 10, 1000, 20_000:
        before = searcher.nodes
        assert searcher.test(state, 0, budget) is None
        assert searcher.nodes - before <= budget + 1
        assert all(children for _, children in searcher.trail(state))
    assert searcher.test(state, 0, UNBOUNDED) < 0


def test_an_interruption_is_noticed_within_a_few_thousand_nodes():
    searcher = new_searcher(Board(), interrupted=lambda: True)
    assert searcher.test((0, 0), 1, UNBOUNDED) is None
    assert searcher.nodes < 10_000


def test_an_error_in_the_poll_is_raised():
    searcher = new_searcher(Board(), interrupted=lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        searcher.test((0, 0), 1, UNBOUNDED)


@pytest.mark.parametrize(
    ("board", "moves"), [(Board(), "35333571"), (Board(10, 6), "fifdaaaeffifejgecgbccbdhcdej")]
)
def test_exported_entries_spare_another_table_the_work(board, moves):
    first, second = (new_searcher(board, 1 << 22, exported_nodes=12) for _ in range(2))
    state = stones(board, moves)
    bound = first.test(state, -5, UNBOUNDED)
    second.learn([], [first.export_entries()])
    assert (second.test(state, -5, UNBOUNDED) >= -5) == (bound >= -5)
    assert second.nodes * 10 < first.nodes


def test_a_long_job_exports_its_costliest_entries_and_none_of_the_near_table():
    first, second = (new_searcher(Board(), 1 << 24, exported_nodes=12) for _ in range(2))
    state = stones(Board(), "44")
    bound = first.test(state, 0, UNBOUNDED)
    assert first.nodes > 10 * MAX_EXPORTS
    second.learn([], [first.export_entries()])
    assert (second.test(state, 0, UNBOUNDED), second.nodes) == (bound, 1)

    endgame = "2252576253462244111563365343671351441"
    for moves, exported_bytes in (endgame[:20], 16), (endgame[:35], 0):
        first.learn([Proven(stones(Board(), moves), -20, UNBOUNDED, 1 << 20)], [])
        assert len(first.export_entries()) == exported_bytes


def test_a_learnt_bound_cuts_at_once():
    searcher = new_searcher(Board())
    searcher.learn([Proven(stones(Board(), "4"), -UNBOUNDED, -1)], [])
    assert (searcher.test((0, 0), 1, 10), searcher.nodes) == (1, 1)

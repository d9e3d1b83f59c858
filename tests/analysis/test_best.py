"""The depth-limited search against plain minimax, and what `best` promises."""

import functools
import random

import pytest
from helpers import drive, holds, new_limited_searcher, run, run_json, stones
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import Reference

from mpisearch import Board, InputError, Position, connectx_agent
from mpisearch.contracts import UNBOUNDED, Proven, Search
from mpisearch.rules.connect import rules
from mpisearch.rules.horizon import SQUARES, THREATS, WIN, ConnectHorizon, DepthState
from mpisearch.schedule.queries import IterativeDeepening, NullWindows
from mpisearch.schedule.speculative import Speculative

# With the deepest search that plain Python can check quickly.
SHAPES = [
    ((1, 1, 1), 2), ((3, 3, 1), 2), ((5, 1, 2), 5), ((1, 6, 2), 6), ((3, 3, 4), 7), ((4, 4, 3), 5),
    ((4, 5, 4), 5), ((7, 6, 4), 3), ((9, 7, 5), 2), ((3, 20, 4), 4), ((20, 20, 10), 1),
    ((20, 20, 20), 2), ((20, 3, 3), 2),
]  # fmt: skip
reference_for, searcher_for = functools.cache(Reference), functools.cache(new_limited_searcher)


def some_moves(sides, seed):
    cells = sides[0] * sides[1]
    moves = reference_for(*sides).random_moves(seed, max(1 + seed % cells, cells - 60))
    assume(moves is not None)
    return moves


@pytest.mark.parametrize(("sides", "deepest"), SHAPES, ids=str)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), workers=st.integers(1, 20), data=st.data())
def test_any_schedule_gives_the_minimax_value(sides, deepest, seed, workers, data):
    board, reference, moves = Board(*sides), reference_for(*sides), some_moves(sides, seed)
    depth = min(data.draw(st.integers(1, deepest)), board.width * board.height - len(moves))
    values = reference.move_values(reference.replay(moves), depth)

    game, policy = ConnectHorizon(rules(board)), Speculative()
    deepening = IterativeDeepening(game, stones(board, moves), SQUARES)
    method = NullWindows(game, fine=True)
    policy.ask(deepening.deepen(method, range(1, depth + 1), bool, seek_draws=False))
    drive(policy, board, random.Random(seed), workers, 10, make=new_limited_searcher)
    assert deepening.value == max(values.values())
    assert depth == 1 or deepening.move == reference.first_best(values)


@pytest.mark.parametrize(
    "sides", [(4, 4, 3), (5, 4, 4), (7, 6, 4), (6, 11, 4), (14, 13, 5)], ids=str
)
@pytest.mark.parametrize("evaluation", [SQUARES, THREATS])
@settings(max_examples=20)
@given(seed=st.integers(0, 10**6), depth=st.integers(1, 6))
def test_deeper_tests_agree_with_unpruned_negamax(sides, evaluation, seed, depth):
    board = Board(*sides)
    depth, searcher = min(depth, 4 if board.width > 7 else 6), searcher_for(board, 1 << 14)
    state = DepthState(stones(board, some_moves(sides, seed)), depth, evaluation)
    value, _ = searcher.negamax(Search(state, -UNBOUNDED, UNBOUNDED, UNBOUNDED, prune=False))
    for target in value + 1, -WIN - 5, value - 3, WIN + 5, value, value + 9, 0:
        assert holds(searcher.test(state, target, UNBOUNDED), target, value)


@pytest.mark.parametrize(("moves", "depth", "value"), [("", 1, 7), ("", 4, -2), ("4453", 4, -7)])
def test_known_values(solver, moves, depth, value):
    depths = []
    position = Position.from_moves(moves)
    choice = solver.best(position, depth=depth, evaluation="squares", progress=depths.append)
    assert (choice.value, choice.depth, choice.proven) == (value, depth, False)
    assert [each.depth for each in depths] == list(range(1, depth + 1))


@pytest.mark.parametrize("limit", [{"depth": 1}, {"depth": 5}, {"time": 1e-6}, {"nodes": 1}])
@pytest.mark.parametrize("evaluation", [SQUARES, THREATS])
@pytest.mark.parametrize(("moves", "move"), [("112233", 4), ("17171", 1), ("717171", 7)])
def test_it_always_wins_or_blocks(solver, limit, evaluation, moves, move):
    position = Position.from_moves(moves)
    assert solver.best(position, evaluation=evaluation, **limit).best_move == move


@pytest.mark.parametrize("limit", [{"depth": 30}, {"time": 60}])
@pytest.mark.parametrize(
    ("moves", "value", "move"),
    [("2252576253462244111563365343671351441", -WIN - 1, 6), ("226744515337", WIN + 13, None)],
)
def test_a_proof_wins_soonest_and_loses_latest(solver, limit, moves, value, move):
    position = Position.from_moves(moves)
    choice = solver.best(position, **limit)
    assert (choice.value, choice.proven) == (value, True)
    assert choice.best_move == (move or solver.solve(position).best_move)
    assert position.ply + choice.ends_in == 42 - (abs(value) - WIN)


def test_the_evaluation_knows_whose_row_a_threat_is_on():
    def bonus(drawing):
        state = Position.from_grid(".......\n" * 3 + drawing.replace(" ", "\n")).state
        searcher = searcher_for(Board(), 1 << 14)
        threats, squares = (
            searcher.test(DepthState(state, 0, e), 0, 1) for e in (THREATS, SQUARES)
        )
        return threats - squares

    # The first player is to move, with one threat in column 4.
    assert bonus("xxx.... oox.... xoo...o") > 50
    assert 0 < bonus("....... xxx.... oxo..oo") < 50


def test_a_bound_from_the_master_leaves_its_move_as_a_hint():
    board = Board()
    game, searcher = ConnectHorizon(rules(board)), new_limited_searcher(board, 1 << 16)
    root = DepthState((0, 0), 5, SQUARES)
    searcher.learn([Proven(game.play(root, 1), -UNBOUNDED, 50), Proven(root, -50, UNBOUNDED)], [])
    deeper = root._replace(depth=6)
    assert searcher.test(deeper, 0, budget=1) is None
    _, [(_, first_child, _, _), *_] = searcher.trail(deeper)[0]
    assert first_child == game.play(deeper, 1)


def test_a_finished_game_and_bad_limits(solver):
    choice = solver.best(Position.from_moves("1212121"), depth=3)
    assert (choice.best_move, choice.value, choice.proven) == (None, -WIN - 35, True)
    for limits in {}, {"depth": 0}, {"time": float("nan")}, {"depth": 1, "evaluation": "x"}:
        with pytest.raises(InputError):
            solver.best(Position(), **limits)


@pytest.mark.slow
def test_the_command():
    result = run_json("best", "--board", "20x20", "--connect", 6, "--time", 0.2)
    assert (result["best_move"] in range(1, 21), result["depth"] > 0, result["proven"]) == (
        True,
        True,
        False,
    )
    assert "from the opening book" in run("best", "44", "--time", 1).stdout
    assert not run_json("best", "--time", 0.05, "--no-book")["from_book"]
    assert run("best").returncode == 2


@pytest.mark.slow
def test_the_kaggle_agent():
    board = [0] * 8 + [1, 1, 0, 2]
    configuration = {"rows": 3, "columns": 4, "inarow": 3, "actTimeout": 1}
    assert connectx_agent({"board": board, "mark": 2}, configuration) == 2
    with pytest.raises(InputError, match="the mark is 1"):
        connectx_agent({"board": board, "mark": 1}, configuration)

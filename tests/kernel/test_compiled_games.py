"""The search for compiled games, on the examples."""

import random

import pytest
from helpers import ROOT, holds
from variants import CylinderReference, MisereReference

from mpisearch import CompiledGame, GamePosition, InputError, Solver
from mpisearch.contracts import UNBOUNDED, Probe, Proven, Trail
from mpisearch.kernel.engines import CompiledEngine
from mpisearch.kernel.jit.pages import private_memory
from mpisearch.rules.catalog import game_named
from mpisearch.rules.horizon import MAX_PLIES, NEVER, WIN, DepthState

REFERENCES = {"Cylinder": CylinderReference, "Misere": MisereReference}
slow = pytest.mark.slow


def example(name, *sides):
    return game_named(f"{ROOT}/examples/{name.lower()}.py:{name}", sides or None)


def sign(score):
    return (score > 0) - (score < 0)


def new_searcher(game, table, exported_nodes=0):
    return CompiledEngine(game).make_searcher(table, exported_nodes, bool)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(
    "sides", [(1, 9), (2, 7), (3, 6), (4, 1), (4, 4), (5, 3), (7, 6), (8, 7), (32, 1)], ids=str
)
def test_the_rules_in_python(name, sides):
    game, reference = example(name, *sides), REFERENCES[name](*sides, 4)
    chooser = random.Random(1)
    for _ in range(20):
        state, columns, score = game.start(), reference.empty, None
        while score is None:
            assert game.moves(state) == reference.legal(columns)
            move = chooser.choice(game.moves(state))
            four = reference.wins(columns, move)
            state, columns = game.play(state, move), reference.play(columns, move)
            score = None if reference.legal(columns) else 0
            score = {"Cylinder": -1, "Misere": 1}[name] if four else score
            assert game.final_score(state) == score


@pytest.mark.parametrize("name", REFERENCES)
def test_boards(name):
    assert example(name) == example(name, 7, 6)
    assert str(GamePosition.from_moves(example(name, 3, 2), "1,1,3")) == "O . .\nX . X"
    with pytest.raises(InputError, match="8x8 does not fit"):
        example(name, 8, 8)


@pytest.mark.parametrize(
    ("name", "sides"),
    [
        ("Misere", (5, 4)),
        *(pytest.param("Cylinder", sides, marks=slow) for sides in [(3, 5), (4, 4), (8, 7)]),
        pytest.param("Misere", (8, 7), marks=slow),
    ],
    ids=str,
)
def test_solves_agree_with_minimax(name, sides):
    """The table is tiny and the jobs are short, so entries are replaced and trails are followed."""
    game, reference = example(name, *sides), REFERENCES[name](*sides, 4)
    games = [moves for seed in range(5) if (moves := reference.random_moves(seed, 9))]
    assert len(games) > 2
    with Solver(memory="4K", job_nodes=20) as solver:
        for moves in games:
            position = GamePosition.from_moves(game, moves)
            scores = reference.move_scores(reference.replay(moves))
            found = solver.analyze(position)
            assert found.moves == {move: sign(score) for move, score in scores.items()}
            assert (
                found.best_move == solver.solve(position).best_move == max(scores, key=scores.get)
            )
            assert solver.solve(position, weak=True).score == sign(max(scores.values()))


def test_the_second_player_wins_misere_connect_four(solver):
    """Steele and Larremore, "Misère Connect Four is Solved", 2024."""
    assert solver.solve(GamePosition.from_moves(example("Misere")), weak=True).score == -1


def test_a_narrow_cylinder_has_no_row_of_four():
    assert not GamePosition.from_moves(example("Cylinder", 3, 4), "11223").is_over
    assert GamePosition.from_moves(example("Cylinder", 4, 4), "3344112").winner == 1
    assert GamePosition.from_moves(example("Cylinder"), "6677112").winner == 1


def test_one_table_serves_every_depth():
    game, reference = example("Misere", 5, 4), MisereReference(5, 4, 4)
    searcher = new_searcher(game, private_memory(1 << 16))
    for seed in range(10):
        moves = reference.random_moves(seed, 8)
        state = GamePosition.from_moves(game, moves).state
        score = reference.score(reference.replay(moves))
        # The reference's score is the stones that the loser has left, counting the fatal one.
        loser_moves = (20 - len(moves) + (score < 0)) // 2 + 1 - abs(score)
        plies = 2 * loser_moves - (score < 0)
        for depth in MAX_PLIES, 31, 100:
            value = sign(score) * (WIN + depth - plies)
            for target in value + 1, 0, value, 1:
                bound = searcher.test(DepthState(state, depth, NEVER), target, UNBOUNDED)
                assert holds(bound, target, value)


def test_bounds_travel_and_half_written_entries_are_ignored():
    game = example("Misere", 5, 4)
    root = DepthState(game.start(), MAX_PLIES, NEVER)
    tables = [private_memory(1 << 20) for _ in range(3)]
    first, second, third = (new_searcher(game, table, 1) for table in tables)
    bound = first.test(root, 0, UNBOUNDED)
    second.learn([], [first.export_entries()])
    third.learn([Proven(root, -UNBOUNDED, bound)], [])
    for searcher in second, third:
        assert (searcher.test(root, 0, 1), searcher.nodes) == (bound, 1)
    assert second.export_entries() == b""
    assert first.table_fill() > 0

    tables[2].view("u8")[::4] |= 1  # as if every entry's writer had been killed
    result = Probe(root, 0, 300, 4.0).run(third)
    assert isinstance(result, Trail)
    assert len(result.splits) > 1
    assert third.test(root, 0, UNBOUNDED) < 0


TAKEN = [1, 2]


class Subtraction(CompiledGame):
    """Take some counters; whoever cannot loses. The heap is at the top of the word."""

    def __init__(self, heap):
        self.heap = heap

    def start(self):
        return 2**64 - 1 - self.heap

    def moves(self, state):
        for count in TAKEN:
            if state + count < 2**64:
                yield count

    def play(self, state, move):
        return state + move

    def final_score(self, state):
        if state == 2**64 - 1:
            return -1


def test_rules_that_change_are_compiled_again(solver, monkeypatch):
    position = GamePosition.from_moves(Subtraction(9))
    assert solver.solve(position).score == -1
    monkeypatch.setitem(globals(), "TAKEN", [1, 2, 3])
    assert (solver.solve(position).score, solver.solve(position).best_move) == (1, 1)


def test_a_game_that_is_too_long(solver):
    with pytest.raises(InputError, match="can last over 500 moves"):
        solver.solve(GamePosition.from_moves(Subtraction(2000)))


def test_other_searches_use_the_python_methods():
    position = GamePosition.from_moves(Subtraction(8))
    with Solver(algorithm="alphabeta") as solver:
        assert solver.solve(position).best_move == solver.best(position, depth=8).best_move == 2


def test_a_journal_resumes_and_refuses_other_rules(tmp_path, monkeypatch):
    position, nodes = GamePosition.from_moves(example("Misere", 5, 5)), []
    for _ in range(2):
        with Solver(memory="1M", journal=tmp_path / "misere") as solver:
            solution = solver.solve(position)
        nodes.append(solution.nodes)
        assert solution.score == 1
    assert nodes[1] < nodes[0] / 2

    position = GamePosition.from_moves(Subtraction(9))
    with Solver(memory="1M", journal=tmp_path / "heap") as solver:
        solver.solve(position)
    monkeypatch.setitem(globals(), "TAKEN", [1, 2, 3])
    with Solver(journal=tmp_path / "heap") as solver, pytest.raises(InputError, match="journal"):
        solver.solve(position)

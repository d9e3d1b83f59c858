"""Journals, `status`, batches and two levels, for games other than connect-k."""

import json
import pickle
import sys
import types
import zlib

import pytest
from heaps import Heaps, move_scores, move_values
from helpers import ROOT, messages, run, run_json
from simulated import two_levels

from mpisearch import (
    GamePosition,
    Hexapawn,
    InputError,
    Position,
    Solver,
    TicTacToe,
)
from mpisearch.batch.source import Source
from mpisearch.cli.commands.status import status_lines, status_object
from mpisearch.formats.lines import open_input
from mpisearch.games.custom import CustomGame
from mpisearch.store import journal as journals
from mpisearch.store.status import read_status

NIM = f"{ROOT / 'examples/nim.py'}:Nim"


@pytest.fixture
def path(tmp_path, monkeypatch):
    """That of a journal which keeps cheap bounds too."""
    monkeypatch.setattr(journals, "RECORDED_NODES", 20)
    monkeypatch.setattr("mpisearch.kernel.recording.RECORDED_NODES", 20)
    return tmp_path / "run.journal"


def solve(path, game, moves=(), **options):
    with Solver(journal=path, job_nodes=5000) as solver:
        return solver.solve(GamePosition.from_moves(game, moves), **options)


def test_a_solve_resumes_and_nothing_is_unpickled(path, monkeypatch):
    game = Hexapawn(4, 4)
    whole = solve(path, game)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[: len(lines) * 3 // 4]))  # as if the run had been killed
    monkeypatch.setattr(pickle, "loads", None)
    resumed, again = solve(path, game), solve(path, game)
    for solution in resumed, again:
        assert (solution.score, solution.best_move) == (whole.score, whole.best_move)
    assert again.nodes < resumed.nodes < whole.nodes * 0.75


@pytest.mark.parametrize("seed", range(6))
def test_the_bounds_of_any_earlier_run_leave_the_answers_right(path, seed):
    game = Heaps(seed)
    values = move_values(game, game.start())
    solve(path, game, weak=True)
    solve(path, game, [next(iter(values))])
    assert solve(path, game).best_move == max(values, key=values.get)
    with Solver(journal=path) as solver:
        assert solver.analyze(GamePosition.from_moves(game)).moves == move_scores(game, game.heaps)
    shown = status_object(read_status(path))["moves"]
    scores = move_scores(game, game.heaps).items()
    assert shown == [{"move": move, "lower": score, "upper": score} for move, score in scores]


def test_status_needs_only_the_file(path):
    with Solver(journal=path) as solver:
        solver.analyze(GamePosition.from_moves(TicTacToe(), "142"))
        lines = status_lines(read_status(path))
        solver.solve(GamePosition.from_moves(TicTacToe(), "14253"))
    assert "tic-tac-toe, from here:" in lines
    assert "Proven: the first player wins (score -1)" in lines
    assert "  move 9: the first player wins (score -1)" in lines
    assert "Proven: the first player won (score -1)" in status_lines(read_status(path))
    assert solve(path, TicTacToe(), "14253").score == -1


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (GamePosition.from_moves(Heaps(2)), "Heaps with another board or other attributes"),
        (GamePosition.from_moves(TicTacToe()), "for Heaps, not tic-tac-toe"),
        (Position(), "for Heaps, not 7x6 connect-4"),
    ],
)
def test_a_journal_refuses_another_game(path, other, cause):
    with Solver(journal=path) as solver:
        solver.solve(GamePosition.from_moves(Heaps(1)))
        with pytest.raises(InputError, match=cause):
            solver.solve(other)
    before = path.read_bytes()
    with Solver(journal=path) as solver, pytest.raises(InputError, match=cause):
        solver.solve(other)
    assert path.read_bytes() == before


def test_a_journal_refuses_a_game_that_was_changed_between_solves(path):
    game = Heaps(1)
    with Solver(journal=path) as solver:
        solver.solve(GamePosition.from_moves(game))
        game.seed = 2
        with pytest.raises(InputError, match="other attributes"):
            solver.solve(GamePosition.from_moves(game))


MINE = """
import os
import neighbour
from mpisearch import TicTacToe

SIGN = int(os.environ.get("SIGN", 1))

class Mine(TicTacToe):
    def final_score(self, state):
        score = super().final_score(state)
        return score and neighbour.signed(score) * SIGN
"""


def test_a_journal_refuses_a_game_whose_source_has_changed(tmp_path):
    files = {"mine.py": MINE, "neighbour.py": "def signed(score):\n    return score\n"}

    def attempt(folder, changed="", env=None):
        (tmp_path / folder).mkdir()
        for name, text in files.items():
            (tmp_path / folder / name).write_text(text + "# a change\n" * (name == changed))
        words = "solve", "51", "--game", f"{folder}/mine.py:Mine", "--journal", "j"
        result = run(*words, cwd=tmp_path, env=env)
        return result.returncode, "has changed since" in result.stderr

    assert attempt("first") == attempt("moved") == (0, False)
    assert attempt("edited", "mine.py") == attempt("beside", "neighbour.py") == (2, True)
    assert attempt("configured", env={"SIGN": "-1"}) == (2, True)


def test_a_journal_refuses_a_changed_game_that_has_no_file(path, monkeypatch):
    def define(sign):
        monkeypatch.setitem(sys.modules, "cell", cell := types.ModuleType("cell"))
        cell.TicTacToe = TicTacToe
        body = f"return (s := TicTacToe.final_score(self, state)) and {sign}s"
        exec(f"class Mine(TicTacToe):\n def final_score(self, state):\n  {body}", vars(cell))
        return cell.Mine()

    assert solve(path, define("+"), "12").score == solve(path, define("+"), "12").score == 1
    with pytest.raises(InputError, match="has changed since"):
        solve(path, define("-"), "12")


@pytest.mark.parametrize(
    "fields",
    [{"position": "x 1"}, {"outline": 1}, {"outline": {"ply": 0, "drawing": "", "moves": [[1]]}}],
)
def test_a_bad_record_is_damage(path, fields):
    solve(path, TicTacToe())
    record = next(json.loads(line[9:]) for line in path.open() if "outline" in line)
    text = json.dumps(record | fields).encode()
    path.write_bytes(path.read_bytes() + b"%08x %s\n" % (zlib.crc32(text), text))
    with pytest.raises(InputError, match="is damaged at line"):
        read_status(path)


def test_what_only_connect_k_has_is_refused(path, solver):
    position = GamePosition.from_moves(TicTacToe())
    solve(path, position.game)
    for ask in (
        lambda: solver.verify(path),
        lambda: solver.estimate(position),
        lambda: solver.grade("random", [position]),
        lambda: solver.solve(position, proof=path.with_suffix(".proof")),
    ):
        with pytest.raises(InputError, match="for connect-k only"):
            ask()


@pytest.mark.parametrize("options", [{}, {"job_nodes": 100}, {"algorithm": "alphabeta"}], ids=str)
def test_a_batch_of_positions_or_moves(options):
    game = Heaps(3, (3, 3, 4))
    start = GamePosition.from_moves(game)
    moves = start.legal_moves()
    expected = [move_scores(game, game.play(game.heaps, move)) for move in moves]
    with Solver(**options) as solver:
        by_text = solver.solve_many(moves, game=game, analyze=True)
        assert [answer.moves for answer in by_text] == expected
        given = [*map(start.play, moves), "z9", Position(), GamePosition.from_moves(Heaps(4))]
        *answers, illegal, connect, other = solver.solve_many(given, return_errors=True)
    assert [answer.score for answer in answers] == [max(each.values()) for each in expected]
    assert "'z9' is not a legal move" in str(illegal)
    assert all("is in a batch for Heaps" in str(error) for error in (connect, other))


def test_the_batch_command():
    lines = '- 1\n# a comment\na2 -1\n"a2,b2"\nd1\na1 b1, c1\n'
    result = run("batch", "-", "--game", NIM, stdin=lines)
    assert (result.returncode, result.stdout) == (2, "- 1\na2 -1\na2,b2 1\na1,b1,c1 1\n")
    assert [line[:43] for line in messages(result.stderr)] == [
        "mpisearch: stdin, line 5: move 1: 'd1' is n"
    ]
    game = "--game", "tictactoe"
    analysed = run("batch", "-", *game, "--analyze", "--csv", stdin="14253\n1425\n").stdout
    assert analysed.splitlines()[2] == "1425,1,win,3:1 6:0 7:-1 8:-1 9:-1"
    assert "is 1 a move, or a score?" in run("batch", "-", *game, stdin="5 1\n").stderr
    checked = run("batch", "-", *game, "--check", stdin="5 1\n12 1\n")
    assert (checked.returncode, "2 checked, 1 wrong" in checked.stderr) == (1, True)


@pytest.mark.parametrize(
    "text",
    ["id;moves;score\r\n7;a2, b2;1\r\n", '{"moves": ["a2", "b2"], "score": 1}', '"a2 b2" +1 # won'],
)
def test_tables_and_json_hold_moves_too(tmp_path, text):
    (path := tmp_path / "in").write_text(text)
    with open_input(str(path)) as stream:
        (record,) = Source(stream, CustomGame(Heaps(1)), need_score=True)
    assert (record.item, record.expected) == ("a2,b2", (1,))


def test_a_batch_resumes(tmp_path):
    (tmp_path / "in.txt").write_text("a2\n")
    words = "batch", "in.txt", "--game", NIM, "--journal", "j", "--output", "out.jsonl"
    assert run(*words, cwd=tmp_path).returncode == 0
    first = (tmp_path / "out.jsonl").read_text()
    (tmp_path / "in.txt").write_text("a2\na1\n")
    assert run(*words, cwd=tmp_path).returncode == 0
    lines = (tmp_path / "out.jsonl").read_text().splitlines(keepends=True)
    assert (lines[0], json.loads(lines[1])["score"]) == (first, 1)
    assert run_json("status", "j", cwd=tmp_path)["game"] == "Nim"


def test_two_levels_with_a_journal_and_a_batch(path):
    game = Heaps(5, (11, 12, 13))
    start, values = GamePosition.from_moves(game), move_values(game, game.heaps)
    with two_levels(journal=path) as (solver, _):
        solution = solver.solve(start)
        answers = solver.solve_many(list(values), game=game)
        assert [-answer.score for answer in answers] == [*move_scores(game, game.heaps).values()]
    assert len({worker.leader for worker in solution.workers if worker.nodes}) > 1
    assert solution.best_move == solve(path, game).best_move == max(values, key=values.get)

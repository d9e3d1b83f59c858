"""Grading bots, against plain minimax, and playing them."""

import json

import numpy as np
import pytest
from helpers import run, run_json
from reference import Reference

from mpisearch import Board, InputError, Position, sample

SMALL = Board(4, 3, 3)
BOTS = """
def left(position, depth=3):
    print("thinking")
    return position.legal_moves()[0]

def stubborn(observation, configuration):
    return 0
"""


def kaggle_left(obs, config=None):
    assert (obs.mark, config["inarow"]) == (1 + np.count_nonzero(obs["board"]) % 2, 3)
    return np.int64(obs.board[: config.columns].index(0))


@pytest.mark.parametrize("player", [lambda position: position.legal_moves()[0], kaggle_left])
def test_the_counts_are_those_of_minimax(solver, player):
    reference, positions = Reference(4, 3, 3), sample(80, (1, 9), board=SMALL, seed=2)

    def scores_of(position):
        stacks = zip(*reversed(position.grid()), strict=True)
        return reference.move_scores(tuple(tuple(filter(None, stack)) for stack in stacks))

    pairs = [(s[min(s)], max(s.values())) for s in map(scores_of, positions)]
    grade = solver.grade(player, positions, worst=3)
    assert (grade.positions, grade.illegal) == (80, 0)
    assert grade.optimal == sum(score == best for score, best in pairs) < grade.kept_outcome
    assert grade.kept_outcome == sum(np.sign(score) == np.sign(best) for score, best in pairs)
    assert [ply.ply for ply in grade.by_ply] == list(range(1, 10))
    assert sum(ply.optimal for ply in grade.by_ply) == grade.optimal
    pairs.sort(key=lambda pair: (np.sign(pair[0]) - np.sign(pair[1]), pair[0] - pair[1]))
    assert [m.best_score - m.score for m in grade.worst] == [b - s for s, b in pairs[:3]]
    assert all(scores_of(m.position)[m.best_move] == m.best_score for m in grade.worst)


def test_faults_are_counted_and_named(solver):
    answers = iter([1, 8, 8, True, "4", ZeroDivisionError("oops"), SystemExit(3)])

    def player(position):
        if isinstance(answer := next(answers), BaseException):
            raise answer
        return answer

    grade = solver.grade(player, ["111111"] * 7 + ["1212121"])
    assert (grade.positions, grade.illegal, grade.exceptions, grade.finished) == (7, 7, 2, 1)
    assert [(fault.count, fault.cause[:30]) for fault in grade.faults] == [
        (2, "returned 8, but columns run fr"),
        (1, "chose a full column"),
        (1, "returned True, which is not a "),
        (1, "returned '4', which is not a w"),
        (1, "raised ZeroDivisionError: oops"),
        (1, "raised SystemExit: 3 (" + __file__[:8]),
    ]
    with pytest.raises(InputError, match="takes a position"):
        solver.grade(lambda: 4, ["4"])


@pytest.mark.parametrize(
    "content",
    [
        "44 9 0 0 0 0 0 0\n",
        "moves," + ",".join(f"score_{c}" for c in range(1, 8)) + "\n44,9,0,0,0,0,0,0\n",
        json.dumps({"moves": "44", "score": None, "move score": [9, 0, 0, 0, 0, 0, 0]}),
        json.dumps({"position": "44", "moves": [{"move": c, "score": -c} for c in range(1, 8)]}),
    ],
    ids=["text", "csv", "kaggle", "ours"],
)
def test_the_scores_of_the_file_are_used(solver, tmp_path, content):
    (tmp_path / "file").write_text(content)
    assert solver.grade(lambda position: 1, tmp_path / "file").optimal == 1
    assert solver.grade(lambda position: 1, ["44"]).optimal == 0


def test_the_command(tmp_path):
    (tmp_path / "mybot.py").write_text(BOTS)
    text = "112233\n48\n121212\n111111 0 0 0 0 0 0 0\n"
    result = run("grade", "mybot:left", "-", "--json", stdin=text, cwd=tmp_path)
    assert ("line 2: move 2" in result.stderr, "line 4: the scores" in result.stderr) == (
        True,
        True,
    )
    grade = json.loads(result.stdout)
    assert (result.returncode, grade["positions"], grade["optimal"], grade["illegal"]) == (
        2,
        2,
        1,
        0,
    )
    assert Position.from_moves(grade["worst"][0]["position"]) == Position.from_moves("112233")
    shown = run("grade", "mybot.py:stubborn", "-", stdin="111111\n112233\n", cwd=tmp_path).stdout
    assert "it chose a full column; first in 111111" in shown
    assert "but 4 wins in 1" in shown
    missing = run("grade", "mybot:right", "-", cwd=tmp_path)
    assert (missing.returncode, "cannot load the player" in missing.stderr) == (2, True)


def test_the_same_function_plays(tmp_path):
    (tmp_path / "mybot.py").write_text(BOTS)
    played = run_json("play", "--first", "mybot:left", "--second", "mybot:left", cwd=tmp_path)
    assert played["moves"] == "1111112222223333334"
    words = "play", "--first", "mybot:left", "--second", "mybot:stubborn", "1"
    result = run(*words, "--no-review", cwd=tmp_path)
    assert result.returncode == 1
    assert "mybot:stubborn chose a full column; the moves so far: 1111112" in result.stderr

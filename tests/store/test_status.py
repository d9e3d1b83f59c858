"""`status` shows only what is proven, and shows that a solve advances."""

import errno
import fcntl
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from helpers import run, run_json
from samples import JOURNAL, line

from mpisearch import Board, InputError, Position, Solver, TimeLimitReached
from mpisearch.cli import terminal
from mpisearch.cli.commands.status import status_lines, status_object
from mpisearch.games.connect import connect_game
from mpisearch.rules.connect import rules
from mpisearch.rules.reachable import layers
from mpisearch.store import journal as journals
from mpisearch.store.journal import Journal
from mpisearch.store.status import read_status

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.journal"


def status(path):
    return status_object(read_status(path))


def run_until(path, nodes):
    """Search the empty board until the journal's runs have cost so many nodes."""
    with Solver(journal=path, job_nodes=20_000) as solver, pytest.raises(TimeLimitReached):
        solver.solve(
            "", stop=lambda: solver.context.journal(connect_game(Board())).cost.nodes >= nodes
        )
    return status(path)


def test_two_slices_show_an_advance_and_only_true_bounds(path, monkeypatch):
    monkeypatch.setattr("mpisearch.analysis.solve.LOOK_SECONDS", 0)
    first, second = run_until(path, 200_000), run_until(path, 1_000_000)
    assert (first["total"]["runs"], second["total"]["runs"]) == (1, 2)
    assert first["total"]["nodes"] < second["total"]["nodes"]
    assert first["test"] != second["test"] is not None
    for each in first, second:
        assert each["running"] is False
        assert -21 <= each["lower"] <= 1 <= each["upper"] <= 21
        for move, score in zip(each["moves"], [-2, -1, 0, 1, 0, -1, -2], strict=True):
            assert move["lower"] <= score <= move["upper"]
    assert "columns still open" in "\n".join(status_lines(read_status(path)))


@pytest.mark.parametrize("moves", ["55466554422442623", "33422334466446265"], ids=["", "mirrored"])
def test_columns_are_those_of_the_position_as_it_was_asked(path, moves, monkeypatch):
    monkeypatch.setattr(journals, "KEPT_BOUNDS", 10)
    with Solver(journal=path) as solver:
        solver.solve("112233")
        scores = solver.analyze(moves).moves
        states = list(layers(rules(Board()), 3))[-1]  # so many that the file is compacted
        solver.context.journal(connect_game(Board())).record(
            [(state, -19, 18, 10**6) for state in states]
        )
    found = status(path)
    assert len(path.read_bytes().splitlines()) < 40
    assert (found["position"], found["test"]) == (Position.from_moves(moves).fen(), None)
    assert {m["move"]: (m["lower"], m["upper"]) for m in found["moves"]} == {
        move: (score, score) for move, score in scores.items()
    }


def test_a_weak_win_is_not_given_a_last_move(path):
    with Solver(journal=path) as solver:
        solver.solve("226744515337", weak=True)
    assert "Proven: the first player wins (score from 1 to 14)" in status_lines(read_status(path))


def test_it_sees_a_live_run_and_changes_nothing(path, monkeypatch):
    journal = Journal(path, connect_game(Board()))
    with path.open("ab") as file:
        file.write(b"0000 a record that is being writ")
    before = path.read_bytes()
    assert run_json("status", path)["running"] is True
    journal.close()
    found = status(path)
    assert (found["running"], found["lower"], path.read_bytes()) == (False, None, before)
    assert abs(datetime.fromisoformat(found["updated"]) - datetime.now(UTC)) < timedelta(minutes=30)

    def refuse(*_):
        raise OSError(errno.ENOLCK, "no locks")

    monkeypatch.setattr(fcntl, "fcntl", refuse)
    assert status(path)["running"] is None


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("solve.journal", "  column 1: the second player wins (score from -19 to -1)"),
        ("solve-2.journal", "Proven: the outcome is open (score from -9 to 9)"),
        ("batch.journal", "A batch has answered 3 of its positions."),
    ],
)
def test_released_journals(name, words):
    assert words in status_lines(read_status(RELEASED / name))


@pytest.mark.parametrize(
    "change",
    [{"move": 8}, {"open_moves": [[4], []]}, {"open_moves": [[1]] * 7}, {"share_done": "most"}],
)
def test_a_damaged_test_is_refused(path, change):
    test = {"target": 1, "move": None, "short_moves": [], "share_done": 0, "open_moves": []}
    root = {"position": "7/7/7/7/7/7 r 1", "lower": -21, "upper": 21, "nodes": 0, "root": True}
    path.write_bytes(JOURNAL + line(root | {"test": test}))
    assert read_status(path).contents.latest.test.target == 1
    path.write_bytes(JOURNAL + line(root | {"test": test | change}))
    with pytest.raises(InputError, match="line 4: the test"):
        read_status(path)


def test_what_is_no_journal(path):
    assert (run("status", path).returncode, path.exists()) == (2, False)
    os.mkfifo(path)
    for name in path, path.parent, RELEASED / "7x6.proof":
        with pytest.raises(InputError, match="not a journal"):
            read_status(name)


def test_a_log_has_timestamps_and_says_that_it_resumed(path, capsys, monkeypatch):
    stamp = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ "
    first, second = (run("solve", "112233", "--journal", path).stderr for _ in range(2))
    assert "resumed" not in first
    assert re.match(stamp + "resumed from the journal .*run.journal\n", second)
    monkeypatch.setattr(terminal, "LOG_SECONDS", 0)
    terminal.StatusLine(quiet=False).show("one", "two")
    assert re.fullmatch(stamp + "one; two\n", capsys.readouterr().err)

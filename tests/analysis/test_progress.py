"""What a long solve says of itself."""

import io
import random
import sys

import pytest
from helpers import drive, new_searcher, new_table, stones
from reference import Reference
from simulated import two_levels

from mpisearch import Board, Position, PresentTest, Progress, Solver, TimeLimitReached, TotalCost
from mpisearch.analysis import solve as watch
from mpisearch.cli import terminal
from mpisearch.cluster.groups import leader
from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import UNBOUNDED
from mpisearch.formats.progress import progress_lines
from mpisearch.formats.prose import Notation
from mpisearch.games.connect import connect_game
from mpisearch.kernel.engines import ExactEngine
from mpisearch.kernel.exact.shape import WAYS
from mpisearch.schedule.queries import NullWindows, SolveQuery
from mpisearch.schedule.speculative import Speculative
from mpisearch.schedule.toptree import TopTree, open_moves_of


def words(lower, upper, played="", *, weak=False, zero_based=False, **fields):
    position = Position.from_moves(played)
    unknown = dict.fromkeys(["table_bytes", "table_fill", "test", "proof_leaves"])
    fields = {"moves": {}, "total": TotalCost(), "workers": (), **unknown} | fields
    progress = Progress(lower=lower, upper=upper, nodes=1234, seconds=300, **fields)
    notation = Notation(position.any_game, zero_based=zero_based)
    return progress_lines(position, progress, notation, weak=weak)


def present(target=1, **fields):
    usual = {"move": None, "short_moves": (), "share_done": 0.0}
    return PresentTest(target=target, **usual | fields)


@pytest.mark.parametrize(
    ("lower", "upper", "moves", "weak", "proven"),
    [
        (-1, 1, "", False, "the outcome is open"),
        (0, 5, "", False, "the first player wins or draws"),
        (0, 1, "4", True, "the second player wins or draws"),
        (-5, 0, "4", False, "the first player wins or draws"),
        (-5, -1, "", False, "the second player wins; now finding how soon"),
        (1, 1, "", False, "the first player wins on move 41"),
        (1, 1, "", True, "the first player wins"),
        (0, 0, "", False, "a draw"),
    ],
)
def test_what_is_proven(lower, upper, moves, weak, proven):
    assert words(lower, upper, moves, weak=weak)[0].partition(" (score")[0] == proven


@pytest.mark.parametrize(
    ("target", "aim"),
    [(2, "win by move 39"), (1, "win"), (0, "avoid losing"), (-1, "survive move 40")],
)
def test_the_question(target, aim):
    assert words(-9, 9, test=present(target))[1:3] == [
        f"test: can the first player {aim}?",
        "refuted: 0 of 7 moves for a no",
    ]


def test_refuted_moves_and_the_table():
    test = present(short_moves=(1, 7), open_moves=((4, 3, 5, 2, 6), (4, 3, 5), (1,)))
    assert words(-1, 1, test=test, table_bytes=1 << 27, table_fill=0.5, zero_based=True)[1:] == [
        "test: can the first player win? Not with columns 0, 6",
        "refuted: 2 of 7 moves for a no, 4 of 7 replies to column 3 for a yes",
        "1,234 nodes in 5.0 min, table 128M, 50% full",
    ]
    assert words(0, 1, test=present(move=4), moves={3: (0, 0), 4: (0, 1)})[1:4] == [
        "1 of 2 moves solved: column 3",
        "test: can the first player win with column 4?",
        "refuted: 0 of 7 replies to column 4 for a yes",
    ]


def test_a_full_column_is_no_move_to_refute():
    test = present(move=1, open_moves=((1,), (4, 3)))
    assert "refuted: 4 of 6 replies to column 1 for a yes" in words(0, 1, "11111", test=test)


@pytest.mark.parametrize(("live", "rows"), [(False, "a; [bold]b\n"), (True, "a\n[bold]b")])
def test_a_log_gets_one_line_and_a_terminal_rows_that_are_erased(monkeypatch, live, rows):
    monkeypatch.setattr(terminal.StatusLine, "due", lambda _: True)
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    monkeypatch.setattr(stream, "isatty", lambda: live)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.StatusLine(quiet=False) as status:
        status.show("a", "[bold]b")
    assert rows in stream.getvalue()
    assert stream.getvalue().endswith("\x1b[2K") == live


def test_the_open_moves_are_the_trees_or_else_those_that_a_leader_reports():
    tree = TopTree()
    root = tree.add_root("root", 1)
    assert open_moves_of(root, {}) is None
    tree.graft(root, [(-9, [(name, name, place, None) for place, name in enumerate("abc")])])
    first, second, _ = root.children
    first.job_id = 5
    assert open_moves_of(first, {5: ["d"]}) == ["d"]
    tree.prove(second, 0)
    assert open_moves_of(root, {}) == ["a", "c"]


def test_no_move_or_reply_is_called_refuted_that_is_not(monkeypatch):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0)
    board, reference, checked = Board(5, 4), Reference(5, 4, 4), set()
    for seed in range(12):
        moves = reference.random_moves(seed, 11)
        state, game, policy = stones(board, moves), connect_game(board), Speculative()
        method = NullWindows(game)
        SolveQuery(method, state, weak=False, analyze=False, line_length=UNBOUNDED).start(policy)
        watcher = watch.TestWatch(
            Run(ExactEngine(board), policy, Cost([None])), policy, game, state
        )
        tests = []

        def look(watcher=watcher, tests=tests):
            watcher.look()
            tests.append(watcher.test)

        drive(policy, board, random.Random(seed), workers=3, budget=4, each_round=look)
        scores = reference.move_scores(reference.replay(moves))
        for test in filter(None, tests):
            assert 0 <= test.share_done <= 1
            assert all(scores[move] < test.target for move in test.short_moves)
            if test.short_moves:
                assert test.share_done == len(test.short_moves) / len(scores)
                checked.add("moves")
            if len(test.open_moves) > 1:
                (move, *_), still_open, *_ = test.open_moves
                replies = reference.move_scores(reference.replay([*moves, move]))
                for reply in replies.keys() - still_open:
                    assert -replies[reply] >= test.target
                    checked.add("replies")
    assert checked == {"moves", "replies"}


def test_the_sampled_fill_is_near_the_true_one():
    table = new_table(Board(), 1 << 22)
    searcher = new_searcher(Board(), table=table)
    assert searcher.table_fill() == 0
    searcher.test((0, 0), 1, 50_000)
    true_fill = (searcher._tables["reasons"][:, :WAYS] != 0).mean()
    assert 0 < searcher.table_fill() == pytest.approx(true_fill, abs=0.05)


def stopped_once_advanced(solver, position):
    reports = []

    def has_advanced():
        return any(each.test and each.test.open_moves and each.table_fill for each in reports)

    with pytest.raises(TimeLimitReached) as stop:
        solver.analyze(position, progress=reports.append, stop=has_advanced)
    return stop.value.progress


@pytest.mark.parametrize("options", [{"ranks": 1}, {"ranks": 2, "dedicated_master": True}])
def test_a_solve_reports_its_test_and_table(options):
    with Solver(memory="1M", **options) as solver:
        progress = stopped_once_advanced(solver, "1")
    assert (progress.table_bytes, 0 < progress.table_fill <= 1) == (1 << 20, True)


def test_a_lone_leader_reports_on_a_test_that_the_root_never_splits(monkeypatch):
    monkeypatch.setattr(leader, "OPEN_MOVES_SECONDS", 0)
    with two_levels(workers=2, hosts=1) as (solver, _):
        assert 0 < stopped_once_advanced(solver, Position.from_moves("1")).table_fill <= 1

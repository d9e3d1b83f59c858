import errno
import fcntl
import json
import os
import resource
import socket

import pytest
from helpers import load_journal, messages, run, run_json
from samples import JOURNAL, line

from mpisearch import Board, InputError, Position, Solver, TimeLimitReached
from mpisearch.games.connect import connect_game
from mpisearch.rules.connect import rules
from mpisearch.rules.reachable import layers
from mpisearch.store import journal as journals
from mpisearch.store.audit import audit, journal_gaps
from mpisearch.store.journal import Journal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.journal"


def solve(path, moves="443", **options):
    with Solver(journal=path) as solver:
        return solver.solve(Position.from_moves(moves), **options)


def test_version_1_resumes(path):
    path.write_bytes(JOURNAL)
    solution = solve(path, "")
    assert (solution.score, solution.best_move, solution.nodes < 1000) == (1, 4, True)


def test_a_run_that_stops_half_way_loses_little(path):
    whole = solve(path, "4")
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[: len(lines) // 2]) + lines[-1][:30])
    resumed = solve(path, "4")
    assert (resumed.score, resumed.best_move) == (whole.score, whole.best_move) == (-1, 4)
    assert 0 < resumed.nodes < 0.9 * whole.nodes
    assert solve(path, "4").nodes < 20_000


def test_a_weak_solve_records_no_false_score(path):
    assert solve(path, "226744515337", weak=True).score == 1
    assert solve(path, "226744515337").score == 7


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"my notes\n", "is not a journal"),
        (b"x", "is not a journal"),
        (JOURNAL.replace(b"99999", b"99998"), "damaged at line 2"),
        (JOURNAL.replace(b'"height": 6', b'"height": 5'), "damaged at line 1"),
        (line({"format": "mpisearch-journal", "version": 3}), "has version 3"),
        (line({"format": "mpisearch-journal", "version": 1, "game": "go"}), "another game"),
        (
            JOURNAL + line({"position": "7/7/7/7/7/3r3 y", "lower": 3, "upper": 9, "nodes": 1}),
            "line 4",
        ),
        (JOURNAL + line({"cost": {"runs": 1, "nodes": "many"}}), "line 4: the cost"),
    ],
    ids=range(8),
)
def test_a_refused_file_is_untouched(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        solve(path)
    assert path.read_bytes() == content


def test_another_board_or_another_run_is_refused(path, monkeypatch):
    monkeypatch.setattr(journals, "LOCK_SECONDS", 0)
    holder = Journal(path, connect_game(Board(6, 5)))
    with pytest.raises(InputError, match="in use by another run"):
        solve(path)
    holder.close()
    with pytest.raises(InputError, match="is for 6x5 connect-4, not 7x6"):
        solve(path)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("compacted", [False, True])
def test_a_forked_child_neither_holds_the_lock_nor_ends_it(path, monkeypatch, compacted):
    monkeypatch.setattr(journals, "LOCK_SECONDS", 0)
    holder = Journal(path, connect_game(Board()))
    if compacted:
        holder._compact(path)
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        ours.close()
        theirs.sendall(b"!")
        theirs.recv(1)
        os._exit(0)
    with ours, theirs:
        assert ours.recv(1)
        with pytest.raises(InputError, match="in use by another run"):
            Journal(path, connect_game(Board()))
        holder.close()
        Journal(path, connect_game(Board())).close()
    os.waitpid(child, 0)


def refusing(code):
    def call(*_):
        raise OSError(code, "refused")

    return call


@pytest.mark.parametrize("flock", [refusing(524), lambda *_: None], ids=["DVS", "GPFS"])
def test_the_lock_holds_where_flock_does_not(path, monkeypatch, flock):
    monkeypatch.setattr(journals, "LOCK_SECONDS", 0)
    monkeypatch.setattr(fcntl, "flock", flock)
    holder = Journal(path, connect_game(Board()))
    path.read_bytes()  # closing a descriptor would end a lock that belongs to the process
    with pytest.raises(InputError, match="in use by another run"):
        Journal(path, connect_game(Board()))
    holder.close()
    Journal(path, connect_game(Board())).close()


@pytest.mark.parametrize("code", [524, errno.ENOLCK, errno.ENOSYS])
def test_a_journal_works_without_locks(path, monkeypatch, code):
    monkeypatch.setattr(fcntl, "fcntl", refusing(code))
    assert solve(path, "112233").score == 18
    assert load_journal(path).cost.runs == 1


def test_compaction_keeps_the_costliest_the_roots_and_the_lock(path, monkeypatch):
    monkeypatch.setattr(journals, "KEPT_BOUNDS", 10)
    monkeypatch.setattr(journals, "LOCK_SECONDS", 0)
    journal, states = (
        Journal(path, connect_game(Board())),
        list(list(layers(rules(Board()), 4))[-1]),
    )
    journal.record([((0, 0), 0, 1, 0)], root=True)
    for number, state in enumerate(states):
        journal.record([(state, 0, 1, 10**6 - number)])
    with pytest.raises(InputError, match="in use"):
        Journal(path, connect_game(Board()))
    journal.close()
    contents = load_journal(path)
    assert contents.lines <= 21
    assert {(0, 0), *map(rules(Board()).canonical, states[:10])} <= contents.bounds.keys()


def test_a_full_disk_is_one_error_and_the_journal_still_resumes(path):
    solve(path, "112233")  # so that nothing is left to compile
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (700, 700))}
    result = run("solve", "443", "--journal", path, **limit)
    (message,) = messages(result.stderr)
    assert (result.returncode, "cannot write the journal" in message) == (1, True)
    assert solve(path).score == 2


def test_the_time_limit(path):
    with pytest.raises(TimeLimitReached) as stop:
        solve(path, "", time_limit=1e-9)
    assert stop.value.progress.lower <= 1 <= stop.value.progress.upper
    result = run("analyze", "--time-limit", 1e-9, "--json", "--journal", path)
    bounds = json.loads(result.stdout)
    assert (result.returncode, bounds["timed_out"], "score" in bounds) == (3, True, False)
    assert "to resume" in result.stderr


def test_verify_passes_a_true_journal_and_catches_altered_bounds(path):
    solve(path)
    report = run_json("verify", path)
    assert [(root["lower"], root["upper"]) for root in report["roots"]] == [(2, 2)]
    assert not report["partial"]
    assert report["followed"] > 0 < report["searched"] == report["leaves"]

    header, *records = (json.loads(text[9:]) for text in path.read_bytes().splitlines())
    records = [record for record in records if "position" in record]
    leaves = {claim.state for claim in audit(load_journal(path)).leaves}
    is_leaf = [Position.from_fen(record["position"]).state in leaves for record in records]
    for index in is_leaf.index(True), len(records) - 1:
        altered = records[index] | {"lower": 12, "upper": 12}
        kept = [record for record in records if record["position"] != altered["position"]]
        path.write_bytes(b"".join(map(line, [header, *kept, altered])))
        result = run("verify", path)
        assert (result.returncode, "FAILED" in result.stdout) == (1, True)


def test_a_false_leaf_that_contradicts_nothing_needs_the_search(path):
    leaf = {"position": Position.from_moves("226744515337").fen(), "nodes": 1}
    for lower, upper, status in (7, 7, 0), (8, 9, 1), (0, 6, 1):
        header = JOURNAL.splitlines(keepends=True)[0]
        path.write_bytes(header + line(leaf | {"lower": lower, "upper": upper}))
        assert run("verify", path).returncode == status


def test_verify_says_partial_of_a_sample_or_an_unfinished_journal(path):
    root = {"position": Position.from_moves("226744515337").fen(), "nodes": 1, "root": True}
    header = JOURNAL.splitlines(keepends=True)[0]
    path.write_bytes(header + line(root | {"lower": 8, "upper": 8}))
    printed = run("verify", path, "--sample", 0).stdout
    assert ("partial" in printed, "No fault" in printed) == (True, False)
    # A weak solve ends with the bounds 1 and 15.
    for lower, upper, unfinished in (7, 7, False), (1, 15, False), (1, 9, True), (0, 15, True):
        path.write_bytes(header + line(root | {"lower": lower, "upper": upper}))
        assert ["unfinished" in gap for gap in journal_gaps(load_journal(path))] == [
            True
        ] * unfinished


def test_a_resumed_batch_has_each_line_once(path, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    words = "batch", source, "--journal", path, "--output", output
    source.write_text("id,moves\na,112233\nb,8\n")
    assert run(*words).returncode == 2
    source.write_text("id,moves\na,112233\nb,8\nc,1212121\n")
    with output.open("a") as file:
        file.write("c,1212121,-18,loss\nhalf a li")
    result = run(*words)
    assert (result.returncode, messages(result.stderr)) == (2, [])
    finished = "id,moves,score,outcome\na,112233,18,win\nc,1212121,-18,loss\n"
    assert output.read_text() == finished

    source.write_text("id,moves\na,4453\n")
    assert ("other input" in run(*words).stderr, output.read_text()) == (True, finished)
    output.unlink()
    assert (run(*words).returncode, output.read_text().splitlines()[1:]) == (0, ["a,4453,-2,loss"])

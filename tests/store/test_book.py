import dataclasses
import random
from collections import Counter
from pathlib import Path

import pytest
from helpers import RELEASED, run, run_json, stones
from reference import Reference
from samples import BOOK

from mpisearch import Board, InputError, Position, Solver
from mpisearch.connect.book import check_size
from mpisearch.rules.connect import rules
from mpisearch.rules.reachable import layers
from mpisearch.store.book import SHIPPED, Book


def test_the_shipped_book_has_the_published_counts():
    """Wins, draws and losses of the first player, from Markus Boeck's strong solution."""
    book, counts = Book.load(SHIPPED), []
    for ply, layer in enumerate(layers(rules(Board()), 4, mirrors=True)):
        outcomes = Counter(max(-1, min(book.score(s), 1)) * (-1) ** ply for s in layer)
        counts.append((outcomes[1], outcomes[0], outcomes[-1]))
    assert counts == [(1, 0, 0), (1, 2, 4), (27, 12, 10), (35, 58, 145), (690, 200, 230)]
    assert (book.plies, SHIPPED.stat().st_size < 1_500_000) == (8, True)


def test_random_lines_of_the_shipped_book_follow_from_their_moves_and_from_a_search(solver):
    book, game, chooser = Book.load(SHIPPED), rules(Board()), random.Random(1)
    for _ in range(20):
        moves = []
        while len(moves) < book.plies:
            state = stones(Board(), moves)
            children = {move: game.play(state, move) for move in game.moves(state)}
            assert book.score(state) == max(-book.score(child) for child in children.values())
            going_on = [move for move, child in children.items() if game.final_score(child) is None]
            moves.append(chooser.choice(going_on))
        searched = solver.solve(Position.from_moves(moves), use_book=False)
        assert book.score(stones(Board(), moves)) == searched.score


@pytest.mark.slow
def test_the_shipped_book_is_whole_and_sound():
    names = (line.split()[0].strip("-") for line in run("book", "export").stdout.splitlines())
    counts = [1, 7, 49, 238, 1120, 4263, 16422, 54859, 184275]
    assert Counter(map(len, names)) == dict(enumerate(counts))
    assert run("book", "verify", "--seed", 1).returncode == 0


def test_version_1_is_read_and_written(tmp_path):
    (tmp_path / "old").write_bytes(BOOK)
    assert run("book", "export", tmp_path / "old").stdout == "- 1\n1 -1\n2 -1\n"
    board = Board(2, 2, 2)
    scores = {rules(board).canonical(stones(board, moves)): s for moves, s in (("", 1), ("1", -1))}
    Book.from_scores(board, 1, scores).save(tmp_path / "new")
    assert (tmp_path / "new").read_bytes() == BOOK


def test_build_resume_export_and_verify(tmp_path):
    path, game = tmp_path / "small.book", ("--board", "4x3", "--connect", 3)
    words = "book", "build", *game, "--plies", 6, "--output", path, "--journal", tmp_path / "j"
    assert run_json(*words)["score"] == 2
    built, journal = path.read_bytes(), (tmp_path / "j").read_bytes()
    assert run_json(*words)["score"] == 2
    assert (path.read_bytes(), (tmp_path / "j").read_bytes()) == (built, journal)

    exported, reference = run("book", "export", path).stdout, Reference(4, 3, 3)
    assert exported.startswith("- 2\n")
    assert run("batch", "-", "--check", *game, stdin=exported).returncode == 0
    book = Book.load(path)
    for moves in [1, 2, 2], [4, 3, 3], [2, 2, 2, 1]:
        assert book.score(stones(book.board, moves)) == reference.score(reference.replay(moves))

    assert run("book", "verify", path, "--sample", 10_000).returncode == 0
    for entry in 0, len(book) // 2, len(book) - 1:
        entries = bytearray(book.entries)
        entries[3 * entry + 2] ^= 1
        dataclasses.replace(book, entries=bytes(entries)).save(path)
        assert run("book", "verify", path, "--sample", 10_000).returncode == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a book"),
        (BOOK[:-1], "damaged"),
        (BOOK + b"\0", "damaged"),
        (BOOK.replace(b"\xff", b"\xfe", 1), "damaged"),
        (BOOK[:9] + b"\2" + BOOK[10:], "has version 2"),
    ],
    ids=range(5),
)
def test_bad_books(tmp_path, content, cause):
    (tmp_path / "book").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Book.load(tmp_path / "book")


@pytest.mark.slow
def test_too_many_plies_are_refused_before_any_is_listed(tmp_path):
    check_size(Board(), 11)  # 3.5 million positions, and 9.6 million with one more
    with pytest.raises(InputError, match="11 plies on 7x6"):
        check_size(Board(), 12)
    result = run("book", "build", "--plies", 14, "--output", tmp_path / "book")
    assert (result.returncode, "11 plies" in result.stderr) == (2, True)


def test_builtin_names_the_shipped_book_unless_a_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Book.load(Path("builtin")) == Book.load(SHIPPED)
    Path("builtin").write_bytes(BOOK)
    assert Book.load(Path("builtin")).board == Board(2, 2, 2)


def test_only_timed_play_uses_a_book_unasked(solver):
    position = Position.from_moves("443")
    searched, timed = solver.solve(position), solver.best(position, time=1)
    assert (timed.from_book, timed.best_move, timed.nodes) == (True, searched.best_move, 0)
    assert searched.nodes > 0 < solver.best(position, depth=2).nodes
    with Solver(book=SHIPPED) as informed:
        looked_up = informed.solve(position)
        assert (looked_up.score, looked_up.best_move, looked_up.nodes) == (2, timed.best_move, 0)
        with pytest.raises(InputError, match="is for 7x6 connect-4, not 6x5"):
            informed.solve(Position(Board(6, 5)))


def test_each_search_says_whether_it_uses_the_solvers_book():
    with Solver(book="builtin", memory="16M") as solver:
        lines = ["4453", "44532134", "445321341"]
        listed = list(solver.solve_many(lines))
        assert [(each.score, each.nodes > 0) for each in listed[:2]] == [(-2, False)] * 2
        (analysis,) = solver.solve_many(["4453"], analyze=True, weak=True)
        assert (analysis.nodes, max(analysis.moves.values())) == (0, -1)
        assert not solver.best("445321", time=0.01, use_book=False).from_book
        searched = list(solver.solve_many(lines, use_book=False))
        assert ([a.score for a in searched], searched[0].nodes > 0) == (
            [a.score for a in listed],
            True,
        )
        assert solver.solve("3452", use_book=False).nodes > 0 == solver.solve("3452").nodes
        assert solver.solve("", board=Board(5, 4), use_book=False).score == 0


def test_the_table_lasts_through_searches_with_and_without_a_book(tmp_path):
    with Solver(memory="16M", journal=tmp_path / "journal") as solver:
        solver.warm_up("")  # before the journal is opened
        first = solver.solve("45461667")
        solver.grade(lambda position: 4, ["112233", "44"])
        solver.analyze("4", builtin_book=True)
        assert solver.solve("45461667").nodes < 100 < first.nodes


def test_a_check_takes_nothing_from_the_solvers_book_or_table(tmp_path):
    true = Book.load(RELEASED / "5x4.book")
    zeros = b"".join(true.entries[at : at + 4] + b"\0" for at in range(0, len(true.entries), 5))
    dataclasses.replace(true, entries=zeros).save(tmp_path / "false")
    with Solver(book=tmp_path / "false", memory="1M") as solver:
        found = solver.verify_book(tmp_path / "false", sample=100)
    assert "a new search finds -1" in found.faults[0]

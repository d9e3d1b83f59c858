"""Reviews and hints, against plain minimax."""

import random

import pytest
from helpers import eventually, run, run_json
from reference import Reference

from mpisearch import Board, InputError, Position, Solver
from mpisearch.advice import Adviser
from mpisearch.analysis.best import Limits
from mpisearch.connect import review as reviews
from mpisearch.formats.prose import Notation, describe_move
from mpisearch.formats.review import describe_decision
from mpisearch.games.connect import connect_game
from mpisearch.positions.record import read_game

SMALL, HUGE = Board(4, 3, 3), Board(12, 12)
VERDICTS = {0: "inaccuracy", 1: "mistake", 2: "blunder"}


def sign(score):
    return (score > 0) - (score < 0)


def test_random_games_are_judged_as_minimax_would(solver):
    reference, chooser, seen = Reference(4, 3, 3), random.Random(1), set()
    for _ in range(40):
        moves, position = [], Position(SMALL)
        while not position.is_over and chooser.random() > 0.03:
            moves.append(chooser.choice(position.legal_moves()))
            position = position.play(moves[-1])
        review, decisive = solver.review(moves, board=SMALL), None
        assert [(judged.ply, judged.move) for judged in review.moves] == list(enumerate(moves, 1))
        for judged in review.moves:
            scores = reference.move_scores(reference.replay(moves[: judged.ply - 1]))
            score, best = scores[judged.move], max(scores.values())
            assert (judged.score, judged.best_score, scores[judged.best_move]) == (
                score,
                best,
                best,
            )
            assert judged.verdict == (
                "best" if score == best else VERDICTS[sign(best) - sign(score)]
            )
            decisive = judged.ply if sign(best) > sign(score) else decisive
            seen.add(judged.verdict)
        assert review.decisive_ply == decisive
        line = moves[: decisive - 1] if decisive else []
        for move in review.better_line:
            scores = reference.move_scores(reference.replay(line))
            assert scores[move] == max(scores.values())
            line.append(move)
        assert Position.from_moves(line, SMALL).is_over == bool(decisive)
    assert seen == {"best", *VERDICTS.values()}


@pytest.mark.slow
def test_the_command():
    printed = run_json("review", "-", "--zero-based", stdin="# lost\n1 4 2 3 2 2 3\n")
    verdicts = ["blunder"] * 3 + ["mistake"] * 2 + ["best"] * 2
    assert [move["verdict"] for move in printed["moves"]] == verdicts
    fifth = {
        "ply": 5,
        "move": 2,
        "score": -2,
        "best_move": 3,
        "best_score": 0,
        "verdict": "mistake",
    }
    assert (printed["moves"][4], printed["decisive_ply"], printed["score"]) == (fifth, 5, 2)
    assert printed["players"][0] == {
        "best": 1,
        "inaccuracy": 0,
        "mistake": 1,
        "blunder": 2,
        "unproven": 0,
    }


def test_a_drawing_has_no_moves_to_judge():
    result = run("review", str(Position.from_moves("112233")))
    assert "does not show the order of its moves" in result.stdout
    assert (result.returncode, "first player wins on move 7" in result.stdout) == (0, True)


def test_what_is_not_solved_in_time_is_unproven(solver, monkeypatch):
    monkeypatch.setattr(reviews, "Limits", lambda seconds, stop: Limits(depth=3, stop=stop))
    moves = solver.review("1212134", board=HUGE).moves
    assert [move.verdict for move in moves] == ["unproven"] * 7
    assert (moves[0].score, moves[0].best_move, moves[0].best_score) == (None, None, None)
    assert (moves[6].score, moves[6].best_move, moves[6].best_score) == (None, 1, 69)

    review = solver.review("1212131", board=HUGE)
    assert (review.moves[6].verdict, review.moves[5].score) == ("best", -69)
    assert (review.moves[5].verdict, review.decisive_ply) == ("unproven", None)


def test_a_stopped_review_keeps_what_the_book_and_the_rules_give(solver):
    review = solver.review("44444433312", stop=lambda: True)
    assert review.moves[0].verdict == "best"
    assert (review.moves[-1].verdict, review.nodes) == ("unproven", 0)
    unbooked = solver.review("44", stop=lambda: True, use_book=False)
    assert [move.verdict for move in unbooked.moves] == ["unproven"] * 2


def test_a_review_from_a_start_and_from_a_file(solver, tmp_path):
    (tmp_path / "game").write_text("112233")
    (judged,) = solver.review([5], start=Position.from_moves("112233")).moves
    assert (judged.ply, judged.player, judged.best_move, judged.best_score) == (7, 1, 4, 18)
    assert solver.review(tmp_path / "game", stop=lambda: True).moves[-1].ply == 6
    with pytest.raises(InputError, match="move 2: there is no column 9"):
        solver.review([4, 9])
    with pytest.raises(InputError, match="above 0"):
        solver.review("4", time=0)
    with Solver(algorithm="split") as classic, pytest.raises(InputError, match="default algorithm"):
        classic.review("4")


@pytest.mark.parametrize(
    ("moves", "score", "words"),
    [
        ("112233", 18, "wins in 1"),
        ("11223", -18, "loses in 1"),
        ("", 1, "wins in 21"),
        ("3", 0, "draws"),
    ],
)
def test_a_move_in_words(moves, score, words):
    assert describe_move(Position.from_moves(moves), score) == words


def test_advice_tells_a_proof_from_a_guess(solver):
    position = Position.from_moves("12121", HUGE)
    advice = Adviser(solver, position).advise(0.3)
    assert [advice[move].result(position) for move in range(2, 13)] == ["loses in 1"] * 11
    assert (advice[1].score, advice[1].result(position), advice[2].guess_text()) == (None,) * 3
    assert advice[1].guess_text()

    cut_short = Adviser(solver, Position.from_moves("1"), use_book=False).advise(0.01)
    assert all(each.score is None and each.guess is not None for each in cut_short.values())


def test_guesses_do_not_wait_for_the_exact_search_to_compile(solver, monkeypatch):
    def compile_until_guessed(position, stop, **_):
        assert eventually(lambda: stop() or adviser.depth)
        raise InterruptedError

    monkeypatch.setattr("mpisearch.advice.PATIENCE", 0)
    monkeypatch.setattr(solver, "analyze", compile_until_guessed)
    solver.best("1", depth=1)
    adviser = Adviser(solver, Position.from_moves("1"))
    with pytest.raises(InterruptedError):
        adviser.advise(1)


def test_every_move_draws_where_no_line_fits(solver):
    board = Board(12, 10, 13)
    assert {each.score for each in Adviser(solver, Position(board)).advise(1).values()} == {0}
    assert [move.verdict for move in solver.review("112", board=board).moves] == ["best"] * 3


def test_a_player_who_was_lost_all_along_is_told_what_shortened_the_game(solver):
    game = read_game("4141414")
    words = describe_decision(
        game, solver.review(game.moves), Notation(connect_game(Board()), zero_based=False)
    )
    assert words == (
        "No move changed the outcome. The second player shortened the game most with move 4, where "
        "column 1 loses in 9 but column 4 loses in 16; and move 6, where column 1 loses in 1 but "
        "column 4 loses in 8."
    )

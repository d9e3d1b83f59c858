from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Reference

from mpisearch import Board, GamePosition, InputError, Position, TicTacToe
from mpisearch.formats.prose import describe_score
from mpisearch.positions.given import as_position
from mpisearch.positions.record import read_game
from mpisearch.rules.connect import rules
from mpisearch.rules.notation import write_moves


def test_move_sequences_and_positions_by_ply():
    game, layer = rules(Board()), Counter({(0, 0): 1})
    sequences, positions = [], []
    for _ in range(8):
        following = Counter()
        for state, ways in layer.items():
            if game.final_score(state) is None:
                for move in game.moves(state):
                    following[game.play(state, move)] += ways
        layer = following
        sequences.append(layer.total())
        positions.append(len(layer))
    assert sequences == [7, 49, 343, 2401, 16807, 117649, 823536, 5673234]
    assert positions == [7, 49, 238, 1120, 4263, 16422, 54859, 184275]


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 6), st.randoms(use_true_random=True))
def test_random_games_follow_the_rules(width, height, connect, chooser):
    reference, position = Reference(width, height, connect), Position(Board(width, height, connect))
    columns, moves, winner = reference.empty, [], None
    while winner is None and reference.legal(columns):
        assert position.legal_moves() == reference.legal(columns)
        moves.append(chooser.choice(position.legal_moves()))
        winner = position.to_move if reference.wins(columns, moves[-1]) else None
        columns, position = reference.play(columns, moves[-1]), position.play(moves[-1])
    assert (position.is_over, position.winner, position.legal_moves()) == (True, winner, [])
    drawn = [tuple(filter(None, column[::-1])) for column in zip(*position.grid(), strict=True)]
    assert tuple(drawn) == columns
    for zero_based in False, True:
        text = write_moves(moves, width, zero_based=zero_based)
        assert Position.from_moves(text, position.board, zero_based=zero_based) == position
    with pytest.raises(InputError, match="already over"):
        Position.from_moves([*moves, 1], position.board)


@pytest.mark.parametrize(
    "moves", ["ddec", "DDEC", "4,4,5,3", " 4, 4,5 ,3 ", "d,d,e,c", [4, 4, 5, 3]]
)
def test_notations_agree(moves):
    assert Position.from_moves(moves) == Position.from_moves("4453")


def test_zero_based_and_wide_columns():
    wide = Board(12, 4)
    assert Position.from_moves("3342", zero_based=True) == Position.from_moves("4453")
    assert Position.from_moves("4,10,5", wide) == Position.from_moves("dje", wide)
    assert Position.from_moves("10,", wide) == Position.from_moves("j", wide)
    assert Position.from_moves("-") == Position()


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        ("8", "move 1: there is no column 8"),
        ("1111111", "move 7: column 1 is full"),
        ("12121212", "move 8: the game is already over"),
        ("44?", r"move 3: '\?' is not a move"),
        ("40", "move 2: .*--zero-based"),
        ("4d", "move 2: .*all as letters"),
        ("4,,5", "move 2: '' is not a move"),
        ("4\N{SUPERSCRIPT TWO}", "move 2: .* is not a move"),
        ("4.45E+15", "a spreadsheet"),
    ],
)
def test_bad_moves_are_named(moves, message):
    with pytest.raises(InputError, match=message):
        Position.from_moves(moves)


@pytest.mark.parametrize("sides", [(0, 6, 4), (7, 21, 4), (7, 6, 0), (7, 6, 21), (7.0, 6, 4)])
def test_board_limits(sides):
    with pytest.raises(InputError, match="from 1 to 20"):
        Board(*sides)


@pytest.mark.parametrize(
    ("board", "moves", "score", "words"),
    [
        (Board(), "", 1, "the first player wins on move 41"),
        (Board(), "1", 2, "the second player wins on move 40"),
        (Board(), "1212121", -18, "the first player won on move 7"),
        (Board(9, 5), "", 3, "the first player wins on move 41"),
        (Board(9, 7), "1", 1, "the second player wins on move 62"),
        (Board(6, 4), "", -1, "the second player wins on move 24"),
        (Board(), "3", 0, "a draw"),
    ],
)
def test_scores_in_words(board, moves, score, words):
    assert describe_score(Position.from_moves(moves, board), score, weak=False) == words


@pytest.mark.parametrize("text", ["4/4/1ry1 r", "....\n....\n.xo.", "..../..../.xo."])
def test_a_fen_or_a_drawing_sets_the_size_unless_the_board_does(text):
    assert read_game(text).position == Position.from_moves("23", Board(4, 3))
    assert read_game(text, connect=3).position == Position.from_moves("23", Board(4, 3, 3))
    assert read_game(text, Board(4, 3, 2)).position == Position.from_moves("23", Board(4, 3, 2))
    with pytest.raises(InputError, match="the grid is 4x3, not 7x6"):
        read_game(text, Board())


def test_moves_are_on_7x6_unless_the_board_is_given():
    assert read_game("4453\n").position == Position.from_moves("4453")
    assert read_game("0", connect=5, zero_based=True).position == Position(Board(7, 6, 5)).play(1)
    assert read_game("9", Board(9, 4)).position == Position(Board(9, 4)).play(9)


def test_as_position():
    small, other = Position(Board(5, 4)), GamePosition.from_moves(TicTacToe())
    assert as_position("4") == Position().play(4)
    assert as_position("4", small.board) == small.play(4)
    assert as_position(small) is as_position(small, Board(5, 4)) is small
    assert as_position(other) is other
    with pytest.raises(InputError, match="on 5x4 connect-4, not 7x6 connect-4"):
        as_position(small, Board())
    with pytest.raises(InputError, match="expected a Position or a GamePosition, not int"):
        as_position(4453)

"""How a position shows itself."""

import pickle
import random
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpisearch import Board, GamePosition, InputError, Position, TicTacToe
from mpisearch.cli.render import board_text
from mpisearch.formats.prose import Notation
from mpisearch.positions.record import read_game

SVG = "{http://www.w3.org/2000/svg}"
WON = Position.from_moves("11223", Board(4, 3, 3))


def random_game(board, chooser):
    positions = [Position(board)]
    while moves := positions[-1].legal_moves():
        positions.append(positions[-1].play(chooser.choice(moves)))
    return positions


def assert_reads_back(position):
    text, board = str(position), position.board
    assert read_game(text, connect=board.connect).position == position
    assert Position.from_grid(text, None if board.connect == 4 else board) == position
    assert eval(repr(position)) == position


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 8), st.randoms(use_true_random=True))
def test_str_and_repr_read_back(width, height, connect, chooser):
    game = random_game(Board(width, height, connect), chooser)
    for position in game[1], chooser.choice(game), game[-1]:
        assert_reads_back(position)


@pytest.mark.parametrize("width", range(1, 21))
def test_every_empty_and_full_board_reads_back(width):
    for height in range(1, 21):
        assert_reads_back(Position(Board(width, height)))
        full = random_game(Board(width, height, 20), random.Random(height))[-1]
        assert full.ply == width * height
        assert_reads_back(full)


@pytest.mark.parametrize("text", ["xoxoxox\noxoxoxo", "       \nx o x o x o x\n1 2 3 4 5 6 7"])
def test_rows_of_spaces_do_not_shrink_the_board(text):
    with pytest.raises(InputError, match="not 7x6"):
        read_game(text)


@pytest.mark.parametrize("text", ["00\n12", "..\n12", ". .\n1 2", "  0  0\n  1  2"])
def test_digits_on_a_narrow_board_are_still_stones(text):
    assert read_game(text).position == Position.from_moves("12", Board(2, 2))


def test_the_text():
    assert str(WON) == "  .  .  .  .\n  O  O  .  .\n [X][X][X] .\n  1  2  3  4"
    assert repr(Position().play(4)) == "Position.from_fen('7/7/7/7/7/3r3 y 1')"
    assert str(GamePosition.from_moves(TicTacToe(), "5")).splitlines()[1] == "  . X .    4 5 6"


def test_the_terminal_adds_colour_and_the_last_move():
    position = Position.from_moves("12", Board(3, 1))
    text = board_text(position, Notation(position.any_game, zero_based=True), last_move=2)
    assert text.plain == "  X (O) .\n  0  1  2"
    styles = {text.plain[span.start : span.end]: span.style for span in text.spans}
    assert styles == {"X": "bold red", "(O)": "bold yellow", ".": "dim", "0  1  2": "cyan"}


def test_ipython_gets_the_text():
    parts = []
    WON._repr_pretty_(SimpleNamespace(text=parts.append, break_=lambda: parts.append("\n")), False)
    assert "".join(parts) == str(WON)


def test_the_picture_needs_no_colour():
    picture = ElementTree.fromstring(WON._repr_svg_())
    assert picture.findtext(f"{SVG}title") == "4x3 connect-3, X has won: 4/yy2/rrr1 y 3"
    shapes = [
        " ".join(shape.tag.removeprefix(SVG) for shape in cell) for cell in picture.find(f"{SVG}g")
    ]
    empty, second, ringed_first = "circle", "circle circle", "circle path circle"
    assert shapes == [*[empty] * 4, second, second, empty, empty, *[ringed_first] * 3, empty]
    assert [number.text for number in picture.iter(f"{SVG}text")] == list("1234")


def test_mirrored():
    assert Position.from_moves("1274").mirrored() == Position.from_moves("7614")
    assert WON.mirrored() == Position.from_moves("44332", WON.board)


def test_a_position_can_be_pickled():
    assert pickle.loads(pickle.dumps(WON)) == WON

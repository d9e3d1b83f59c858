import pytest

from mpisearch import Board, GamePosition, Hexapawn, Position
from mpisearch.formats.prose import Notation


@pytest.mark.parametrize(
    ("width", "zero_based", "name", "text"),
    [(7, False, 4, "41"), (7, True, 3, "30"), (10, False, 4, "da"), (10, True, 3, "30")],
)
def test_columns(width, zero_based, name, text):
    notation = Notation(Position(Board(width)).any_game, zero_based=zero_based)
    assert (notation.move_name(4), notation.move_phrase(4)) == (name, f"column {name}")
    assert (notation.move_string([4, 1]), notation.move_name(None)) == (text, None)
    assert notation.side_name(2) == "O, the second player"


def test_another_game():
    notation = Notation(GamePosition.from_moves(Hexapawn()).any_game, zero_based=False)
    assert (notation.game_name, notation.move_noun) == ("3x3 hexapawn", "move")
    assert (notation.move_string(["a1a2", "b3a2"]), notation.move_string([])) == ("a1a2,b3a2", "-")
    assert notation.side_name(2) == "the second player"

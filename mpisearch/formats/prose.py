"""Scores in words."""

from __future__ import annotations

from mpisearch.games.game_position import AnyPosition
from mpisearch.games.position import Position
from mpisearch.results import Choice

PLAYERS = {1: "first", 2: "second"}


def printable(text: str) -> str:
    """Users' text must not reach the terminal as control codes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def winner_of(position: AnyPosition, score: int) -> int:
    return position.to_move if score > 0 else 3 - position.to_move


def winning_move_number(position: Position, score: int) -> int:
    """Of the two moves that earn this score, the one that is the winner's."""
    latest = position.board.width * position.board.height + 2 - 2 * abs(score)
    return latest - (latest + winner_of(position, score)) % 2


def describe_score(position: AnyPosition, score: int, *, weak: bool) -> str:
    if not score:
        return "a draw"
    verb = "won" if position.is_over else "wins"
    words = f"the {PLAYERS[winner_of(position, score)]} player {verb}"
    if weak or not isinstance(position, Position):
        return words
    return f"{words} on move {winning_move_number(position, score)}"


def describe_choice(position: AnyPosition, choice: Choice) -> str:
    if not choice.proven:
        return f"value {choice.value} at depth {choice.depth}"
    words = describe_score(position, choice.value, weak=True)
    if choice.ends_in is not None:
        words += f" on move {position.ply + choice.ends_in}"
    return f"{'from the opening book' if choice.from_book else 'proven'}: {words}"


def describe_bounds(lower: int, upper: int) -> str:
    return f"score {lower}" if lower == upper else f"score from {lower} to {upper}"

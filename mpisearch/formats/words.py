"""Scores in words."""

from __future__ import annotations

from mpisearch.games.position import Position

PLAYERS = {1: "first", 2: "second"}


def winner_of(position: Position, score: int) -> int:
    return position.to_move if score > 0 else 3 - position.to_move


def winning_move_number(position: Position, score: int) -> int:
    """Of the two moves that earn this score, the one that is the winner's."""
    latest = position.board.width * position.board.height + 2 - 2 * abs(score)
    return latest - (latest + winner_of(position, score)) % 2


def describe_score(position: Position, score: int, *, weak: bool) -> str:
    if not score:
        return "a draw"
    verb = "won" if position.is_over else "wins"
    words = f"the {PLAYERS[winner_of(position, score)]} player {verb}"
    return words if weak else f"{words} on move {winning_move_number(position, score)}"


def describe_bounds(lower: int, upper: int) -> str:
    return f"score {lower}" if lower == upper else f"score from {lower} to {upper}"

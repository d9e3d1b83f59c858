"""Moves as text: digits (4453), letters (ddec) or a comma list (4,10,5)."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence

from mpisearch.errors import InputError

EMPTY_BOARD = "-"
_LETTERS = {letter: index % 26 for index, letter in enumerate(string.ascii_letters)}
_SPREADSHEET_NUMBER = re.compile(r"[0-9]([.,][0-9]+)?[eE][+]?[0-9]{2,3}|[0-9]+[.]0+")
_FROM_ZERO = {digit: int(digit) for digit in string.digits}
_FROM_ONE = {digit: int(digit) - 1 for digit in string.digits}


def split_moves(text: str) -> Sequence[str]:
    text = text.strip()
    if text.isdigit():
        return text
    if text == EMPTY_BOARD:
        return ""
    if _SPREADSHEET_NUMBER.fullmatch(text):
        raise InputError(
            f"{text[:30]} looks like moves that a spreadsheet turned into a number, which loses "
            "some; save the column as text, or write the moves as letters"
        )
    return [token.strip() for token in text.removesuffix(",").split(",")] if "," in text else text


def read_columns(tokens: Sequence[str], *, zero_based: bool) -> list[int]:
    """Columns counted from 0. They may lie off the board."""
    lettered = bool(tokens) and tokens[0] in _LETTERS
    symbols = _LETTERS if lettered else _FROM_ZERO if zero_based else _FROM_ONE
    try:
        return list(map(symbols.__getitem__, tokens))
    except KeyError:
        pass
    columns = []
    for number, token in enumerate(tokens, 1):
        if token in symbols:
            columns.append(symbols[token])
        elif not lettered and len(token) == 2 and token.isascii() and token.isdigit():
            columns.append(int(token) - (not zero_based))
        else:
            mixed = token in _LETTERS or token in _FROM_ZERO
            advice = "; write all moves as digits, or all as letters" if mixed else ""
            raise InputError(f"move {number}: {token[:20]!r} is not a move{advice}")
    return columns


def write_moves(moves: Sequence[int], width: int, *, zero_based: bool = False) -> str:
    """Text that reads back as these 1-based moves: digits if they suffice, or else letters."""
    if width - zero_based <= 9:
        return "".join(str(move - zero_based) for move in moves) or EMPTY_BOARD
    return "".join(string.ascii_lowercase[move - 1] for move in moves) or EMPTY_BOARD

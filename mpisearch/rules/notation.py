"""Moves as text: digits (4453), letters (ddec), a list (4,10,5 or 4 10 5), or cells (1. d1 d2)."""

import re
import string
from collections import Counter
from collections.abc import Sequence

from mpisearch.errors import InputError

EMPTY_BOARD = "-"
SYMBOLS = ".XO"  # by player
_LETTERS = {letter: index % 26 for index, letter in enumerate(string.ascii_letters)}
_SPREADSHEET_NUMBER = re.compile(r"[0-9]([.,][0-9]+)?[eE][+]?[0-9]{2,3}|[0-9]+[.]0+")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([,.'\u2019\s])[0-9]{3}(\1[0-9]{3})*")
_FROM_ZERO = {digit: int(digit) for digit in string.digits}
_FROM_ONE = {digit: int(digit) - 1 for digit in string.digits}
_CELL = re.compile(r"([A-Za-z])([0-9]{1,2})[!?+#]*")  # with an annotator's marks
_MOVE_NUMBER = re.compile(r"([0-9]{1,3})[.)]+(?![0-9.])")
_RESULT = re.compile(r"\s(1-0|0-1|1/2-1/2|½-½|\*)$")
_SEPARATOR = re.compile(r"\s*,\s*|[\s;]+")


def split_moves(text: str) -> Sequence[str]:
    text = text.strip()
    if text.isdigit() or text.isalpha():
        return text
    if run := _run_of_moves(text):
        return run
    if text in (EMPTY_BOARD, ""):
        return ""
    refuse_spreadsheet_number(text)
    if re.fullmatch(f"(?:{_CELL.pattern})+", text):
        return [cell[0] for cell in _CELL.finditer(text)]
    is_list = _SEPARATOR.search(text) or _MOVE_NUMBER.match(text)
    return _without_move_numbers(_words(text)) if is_list else text


def _run_of_moves(text: str) -> str | None:
    """Moves with nothing between them, if a result follows them or their digits are wrapped."""
    *wrapped, last = lines = [line.strip() for line in _RESULT.sub("", text.strip()).split("\n")]
    run, widths = "".join(lines), set(map(len, wrapped))
    if not wrapped:
        return run if run.isdigit() or run.isalpha() else None
    # Uneven lines are several games, short ones a column each, and 0, 1 and 2 alone a drawing.
    is_wrapped = len(widths) == 1 and max(*widths, len(last)) > 2
    return run if is_wrapped and run.isdigit() and max(run) > "2" else None


def refuse_spreadsheet_number(text: str) -> None:
    """Name the cause if moves were saved as 4.45E+15, 4453.0 or 226,744,515."""
    if _SPREADSHEET_NUMBER.fullmatch(text) or _THOUSANDS.fullmatch(text):
        raise InputError(
            f"{text[:30]} looks like moves that a spreadsheet turned into a number, which can lose "
            "some; save the column as text, or write the moves as letters"
        )


def _words(text: str) -> list[str]:
    words: list[str] = []
    for word in _SEPARATOR.split(_RESULT.sub("", text.strip()).rstrip().removesuffix(",").rstrip()):
        number = _MOVE_NUMBER.match(word)  # it may touch its move, as in 1.d1
        words += filter(None, [number[0], word[number.end() :]]) if number else [word]
    return words


def _without_move_numbers(words: list[str]) -> list[str]:
    """Drop the move numbers, and check them.

    A number may stand for a pair of moves or for one. If it is off, a move has been lost.
    """
    moves: list[str] = []
    plies_per_number = {1, 2}
    for word in words:
        if not (number := _MOVE_NUMBER.fullmatch(word)):
            moves.append(word)
            continue
        before = len(moves) - word.endswith("...")  # which marks the second player's move
        plies_per_number = {n for n in plies_per_number if before == (int(number[1]) - 1) * n}
        if not plies_per_number:
            raise InputError(f"the number {word[:20]} cannot follow {len(moves)} moves")
    if not moves:
        raise InputError(f"there are no moves; the empty board is written {EMPTY_BOARD}")
    return moves


def is_move_list(text: str) -> bool:
    """Whether it is a run of moves, or each word is a move or a move number, legal or not."""
    word = re.compile(f"[0-9]{{1,2}}|[A-Ta-t]|{_CELL.pattern}|{_MOVE_NUMBER.pattern}")
    return bool(_run_of_moves(text)) or all(map(word.fullmatch, _words(text)))


def read_columns(tokens: Sequence[str], *, zero_based: bool) -> list[int]:
    """Columns counted from 0, of a game from its start. They may lie off the board."""
    lettered = bool(tokens) and tokens[0][:1] in _LETTERS
    symbols = _LETTERS if lettered else _FROM_ZERO if zero_based else _FROM_ONE
    try:
        return list(map(symbols.__getitem__, tokens))
    except KeyError:
        pass
    columns, heights = [], Counter[int]()
    for number, token in enumerate(tokens, 1):
        try:
            if token[:1] in (_FROM_ZERO if lettered else _LETTERS):
                raise InputError(
                    f"{token[:20]!r} is not a move; write all as digits or all as letters"
                )
            columns.append(read_column(token, heights, zero_based=zero_based))
        except InputError as error:
            raise InputError(f"move {number}: {error}") from None
        heights[columns[-1]] += 1
    return columns


def read_column(token: str, heights: Counter[int], *, zero_based: bool) -> int:
    """One move, where each column holds so many stones."""
    if token in _LETTERS:
        return _LETTERS[token]
    if len(token) <= 2 and token.isascii() and token.isdigit():
        return int(token) - (not zero_based)
    if not (cell := _CELL.fullmatch(token)):
        raise InputError(f"{token[:20]!r} is not a move")
    if int(cell[2]) != (row := heights[_LETTERS[cell[1]]] + 1):
        raise InputError(f"{cell[1]}{cell[2]} is the wrong row: that stone lands on {cell[1]}{row}")
    return _LETTERS[cell[1]]


def write_moves(moves: Sequence[int], width: int, *, zero_based: bool = False) -> str:
    """Text that reads back as these 1-based moves: digits if they suffice, or else letters."""
    if width - zero_based <= 9:
        return "".join(str(move - zero_based) for move in moves) or EMPTY_BOARD
    return "".join(string.ascii_lowercase[move - 1] for move in moves) or EMPTY_BOARD

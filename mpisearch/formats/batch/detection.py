"""Telling a text's format from its first lines."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.formats.batch import readers
from mpisearch.formats.batch.delimited import Header, cell_header_in, header_in
from mpisearch.formats.batch.objects import read_json_line
from mpisearch.formats.batch.records import Reading, Record
from mpisearch.games.board import Board
from mpisearch.games.connect import rules

Reader = Callable[[int, str, Reading], Record | None]

READERS: dict[str, Reader] = {
    "moves": readers.read_moves_line,
    "games": readers.read_game_line,
    "fen": readers.read_fen_line,
    "uci": readers.read_uci_line,
    "kaggle": read_json_line,
    "jsonl": read_json_line,
}
TABLE_FORMATS = "csv", "tsv"


class Detected(NamedTuple):
    format: Reader | Header
    titles: int = 0  # how many lines
    first_row: int = 0


def detect(head: list[str], comment: str, board: Board, asked: str | None) -> Detected:
    """`comment` is the last one above these lines."""
    may_be_table = asked in (None, *TABLE_FORMATS)
    if may_be_table and (found := _table_of_moves(head, board, is_asked=bool(asked))):
        return found
    uci_rows = [index for index, text in enumerate(head) if _is_uci(text, board)]
    if uci_rows and asked in (None, "uci"):
        return Detected(readers.read_uci_line, uci_rows[0], uci_rows[0])
    is_json = any(map(_is_json, head))
    if may_be_table and not is_json and (found := _table_of_cells(head, comment, board)):
        return found
    if asked in TABLE_FORMATS:
        raise InputError("found no header with a column named moves, or one for each cell")
    if asked:
        return Detected(READERS[asked])
    if head[0].lstrip().startswith("[") or head[0].strip() == "{":
        raise InputError("JSON must come as one object on each line")
    return Detected(read_json_line) if is_json else _plain_lines(head, board)


def reader_for_line(line: str, board: Board) -> Reader:
    if _is_json(line):
        return read_json_line
    return readers.read_uci_line if _is_uci(line, board) else readers.read_text_line


def is_position(text: str, board: Board) -> bool:
    """Rather than a title."""
    try:
        rules(board).parse(re.split(r"[\s,;]", text.strip())[0])
    except InputError:
        return readers.count_uci_cells(text) > 3
    return not re.search(r"\s[A-Za-z]", text.strip())


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


def _is_uci(text: str, board: Board) -> bool:
    return readers.count_uci_cells(text) > max(board.width * board.height // 2, 3)


def _table_of_moves(head: list[str], board: Board, *, is_asked: bool) -> Detected | None:
    found = []
    for index, text in enumerate(head):
        could_be_moves = text.isalpha() and is_position(text, board)  # "fen", on a wide board
        if (header := header_in(text)) and (is_asked or not could_be_moves):
            found.append(Detected(header, index, index + 1))
    # A lone "Moves" may be a title.
    return max(found, key=lambda each: len(head[each.titles].strip()) > 7, default=None)


def _table_of_cells(head: list[str], comment: str, board: Board) -> Detected | None:
    for index, text in enumerate(head):
        if header := cell_header_in(text, head[index + 1 :], board):
            return Detected(header, index, index + 1)
    with contextlib.suppress(InputError):  # NumPy writes its header as a comment
        if header := cell_header_in(comment.lstrip("# "), head, board):
            return Detected(header)
    return None


def _plain_lines(head: list[str], board: Board) -> Detected:
    for index, text in enumerate(head):
        if text.lower().split()[:2] == ["moves", "score"]:
            return Detected(readers.read_text_line, index, index + 1)
    has_spaced = any(readers.is_spaced(text, board) for text in head)
    has_scored = any(re.match(r"\s*[0-9]{3}|\S+\s+-", text) for text in head)
    is_games = has_spaced and not has_scored
    return Detected(readers.read_game_line if is_games else readers.read_text_line)

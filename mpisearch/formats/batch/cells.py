"""Tables with a column for each cell of the board."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.position import Position, position_from_rows

FEWEST_CELLS = 16  # so many numbered columns are meant as a board, even if they do not fit
_PLAYERS = {0: 0, 1: 1, 2: 2, -1: 2}
_NUMBERED = re.compile(r"(\D*)([0-9]{1,3})(\D*)")  # pos_01
_ROW_AND_COLUMN = re.compile(r"(\D*)([0-9]{1,2})(\D+)([0-9]{1,2})(\D*)")  # r0c0
_NAMED = re.compile(r"([a-t])([0-9]{1,2})")  # a1, at the bottom left


def cell_columns(headings: Sequence[str], board: Board) -> list[int] | None:
    """Each cell's column, top left first and row by row. None if the headings name no cells."""
    names = [heading.strip().lower() for heading in headings]
    return _by_name(names, board) or _by_row_and_column(names, board) or _by_number(names, board)


def _in_order(places: dict[tuple[int, int], int], board: Board) -> list[int] | None:
    """Rows and columns may count from 0 or from 1."""
    for first in 0, 1:
        cells = [(r + first, c + first) for r in range(board.height) for c in range(board.width)]
        if places.keys() == set(cells):
            return [places[cell] for cell in cells]
    return None


def _by_name(names: list[str], board: Board) -> list[int] | None:
    matches = ((_NAMED.fullmatch(name), index) for index, name in enumerate(names))
    places = {(board.height - int(m[2]), ord(m[1]) - ord("a")): i for m, i in matches if m}
    if (columns := _in_order(places, board)) and "class" in names:
        raise InputError(
            "these are the UCI data set's columns, whose x and o may have been numbered either "
            "way; if 1 is the first player, rename the column `class`"
        )
    return columns


def _by_row_and_column(names: list[str], board: Board) -> list[int] | None:
    groups = defaultdict[tuple[str, ...], dict[tuple[int, int], int]](dict)
    for index, name in enumerate(names):
        if match := _ROW_AND_COLUMN.fullmatch(name):
            groups[match.group(1, 3, 5)][int(match[2]), int(match[4])] = index
    for (before, between, _), places in groups.items():
        swapped = {(row, column): index for (column, row), index in places.items()}
        row_first, column_first = _in_order(places, board), _in_order(swapped, board)
        words = [re.sub("[^a-z]", " ", text).split()[-1:] for text in (before, between)]
        if words[0] in (["r"], ["row"], ["y"]) and words[1]:
            column_first = None
        elif words[1] in (["r"], ["row"], ["y"]):
            row_first = None
        if row_first and column_first:
            raise InputError("the header does not say which number is the row; write r0c0")
        if row_first or column_first:
            return row_first or column_first
        _refuse_misfit(len(places), board)
    return None


def _by_number(names: list[str], board: Board) -> list[int] | None:
    groups = defaultdict[tuple[str, ...], list[tuple[int, int]]](list)
    for index, name in enumerate(names):
        if match := _NUMBERED.fullmatch(name):
            groups[match.group(1, 3)].append((int(match[2]), index))
    size, runs = board.width * board.height, []
    for group in map(sorted, groups.values()):
        first = min(group[0][0], 1)
        if [number for number, _ in group] == list(range(first, first + len(group))):
            runs.append([index for _, index in group])
    fitting = [run for run in runs if len(run) == size]
    if len(fitting) > 1:
        raise InputError(f"the header has {len(fitting)} sets of {size} cells; keep only one")
    for run in runs if not fitting else ():
        _refuse_misfit(len(run), board)
    return fitting[0] if fitting else None


def _refuse_misfit(count: int, board: Board) -> None:
    if count >= FEWEST_CELLS:
        raise InputError(
            f"the header has {count} columns of cells, which do not fit {board}; "
            "use --board, or rename those that are not cells"
        )


def position_in_cells(cells: Sequence[Any], board: Board, first_mark: int | None = 1) -> Position:
    """1 is the first player, and 2 or -1 the second. Text may hold them as floats."""
    values = list(map(_value, cells))
    if 2 in values and -1 in values:
        raise InputError("the cells hold both -1 and 2")
    players = [_PLAYERS[value] for value in values]
    if first_mark == 2:
        players = [-player % 3 for player in players]
    starts = range(0, len(players), board.width)
    return position_from_rows([players[start : start + board.width] for start in starts], board)


def _value(cell: Any) -> int:
    try:
        value = (
            float(cell.replace(",", ".").replace("\u2212", "-")) if isinstance(cell, str) else cell
        )
        if value in _PLAYERS:
            return int(value)
    except (ValueError, TypeError):
        pass
    raise InputError(f"a cell is {cell!r:.20}, but must be 0, 1 or 2, or else 0, 1 or -1")

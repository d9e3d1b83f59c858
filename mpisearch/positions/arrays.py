"""Boards as other programs keep them in arrays. docs/api.md has a table of the layouts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.positions.grids import Rows


def _by_player(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if (first & second).any():
        raise InputError("a cell holds a stone in both planes")
    return np.where(second, 2, first)


def _by_counts(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The first player has more stones, or else is to move."""
    return _by_player(other, own) if own.sum() < other.sum() else _by_player(own, other)


def _by_mover(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    if own.sum() > other.sum():
        raise InputError("the side to move has more stones than the other; is the layout right?")
    return _by_counts(own, other)


def _openspiel_planes(array: np.ndarray) -> np.ndarray:
    if not (array.sum(0) == 1).all():
        raise InputError("each cell must be set in exactly one of OpenSpiel's three planes")
    return array[:2, ::-1].astype(bool)


class Layout(NamedTuple):
    axes: tuple[int | str, ...]  # H and W stand for the board's sides
    values: tuple[int, ...] | None
    read: Callable[[np.ndarray], np.ndarray]


LAYOUTS = {
    "rows": Layout(("H", "W"), (0, 1, 2), lambda a: a),
    "signed": Layout(("H", "W"), (-1, 0, 1), lambda a: _by_player(a == 1, a == -1)),
    "canonical": Layout(("H", "W"), (-1, 0, 1), lambda a: _by_mover(a == 1, a == -1)),
    "planes": Layout((2, "H", "W"), None, lambda a: _by_mover(*a > 0)),
    "pettingzoo": Layout(("H", "W", 2), (0, 1), lambda a: _by_counts(*a.transpose(2, 0, 1) > 0)),
    "openspiel": Layout((3, "H", "W"), (0, 1), lambda a: _by_player(*_openspiel_planes(a))),
    "openspiel-egocentric": Layout(
        (3, "H", "W"), (0, 1), lambda a: _by_counts(*_openspiel_planes(a)[::-1])
    ),
    "bitbully": Layout(("W", "H"), (0, 1, 2), lambda a: a.T[::-1]),
}
_SIGNED = '; with -1, name the layout: "signed" if 1 is the first player, or "canonical" if 1 moves'


def _fits(shape: tuple[int, ...], layout: Layout) -> bool:
    sizes = zip(shape, layout.axes, strict=False)
    same = all(size == axis or (size and isinstance(axis, str)) for size, axis in sizes)
    return same and len(shape) == len(layout.axes)


def read_array(grid: Any, board: Board, name: str | None) -> Rows:
    """Read an array in one of the layouts as rows.

    `board` gives the shape of a flat array. Only rows and PettingZoo's need no name.
    """
    if name not in (None, *LAYOUTS):
        raise InputError(f"there is no layout {name!r}; choose from {', '.join(LAYOUTS)}")
    try:
        array = np.asarray(grid)
    except ValueError:
        raise InputError("the rows of the grid differ in length") from None
    if array.dtype.kind not in "biuf" or np.isnan(array).any():
        raise InputError("each cell of the grid must be a number, such as 0, 1 or 2")
    usual = "pettingzoo" if array.ndim == 3 else "rows"
    layout, sides = LAYOUTS[name or usual], {"H": board.height, "W": board.width}
    shape = [sides[axis] if isinstance(axis, str) else axis for axis in layout.axes]
    if array.shape == (np.prod(shape),):
        array = array.reshape(shape)
    if not _fits(array.shape, layout):
        fitting = [repr(other) for other, each in LAYOUTS.items() if _fits(array.shape, each)]
        advice = f"; name its layout: {' or '.join(fitting)}" if fitting else ""
        raise InputError(
            f"an array of shape {array.shape} is no grid in the layout {name or 'rows'}{advice}"
        )
    if layout.values and not set(array.flat) <= set(layout.values):
        allowed = f"{', '.join(map(str, layout.values[:-1]))} or {layout.values[-1]}"
        advice = _SIGNED if -1 in array and 2 in layout.values else ""
        raise InputError(f"each cell of the grid must be {allowed}{advice}")
    rows: Rows = layout.read(array).astype(np.int8).tolist()
    return rows

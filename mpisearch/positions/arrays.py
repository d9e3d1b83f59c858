"""Boards as other programs keep them in arrays. docs/api.md has a table of the layouts."""

import functools
import math
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mpisearch.errors import InputError
from mpisearch.positions.marking import Marking, Statement, mark_in
from mpisearch.rules.board import Board


def _from_planes(planes: np.ndarray, *, binary: bool = True) -> np.ndarray:
    """Rows with 1 for the first plane and 2 for the second. OpenSpiel has a third, for empty."""
    try:
        numbers = np.vectorize(mark_in)(planes).astype(float)
    except ValueError:
        raise InputError("each cell of a plane must be a number") from None
    if binary and not np.isin(numbers, (0, 1)).all():
        raise InputError("each cell of a plane must be 0 or 1")
    first, second, *empty = numbers > 0
    if empty and not (numbers.sum(0) == 1).all():
        raise InputError("each cell must be set in exactly one of OpenSpiel's three planes")
    if (first & second).any():
        raise InputError("a cell holds a stone in both planes")
    return np.where(second, 2, first)


class Layout(NamedTuple):
    axes: tuple[int | str, ...]  # H and W stand for the board's sides
    rows: Callable[[np.ndarray], np.ndarray] = lambda array: array
    relative: str | None = None  # whether 1 is the "mover", or the "observer", who may be waiting

    def shape(self, board: Board) -> list[int]:
        sides = {"H": board.height, "W": board.width}
        return [sides[axis] if isinstance(axis, str) else axis for axis in self.axes]

    def fits(self, shape: tuple[int, ...]) -> bool:
        sizes = zip(shape, self.axes, strict=False)
        same = all(size == axis or (size and isinstance(axis, str)) for size, axis in sizes)
        return same and len(shape) == len(self.axes)


LAYOUTS = {
    "rows": Layout(("H", "W")),
    "signed": Layout(("H", "W")),
    "canonical": Layout(("H", "W"), relative="mover"),
    "planes": Layout((2, "H", "W"), lambda a: _from_planes(a, binary=False), "mover"),
    "pettingzoo": Layout(("H", "W", 2), lambda a: _from_planes(a.transpose(2, 0, 1)), "observer"),
    "openspiel": Layout((3, "H", "W"), lambda a: _from_planes(a)[::-1]),
    "openspiel-egocentric": Layout(
        (3, "H", "W"), lambda a: _from_planes(a[[1, 0, 2]])[::-1], "observer"
    ),
    "bitbully": Layout(("W", "H"), lambda a: a.T[::-1]),
}


def read_array(grid: Any, board: Board, marking: Marking) -> tuple[list[list[Any]], Marking]:
    """An array as rows of marks, and the marking with what its layout adds.

    `board` gives the shape of a flat array. Only rows and PettingZoo's need no name.
    """
    try:
        array = np.asarray(grid) if hasattr(grid, "shape") else np.array(grid, object)
        if array.size and isinstance(array.flat[0], list | tuple | np.ndarray):
            raise ValueError
    except ValueError:
        raise InputError("the rows of the grid differ in length") from None
    layout = LAYOUTS[name := marking.layout or ("pettingzoo" if array.ndim == 3 else "rows")]
    if array.ndim == 1:
        if len(array) != math.prod(shape := layout.shape(board)):
            raise InputError(f"a flat grid of {len(array)} cells does not fit {board}; use --board")
        array = array.reshape(shape)
    elif not layout.fits(array.shape):
        fitting = [repr(other) for other, each in LAYOUTS.items() if each.fits(array.shape)]
        raise InputError(
            f"an array of shape {array.shape} is no grid in the layout {marking.layout or 'rows'}"
            + f"; name its layout: {' or '.join(fitting)}" * bool(fitting)
        )
    # A tensor does not show its layout, but the OpenSpiel that is loaded is a strong hint.
    if name == "openspiel" and _is_egocentric(sys.modules.get("pyspiel")):
        advice = 'this OpenSpiel\'s tensors need layout="openspiel-egocentric"; or pass the state'
        warnings.warn(advice, stacklevel=4)
    if layout.relative:  # the marks change sides with each move, so a row's words name none
        mover = Statement(f"the layout {name} says who moves", "mover", "1", frozenset())
        marking = Marking(layout=name, said=(mover,) * (layout.relative == "mover"))
    elif marking.layout:
        marking = marking._replace(alone=False)
    return layout.rows(array).tolist(), marking


@functools.cache
def _is_egocentric(pyspiel: Any) -> bool:
    if not hasattr(pyspiel, "load_game"):
        return False
    state = pyspiel.load_game("connect_four").new_initial_state()
    for column in 0, 1:
        state.apply_action(column)
    return not state.observation_tensor()[0]

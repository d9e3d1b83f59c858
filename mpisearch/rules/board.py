"""The size of a connect-k game, and how its cells map to bits.

A set of cells is one integer. Each column takes height + 1 bits, from the bottom up. The spare
bit on top, the guard, is never a stone, so no line runs from one column into the next. On 4x3:

     3  7 11 15   guards
     2  6 10 14
     1  5  9 13
     0  4  8 12   bottom
"""

import re
from dataclasses import dataclass
from functools import cached_property

from mpisearch.errors import InputError

MAX_SIDE = 20
MAX_CONNECT = 20


@dataclass(frozen=True)
class Board:
    """`width` columns of `height` rows, where `connect` stones in a line win."""

    width: int = 7
    height: int = 6
    connect: int = 4

    def __post_init__(self) -> None:
        for name, limit in ("width", MAX_SIDE), ("height", MAX_SIDE), ("connect", MAX_CONNECT):
            value = getattr(self, name)
            if type(value) is not int or not 1 <= value <= limit:
                raise InputError(f"{name} must be a whole number from 1 to {limit}, not {value!r}")

    def __str__(self) -> str:
        return f"{self.width}x{self.height} connect-{self.connect}"


def read_sides(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,9})[xX]([0-9]{1,9})", text)):
        raise InputError(f"{text[:40]!r} is not columns x rows, such as 7x6")
    return int(match[1]), int(match[2])


class BitLayout:
    """The masks and steps of one board. Columns count from 0 here."""

    def __init__(self, board: Board) -> None:
        self.width, self.height, self.connect = board.width, board.height, board.connect
        self.size = self.width * self.height
        self.stride = self.height + 1
        self.bits = self.width * self.stride
        self.bottom = sum(1 << column * self.stride for column in range(self.width))
        self.guards = self.bottom << self.height
        self.cells = self.guards - self.bottom
        first_column = (1 << self.height) - 1
        self.columns = tuple(first_column << c * self.stride for c in range(self.width))
        self.column_cells = [
            [1 << c * self.stride + row for row in range(self.height)] for c in range(self.width)
        ]
        self.centre_first = sorted(range(self.width), key=lambda c: abs(2 * c + 1 - self.width))

    @cached_property
    def steps(self) -> tuple[int, ...]:
        """The distance in bits between neighbours, for each direction in which a line fits."""
        tall, wide = self.height >= self.connect, self.width >= self.connect
        upward = (1,) if tall else ()
        across = (self.stride,) if wide else ()
        diagonal = (self.stride - 1, self.stride + 1) if tall and wide else ()
        return upward + across + diagonal

    @cached_property
    def doublings(self) -> tuple[int, ...]:
        """The fewest shifts, in cells, that grow a run of one cell to a line."""
        shifts: list[int] = []
        while (run := 1 + sum(shifts)) < self.connect:
            shifts.append(min(run, self.connect - run))
        return tuple(shifts)

    @cached_property
    def windows(self) -> list[range]:
        """The bits of every line of `connect` cells."""
        lines = (
            range(start, start + step * self.connect, step)
            for step in self.steps
            for start in range(self.bits)
        )
        return [line for line in lines if all(self.cells >> bit & 1 for bit in line)]

    @cached_property
    def _line_shifts(self) -> list[list[int]]:
        return [[shift * step for shift in self.doublings] for step in self.steps]

    def has_line(self, stones: int) -> bool:
        for shifts in self._line_shifts:
            starts = stones
            for shift in shifts:
                starts &= starts >> shift
            if starts:
                return True
        return False

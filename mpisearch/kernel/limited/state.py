"""A board on which moves are made and taken back.

A cell is `column * 32 + row`. Each window of k cells has a code:

    | sum of its empty cells | second player's stones: 5 | first player's: 5 |

so when one cell is left, the code names it. That cell is a threat. Threats are a mask of rows for
each player and column, with a copy for each number of empty cells, so that undoing them is free.
"""

from typing import Any, TypeAlias

import numpy as np

from mpisearch.kernel.jit.compiler import compiled, inlined
from mpisearch.kernel.jit.polling import POLLED_FIELDS
from mpisearch.rules.board import MAX_SIDE, BitLayout

ROW_BITS = COUNT_BITS = 5
ROW_MASK = (1 << ROW_BITS) - 1
COUNTS_BITS = 2 * COUNT_BITS
COUNTS_MASK = (1 << COUNTS_BITS) - 1
CELLS = MAX_SIDE << ROW_BITS
LEVELS = MAX_SIDE**2 + 1
MAX_WINDOWS = 4 * MAX_SIDE**2
STONE_BYTES = 56

_SCALARS = [
    *POLLED_FIELDS,
    *("width", "height", "connect", "upper_rows", "window_count", "key_words"),
    *("table", "buckets", "entry_bytes"),
    *("knows_threats", "limit", "prune"),  # of the job in hand
]
GRID = np.dtype(
    [
        *((name, "i8") for name in _SCALARS),
        ("centre_first", "i8", MAX_SIDE),
        ("heights", "i8", MAX_SIDE),
        ("key", "i8", 7),
        ("key_word", "u8", MAX_SIDE),  # where each column lies in the key
        ("key_shift", "i8", MAX_SIDE),
        ("stones", "u1", (2, STONE_BYTES)),  # to be loaded: the mover's bits and the opponent's
        ("gains", "i4", (2, COUNTS_MASK + 1)),  # by player and a window's counts
        ("windows_through", "u2", CELLS),
        ("windows", "u2", (CELLS, 2 * MAX_SIDE)),
        ("fresh_codes", "i4", MAX_WINDOWS),
        ("codes", "i4", MAX_WINDOWS),
        ("threats", "i4", (LEVELS, 2, MAX_SIDE)),
        # One frame for each number of empty cells. A stopped search leaves its trail in them.
        ("moves", "i8", (LEVELS, MAX_SIDE)),
        *((name, "i8", LEVELS) for name in ("move_count", "moves_done", "best", "spent")),
    ],
    align=True,
)
Grid: TypeAlias = Any  # a record of GRID


def describe_board(grid: Grid, layout: BitLayout) -> None:
    for name in "width", "height", "connect":
        grid[name] = getattr(layout, name)
    grid["upper_rows"] = sum(1 << row for row in range(layout.height - 1, -1, -2))
    grid["centre_first"][: layout.width] = layout.centre_first
    columns_per_word = 64 // layout.stride
    words, places = np.divmod(np.arange(MAX_SIDE), columns_per_word)
    grid["key_word"], grid["key_shift"] = words, places * layout.stride
    grid["key_words"] = words[layout.width - 1] + 1
    grid["window_count"] = len(layout.windows)
    for window, bits in enumerate(layout.windows):
        for bit in bits:
            cell = bit // layout.stride << ROW_BITS | bit % layout.stride
            grid["windows"][cell, grid["windows_through"][cell]] = window
            grid["windows_through"][cell] += 1
            grid["fresh_codes"][window] += cell << COUNTS_BITS


@inlined
def player_to_move(grid: Grid, empty: int) -> int:
    return (grid.width * grid.height - empty) & 1


@inlined
def top_cell(grid: Grid, column: int) -> int:
    return column << ROW_BITS | grid.heights[column]


@inlined
def gain_of(grid: Grid, player: int, column: int) -> int:
    """What a stone here adds to the player's sum over all windows."""
    cell, gain = top_cell(grid, column), 0
    for index in range(grid.windows_through[cell]):
        counts = grid.codes[grid.windows[cell, index]] & COUNTS_MASK
        gain += grid.gains[player, counts]
    return gain


@inlined
def _change_key(grid: Grid, player: int, column: int, sign: int) -> None:
    # Digits 1 and 2 in base 2 give each stack of stones a number of its own.
    digit = (1 + player) << grid.key_shift[column] + grid.heights[column]
    grid.key[grid.key_word[column]] += sign * digit


@inlined
def _note_threat(grid: Grid, empty: int, player: int, code: int) -> None:
    if code & COUNTS_MASK == (grid.connect - 1) << player * COUNT_BITS:
        hole = code >> COUNTS_BITS
        grid.threats[empty, player, hole >> ROW_BITS] |= 1 << (hole & ROW_MASK)


@inlined
def _drop_stone(grid: Grid, empty_after: int, player: int, column: int) -> int:
    cell, gain = top_cell(grid, column), 0
    step = (1 << player * COUNT_BITS) - (cell << COUNTS_BITS)
    for index in range(grid.windows_through[cell]):
        window = grid.windows[cell, index]
        code = grid.codes[window]
        gain += grid.gains[player, code & COUNTS_MASK]
        grid.codes[window] = code + step
        _note_threat(grid, empty_after, player, code + step)
    _change_key(grid, player, column, 1)
    grid.heights[column] += 1
    return gain


@compiled
def play(grid: Grid, empty: int, column: int) -> int:
    """Make a move that does not win, and return the mover's gain."""
    for player in range(2):
        for each in range(MAX_SIDE):
            grid.threats[empty - 1, player, each] = grid.threats[empty, player, each]
    return _drop_stone(grid, empty - 1, player_to_move(grid, empty), column)


@compiled
def undo(grid: Grid, empty: int, column: int) -> None:
    player = player_to_move(grid, empty)
    grid.heights[column] -= 1
    _change_key(grid, player, column, -1)
    cell = top_cell(grid, column)
    step = (1 << player * COUNT_BITS) - (cell << COUNTS_BITS)
    for index in range(grid.windows_through[cell]):
        grid.codes[grid.windows[cell, index]] -= step


@compiled
def load(grid: Grid, empty: int) -> int:
    """Set up `grid.stones`, and return the mover's sum over all windows."""
    mover, total = player_to_move(grid, empty), 0
    for window in range(grid.window_count):
        grid.codes[window] = grid.fresh_codes[window]
    for word in range(grid.key_words):
        grid.key[word] = 0
    for column in range(grid.width):
        grid.heights[column] = 0
        for bit in range(column * (grid.height + 1), (column + 1) * (grid.height + 1)):
            for side in range(2):
                if grid.stones[side, bit >> 3] >> (bit & 7) & 1:
                    total += (1 - 2 * side) * _drop_stone(grid, empty, mover ^ side, column)
    # Stones went in column by column, not in the order of play, so find the threats afresh.
    for player in range(2):
        for column in range(grid.width):
            grid.threats[empty, player, column] = 0
        for window in range(grid.window_count):
            _note_threat(grid, empty, player, grid.codes[window])
    return total


@inlined
def threats_at(grid: Grid, empty: int, player: int, rise: int) -> int:
    """The columns, as a mask, where the player wins `rise` cells above the playable one."""
    columns = 0
    for column in range(grid.width):
        rows = grid.threats[empty, player, column]
        columns |= (rows >> grid.heights[column] + rise & 1) << column
    return columns

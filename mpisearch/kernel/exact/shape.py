"""Everything about a board that is constant in its compiled search."""

from __future__ import annotations

from mpisearch.errors import InputError
from mpisearch.games.board import Board, Layout
from mpisearch.kernel.jit import LIMB_BITS, LIMB_BYTES

MAX_BITS = 2 * LIMB_BITS
WAYS = 2  # table entries in a bucket
BOUND_BITS, WORK_BITS = 7, 5
DATA_BITS = 2 * BOUND_BITS + WORK_BITS
NO_BOUND = 1 << BOUND_BITS - 1  # beyond every score


def can_solve(board: Board) -> bool:
    return board.width * (board.height + 1) <= MAX_BITS


class Shape(Layout):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        if not can_solve(board):
            raise InputError(
                f"{board.width}x{board.height} is too large to solve exactly: "
                f"width * (height + 1) is {self.bits}, and the limit is {MAX_BITS}; use `best`"
            )
        self.limbs = 1 if self.bits <= LIMB_BITS else 2
        self.lanes = max(2, 1 << (self.width - 1).bit_length())
        self.lane_numbers = tuple(range(self.lanes))
        # Lanes run from the centre outwards, so the lane number breaks ties between moves.
        spare = (0,) * (self.lanes - self.width)
        self.lane_cells = tuple(self.columns[column] for column in self.centre_first) + spare
        # The top row and every second row below it.
        self.upper_rows = sum(self.bottom << row for row in range(self.height - 1, -1, -2))
        self.lower_rows = self.cells ^ self.upper_rows
        self.sideways_steps = tuple(step for step in self.steps if step != 1)

        self.entry_bytes = self.limbs * LIMB_BYTES
        self.bucket_bytes = WAYS * self.entry_bytes
        # The key bits that do not fit in an entry, so that the bucket's number must carry them.
        self.implied_bits = max(1, self.bits + DATA_BITS - self.limbs * LIMB_BITS)
        self.smallest_table_bytes = self.bucket_bytes << self.implied_bits

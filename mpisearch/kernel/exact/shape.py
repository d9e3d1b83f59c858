"""Everything about a board that is constant in its compiled search."""

import functools
import itertools
from collections.abc import Sequence

from mpisearch.errors import InputError
from mpisearch.kernel.jit import LIMB_BITS, LIMB_BYTES, limbs_for
from mpisearch.rules.board import BitLayout, Board

MAX_BITS = 2 * LIMB_BITS
WAYS = 16  # table entries in a bucket
BOUND_BITS, VERSION_BITS = 7, 32
SMALLEST_TABLE_BYTES = 4 << 10  # holds two buckets of any board
NO_BOUND = 1 << BOUND_BITS - 1  # beyond every score


def can_solve(board: Board) -> bool:
    return board.width * (board.height + 1) <= MAX_BITS


def require_solvable(board: Board) -> None:
    if not can_solve(board):
        raise InputError(
            f"{board.width}x{board.height} is too large to solve exactly: width * (height + 1) "
            f"is {board.width * (board.height + 1)}, and the limit is {MAX_BITS}; use `best`"
        )


class Shape(BitLayout):
    def __init__(self, board: Board) -> None:
        require_solvable(board)
        super().__init__(board)
        self.limbs = 1 if self.bits <= LIMB_BITS else 2
        self.lanes = -(-self.width // 4) * 4  # processors work on four at a time
        self.lane_numbers = tuple(range(self.lanes))
        # Lanes run from the centre outwards, so the lane number breaks ties between moves.
        spare = (0,) * (self.lanes - self.width)
        self.lane_cells = tuple(self.columns[column] for column in self.centre_first) + spare
        # The top row and every second row below it.
        self.upper_rows = sum(self.bottom << row for row in range(self.height - 1, -1, -2))
        self.lower_rows = self.cells ^ self.upper_rows
        self.sideways_steps = tuple(step for step in self.steps if step != 1)

        # The bits of a reason, as reasons.py draws them.
        self.window_starts = {
            step: sum({1 << window.start for window in self.windows if window.step == step})
            for step in self.steps
        }
        placings = map(self._place_windows, itertools.permutations(self.steps))
        self.conditions, self.window_offsets = min(placings, key=lambda placing: placing[0])
        self.own_moves_offset = self.conditions.bit_length()
        self.first_move_offset = self.own_moves_offset + self.width
        self.reason_bits = self.first_move_offset + self.width + 2

        # Those of the table, as table.py draws them.
        self.entry_limbs = limbs_for(self.reason_bits + 1 + BOUND_BITS + VERSION_BITS)
        self.bucket_bytes = WAYS * (1 + self.entry_limbs) * LIMB_BYTES

    def _place_windows(self, steps: Sequence[int]) -> tuple[int, dict[int, int]]:
        """Shift each direction's windows, in this order, into the first gaps beyond the cells.

        Returns all the bits that are then taken, and the shifts.
        """
        taken, offsets = (1 << self.bits) - 1, dict.fromkeys(steps, 0)
        for step in offsets:
            while self.window_starts[step] << offsets[step] & taken:
                offsets[step] += 1
            taken |= self.window_starts[step] << offsets[step]
        return taken, offsets


shape_of = functools.cache(Shape)  # making one takes milliseconds

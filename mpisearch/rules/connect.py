"""The rules of connect-k. A state is two sets of cells: the mover's stones, then the opponent's."""

import functools
from collections.abc import Sequence
from typing import NoReturn, TypeAlias

from mpisearch.errors import InputError
from mpisearch.rules.board import BitLayout, Board
from mpisearch.rules.notation import read_columns, split_moves

Stones: TypeAlias = tuple[int, int]
SPREADSHEET_DIGITS = 15


class ConnectK(BitLayout):
    """`Rules` whose moves are columns counted from 1."""

    def moves(self, state: Stones) -> list[int]:
        empty = ~(state[0] | state[1])
        return [column + 1 for column in self.centre_first if empty & self.columns[column]]

    def play(self, state: Stones, move: int) -> Stones:
        mover, opponent = state
        return opponent, mover | ((mover | opponent) + self.bottom) & self.columns[move - 1]

    def last_stones(self, state: Stones) -> list[int]:
        """The opponent's stones on top of a column: one of them was the last move."""
        tops = ((state[0] | state[1]) + self.bottom) >> 1 & state[1]
        return [stone for column in self.columns if (stone := tops & column)]

    def count_empty(self, state: Stones) -> int:
        return self.size - (state[0] | state[1]).bit_count()

    def final_score(self, state: Stones) -> int | None:
        if self.has_line(state[1]):
            return -(self.count_empty(state) // 2 + 1)
        return 0 if state[0] | state[1] == self.cells else None

    def score_range(self, state: Stones) -> tuple[int, int]:
        """The scores of losing to the next reply, and of winning at once."""
        empty = self.count_empty(state)
        return -(empty // 2), (empty + 1) // 2

    def mirror(self, state: Stones) -> Stones:
        mover = opponent = 0
        for shift in range(0, self.bits, self.stride):
            mover = mover << self.stride | state[0] >> shift & self.columns[0]
            opponent = opponent << self.stride | state[1] >> shift & self.columns[0]
        return mover, opponent

    def canonical(self, state: Stones) -> Stones:
        """The same for a state and its mirror image."""
        return min(state, self.mirror(state))

    def parse(self, text: str, *, zero_based: bool = False) -> Stones:
        return self.replay(split_moves(text), zero_based=zero_based)

    def replay(self, tokens: Sequence[str], *, zero_based: bool = False) -> Stones:
        """The state after these moves. Batches live on its speed, so it checks only at the end."""
        columns = read_columns(tokens, zero_based=zero_based)
        if not columns:
            return 0, 0
        if min(columns) >= 0 and max(columns) < self.width:
            stacks = list(map(iter, self.column_cells))
            stones = list(map(next, map(stacks.__getitem__, columns)))  # it ends at a full column
            mover, opponent = sum(stones[-2::-2]), sum(stones[::-2])
            # Both sides' stones before the last move, far enough apart to be checked as one.
            before = mover << self.bits + 2 * self.stride | opponent ^ stones[-1]
            if len(stones) == len(columns) and not self.has_line(before):
                return mover, opponent
        self._refuse(tokens, columns, zero_based)

    def _refuse(self, tokens: Sequence[str], columns: list[int], zero_based: bool) -> NoReturn:
        state, code = (0, 0), None
        for number, (token, column) in enumerate(zip(tokens, columns, strict=True), 1):
            if not 0 <= column < self.width:
                cause = f"there is no column {token} on a board {self.width} wide"
                if column < 0 and number > SPREADSHEET_DIGITS and max(columns[number - 1 :]) < 0:
                    cause += f"; a spreadsheet keeps only {SPREADSHEET_DIGITS} digits"
                elif column < 0:
                    cause += "; if your columns count from 0, use --zero-based"
                    code = "zero_based"
            elif self.final_score(state) is not None:
                cause = f"the game is already over, after move {number - 1}"
            elif column + 1 not in self.moves(state):
                cause = f"column {token} is full"
            else:
                state = self.play(state, column + 1)
                continue
            raise InputError(f"move {number}: {cause}", code=code)
        raise AssertionError(f"the two checks of {tokens} disagree")


@functools.cache
def rules(board: Board) -> ConnectK:
    return ConnectK(board)

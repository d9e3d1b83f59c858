"""Games of random and good moves, in which nobody takes a win, so that they last."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable

from mpisearch.games.connect import ConnectK, Stones

Reached = tuple[Stones, tuple[int, ...]]  # a position, with the moves that led to it
BookMoves = Callable[[Stones], list[int]]  # the best moves, if a book has them


def threats(game: ConnectK, stones: int) -> int:
    """Cells with a run of stones on each side that add up to one short of a line."""
    found = 0
    for step in game.steps:
        before, after = [-1], [-1]
        for distance in range(step, step * game.connect, step):
            before.append(before[-1] & stones << distance)
            after.append(after[-1] & stones >> distance)
        for run_before in before:
            found |= run_before & after.pop()
    return found & game.cells


class RandomGames:
    def __init__(self, game: ConnectK, book_moves: BookMoves | None, *, wins_in_one: bool) -> None:
        self.game, self._wins_in_one = game, wins_in_one
        self._book_moves = book_moves or (lambda _: [])
        self._lines_through = Counter(1 << bit for window in game.windows for bit in window)

    def is_wanted(self, state: Stones) -> bool:
        game, (mover, opponent) = self.game, state
        if game.final_score(state) is not None:
            return False
        return self._wins_in_one or not threats(game, mover) & (mover | opponent) + game.bottom

    def play(self, plies: int, good: float, chooser: random.Random) -> Reached | None:
        """To a wanted position, with a share of good moves. None if the game cannot go on."""
        game, moves = self.game, []
        mover = opponent = 0
        for ply in range(1, plies + 1):
            playable = (mover | opponent) + game.bottom
            cells = [cell for column in game.columns if (cell := playable & column)]
            if is_good := good and chooser.random() < good:
                self._sort_best_last(cells, (mover, opponent), chooser)
            while cells:
                cell = cells.pop(-1 if is_good else int(chooser.random() * len(cells)))
                after = opponent, mover | cell
                if self.is_wanted(after) if ply == plies else not game.has_line(after[1]):
                    break
            else:
                return None
            mover, opponent = after
            moves.append((cell.bit_length() - 1) // game.stride + 1)
        return ((mover, opponent), tuple(moves)) if plies or self.is_wanted((0, 0)) else None

    def _sort_best_last(self, cells: list[int], state: Stones, chooser: random.Random) -> None:
        """By the book, then blocks, then safety, then threats made and the centre, with noise."""
        game, (mover, opponent) = self.game, state
        booked = sum(game.columns[move - 1] for move in self._book_moves(state))
        dangers = threats(game, opponent)

        def merit(cell: int) -> tuple[bool, bool, bool, float]:
            made = (threats(game, mover | cell) & ~(mover | opponent)).bit_count()
            promise = (4 * made + 1) * (self._lines_through[cell] + 1) * (1 + chooser.random())
            return bool(cell & booked), bool(cell & dangers), not cell << 1 & dangers, promise

        cells.sort(key=merit)

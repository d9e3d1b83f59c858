"""Distinct positions from random games, spread evenly over a range of plies."""

from __future__ import annotations

import contextlib
import itertools
import math
import random
from collections.abc import Callable, Iterator

from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.connect import ConnectK, Stones, rules
from mpisearch.games.layers import Layer, layers

MAX_COUNT = 10_000_000
MAX_LISTED = 2_500_000  # positions, over all plies up to one that is running out
SPARE_REPEATS, MAX_FAILURES = 100, 20_000

Sampled = tuple[Stones, tuple[int, ...]]  # with the moves that led to it
# A good move in the opening, if a book has one.
BookMoves = Callable[[Stones], list[int]]


def can_win_now(game: ConnectK, state: Stones) -> bool:
    return bool(_winning_cells(game, state[0], state[0] | state[1]))


def _winning_cells(game: ConnectK, stones: int, taken: int) -> int:
    """The playable cells that would finish a line."""
    return _threats(game, stones) & (taken + game.bottom) & game.cells


def _threats(game: ConnectK, stones: int) -> int:
    """Cells with a run of stones on each side that add up to one short of a line."""
    threats = 0
    for step in game.steps:
        before, after = [-1], [-1]
        for distance in range(step, step * game.connect, step):
            before.append(before[-1] & stones << distance)
            after.append(after[-1] & stones >> distance)
        for run_before in before:
            threats |= run_before & after.pop()
    return threats


class Sampler:
    def __init__(
        self, board: Board, *, good: float, wins_in_one: bool, book_moves: BookMoves | None = None
    ) -> None:
        if not 0 <= good <= 1:
            raise InputError(f"the share of good moves must be from 0 to 1, not {good}")
        self._board, self._game = board, rules(board)
        self._good, self._wins_in_one, self._book_moves = good, wins_in_one, book_moves
        self._layers: list[Layer] = []
        self._listing = layers(self._game, self._game.size, most=MAX_LISTED)
        windows = itertools.chain.from_iterable(self._game.windows) if good else ()
        self._lines_through = dict.fromkeys((1 << bit for bit in range(self._game.bits)), 0)
        for bit in windows:
            self._lines_through[1 << bit] += 1

    def sample(self, count: int, first: int, last: int, seed: int | None) -> Iterator[Sampled]:
        """The plies take turns, so any start of the sample is an even sample too."""
        game = self._game
        if type(count) is not int or not 0 <= count <= MAX_COUNT:
            raise InputError(f"the count must be a whole number up to {MAX_COUNT:,}, not {count}")
        if not 0 <= first <= last <= game.size:
            raise InputError(
                f"the plies must rise from 0 to {game.size}, not from {first} to {last}"
            )
        plies, found = range(first, min(last, game.size - 1) + 1), 0
        # Ways to stack so many stones, times ways to colour them: quick, and never too few.
        most = sum(math.comb(n + game.width - 1, n) * math.comb(n, n // 2) for n in plies)
        seed = random.getrandbits(64) if seed is None else seed
        streams = [self._positions(n, random.Random(f"{seed} {n}")) for n in plies if count <= most]
        while streams and found < count:
            for stream in streams[: count - found]:
                streams.remove(stream)
                if (sampled := next(stream, None)) is not None:
                    streams.append(stream)
                    found += 1
                    yield sampled
        if found < count:
            held = f"only {found:,}" if count <= most else f"fewer than {count:,}"
            raise InputError(
                f"plies {first} to {last} of {self._board} hold {held} such positions; "
                "ask for fewer, or for more plies"
            )

    def _positions(self, ply: int, chooser: random.Random) -> Iterator[Sampled]:
        """From random games while most give a new position, and then from a list of them all."""
        seen: set[Stones] = set()
        good, repeats, failures = self._good, 0, 0
        while failures < MAX_FAILURES:
            sampled = self._play(ply, good, chooser)
            if sampled and (key := self._game.canonical(sampled[0])) not in seen:
                seen.add(key)
                failures = 0
                yield sampled
                continue
            failures, repeats = failures + 1, repeats + bool(sampled)
            if good and (repeats > len(seen) + SPARE_REPEATS or failures > MAX_FAILURES / 2):
                good = good / 2 if good > 0.2 else 0  # good games are too alike to go on with
                repeats = failures = 0
            elif repeats > len(seen) + SPARE_REPEATS and self._layer(ply) is not None:
                break
        if (layer := self._layer(ply)) is None:
            raise InputError(
                f"random games on {self._board} gave only {len(seen):,} positions at ply {ply}, "
                "and there are too many to list; ask for fewer, or for earlier plies"
            )
        rest = [item for item in layer.items() if self._game.canonical(item[0]) not in seen]
        chooser.shuffle(rest)
        yield from (item for item in rest if self._is_wanted(item[0]))

    def _layer(self, ply: int) -> Layer | None:
        with contextlib.suppress(InputError):
            self._layers += itertools.islice(self._listing, max(ply + 1 - len(self._layers), 0))
        return self._layers[ply] if ply < len(self._layers) else None

    def _is_wanted(self, state: Stones) -> bool:
        if self._game.final_score(state) is not None:
            return False
        return self._wins_in_one or not can_win_now(self._game, state)

    def _play(self, plies: int, good: float, chooser: random.Random) -> Sampled | None:
        """A game in which nobody takes a win, so that it lasts. None if it cannot go on."""
        game, moves = self._game, []
        mover = waiter = 0
        for ply in range(1, plies + 1):
            taken = mover | waiter
            free = (taken + game.bottom) & game.cells
            is_good = good and chooser.random() < good
            cells = [cell for column in game.columns if (cell := free & column)]
            if is_good:
                self._sort_best_last(cells, (mover, waiter), chooser)
            while cells:
                cell = cells.pop(-1 if is_good else int(chooser.random() * len(cells)))
                if not (
                    game.has_line(mover | cell)
                    or (ply == plies and not self._is_wanted((waiter, mover | cell)))
                ):
                    break
            else:
                return None
            mover, waiter = waiter, mover | cell
            moves.append((cell.bit_length() - 1) // game.stride + 1)
        return ((mover, waiter), tuple(moves)) if plies or self._is_wanted((0, 0)) else None

    def _sort_best_last(self, cells: list[int], state: Stones, chooser: random.Random) -> None:
        """As a fair player would: by the book, then safety, then threats made, then the centre."""
        game, (mover, waiter) = self._game, state
        taken, dangers = mover | waiter, _threats(game, waiter) & game.cells
        booked = (
            sum(game.columns[m - 1] for m in self._book_moves(state)) if self._book_moves else 0
        )

        def merit(cell: int) -> tuple[bool, bool, bool, float]:
            threats = (_threats(game, mover | cell) & game.cells & ~taken).bit_count()
            promise = (4 * threats + 1) * (self._lines_through[cell] + 1) * (1 + chooser.random())
            return bool(cell & booked), bool(cell & dangers), not cell << 1 & dangers, promise

        cells.sort(key=merit)

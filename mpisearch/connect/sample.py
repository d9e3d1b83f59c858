"""Distinct positions from random games, spread evenly over a range of plies."""

import contextlib
import functools
import itertools
import math
import random
from collections import Counter
from collections.abc import Iterator

from mpisearch.errors import InputError
from mpisearch.games.connect import ConnectGame, connect_game
from mpisearch.positions.position import STANDARD_BOARD, Position, position_of
from mpisearch.rules.board import Board
from mpisearch.rules.connect import ConnectK, Stones
from mpisearch.rules.reachable import Layer, layers
from mpisearch.store.book import shipped_book

Reached = tuple[Stones, tuple[int, ...]]  # a position, with the moves that led to it
MAX_COUNT = 10_000_000
MAX_LISTED = 2_500_000  # positions, over all plies up to one that is running out
SPARE_REPEATS, MAX_FAILURES = 100, 20_000


def sample(
    count: int,
    plies: tuple[int, int] | range | int,
    *,
    seed: int | None = None,
    board: Board = STANDARD_BOARD,
    good: float = 0.0,
    wins_in_one: bool = False,
) -> list[Position]:
    """Distinct unfinished positions, mirror images merged, spread evenly over the plies.

    A pair of plies includes both. `good` is the share of moves that are good rather than random.
    Without `wins_in_one`, the side to move can never win at once.
    """
    match plies:
        case int():
            first = last = plies
        case range(step=1):
            first, last = plies.start, plies.stop - 1
        case (int() as first, int() as last) if not isinstance(plies, range):
            pass
        case _:
            raise InputError(f"the plies must be a pair such as (4, 36), not {plies!r}")
    games = Sampler(board, good=good, wins_in_one=wins_in_one).sample(count, first, last, seed)
    return [position_of(board, state) for state, _ in games]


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
    """Plays games of random and good moves. In the opening, the good ones are the book's."""

    def __init__(self, game: ConnectGame, *, use_book: bool, wins_in_one: bool) -> None:
        self.game, self._wins_in_one = game, wins_in_one
        book = shipped_book(game) if use_book else None
        self._book_moves = functools.lru_cache(1 << 16)(book.best_moves if book else lambda _: [])
        self._lines_through = Counter(1 << bit for window in game.windows for bit in window)

    def is_wanted(self, state: Stones) -> bool:
        game, (mover, opponent) = self.game, state
        if game.final_score(state) is not None:
            return False
        return self._wins_in_one or not threats(game, mover) & (mover | opponent) + game.bottom

    def play(self, plies: int, good: float, chooser: random.Random) -> Reached | None:
        """Play to a wanted position, with a share of good moves. None if the game gets stuck."""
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
        """Rank moves by the book, blocks and safety, and then noisily by threats and lines."""
        game, (mover, opponent) = self.game, state
        booked = sum(game.columns[move - 1] for move in self._book_moves(state))
        dangers = threats(game, opponent)

        def merit(cell: int) -> tuple[bool, bool, bool, float]:
            made = (threats(game, mover | cell) & ~(mover | opponent)).bit_count()
            promise = (4 * made + 1) * (self._lines_through[cell] + 1) * (1 + chooser.random())
            return bool(cell & booked), bool(cell & dangers), not cell << 1 & dangers, promise

        cells.sort(key=merit)


class Sampler:
    def __init__(self, board: Board, *, good: float, wins_in_one: bool) -> None:
        if not 0 <= good <= 1:
            raise InputError(f"the share of good moves must be from 0 to 1, not {good}")
        self._game, self._good = connect_game(board), good
        self._games = RandomGames(self._game, use_book=good > 0, wins_in_one=wins_in_one)
        self._layers: list[Layer] = []
        self._listing = layers(self._game, self._game.size, most=MAX_LISTED)

    def sample(self, count: int, first: int, last: int, seed: int | None) -> Iterator[Reached]:
        """Yield a position of each ply in turn, so that any start of the sample is even too."""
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
                f"plies {first} to {last} of {game} hold {held} such positions; "
                "ask for fewer, or for more plies"
            )

    def _positions(self, ply: int, chooser: random.Random) -> Iterator[Reached]:
        """Yield one ply's positions: from random games while most are new, then from a list."""
        seen: set[Stones] = set()
        good, repeats, failures = self._good, 0, 0
        while failures < MAX_FAILURES:
            sampled = self._games.play(ply, good, chooser)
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
                f"random games on {self._game} gave only {len(seen):,} positions at ply {ply}, "
                "and there are too many to list; ask for fewer, or for earlier plies"
            )
        rest = [item for item in layer.items() if self._game.canonical(item[0]) not in seen]
        chooser.shuffle(rest)
        yield from (item for item in rest if self._games.is_wanted(item[0]))

    def _layer(self, ply: int) -> Layer | None:
        """All the positions of a ply, or None if they are too many to list."""
        with contextlib.suppress(InputError):
            self._layers += itertools.islice(self._listing, max(ply + 1 - len(self._layers), 0))
        return self._layers[ply] if ply < len(self._layers) else None

"""Distinct positions from random games, spread evenly over a range of plies."""

from __future__ import annotations

import contextlib
import itertools
import math
import random
from collections.abc import Iterator

from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.connect import Stones, rules
from mpisearch.games.layers import Layer, layers
from mpisearch.games.random_games import BookMoves, RandomGames, Reached

MAX_COUNT = 10_000_000
MAX_LISTED = 2_500_000  # positions, over all plies up to one that is running out
SPARE_REPEATS, MAX_FAILURES = 100, 20_000


class Sampler:
    def __init__(
        self, board: Board, *, good: float, wins_in_one: bool, book_moves: BookMoves | None = None
    ) -> None:
        if not 0 <= good <= 1:
            raise InputError(f"the share of good moves must be from 0 to 1, not {good}")
        self._board, self._game, self._good = board, rules(board), good
        self._games = RandomGames(self._game, book_moves, wins_in_one=wins_in_one)
        self._layers: list[Layer] = []
        self._listing = layers(self._game, self._game.size, most=MAX_LISTED)

    def sample(self, count: int, first: int, last: int, seed: int | None) -> Iterator[Reached]:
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

    def _positions(self, ply: int, chooser: random.Random) -> Iterator[Reached]:
        """From random games while most give a new position, and then from a list of them all."""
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
                f"random games on {self._board} gave only {len(seen):,} positions at ply {ply}, "
                "and there are too many to list; ask for fewer, or for earlier plies"
            )
        rest = [item for item in layer.items() if self._game.canonical(item[0]) not in seen]
        chooser.shuffle(rest)
        yield from (item for item in rest if self._games.is_wanted(item[0]))

    def _layer(self, ply: int) -> Layer | None:
        with contextlib.suppress(InputError):
            self._layers += itertools.islice(self._listing, max(ply + 1 - len(self._layers), 0))
        return self._layers[ply] if ply < len(self._layers) else None

"""An opening book: the exact score of every position of up to so many plies."""

from __future__ import annotations

import bisect
import functools
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mpisearch.errors import InputError, check_version, naming_file
from mpisearch.games.connect import ConnectGame, connect_game
from mpisearch.games.interface import AnyGame
from mpisearch.rules.board import Board
from mpisearch.rules.connect import ConnectK, Stones, rules
from mpisearch.rules.reachable import MAX_POSITIONS
from mpisearch.store.files import replace_file

VERSION = 1
MAGIC = b"MPSBOOK\0"
_HEADER = struct.Struct(">8sHBBBBI")  # magic, version, width, height, connect, plies, entries
_CHECKSUM_BYTES = 4
SHIPPED = Path(__file__).with_name("7x6.book")
BUILTIN = Path("builtin")  # what users call it


def _entry_bytes(game: ConnectK) -> int:
    return -(-game.bits // 8) + 1


def _key(game: ConnectK, state: Stones) -> bytes:
    """A position's key. Each column has the mover's stones, and a 1 above its top stone."""
    images = state, game.mirror(state)
    keys = (mover + (mover | opponent) + game.bottom for mover, opponent in images)
    return min(keys).to_bytes(_entry_bytes(game) - 1)


@dataclass(frozen=True)
class Book:
    board: Board
    plies: int
    entries: bytes = field(repr=False)  # sorted; each is a key and then a signed byte

    @classmethod
    def from_scores(cls, board: Board, plies: int, scores: Mapping[Stones, int]) -> Book:
        game = rules(board)
        rows = (_key(game, state) + score.to_bytes(signed=True) for state, score in scores.items())
        return cls(board, plies, b"".join(sorted(rows)))

    @property
    def game(self) -> ConnectGame:
        return connect_game(self.board)

    def __len__(self) -> int:
        return len(self.entries) // _entry_bytes(self.game)

    def score(self, state: Stones) -> int | None:
        game = self.game
        if game.plies(state) > self.plies:
            return None
        key = _key(game, state)
        size = len(key) + 1

        def key_at(index: int) -> bytes:
            return self.entries[index * size : (index + 1) * size - 1]

        index = bisect.bisect_left(range(len(self)), key, key=key_at)
        entry = self.entries[index * size : (index + 1) * size]
        return int.from_bytes(entry[-1:], signed=True) if entry[:-1] == key else None

    def best_moves(self, state: Stones) -> list[int]:
        """The best moves, or none unless the book holds the positions after them."""
        game = self.game
        if game.plies(state) >= self.plies or (score := self.score(state)) is None:
            return []
        return [move for move in game.moves(state) if self.score(game.play(state, move)) == -score]

    def save(self, path: Path) -> None:
        sides = self.board.width, self.board.height, self.board.connect
        content = _HEADER.pack(MAGIC, VERSION, *sides, self.plies, len(self)) + self.entries
        with naming_file("write", path):
            replace_file(path, content + zlib.crc32(content).to_bytes(_CHECKSUM_BYTES))

    @classmethod
    def load(cls, path: Path) -> Book:
        path = SHIPPED if path == BUILTIN and not path.is_file() else path
        with naming_file("read", path), path.open("rb") as file:
            header = file.read(_HEADER.size)
            if not header.startswith(MAGIC) or len(header) < _HEADER.size:
                raise InputError(f"{path} is not a book")
            _, version, *sides, plies, count = _HEADER.unpack(header)
            check_version(f"the book {path}", version, VERSION)
            try:
                board = Board(*sides)
            except InputError as error:
                raise InputError(f"the book {path} is damaged: {error}") from None
            size = min(count, MAX_POSITIONS) * _entry_bytes(rules(board))
            entries, checksum = file.read(size), file.read(_CHECKSUM_BYTES + 1)
        if checksum != zlib.crc32(entries, zlib.crc32(header)).to_bytes(_CHECKSUM_BYTES):
            raise InputError(f"the book {path} is damaged: the checksum is wrong")
        return cls(board, plies, entries)


_load_once = functools.cache(Book.load)


def shipped_book(game: AnyGame) -> Book | None:
    """The built-in book, if it is for this game."""
    return _load_once(SHIPPED) if connect_game(Board()) == game else None

"""What a scaling experiment searches."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mpisearch.errors import InputError
from mpisearch.formats.batch.source import Source
from mpisearch.formats.lines import open_input
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.games.notation import EMPTY_BOARD, write_moves
from mpisearch.games.position import Position


@dataclass(frozen=True)
class Workload:
    """One position; or a batch, from a file or at random, that may grow with the ranks."""

    board: Board
    moves: str = ""
    file: str | None = None
    lines_per_rank: int | None = None
    zero_based: bool = False
    weak: bool = False
    depth: int | None = None  # a heuristic search, not a solve

    @property
    def is_batch(self) -> bool:
        return self.file is not None or self.lines_per_rank is not None

    def __str__(self) -> str:
        """It starts with the board, so that no spreadsheet takes it for a number or a formula."""
        if not self.is_batch:
            what = "empty" if self.moves in ("", EMPTY_BOARD) else f"after {self.moves}"
        else:
            what = Path(self.file).name if self.file else "random positions"
        if self.lines_per_rank:
            what += f", {self.lines_per_rank} a rank"
        if self.depth:
            what += f", depth {self.depth}"
        return f"{self.board}, {what}" + ", outcome only" * self.weak

    def lines(self, ranks: int) -> list[str | Position]:
        count = self.lines_per_rank and self.lines_per_rank * ranks
        source = self._read(self.file) if self.file else self._generate()
        lines: list[str | Position] = list(itertools.islice(source, count))
        if len(lines) < (count or 1):
            raise InputError(f"{self.file} has {len(lines)} positions, and {count or 1} are needed")
        return lines

    def _read(self, name: str) -> Iterator[str | Position]:
        with open_input(name) as stream:
            for record in Source(stream, self.board, need_score=False):
                try:
                    if isinstance(record.item, InputError):
                        raise record.item
                    if isinstance(record.item, str):
                        rules(self.board).parse(record.item, zero_based=self.zero_based)
                except InputError as error:
                    raise InputError(f"{name}, line {record.line}: {error}") from None
                yield record.item

    def _generate(self) -> Iterator[str]:
        """Random games, the same each time, stopped early enough to need a search."""
        game, chooser = rules(self.board), random.Random(0)
        plies = max(game.size // 3, game.size - 28)
        while True:
            state, moves = (0, 0), []
            for _ in range(plies):
                move = chooser.choice(game.moves(state))
                if game.final_score(after := game.play(state, move)) is None:
                    state = after
                    moves.append(move)
            yield write_moves(moves, self.board.width, zero_based=self.zero_based)

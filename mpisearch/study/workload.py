"""What a scaling experiment searches."""

from __future__ import annotations

import inspect
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mpisearch.batch.source import Source
from mpisearch.batch.survey import error_in
from mpisearch.errors import InputError
from mpisearch.formats.lines import open_input
from mpisearch.formats.prose import printable
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.game_position import GamePosition
from mpisearch.positions.marking import Marking
from mpisearch.positions.position import Position
from mpisearch.rules.board import Board
from mpisearch.rules.catalog import game_named
from mpisearch.rules.connect import rules
from mpisearch.rules.notation import EMPTY_BOARD, write_moves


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
    game: str | None = None  # as `--game` names it, if it is not connect-k on `board`
    sides: tuple[int, int] | None = None  # of that game
    first_mark: str | None = None  # of the grids in `file`

    @property
    def is_batch(self) -> bool:
        return self.file is not None or self.lines_per_rank is not None

    def __str__(self) -> str:
        """Its name, which has all that changes the work, since runs with one name are compared."""
        if not self.is_batch:
            start = "start" if self.game else "empty"
            what = start if self.moves in ("", EMPTY_BOARD) else f"after {self.moves}"
            what += " counted from 0" * (self.zero_based and what != start)
        else:
            what = Path(self.file).name if self.file else "random positions"
            what += f" begun by {self.first_mark}" * bool(self.first_mark)
        if self.lines_per_rank:
            what += f", {self.lines_per_rank} a rank"
        if self.depth:
            what += f", depth {self.depth}"
        return printable(f"{self._game_title()}, {what}") + ", outcome only" * self.weak

    def _game_title(self) -> str:
        if self.game is None:
            return str(self.board)
        game = game_named(self.game, self.sides)
        title, kind = str(game), type(game)
        if self.sides and (sides := "{}x{}".format(*self.sides)) not in title:
            title = f"{sides} {title}"
        if ":" in self.game:  # two versions of a user's game may well share a name
            file = Path(getattr(inspect.getmodule(kind), "__file__", None) or kind.__module__).name
            title += f" ({file})" if str(game) == kind.__name__ else f" ({file}:{kind.__name__})"
        return title if title[:1].isalnum() else f"game {title}"  # or it could be a formula

    def position(self) -> AnyPosition:
        if self.game is None:
            return Position.from_moves(self.moves, self.board, zero_based=self.zero_based)
        return GamePosition.from_moves(game_named(self.game, self.sides), self.moves)

    def lines(self, ranks: int) -> list[str | Position]:
        count = self.lines_per_rank and self.lines_per_rank * ranks
        source = self._read(self.file) if self.file else self._generate()
        lines: list[str | Position] = list(itertools.islice(source, count))
        if len(lines) < (count or 1):
            raise InputError(f"{self.file} has {len(lines)} positions, and {count or 1} are needed")
        return lines

    def _read(self, name: str) -> Iterator[str | Position]:
        with open_input(name) as stream:
            marking = Marking.of(self.first_mark)
            source = Source(stream, self.board, zero_based=self.zero_based, marking=marking)
            for record in source:
                if error := error_in(record, source.reading):
                    raise InputError(f"{name}, line {record.line}: {error}")
                assert not isinstance(record.item, InputError)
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

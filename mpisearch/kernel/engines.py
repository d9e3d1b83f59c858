"""The engines: recipes for each kind of searcher. They import Numba only when they are used."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING

from mpisearch.contracts import SMALL_TABLE, Engine, Proven, Searcher, Stop
from mpisearch.kernel.exact.shape import SMALLEST_TABLE_BYTES, require_solvable
from mpisearch.kernel.jit import cache
from mpisearch.kernel.plain import PlainSearcher
from mpisearch.kernel.recording import Recording
from mpisearch.rules.board import Board
from mpisearch.rules.connect import rules
from mpisearch.rules.game import CompiledGame, Game, fingerprint
from mpisearch.rules.playouts import Playouts, play_out, require_same_rules

if TYPE_CHECKING:
    import numpy as np

    from mpisearch.kernel.compiled.program import Program

LIMITED_TABLE_BYTES, PLAIN_TABLE_BYTES = 64 << 20, 128 << 20


@dataclass(frozen=True)
class ExactEngine(Engine):
    """The exact search for one board."""

    board: Board
    requested_table_bytes: int | None = None
    journal: Sequence[Proven] | None = field(default=None, repr=False)  # its bounds, if it has one
    table_number: int = 0  # for a table apart from the board's usual one
    smallest_table_bytes, is_exact_kernel = SMALLEST_TABLE_BYTES, True

    def __post_init__(self) -> None:
        require_solvable(self.board)

    @property
    def usual_table_bytes(self) -> int:
        cells = self.board.width * self.board.height
        return (16 if cells <= 30 else 128 if cells <= 42 else 512) << 20

    def goes_with(self, other: Engine) -> bool:
        if not isinstance(other, LimitedEngine) or other.board != self.board:
            return False
        return (other.requested_table_bytes or 0) <= LIMITED_TABLE_BYTES

    def uncompiled(self) -> list[str]:
        return [] if cache.is_compiled(str(self.board)) else [f"the exact search for {self.board}"]

    def compile(self) -> None:
        sides = map(str, astuple(self.board))
        cache.compile_aside(str(self.board), ["-m", __name__, "exact", *sides])

    def make_searcher(self, table: np.ndarray, exported_nodes: int, interrupted: Stop) -> Searcher:
        from mpisearch.kernel.exact.searcher import ExactSearcher

        searcher = ExactSearcher(self.board, table, interrupted, exported_nodes)
        if self.journal is None:
            return searcher
        # In the table, bounds cut from deep inside a search. But it may forget them.
        searcher.learn(self.journal, ())
        searcher.export_entries()  # every host has the journal
        return Recording(self.journal, rules(self.board).canonical).around(searcher)


@dataclass(frozen=True)
class LimitedEngine(Engine):
    """Depth-limited tests, and textbook negamax, which needs no table."""

    board: Board
    requested_table_bytes: int | None = None
    smallest_table_bytes, usual_table_bytes = SMALL_TABLE, LIMITED_TABLE_BYTES

    def goes_with(self, other: Engine) -> bool:
        return isinstance(other, ExactEngine) and other.goes_with(self)

    def uncompiled(self) -> list[str]:
        return [] if cache.is_compiled(cache.ANY_BOARD) else ["the depth-limited search"]

    def compile(self) -> None:
        cache.compile_aside(cache.ANY_BOARD, ["-m", __name__, "limited"])

    def make_searcher(self, table: np.ndarray, exported_nodes: int, interrupted: Stop) -> Searcher:
        from mpisearch.kernel.limited.searcher import LimitedSearcher

        return LimitedSearcher(self.board, table, interrupted)


@dataclass(frozen=True)
class CompiledEngine(Engine):
    """The rules are translated here, once, so every rank gets the same or none gets any."""

    game: CompiledGame = field(compare=False)
    requested_table_bytes: int | None = None
    recording: Recording | None = field(default=None, repr=False)
    program: Program = field(init=False, repr=False)
    smallest_table_bytes, usual_table_bytes, is_exact_kernel = 1 << 10, 512 << 20, True

    def __post_init__(self) -> None:
        from mpisearch.kernel.compiled.program import translate

        object.__setattr__(self, "program", translate(self.game))

    def make_searcher(self, table: np.ndarray, exported_nodes: int, interrupted: Stop) -> Searcher:
        from mpisearch.kernel.compiled.searcher import CompiledSearcher

        searcher = CompiledSearcher(self.game, self.program, table, exported_nodes, interrupted)
        return self.recording.around(searcher) if self.recording else searcher


@dataclass(frozen=True)
class PlainEngine(Engine):
    """Plain Python for any game. The table is each worker's own, so the host's is a token."""

    game: Game = field(compare=False)
    worker_table_bytes: int | None = None
    recording: Recording | None = field(default=None, repr=False)
    code: object = field(default=None, repr=False)  # differs if a value that its code names does
    # As the game is now. Its own `==` may overlook a rule, and it may be changed later.
    rules: object = field(init=False, repr=False)
    playouts: Playouts | None = field(default=None, compare=False, repr=False)  # of the sender
    smallest_table_bytes = usual_table_bytes = requested_table_bytes = SMALL_TABLE

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", fingerprint(self.game))

    def __getstate__(self) -> dict[str, object]:
        if self.playouts is None:  # only once, since an engine may be pickled for each worker
            object.__setattr__(self, "playouts", play_out(self.game))
        return vars(self)

    def make_searcher(self, table: object, exported_nodes: int, interrupted: Stop) -> Searcher:
        require_same_rules(self.game, self.playouts or [])
        searcher = PlainSearcher(
            self.game, self.worker_table_bytes or PLAIN_TABLE_BYTES, interrupted
        )
        return self.recording.around(searcher) if self.recording else searcher


def _compile_for_parent(kind: str, *sides: str) -> None:
    """Fill the cache with the exact search for a board, or the limited one."""

    def exit_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    from mpisearch.kernel.exact.searcher import load
    from mpisearch.kernel.limited.searcher import load_entry_points

    if kind == "limited":
        load_entry_points()
    else:
        load(Board(*map(int, sides)))
    os._exit(0)  # tearing Numba down takes a while


if __name__ == "__main__":
    _compile_for_parent(*sys.argv[1:])

"""The engines: recipes for each kind of searcher. They import Numba only when they are used."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from mpisearch.contracts import (
    RECORDED_NODES,
    SHORT_TRAIL,
    SMALL_TABLE,
    Engine,
    Proven,
    Searcher,
    Split,
    Stop,
    interval,
)
from mpisearch.kernel.exact.shape import SMALLEST_TABLE_BYTES, require_solvable
from mpisearch.kernel.jit import cache
from mpisearch.kernel.plain import PlainSearcher
from mpisearch.rules.board import Board
from mpisearch.rules.connect import rules
from mpisearch.rules.game import CompiledGame, Game, State, fingerprint

if TYPE_CHECKING:
    import numpy as np

    from mpisearch.kernel.compiled.program import Program

LIMITED_TABLE_BYTES, PLAIN_TABLE_BYTES = 64 << 20, 128 << 20


class Recording(NamedTuple):
    """What an engine needs of a journal."""

    bounds: Sequence[Proven]  # that it held when it was opened, each with a key for a state
    key_of: Callable[[State], Hashable]

    def around(self, searcher: Searcher) -> Searcher:
        return cast(Searcher, _RecordingSearcher(searcher, self))


class _RecordingSearcher:
    def __init__(self, searcher: Searcher, recording: Recording) -> None:
        self._searcher, self._key_of = searcher, recording.key_of
        self._recorded = {key: (lower, upper) for key, lower, upper, _ in recording.bounds}
        self._costly: list[Proven] = []
        self._target = 0  # of the last test

    def __getattr__(self, name: str) -> Any:
        return getattr(self._searcher, name)

    def _bound(self, state: State, target: int) -> int | None:
        known = self._recorded and self._recorded.get(self._key_of(state))
        if not known or known[0] < target <= known[1]:
            return None
        return known[0] if target <= known[0] else known[1]

    def test(self, state: State, target: int, budget: int) -> int | None:
        if (bound := self._bound(state, target)) is not None:
            self._searcher.learn([Proven(state, *interval(bound, target))], ())
            return bound
        self._target, before = target, self._searcher.nodes
        bound = self._searcher.test(state, target, budget)
        if bound is not None and (cost := self._searcher.nodes - before) >= RECORDED_NODES:
            self._costly.append(Proven(state, *interval(bound, target), cost))
        return bound

    def trail(self, state: State, parts: float = SHORT_TRAIL) -> list[Split]:
        """The trail ends above a test that is recorded, so that this becomes a job of its own."""
        trail, target = self._searcher.trail(state, parts), self._target
        for length, (_, children) in enumerate(trail, 1):
            target = 1 - target
            if self._bound(children[0][1], target) is not None:
                return trail[:length]
        return trail

    def take_proven(self) -> Sequence[Proven]:
        costly, self._costly = self._costly, []
        return costly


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
    smallest_table_bytes = usual_table_bytes = requested_table_bytes = SMALL_TABLE

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", fingerprint(self.game))

    def make_searcher(self, table: object, exported_nodes: int, interrupted: Stop) -> Searcher:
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

"""The recipe for a compiled game's searchers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mpisearch.contracts import Engine, Searcher, Stop
from mpisearch.kernel.recording import Recording
from mpisearch.rules.compiled import CompiledGame

if TYPE_CHECKING:
    import numpy as np

    from mpisearch.kernel.compiled.program import Program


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

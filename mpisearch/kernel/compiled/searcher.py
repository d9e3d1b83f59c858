"""The search for a compiled game, as a `Searcher`."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from mpisearch.contracts import SHORT_TRAIL, UNBOUNDED, Child, Proven, Searcher, Split, Stop
from mpisearch.errors import InputError
from mpisearch.kernel.compiled import search
from mpisearch.kernel.compiled.program import KEY, STATE, Program
from mpisearch.kernel.compiled.table import ENTRY_BYTES, NEAR_BYTES, NO_BOUND
from mpisearch.kernel.jit import cache
from mpisearch.kernel.jit.compiler import entry_point
from mpisearch.kernel.jit.pages import private_memory
from mpisearch.kernel.jit.polling import Poller
from mpisearch.rules.game import CompiledGame, State
from mpisearch.rules.horizon import NEVER, DepthState, GameHorizon

SAMPLED_ENTRIES = 1024  # keys are spread evenly, so the first entries show how full a table is
LEAST_EXPORTED_NODES = 200  # so that all of a job's exports fit
_RULES = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * 3)


@functools.cache
def _entry_points() -> tuple[Any, Any]:
    def build(*, cached: bool) -> tuple[Any, Any]:
        context = numba.from_dtype(search.CONTEXT)
        test = entry_point(search.test, (context, *[numba.int64] * 3), cached)
        absorbed = context, numba.int64[:, ::1], numba.boolean
        return test, entry_point(search.absorb, absorbed, cached)

    return cache.load_or_compile("any game", build)


@functools.cache
def machine_code(code: str) -> tuple[int, int]:
    """The addresses of `expand` and `identify`. Numba keeps the code for as long as we run."""
    with global_compiler_lock:
        library = cpu_target.target_context.codegen().create_library("rules")
        module, host = binding.parse_assembly(code), library.create_ir_module("rules")
        module.triple, module.data_layout = host.triple, host.data_layout
        # All games' functions share one namespace.
        names = [f"{name}.{id(code)}" for name in ("expand", "identify")]
        for name in names:
            module.get_function(name.partition(".")[0]).name = name
        library.add_llvm_module(module)
        expand, identify = map(library.get_pointer_to_function, names)
        return expand, identify


class CompiledSearcher(Searcher):
    def __init__(
        self, game: CompiledGame, program: Program, table: np.ndarray, exported: int, stop: Stop
    ) -> None:
        """An entry that cost `exported` nodes goes to other tables. If that is 0, none does."""
        self._game, self._program, self._poller = game, program, Poller(stop)
        self._test, self._absorb = _entry_points()
        self._entries = table.view(np.uint64).reshape(-1, ENTRY_BYTES // 8)
        self._context = context = np.zeros(1, search.CONTEXT)[0]
        self._rows = context["rows"].view(np.uint64)
        context["expand"], identify = machine_code(program.code)
        self._near, self._identify = private_memory(NEAR_BYTES), _RULES(identify)
        for name, memory in ("near", self._near), ("rows_address", self._rows), ("table", table):
            context[name] = memory.ctypes.data
        context["interrupted"] = self._poller.address
        context["buckets"] = min(len(self._entries) // 2, 1 << 31)
        context["exported_nodes"] = max(exported or UNBOUNDED, LEAST_EXPORTED_NODES)

    @property
    def nodes(self) -> int:
        return int(self._context["nodes"])

    def table_fill(self) -> float:
        return float(np.mean(self._entries[:SAMPLED_ENTRIES, 0] != 0))

    def _state(self, words: list[int]) -> State:
        return (words[STATE], words[STATE + 1]) if self._program.has_two_words else words[STATE]

    def _load(self, state: State) -> list[int]:
        """Put a state in the first row, and return its key."""
        words = state if self._program.has_two_words else (state, 0)
        if any(word >> 64 for word in words):
            raise InputError(f"{state!r} is not a state of {self._game}")
        if (fault := self._identify(*words, int(self._context["rows_address"]))) < 0:
            self._program.raise_fault(self._game, state, fault)
        return self._context["rows"][0, 0, KEY : KEY + 2].tolist()

    def test(self, state: DepthState, target: int, budget: int) -> int | None:
        context = self._context
        self._load(state.state)
        if (bound := self._test(context, state.depth, target, budget)) != search.STOPPED:
            return bound
        self._poller.raise_failure()
        fault, context["fault"] = int(context["fault"]), 0
        if fault == search.TOO_DEEP:
            GameHorizon(self._game).evaluate(DepthState(None, 0, NEVER))  # which raises the error
        if fault:
            faulty = self._state(context["faulty_state"].view(np.uint64).tolist())
            self._program.raise_fault(self._game, faulty, fault)
        return None

    def trail(self, state: DepthState, parts: float = SHORT_TRAIL) -> list[Split]:
        frames, depth, trail = self._context["trail"], state.depth, []
        least_nodes = max(1, frames[depth, 0] // parts)
        while frames[depth, 0] >= least_nodes:
            _, best, first, count = frames[depth].tolist()
            indexes = ~self._context["ranks"][depth, first:count] & search.LAST_INDEX
            rows, depth = self._rows[depth, indexes].tolist(), depth - 1
            children: list[Child] = [
                ((*row[KEY : KEY + 2], depth), DepthState(self._state(row), depth, NEVER), i, None)
                for i, row in enumerate(rows, first)
            ]
            trail.append((best if best > -NO_BOUND else -UNBOUNDED, children))
        return trail

    def learn(self, proven: Sequence[Proven], entries: Sequence[bytes]) -> None:
        if entries:
            rows = np.frombuffer(bytearray().join(entries), np.int64)
            self._absorb(self._context, rows.reshape(-1, search.EXPORT_WORDS), False)
        for (state, depth, _), *bounds, nodes in proven:
            rows = np.array([[*self._load(state), depth, *bounds, nodes]])
            self._absorb(self._context, rows, True)

    def export_entries(self) -> bytes:
        count, self._context["exported"] = self._context["exported"], 0
        return self._context["exports"][:count].tobytes()

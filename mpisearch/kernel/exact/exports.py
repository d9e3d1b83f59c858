"""The entries that a job has found for other hosts' tables: the costliest, if not all fit."""

from __future__ import annotations

import numpy as np

from mpisearch.contracts import UNBOUNDED
from mpisearch.kernel.exact.context import WORK_BYTE, Context, export_bytes
from mpisearch.kernel.exact.shape import Shape

MAX_EXPORTS = 1 << 14  # a job


class Exports:
    def __init__(self, shape: Shape, context: Context, exported_nodes: int) -> None:
        self._context = context
        self._rows = np.zeros((MAX_EXPORTS, export_bytes(shape)), np.uint8)
        self._least_nodes = exported_nodes or UNBOUNDED
        self._start = self._rows.ctypes.data
        context["exports_end"] = self._start + self._rows.nbytes
        self._keep(0, self._least_nodes)

    def _keep(self, rows: int, least_nodes: int) -> None:
        self._context["exports"] = self._start + rows * self._rows.shape[1]
        self._context["exported_nodes"] = least_nodes

    def _filled(self) -> np.ndarray:
        return self._rows[: (self._context["exports"] - self._start) // self._rows.shape[1]]

    def make_room(self) -> None:
        """Call it between stretches of search. It drops the cheapest, and takes no more of them."""
        while len(rows := self._filled()) > MAX_EXPORTS // 2:
            least_work = int(rows[:, WORK_BYTE].min())
            costlier = rows[rows[:, WORK_BYTE] > least_work]
            rows[: len(costlier)] = costlier
            self._keep(len(costlier), 1 << least_work)

    def take(self) -> bytes:
        taken = self._filled().tobytes()
        self._keep(0, self._least_nodes)
        return taken

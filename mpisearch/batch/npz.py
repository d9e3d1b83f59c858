"""Reading the arrays that `batch --output x.npz` writes."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator
from io import RawIOBase

import numpy as np

from mpisearch.batch.records import UNKNOWN_KIND, Columns, Reading, Record
from mpisearch.errors import InputError
from mpisearch.positions.position import position_from_rows

MAX_BYTES = 1 << 30
_FAULTS = zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError, MemoryError


class NpzInput:
    columns = Columns()

    def __init__(self, stream: RawIOBase, reading: Reading) -> None:
        self._reading, width, height = reading, reading.board.width, reading.board.height
        shapes = {"boards": (height, width), "scores": (), "move_scores": (width,)}
        try:
            with np.load(stream, allow_pickle=False) as file:
                if sum(member.file_size for member in file.zip.infolist()) > MAX_BYTES:
                    raise ValueError(f"its arrays are over {MAX_BYTES >> 30} GiB")
                self._arrays = {name: np.asarray(file[name]) for name in shapes if name in file}
        except _FAULTS as error:
            raise InputError(f"cannot read it as .npz: {error}") from None
        if (boards := self._arrays.get("boards")) is None:
            raise InputError(UNKNOWN_KIND)
        self.rows = len(boards) if boards.ndim else 0
        for name, array in self._arrays.items():
            if array.shape != (shape := (self.rows, *shapes[name])) or array.dtype.kind not in "iu":
                raise InputError(f"`{name}` must be integers of the shape {shape}; or use --board")
        if boards.size and not 0 <= boards.min() <= boards.max() <= 2:
            raise InputError("each cell of `boards` must be 0, 1 or 2")

    def __iter__(self) -> Iterator[Record]:
        for index in range(self.rows):
            row = {name: array[index].tolist() for name, array in self._arrays.items()}
            by_column = tuple(row.get("move_scores", ()))
            expected = (row["scores"], *by_column) if "scores" in row else by_column
            try:
                position = position_from_rows(row["boards"], self._reading.board)
                yield Record(index + 1, position, expected, move_scores=by_column)
            except InputError as error:
                yield Record(index + 1, error.with_traceback(None))

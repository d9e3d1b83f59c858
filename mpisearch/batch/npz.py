"""Reading an archive of arrays, such as `batch --output x.npz` writes."""

import itertools
import zipfile
import zlib
from collections.abc import Iterator
from io import RawIOBase
from typing import Any

import numpy as np

from mpisearch.batch.records import HEAD_LINES, UNKNOWN_KIND, Columns, Reading, Record
from mpisearch.batch.tables import read_row
from mpisearch.errors import InputError
from mpisearch.positions.marking import role_of

MAX_BYTES = 1 << 30
_FAULTS = zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError, MemoryError
_KEYS = {"boards": "board", "scores": "score", "move_scores": "move_scores"}  # in a row


class NpzInput:
    columns = Columns()

    def __init__(self, stream: RawIOBase, reading: Reading) -> None:
        try:
            with np.load(stream, allow_pickle=False) as file:
                if sum(member.file_size for member in file.zip.infolist()) > MAX_BYTES:
                    raise ValueError(f"its arrays are over {MAX_BYTES >> 30} GiB")
                arrays = {n: np.asarray(file[n]) for n in file if n in _KEYS or role_of(n)}
        except _FAULTS as error:
            raise InputError(f"cannot read it as .npz: {error}") from None
        if "boards" not in arrays or not arrays["boards"].ndim:
            raise InputError(UNKNOWN_KIND)
        self.rows, self._arrays = len(arrays["boards"]), {"board": arrays.pop("boards")}
        for name, array in arrays.items():
            shape = (self.rows, reading.board.width) if name == "move_scores" else (self.rows,)
            if role_of(name) and array.shape in (shape, (*shape, 1), ()):
                self._arrays[name] = np.broadcast_to(array.ravel(), shape)
            elif array.shape == shape and array.dtype.kind in "iu":
                self._arrays[_KEYS[name]] = array
            elif name in _KEYS and reading.need_score:  # otherwise they are only data
                raise InputError(f"--check needs `{name}` to be integers of the shape {shape}")
        self.marking = reading.marking.among(itertools.islice(self, HEAD_LINES))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for index in range(self.rows):
            yield {name: array[index].tolist() for name, array in self._arrays.items()}

    def record(self, number: int, row: Any, reading: Reading) -> Record:
        by_column = tuple(row.pop("move_scores", ()))  # not Kaggle's, in which -99 is no score
        record = read_row(number, row, reading, "board")
        record.expected, record.move_scores = record.expected + by_column, by_column
        return record

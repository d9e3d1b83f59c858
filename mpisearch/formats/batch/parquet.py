"""Reading and writing Parquet. It needs the `parquet` extra."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from io import RawIOBase
from typing import IO, Any

from mpisearch.errors import InputError, needs_extra
from mpisearch.formats.batch import objects
from mpisearch.formats.batch.cells import cell_columns, position_in_cells
from mpisearch.formats.batch.records import Columns, Reading, Record

with needs_extra("parquet", "Parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

ROWS_AT_ONCE = 4096


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"cannot read it as Parquet: {str(error).splitlines()[0]}") from None


class ParquetInput:
    def __init__(self, stream: RawIOBase, reading: Reading) -> None:
        if not stream.seekable():
            raise InputError("Parquet cannot be read from a pipe")
        with _reading():
            self._file = pq.ParquetFile(stream)
        self._reading, self.rows = reading, self._file.metadata.num_rows
        headings = self._file.schema_arrow.names
        names = [heading.strip().lower() for heading in headings]
        keys = [key for key in ("board", *objects.POSITION_KEYS) if key in names]
        if len(set(names)) < len(names):
            raise InputError("two columns have the same name")
        self._cells = None if keys else cell_columns(names, reading.board)
        if not (keys or self._cells):
            raise InputError("it has no column named moves, position, fen or board, and no cells")
        self.columns = Columns(
            headings, self._cells or [names.index(k) for k in keys if len(keys) == 1]
        )

    def __iter__(self) -> Iterator[Record]:
        number = 0
        try:
            with _reading():
                for batch in self._file.iter_batches(ROWS_AT_ONCE):
                    for row in batch.to_pylist():
                        yield self._record(number := number + 1, row)
        except InputError as error:
            yield Record(number + 1, error)

    def _record(self, number: int, row: dict[str, Any]) -> Record:
        reading, named = self._reading, objects.by_name(row)
        cells = [None if cell != cell else cell for cell in row.values()]  # JSON has no NaN
        try:
            if self._cells:
                item: Any = position_in_cells(
                    [cells[i] for i in self._cells], reading.board, reading.first_mark
                )
            else:
                item = objects.position_under(objects.position_key(named), named, reading)
            scores = objects.scores_in(named, reading)
            return Record(number, item, cells=cells, **scores).checked(reading)
        except InputError as error:
            return Record(number, error.with_traceback(None))

    def take(self, numbers: Sequence[int]) -> list[Any]:
        """The columns of these rows, with their own types."""
        with _reading():
            rows = pa.array([number - 1 for number in numbers], pa.int64())
            return list(self._file.read().take(rows).columns)


def column_of(values: Sequence[Any]) -> Any:
    """Objects, and values of mixed types, become JSON text."""
    try:
        column = pa.array(values)
        if "struct" not in str(column.type):
            return column if values else column.cast(pa.string())
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return pa.array([None if value is None else json.dumps(value) for value in values], pa.string())


def write_parquet(file: IO[bytes], carried: Mapping[str, Any], ours: Mapping[str, Any]) -> None:
    answers = {
        name: pa.array(values, pa.string() if name == "outcome" else pa.int16())
        for name, values in ours.items()
    }
    pq.write_table(pa.table({**carried, **answers}), file)

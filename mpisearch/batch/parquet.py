"""Reading and writing Parquet. It needs the `parquet` extra."""

import contextlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from io import RawIOBase
from typing import IO, Any

from mpisearch.batch.readers import names_of
from mpisearch.batch.records import HEAD_LINES, Columns, Reading
from mpisearch.batch.tables import Table, cell_columns
from mpisearch.errors import InputError, needs_extra
from mpisearch.formats.lines import MAX_LINE
from mpisearch.positions.record import MOVES_KEYS

with needs_extra("parquet", "Parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

BYTES_AT_ONCE = 256 << 20
MAX_PACKING = 1000  # a large group of rows may unpack to so many times its size


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError, MemoryError) as error:
        cause = str(error).partition("\n")[0] or "it is too large"
        raise InputError(f"cannot read it as Parquet: {cause}") from None


class ParquetInput(Table):
    def __init__(self, stream: RawIOBase, reading: Reading) -> None:
        with _reading():
            self._file = pq.ParquetFile(stream)
            schema, self.rows = self._file.schema_arrow, self._file.metadata.num_rows
        self._schema = pa.schema([field.with_type(_plain(field.type)) for field in schema])
        self._must_cast = self._schema != schema
        names = names_of(schema.names)
        keys = [names.index(key) for key in ("board", *MOVES_KEYS) if key in names]
        if len(set(names)) < len(names):
            raise InputError("two columns have the same name")
        if not (cells := keys or cell_columns(names, reading)):
            raise InputError("it has no column named moves, position, fen or board, and no cells")
        columns = Columns(schema.names, () if len(keys) > 1 else cells)  # then each row chooses
        super().__init__(columns, list(itertools.islice(self, HEAD_LINES)), reading)

    def __iter__(self) -> Iterator[list[Any]]:
        """A tiny file can unpack to any size, so sizes are checked before values are made."""
        too_large = ValueError(f"a row may have up to {MAX_LINE >> 10} KiB")
        with _reading():
            for index in range(self._file.num_row_groups):
                group = self._file.metadata.row_group(index)
                chunks = list(map(group.column, range(group.num_columns)))
                size = sum(chunk.total_uncompressed_size for chunk in chunks)
                values = sum(chunk.num_values - group.num_rows for chunk in chunks)
                packed = sum(chunk.total_compressed_size for chunk in chunks)
                limit = min((group.num_rows + 1) * MAX_LINE, MAX_PACKING * packed + BYTES_AT_ONCE)
                if max(size, values) > limit:
                    raise too_large
                # One stored value, of up to `size` bytes, may be repeated in every row.
                count = min(BYTES_AT_ONCE // (size + 1) + (1 if size > 20 * packed else 64), 4096)
                for batch in self._file.iter_batches(count, [index], use_threads=False):
                    if batch.nbytes > batch.num_rows * MAX_LINE:
                        raise too_large
                    for row in (batch.cast(self._schema) if self._must_cast else batch).to_pylist():
                        yield [None if cell != cell else cell for cell in row.values()]  # for NaN

    def take(self, numbers: Sequence[int]) -> list[Any]:
        """The columns of these rows, with their own types. Unlike `take`, slices suit any type."""
        with _reading():
            table, parts = self._file.read(), []
            for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
                rows = [number for _, number in run]
                parts.append(table.slice(rows[0] - 1, len(rows)))
            return list(pa.concat_tables(parts or [table.slice(0, 0)]).columns)


def _plain(kind: Any) -> Any:
    """This type with text for each time in nanoseconds, which Python's times cannot hold."""
    if "[ns" not in str(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_plain(kind.key_type), _plain(kind.item_type))
    return pa.large_list(_plain(kind.value_type)) if kind.num_fields else pa.string()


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

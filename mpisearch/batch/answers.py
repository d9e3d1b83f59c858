"""A batch's answers as lines: of text, CSV or JSON, or of the draft of a binary format."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mpisearch.batch.records import Columns, Reading, Record
from mpisearch.errors import InputError
from mpisearch.formats.objects import answer_object
from mpisearch.formats.prose import Notation, printable
from mpisearch.results import Answer

TEXT, CSV, TSV, JSON, NPZ, PARQUET = "text", "csv", "tsv", "json", "npz", "parquet"
_BY_SUFFIX = {
    **{".csv": CSV, ".tsv": TSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON},
    **{".npz": NPZ, ".parquet": PARQUET, ".pq": PARQUET},
}
# Any other name, such as scores.out, gets text.
_OTHER_FORMATS = """
    npy pt pth ckpt safetensors onnx pb tfrecord tfrecords h5 hdf hdf5 nc zarr mat pkl pickle joblib
    feather arrow ipc orc avro msgpack bson cbor db sqlite sqlite3 duckdb sql rds rda rdata dta sav
    xls xlsx xlsm xlsb ods doc docx odt rtf pdf png jpg jpeg svg html htm xml yaml yml toml arff
    zip tar tgz gz bz2 xz lzma zst zstd lz4 br 7z rar
"""
OTHER_FORMATS = frozenset(f".{suffix}" for suffix in _OTHER_FORMATS.split())
NOT_TEXT = OTHER_FORMATS | {".npz", ".parquet", ".pq"}
DRAFT_VERSION = 1
_JSON_KEYS = "line", "position", "score", "outcome", "moves", "nodes", "seconds"
# JSON can hold these. The other surrogates stand for bytes that did not decode.
_HALF_CHARACTER = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![0-9.,]*([eE][+-]?[0-9]+)?$)")


def output_kind(name: str | None, asked: str | None) -> tuple[str, bool]:
    """The format that an output's name asks for, and whether it is gzipped."""
    path = Path((name or "").lower())
    zipped = path.suffix == ".gz"
    suffix = Path(path.stem).suffix if zipped else path.suffix
    kind = _BY_SUFFIX.get(suffix)
    if suffix in OTHER_FORMATS or (zipped and kind in (NPZ, PARQUET)):
        raise InputError(
            f"cannot write {suffix}{'.gz' * zipped} files; end the name in .txt, .csv, .tsv or "
            ".jsonl, with or without .gz, or in .npz or .parquet"
        )
    if kind and asked and kind != asked:
        raise InputError(f"--{asked} does not go with the name {name}")
    return kind or asked or TEXT, zipped


def scores_text(answer: Answer, reading: Reading) -> str:
    return " ".join(map(str, reading.scores(answer)))


def renamed(headings: Iterable[str], ours: Iterable[str]) -> list[str]:
    """The input's headings, each made to differ from ours and from the others."""
    taken, names = set(ours), []
    for name in headings:
        while name.lower() in taken:
            name = f"input_{name}"
        taken.add(name.lower())
        names.append(name)
    return names


def _json(value: Any) -> str:
    """Write a value as JSON. That has no NaN and no infinity, so they become null."""
    try:
        return json.dumps(value, default=str, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))


def _as_text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, default=str, ensure_ascii=False)
    return "" if cell is None else str(cell)


class AnswerFormat:
    def __init__(
        self, kind: str, reading: Reading, columns: Columns, *, analyze: bool, every_line: bool
    ) -> None:
        self.kind, self.reading, self.analyze, self._columns = kind, reading, analyze, columns
        self._notation = Notation(reading.game, zero_based=reading.zero_based)
        self._json_keys = *_JSON_KEYS, *["error"] * every_line
        self.our_headings = ["score", "outcome", *reading.score_headings * analyze]

    def header(self, first: Record | None) -> list[str]:
        if self.kind not in (CSV, TSV):
            return []
        lone = "moves" if first is None or isinstance(first.item, str) else "fen"
        theirs = self._columns.headings or [lone, *self._columns.keys]
        return [self._row([*renamed(theirs, self.our_headings), *self.our_headings])]

    def line(self, record: Record, answer: Answer) -> str:
        if self.kind == TEXT:
            return f"{record.name} {scores_text(answer, self.reading)}"
        if self.kind == JSON:
            fields = answer_object(answer, self._notation) | self._carried(record)
            return _json({"line": record.line, "position": record.name} | fields)
        by_column = self.reading.scores(answer) if self.analyze else ()
        if self.kind in (CSV, TSV):
            theirs = record.cells or [record.name, *map(record.fields.get, self._columns.keys)]
            return self._row([*theirs, answer.score, answer.outcome, *by_column])
        carried = None if self.kind == NPZ else record.cells or dict(record.fields)
        return json.dumps([record.line, record.name, answer.score, by_column, carried], default=str)

    def error_line(self, record: Record, cause: str) -> str:
        if self.kind == JSON:
            return _json({"line": record.line, "error": cause} | self._carried(record))
        return f"error: {printable(cause)}"

    def keys_left_out(self, record: Record) -> set[str]:
        """The record's keys that have no column, since the header was written before them."""
        return record.fields.keys() - self._columns.keys if self.kind in (CSV, TSV) else set()

    def _carried(self, record: Record) -> dict[str, Any]:
        headings = self._columns.headings if record.cells else record.fields
        values: Iterable[Any] = record.cells or record.fields.values()
        pairs = zip(renamed(headings, self._json_keys), values, strict=True)
        left_out = self._columns.of_position
        return {key: value for index, (key, value) in enumerate(pairs) if index not in left_out}

    def _row(self, cells: Sequence[object]) -> str:
        """A leading apostrophe keeps a spreadsheet from running the user's text as a formula."""
        text = io.StringIO()
        csv.writer(text, delimiter="," if self.kind == CSV else "\t").writerow(
            f"'{cell}" if _FORMULA.match(cell) else cell for cell in map(_as_text, cells)
        )
        return _HALF_CHARACTER.sub("?", text.getvalue().removesuffix("\r\n"))

"""The CSV file of a scaling experiment: one row for each run."""

from __future__ import annotations

import codecs
import csv
import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpisearch.errors import InputError, naming_file

VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Measurement:
    workload: str
    scaling: str  # strong or weak
    variant: str  # settings that differ from the default
    simulated: bool
    ranks: int
    workers: int
    tables: int
    oversubscribed: bool
    score: int  # of a batch, the sum
    seconds: float
    nodes: int
    jobs: int
    busy_seconds: float  # summed over the workers
    busiest_seconds: float
    master_seconds: float


_FIELDS = dataclasses.fields(Measurement)
HEADER = ["format_version", *(field.name for field in _FIELDS)]


def start_file(path: Path) -> None:
    """Make the file, or check that it is ours to add to. Earlier results are never lost."""
    with naming_file("write", path):
        if path.is_file() and path.stat().st_size:
            read_measurements(path)
            with path.open("r+b") as file:
                text = file.read()
                if text.splitlines()[0].removeprefix(codecs.BOM_UTF8) != ",".join(HEADER).encode():
                    raise InputError(f"the columns of {path} were changed; choose a new --output")
                file.write(b"" if text.endswith(b"\n") else b"\n")
        else:
            path.write_text(",".join(HEADER) + "\n", encoding="utf-8")


def append(path: Path, measurement: Measurement) -> None:
    values = (round(v, 7) if isinstance(v, float) else v for v in dataclasses.astuple(measurement))
    with naming_file("write", path), path.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow([VERSION, *values])


def _number(text: str) -> float:
    if not 0 <= (number := float(text)) < math.inf:
        raise ValueError(text)
    return number


def _flag(text: str) -> bool:
    return bool(["false", "true"].index(text.lower()))


_READERS: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": _number,
    "bool": _flag,
}


def read_measurements(path: Path) -> list[Measurement]:
    with (
        naming_file("read", path),
        path.open(encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        rows = csv.DictReader(file, restval="")
        try:
            if not set(HEADER) <= set(rows.fieldnames or ()):
                raise InputError(f"{path} is not a file of results from `mpisearch scale`")
            filled = (row for row in rows if any(row.values()))
            return [_read_row(row, f"{path}, line {rows.line_num}") for row in filled]
        except csv.Error as error:
            raise InputError(f"{path}, line {rows.line_num}: {error}") from None


def _read_row(row: dict[str, str], place: str) -> Measurement:
    if (version := row["format_version"].strip()) != str(VERSION):
        raise InputError(f"{place}: this release reads format version {VERSION}, not {version!r}")
    values = {}
    for field in _FIELDS:
        try:
            values[field.name] = _READERS[str(field.type)](row[field.name].strip())
        except ValueError:
            raise InputError(f"{place}: {field.name} cannot be {row[field.name]!r}") from None
    if min(values["ranks"], values["workers"]) < 1 or values["scaling"] not in ("strong", "weak"):
        raise InputError(f"{place}: the ranks, workers or scaling make no sense")
    return Measurement(**values)

"""The CSV file of a scaling experiment: one row for each run."""

from __future__ import annotations

import codecs
import csv
import dataclasses
import io
import itertools
import re
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from mpisearch.batch.answers import NOT_TEXT
from mpisearch.errors import InputError, naming_file
from mpisearch.formats.lines import new_decoder
from mpisearch.store.files import replace_file

VERSION = 3
STRONG, WEAK = "strong", "weak"
PROCESSOR_SEPARATOR = " + "
MAX_BYTES = 64 << 20
TITLE_LINES = 20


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
    # Version 1 has none of the fields below.
    processor: str = ""  # each kind that took part, with rank 0's first
    mpi: str = ""
    date: str = ""  # text, since a spreadsheet may write it in any way
    leaders: int = 0  # of groups, in a run on two levels
    leader_seconds: float = 0.0  # summed over the leaders
    # Shared by the runs of one `scale` command, which are compared only with each other. Versions 1
    # and 2 lack it, so their rows get one as they are read.
    experiment: str = dataclasses.field(default="", compare=False)


_TYPES = {field.name: str(field.type) for field in dataclasses.fields(Measurement)}
HEADER = ["format_version", *_TYPES]
_HEADERS = {
    1: HEADER[: HEADER.index("processor")],
    2: HEADER[: HEADER.index("experiment")],
    VERSION: HEADER,
}


def new_experiment() -> str:
    return f"x{secrets.token_hex(6)}"  # the letter keeps a spreadsheet from reading a number


def date_now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def ready_to_append(content: bytes, path: Path) -> bytes:
    """A file's content with today's columns. Older rows keep their version and every cell."""
    if not content:
        return ",".join(HEADER).encode() + b"\n"
    _parse(content, path)
    mark = codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8)
    # Latin-1 carries any byte through unchanged.
    text = content.removeprefix(mark).decode("latin-1")
    header, *rows = csv.reader(io.StringIO(text, newline="")) if "\0" not in text else [[]]
    if header not in _HEADERS.values():
        raise InputError(
            f"the columns or the layout of {path} were changed, so runs cannot be added to it; "
            "choose a new --output, and give `plot` both files"
        )
    if header == HEADER:
        return content if content.endswith(b"\n") else content + b"\n"
    width, gap, upgraded = len(header), [""] * (len(HEADER) - len(header)), io.StringIO()
    padded = (row and [*row[:width], *gap, *row[width:]] for row in rows)
    csv.writer(upgraded, lineterminator="\n").writerows([HEADER, *padded])
    return mark + upgraded.getvalue().encode("latin-1")


def append(path: Path, measurement: Measurement) -> None:
    values = (round(v, 7) if isinstance(v, float) else v for v in dataclasses.astuple(measurement))
    with naming_file("write", path), path.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow([VERSION, *values])


def read_measurements(path: Path) -> list[Measurement]:
    with naming_file("read", path), path.open("rb") as file:
        return list(_with_experiments(_parse(file.read(MAX_BYTES + 1), path)))


def _with_experiments(runs: list[Measurement]) -> Iterator[Measurement]:
    """Gives an experiment to the rows that have none, from their order.

    One command makes real runs or simulated ones, and writes its runs on one rank first. So a new
    experiment begins with the runs on one rank that come before a change of kind.
    """
    experiment, simulated = new_experiment(), None
    groups = [list(group) for _, group in itertools.groupby(runs, lambda run: run.ranks == 1)]
    for group, following in itertools.zip_longest(groups, groups[1:]):
        if group[0].ranks == 1 and following:
            if simulated not in (None, following[0].simulated):
                experiment = new_experiment()
            simulated = following[0].simulated
        yield from (dataclasses.replace(r, experiment=r.experiment or experiment) for r in group)


def _parse(content: bytes, path: Path) -> list[Measurement]:
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a file of results")
    text = new_decoder(content).decode(content, True).replace("\ufeff", "").replace("\xa0", " ")
    lines = list(io.StringIO(text, newline=None))
    start, delimiter, header = _find_header(lines, path)
    return [
        _read_row(header, cells, delimiter, f"{path}, line {number}")
        for number, cells in _rows(lines, start, delimiter, path)
        if any(cells) and "format_version" not in _names(cells)  # files may have been joined
    ]


def _rows(
    lines: list[str], start: int, delimiter: str, path: Path
) -> Iterator[tuple[int, list[str]]]:
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in rows:
            yield start + rows.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}, line {start + rows.line_num}: {error}") from None


def _names(cells: list[str]) -> list[str]:
    return [cell.lower().replace(" ", "_") for cell in cells]


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    for start in range(min(len(lines), TITLE_LINES)):
        for delimiter in ",;\t|":
            header = _names(next(_rows(lines[: start + 1], start, delimiter, path))[1])
            if "format_version" in header:
                if twice := [name for name in HEADER if header.count(name) > 1]:
                    raise InputError(f"{path} has two columns named {twice[0]}")
                _require_columns(header, 1, str(path))
                return start, delimiter, header
    raise InputError(f"{path} is not a file of results from `mpisearch scale`")


def _require_columns(header: list[str], version: int, place: str) -> None:
    if missing := [name for name in _HEADERS[version] if name not in header]:
        raise InputError(f"{place}: the header lacks the column {missing[0]}")


def _read_row(header: list[str], cells: list[str], delimiter: str, place: str) -> Measurement:
    row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
    if not (match := re.fullmatch(r"([123])([.,]0+)?", row["format_version"])):
        raise InputError(
            f"{place}: each row must be a run with format_version 1, 2 or 3, "
            f"not {row['format_version'][:20]!r}"
        )
    _require_columns(header, version := int(match[1]), place)
    values = {}
    for name in _HEADERS[version][1:]:
        text = row[name]
        if _TYPES[name] != "str" and (delimiter == ";" or not _GROUPED.fullmatch(text)):
            text = text.replace(",", ".")  # where commas are decimal, spreadsheets use semicolons
        try:
            values[name] = _READERS[_TYPES[name]](text)
        except ValueError as error:
            raise InputError(f"{place}: {name} cannot be {row[name][:40]!r}; {error}") from None
        least = 1 if name in ("ranks", "workers") else 0
        if _TYPES[name] == "int" and name != "score" and values[name] < least:
            raise InputError(f"{place}: {name} cannot be below {least}")
    values["scaling"] = values["scaling"].lower()
    if values["scaling"] not in (STRONG, WEAK):
        raise InputError(f"{place}: scaling is {STRONG} or {WEAK}, not {row['scaling'][:40]!r}")
    return Measurement(**values)


_NUMBER = re.compile(r"\+?([0-9]{1,20}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][+-]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([,. '\u202f])[0-9]{3}(\1[0-9]{3})*")


def _seconds(text: str) -> float:
    if not _NUMBER.fullmatch(text):
        raise ValueError("write a plain number from 0 up, such as 1234.5")
    return float(text)


def _whole(text: str) -> int:
    """Read a whole number. A spreadsheet may write 12,345 or 12345.0, or 1.2345E+12."""
    text = text.replace("\u2212", "-")
    if grouped := _GROUPED.fullmatch(text):
        if not re.fullmatch(r"[^.]*\.000", text):  # which may as well be three decimals
            return int(text.replace(grouped[1], ""))
    elif _NUMBER.fullmatch(text.removeprefix("-")) and Decimal(text) == int(Decimal(text)):
        return int(Decimal(text))
    raise ValueError("write a plain whole number, such as 1234")


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError("write True or False")
    return text.lower() in ("true", "1")


_READERS: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": _whole,
    "float": _seconds,
    "bool": _flag,
}


def start_file(path: Path) -> None:
    """Make the file, or check that it is ours to add to. Earlier results are never lost."""
    if not path.exists() and path.suffix.lower() in NOT_TEXT:
        raise InputError(f"cannot write {path.suffix} files; the results are CSV")
    with naming_file("write", path):
        if not path.is_file() or not path.stat().st_size:
            path.write_bytes(ready_to_append(b"", path))
            return
        with path.open("r+b") as file:  # so that a read-only file is refused, not replaced
            old = file.read(MAX_BYTES + 1)
            if (new := ready_to_append(old, path)).startswith(old):
                file.write(new[len(old) :])
            else:
                replace_file(path, new)

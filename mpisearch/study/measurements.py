"""The CSV file of a scaling experiment: one row for each run."""

from __future__ import annotations

import codecs
import csv
import dataclasses
import io
import itertools
import math
import re
import secrets
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpisearch.batch.answers import NOT_TEXT
from mpisearch.errors import InputError, naming_file
from mpisearch.formats.lines import new_decoder
from mpisearch.store.files import replace_file

VERSION = 3
STRONG, WEAK = "strong", "weak"
SHARES = "useful", "extra", "communication", "idle", "master", "lost"  # of the core time
PROCESSOR_SEPARATOR = " + "
MAX_BYTES = 64 << 20
TITLE_LINES = 20
# The machine counts as busy if a run's ranks were held up for this share, and for so many seconds.
# Our own ranks may meet on one core for a few milliseconds.
BUSY_SHARE, BUSY_SECONDS = 0.1, 0.01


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
    # Version 2 has none of the fields below.
    # Shared by the runs of one `scale` command, which are compared only with each other. Older rows
    # get one as they are read.
    experiment: str = dataclasses.field(default="", compare=False)
    network: str = ""  # the options of a simulation
    messages: int = 0
    message_bytes: int = 0
    useful_share: float = 0.0
    extra_share: float = 0.0
    communication_share: float = 0.0
    idle_share: float = 0.0
    master_share: float = 0.0
    lost_share: float = 0.0
    miss: float = 0.0  # -0.02 if the shares' times came to 98% of the core time

    @property
    def work(self) -> int:
        """How many times the work of a run on one rank it does."""
        return self.ranks if self.scaling == WEAK else 1

    @property
    def shares(self) -> dict[str, float]:
        """They sum to 1. Older rows have none."""
        shares = {name: getattr(self, f"{name}_share") for name in SHARES}
        return shares if any(shares.values()) else {}

    def with_times(self, **seconds: float) -> Measurement:
        """The run with the shares of these times, which need not add up to the core time."""
        if not (whole := sum(seconds.values())) or not self.core_seconds:
            return self
        shares: dict[str, Any] = {f"{name}_share": seconds.get(name, 0) / whole for name in SHARES}
        return dataclasses.replace(self, miss=whole / self.core_seconds - 1, **shares)

    def with_useful(self, nodes: float) -> Measurement:
        """The run with its search divided: so many nodes were useful, and any more were extra."""
        search = self.useful_share + self.extra_share
        useful = search * min(nodes / self.nodes, 1) if self.nodes else search
        return dataclasses.replace(self, useful_share=useful, extra_share=search - useful)

    @property
    def core_seconds(self) -> float:
        """Simulated masters have cores beyond `ranks`, which count only while they work."""
        masters = self.master_seconds + self.leader_seconds
        return self.seconds * self.ranks + masters * self.simulated

    @property
    def node_seconds(self) -> float:
        """The processor time of a node."""
        search = (self.useful_share + self.extra_share) * (1 + self.miss) * self.core_seconds
        return search / max(self.nodes, 1)

    @property
    def held_up(self) -> float:
        """The share that was lost, or that no clock saw, as when a process is stopped."""
        return self.lost_share * (1 + self.miss) + max(-self.miss, 0.0)

    @property
    def machine_was_busy(self) -> bool:
        """Ranks that outnumber the cores hold each other up, so of them it cannot be said."""
        least = max(BUSY_SHARE * self.core_seconds, BUSY_SECONDS)
        is_exposed = not self.simulated and not self.oversubscribed
        return is_exposed and self.held_up * self.core_seconds > least

    def in_processor_time(self) -> Measurement:
        """A run on one rank, timed by the processor's clock. Older rows have no such time."""
        whole = (1 + self.miss) * self.core_seconds
        times = {k: share * whole for k, share in self.shares.items() if k not in ("idle", "lost")}
        seconds = sum(times.values()) or self.seconds
        return dataclasses.replace(self, seconds=seconds).with_times(**times)

    def rounded(self) -> Measurement:
        """As the file keeps it."""
        floats: dict[str, Any] = {k: round(v, 7) for k, v in vars(self).items() if type(v) is float}
        return dataclasses.replace(self, **floats)


_TYPES = {field.name: str(field.type) for field in dataclasses.fields(Measurement)}
HEADER = ["format_version", *_TYPES]
_HEADERS = {
    1: HEADER[: HEADER.index("processor")],
    2: HEADER[: HEADER.index("experiment")],
    VERSION: HEADER,
}
_LARGEST = 2**53  # up to here, a float holds every whole number
_LEAST = {"ranks": 1, "workers": 1, "score": -_LARGEST, "miss": -1}  # or else 0
_CHOICES: dict[str, dict[str, object]] = {
    "scaling": {STRONG: STRONG, WEAK: WEAK},
    "bool": {"true": True, "false": False, "1": True, "0": False},
}


def new_experiment() -> str:
    return f"x{secrets.token_hex(6)}"  # the letter keeps a spreadsheet from reading a number


def start_file(path: Path) -> None:
    """Make the file, or check that it is ours to add to. Earlier results are never lost."""
    if not path.exists() and path.suffix.lower() in NOT_TEXT:
        raise InputError(f"cannot write {path.suffix} files; the results are CSV")
    with naming_file("write", path):
        if not path.is_file() or not path.stat().st_size:
            path.write_bytes(_csv([HEADER]).encode())
            return
        with path.open("r+b") as file:  # so that a read-only file is refused, not replaced
            _parse(content := file.read(MAX_BYTES + 1), path)
            mark = codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8)
            # Latin-1 carries any byte through unchanged.
            text = content.removeprefix(mark).decode("latin-1")
            header, *rows = csv.reader(io.StringIO(text, newline="")) if "\0" not in text else [[]]
            if header == HEADER:
                file.write(b"" if content.endswith(b"\n") else b"\n")
                return
        if header not in _HEADERS.values():
            raise InputError(
                f"the columns or the layout of {path} were changed, so runs cannot be added to it; "
                "choose a new --output, and give `plot` both files"
            )
        # Older rows get today's columns, and keep their version and every cell.
        width, gap = len(header), [""] * (len(HEADER) - len(header))
        padded = (row and [*row[:width], *gap, *row[width:]] for row in rows)
        replace_file(path, mark + _csv([HEADER, *padded]).encode("latin-1"))


def _csv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def _line(run: Measurement) -> bytes:
    return _csv([[VERSION, *dataclasses.astuple(run.rounded())]]).encode()


def append(path: Path, run: Measurement) -> None:
    with naming_file("write", path), path.open("ab") as file:
        file.write(_line(run))


def revise(path: Path, old: Sequence[Measurement], new: Sequence[Measurement]) -> None:
    """Put new rows in the place of some that were appended. All else in the file stays."""
    if old != new and path.is_file():
        lines = dict(zip(map(_line, old), map(_line, new), strict=True))
        with naming_file("write", path):
            content = path.read_bytes().splitlines(keepends=True)
            replace_file(path, b"".join(lines.get(line, line) for line in content))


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
    lines = list(io.StringIO(new_decoder(content).decode(content, True), newline=None))
    top = [line.lower() for line in lines[:TITLE_LINES]]
    start = next((number for number, line in enumerate(top) if HEADER[0] in line), None)
    if start is None:
        raise InputError(f"{path} is not a file of results from `mpisearch scale`")
    delimiter = max(",;\t", key=lines[start].count)
    rows, runs = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True), []
    try:
        header = [name.strip().lower() for name in next(rows)]
        if twice := [name for name in HEADER if header.count(name) > 1]:
            raise ValueError(f"two columns are named {twice[0]}")
        _require_columns(header, 1)
        for cells in rows:
            if any(cells := [cell.strip() for cell in cells]):
                row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
                runs.append(_read_row(row, delimiter))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}, line {start + rows.line_num}: {error}") from None
    return runs


def _require_columns(header: Container[str], version: int) -> None:
    if missing := [name for name in _HEADERS[version] if name not in header]:
        raise ValueError(f"the header lacks the column {missing[0]}")


def _read_row(row: dict[str, str], delimiter: str) -> Measurement:
    if not (version := re.fullmatch(r"([123])([.,]0+)?", text := row["format_version"])):
        raise ValueError(f"each row must be a run with format_version 1, 2 or 3, not {text[:20]!r}")
    _require_columns(row, int(version[1]))
    values = {}
    for name in _HEADERS[int(version[1])][1:]:
        try:
            values[name] = _read_cell(name, row[name], delimiter)
        except ValueError as error:
            raise ValueError(f"{name} cannot be {row[name][:40]!r}; write {error}") from None
    return Measurement(**values)


def _read_cell(name: str, text: str, delimiter: str) -> Any:
    """The value of a cell. A ValueError says what should have been written."""
    if choices := _CHOICES.get(name) or _CHOICES.get(_TYPES[name]):
        if text.lower() not in choices:
            raise ValueError(" or ".join(map(str, dict.fromkeys(choices.values()))))
        return choices[text.lower()]
    if _TYPES[name] == "str":
        return text
    is_whole, least = _TYPES[name] == "int", _LEAST.get(name, 0)
    # Where commas are decimal, spreadsheets use semicolons. Elsewhere 1,234 may be a thousand.
    is_decimal = not is_whole and ("," not in text or delimiter == ";")
    if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", text) and not is_decimal:
        raise ValueError("it with no separator of thousands")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not least <= number < _LARGEST or (is_whole and number % 1):
        bound = f" from {least} up" * (least >= 0)
        raise ValueError(f"a plain {'whole ' * is_whole}number{bound}")
    return int(number) if is_whole else number

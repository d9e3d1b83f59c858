"""A batch's answers as text, CSV or JSON lines."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mpisearch.errors import InputError
from mpisearch.formats.batch.delimited import Table
from mpisearch.formats.batch.records import Record, printed_scores
from mpisearch.formats.naming import ColumnNotation
from mpisearch.formats.objects import answer_object
from mpisearch.games.board import Board
from mpisearch.results import Answer

TEXT, CSV, TSV, JSON = "text", "csv", "tsv", "json"
_BY_SUFFIX = {".csv": CSV, ".tsv": TSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON}
_JSON_KEYS = "line", "position", "score", "outcome", "moves", "nodes", "seconds"
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![0-9.,]*([eE][+-]?[0-9]+)?$)")


def output_kind(name: str | None, asked: str | None) -> str:
    suffix = Path(name or "").suffix.lower()
    if suffix in (".gz", ".xlsx", ".xls", ".parquet"):
        raise InputError(f"cannot write {suffix} files; end the name in .txt, .csv, .tsv or .jsonl")
    kind = _BY_SUFFIX.get(suffix)
    if kind and asked and kind != asked:
        raise InputError(f"--{asked} does not go with the name {name}")
    return kind or asked or TEXT


def scores_text(answer: Answer, width: int) -> str:
    if answer.moves is None:
        return str(answer.score)
    return " ".join(map(str, printed_scores(answer, width)))


def _renamed(headings: Sequence[str], ours: Iterable[str]) -> list[str]:
    """The input's headings, each made to differ from ours and from the others."""
    taken, names = set(ours), []
    for name in headings:
        while name.lower() in taken:
            name = f"input_{name}"
        taken.add(name.lower())
        names.append(name)
    return names


@dataclass
class AnswerFormat:
    kind: str
    width: int
    analyze: bool
    zero_based: bool

    def __post_init__(self) -> None:
        self._notation = ColumnNotation(Board(self.width), zero_based=self.zero_based)

    def header(self, table: Table | None, first: Record | None) -> list[str]:
        if self.kind not in (CSV, TSV):
            return []
        ours = ["score", "outcome"]
        ours += [
            f"score_{self._notation.move_name(c + 1)}" for c in range(self.width) if self.analyze
        ]
        lone = "moves" if first is None or isinstance(first.item, str) else "fen"
        return [self._row([*_renamed(table.headings if table else [lone], ours), *ours])]

    def line(self, record: Record, answer: Answer, table: Table | None) -> str:
        if self.kind == TEXT:
            return f"{record.name} {scores_text(answer, self.width)}"
        if self.kind == JSON:
            fields = answer_object(answer, self._notation)
            if table:
                carried = list(zip(_renamed(table.headings, _JSON_KEYS), record.cells, strict=True))
                del carried[table.position_column]
                fields |= carried
            return json.dumps({"line": record.line, "position": record.name} | fields)
        columns = printed_scores(answer, self.width) if self.analyze else ()
        return self._row([*(record.cells or [record.name]), answer.score, answer.outcome, *columns])

    def _row(self, cells: Iterable[object]) -> str:
        """A leading apostrophe keeps a spreadsheet from running the user's text as a formula."""
        text = io.StringIO()
        csv.writer(text, delimiter="," if self.kind == CSV else "\t").writerow(
            f"'{cell}" if _FORMULA.match(str(cell)) else cell for cell in cells
        )
        return text.getvalue().removesuffix("\r\n")

"""Formats that are written whole, from a draft that holds a line for each answer."""

from __future__ import annotations

import gzip
import json
import shutil
from typing import IO, Any

from mpisearch.formats.batch.answers import AnswerFormat, renamed
from mpisearch.formats.batch.kinds import NPZ, PARQUET
from mpisearch.formats.batch.source import Source
from mpisearch.games.connect import rules
from mpisearch.games.grids import rows_of
from mpisearch.games.position import Position
from mpisearch.results import outcome_of


def pack(draft: IO[bytes], file: IO[bytes], layout: AnswerFormat, source: Source) -> None:
    if layout.kind == NPZ:
        _pack_arrays(draft, file, layout)
    elif layout.kind == PARQUET:
        _pack_parquet(draft, file, layout, source)
    else:
        with gzip.GzipFile("", "wb", 6, file, mtime=0) as zipped:
            shutil.copyfileobj(draft, zipped)


def _pack_arrays(draft: IO[bytes], file: IO[bytes], layout: AnswerFormat) -> None:
    import numpy as np

    board, zero_based = layout.reading.board, layout.reading.zero_based
    game, count = rules(board), sum(1 for _ in draft)
    boards = np.empty((count, board.height, board.width), np.int8)
    scores, lines = np.empty(count, np.int16), np.empty(count, np.int64)
    move_scores = np.empty((count, board.width * layout.analyze), np.int16)
    draft.seek(0)
    for row, text in enumerate(draft):
        lines[row], name, scores[row], move_scores[row], _ = json.loads(text)
        if " " in name:
            boards[row] = Position.from_fen(name, board).grid()
        else:
            boards[row] = rows_of(game, game.parse(name, zero_based=zero_based))
    analysis: dict[str, Any] = {"move_scores": move_scores} if layout.analyze else {}
    np.savez_compressed(file, boards=boards, scores=scores, lines=lines, **analysis)


def _pack_parquet(draft: IO[bytes], file: IO[bytes], layout: AnswerFormat, source: Source) -> None:
    from mpisearch.formats.batch.parquet import ParquetInput, column_of, write_parquet

    rows = list(map(json.loads, draft))
    lines, names, scores, move_scores, inputs = zip(*rows, strict=True) if rows else [()] * 5
    headings = list(source.columns.headings)
    if isinstance(source.binary, ParquetInput):
        columns = source.binary.take(lines)
    elif headings:
        columns = [column_of([cells[i] for cells in inputs]) for i in range(len(headings))]
    else:
        keys = list({key: None for fields in inputs for key in fields})
        headings = ["fen" if names and " " in names[0] else "moves", *keys]
        columns = [column_of(names), *(column_of([each.get(k) for each in inputs]) for k in keys)]
    by_column = ([row[c] for row in move_scores] for c in range(layout.reading.board.width))
    answers = scores, list(map(outcome_of, scores)), *(by_column if layout.analyze else ())
    carried = dict(zip(renamed(headings, layout.our_headings), columns, strict=True))
    write_parquet(file, carried, dict(zip(layout.our_headings, answers, strict=True)))

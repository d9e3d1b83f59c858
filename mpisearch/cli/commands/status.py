"""`status`."""

from __future__ import annotations

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any

from mpisearch.cli import options
from mpisearch.formats.naming import ColumnNotation
from mpisearch.formats.progress import describe_proven, describe_test
from mpisearch.formats.prose import describe_bounds, describe_total, timestamp
from mpisearch.positions.position import position_of
from mpisearch.results import PresentTest
from mpisearch.store.entries import test_object
from mpisearch.store.status import Status, read_status

RUNNING = {
    True: "A run is using this journal.",
    False: "No run is using this journal.",
    None: "This file system has no locks, so it cannot show whether a run is alive.",
}


def register(commands: options.Commands) -> None:
    summary = "show how the solve of a journal stands, even while it runs"
    parser = options.add_command(commands, "status", run, summary, "mpisearch status run.journal")
    parser.add_argument("file", type=Path, metavar="JOURNAL")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    status = read_status(arguments.file)
    print(json.dumps(status_object(status)) if arguments.json else "\n".join(status_lines(status)))
    return 0


def status_object(status: Status) -> dict[str, Any]:
    board, standing = status.contents.board, status.standing
    moves = standing.moves if standing else {}
    return {
        "running": status.running,
        "board": f"{board.width}x{board.height}",
        "connect": board.connect,
        "position": standing and position_of(board, standing.state).fen(),
        "lower": standing and standing.lower,
        "upper": standing and standing.upper,
        "moves": [{"move": move, "lower": low, "upper": up} for move, (low, up) in moves.items()],
        "test": standing and standing.test and test_object(standing.test),
        "proof_leaves": standing and standing.proof_leaves,
        "total": dataclasses.asdict(status.contents.cost),
        "updated": timestamp(status.updated),
    }


def status_lines(status: Status) -> list[str]:
    contents, standing = status.contents, status.standing
    lines = [
        f"{RUNNING[status.running]} It was last written at {timestamp(status.updated)}.",
        f"Cost so far: {describe_total(contents.cost)}",
    ]
    if contents.checkpoint and contents.checkpoint.is_of_check:
        lines.append(f"`verify` has confirmed {contents.checkpoint.records:,} leaves.")
    elif contents.checkpoint:
        lines.append(f"A batch has answered {contents.checkpoint.records:,} of its positions.")
    if not standing:
        return [*lines, f"It is for {contents.board}, and names no position that was asked for."]

    position = position_of(contents.board, standing.state)
    notation = ColumnNotation(contents.board, zero_based=False)

    def proven(lower: int, upper: int) -> str:
        return f"{describe_proven(position, lower, upper)} ({describe_bounds(lower, upper)})"

    lines += ["", f"{contents.board}, {'from here:' if position.ply else 'the empty board'}"]
    lines += [str(position)] if position.ply else []
    lines.append(f"Proven: {proven(standing.lower, standing.upper)}")
    lines += (f"  column {move}: {proven(*bounds)}" for move, bounds in standing.moves.items())
    if standing.test:
        lines += ["", *describe_test(position, standing.test, notation)]
        lines += _open_lines(standing.test, notation)
    if standing.proof_leaves is not None:
        lines += [
            "",
            f"The proof's file is not written yet: {standing.proof_leaves:,} leaves so far.",
        ]
    return lines


def _open_lines(test: PresentTest, notation: ColumnNotation) -> list[str]:
    line = [moves[0] for moves in test.open_moves]
    rows = [("after", "columns still open")] if line else []
    for ply, moves in enumerate(test.open_moves):
        rows.append((notation.move_string(line[:ply]), ", ".join(map(str, moves))))
    return [f"  {before:{max(len(line), 5)}}  {still_open}" for before, still_open in rows]

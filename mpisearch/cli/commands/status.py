"""Show how the solve of a journal stands, even while it runs.

mpisearch status run.journal
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

from mpisearch.cli.options import Arguments, Parser
from mpisearch.formats.progress import describe_proven, describe_test
from mpisearch.formats.prose import Notation, describe_bounds, describe_total, printable, timestamp
from mpisearch.games.interface import AnyGame
from mpisearch.games.recorded import RecordedGame
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.given import position_at
from mpisearch.results import PresentTest
from mpisearch.rules.game import State
from mpisearch.store.entries import test_object
from mpisearch.store.status import Status, read_status

RUNNING = {
    True: "A run is using this journal.",
    False: "No run is using this journal.",
    None: "This file system has no locks, so it cannot show whether a run is alive.",
}


def add_options(parser: Parser) -> None:
    parser.add_argument("file", type=Path, metavar="JOURNAL")
    parser.add_flag("--json", "print one JSON object")


def run(arguments: Arguments) -> int:
    status = read_status(arguments.file)
    lines = [json.dumps(status_object(status))] if arguments.json else status_lines(status)
    print("\n".join(map(printable, lines)))
    return 0


def status_object(status: Status) -> dict[str, Any]:
    game, standing = status.contents.game, status.standing
    moves = standing.moves if standing else {}
    return {
        "running": status.running,
        "game": str(game),
        **game.result_fields(),
        "position": standing and game.write_state(standing.state),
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
        return [*lines, f"It is for {contents.game}, and names no position that was asked for."]

    position, notation = _position(contents.game, standing.state), Notation(contents.game)

    def proven(lower: int, upper: int) -> str:
        return f"{describe_proven(position, lower, upper)} ({describe_bounds(lower, upper)})"

    start = "the empty board" if contents.game.symbols else "from the start"
    lines += ["", f"{contents.game}, {'from here:' if position.ply else start}"]
    lines += str(position).splitlines() if position.ply else []
    lines.append(f"Proven: {proven(standing.lower, standing.upper)}")
    for move, bounds in standing.moves.items():
        lines.append(f"  {notation.move_noun} {move}: {proven(*bounds)}")
    if standing.test:
        lines += ["", *describe_test(position, standing.test, notation)]
        lines += _open_lines(standing.test, notation)
    if (leaves := standing.proof_leaves) is not None:
        lines += "", f"The proof's file is not written yet: {leaves:,} leaves so far."
    return lines


def _position(game: AnyGame, state: State) -> AnyPosition:
    if isinstance(game, RecordedGame):
        return position_at(game, state.state, game.rules.ply)
    return position_at(game, state)


def _open_lines(test: PresentTest, notation: Notation) -> list[str]:
    line = [moves[0] for moves in test.open_moves]
    rows = [("after", "columns still open")] if line else []
    for ply, moves in enumerate(test.open_moves):
        rows.append((notation.move_string(line[:ply]), ", ".join(map(str, moves))))
    return [f"  {before:{max(len(line), 5)}}  {still_open}" for before, still_open in rows]

"""Results as JSON objects."""

import dataclasses
from typing import Any

from mpisearch.formats.prose import Notation
from mpisearch.positions.any_position import AnyPosition
from mpisearch.results import Answer, Choice, Progress, Solution
from mpisearch.version import __version__


def answer_object(answer: Answer, notation: Notation) -> dict[str, Any]:
    fields: dict[str, Any] = {"score": answer.score, "outcome": answer.outcome}
    name = notation.move_name
    if isinstance(answer, Solution):
        fields["best_move"] = name(answer.best_move)
        if answer.pv is not None:
            fields["pv"] = [name(move) for move in answer.pv]
    if answer.moves is not None:
        fields["moves"] = [{"move": name(move), "score": s} for move, s in answer.moves.items()]
    fields |= {"nodes": answer.nodes, "seconds": round(answer.seconds, 6)}
    if isinstance(answer, Solution):
        fields["master_seconds"] = round(answer.master_seconds, 6)
        fields["workers"] = [dataclasses.asdict(worker) for worker in answer.workers]
    return fields


def run_object(position: AnyPosition, result: Solution | Progress) -> dict[str, Any]:
    """The fields that say how a solve was run: its game, our version, its table and its cost."""
    return {
        **position.any_game.result_fields(),
        "version": __version__,
        "table_bytes": result.table_bytes,
        "total": dataclasses.asdict(result.total),
    }


def choice_object(choice: Choice, notation: Notation) -> dict[str, Any]:
    fields = dataclasses.asdict(dataclasses.replace(choice, best_move=None))
    best_move = notation.move_name(choice.best_move)
    return fields | {"best_move": best_move, "seconds": round(choice.seconds, 6)}


def unfinished_object(progress: Progress, cause: str, notation: Notation) -> dict[str, Any]:
    """An unfinished solve as JSON. It has no `score`, so that no script takes a bound for one."""
    fields: dict[str, Any] = {cause: True, "lower": progress.lower, "upper": progress.upper}
    if progress.moves:
        fields["moves"] = [
            {"move": notation.move_name(move), "lower": lower, "upper": upper}
            for move, (lower, upper) in progress.moves.items()
        ]
    return fields | {"nodes": progress.nodes, "seconds": round(progress.seconds, 6)}

"""Results as JSON objects."""

from __future__ import annotations

import dataclasses
from typing import Any

from mpisearch.results import Answer, Progress, Solution


def answer_object(answer: Answer, *, zero_based: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {"score": answer.score, "outcome": answer.outcome}
    if isinstance(answer, Solution):
        fields["best_move"] = None if answer.best_move is None else answer.best_move - zero_based
        if answer.pv is not None:
            fields["pv"] = [move - zero_based for move in answer.pv]
    if answer.moves is not None:
        fields["moves"] = [{"move": m - zero_based, "score": s} for m, s in answer.moves.items()]
    fields |= {"nodes": answer.nodes, "seconds": round(answer.seconds, 6)}
    if isinstance(answer, Solution):
        fields["master_seconds"] = round(answer.master_seconds, 6)
        fields["workers"] = [dataclasses.asdict(worker) for worker in answer.workers]
    return fields


def interrupted_object(progress: Progress, *, zero_based: bool) -> dict[str, Any]:
    """It has no `score`, so that no script takes a bound for one."""
    fields: dict[str, Any] = {"interrupted": True, "lower": progress.lower, "upper": progress.upper}
    if progress.moves:
        fields["moves"] = [
            {"move": move - zero_based, "lower": lower, "upper": upper}
            for move, (lower, upper) in progress.moves.items()
        ]
    return fields | {"nodes": progress.nodes, "seconds": round(progress.seconds, 6)}

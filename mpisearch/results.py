"""What a `Solver` returns. Scores are for the side to move, and columns count from 1."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Outcome = Literal["win", "draw", "loss"]


def outcome_of(score: int) -> Outcome:
    return "win" if score > 0 else "loss" if score < 0 else "draw"


@dataclass(frozen=True, kw_only=True)
class WorkerStats:
    rank: int
    host: str
    jobs: int
    nodes: int
    busy_seconds: float
    leader: int | None = None  # with two levels: the rank that gave it its jobs


@dataclass(frozen=True, kw_only=True, slots=True)
class Answer:
    """A position's exact score. `nodes` is summed over workers; `seconds` leaves out start-up."""

    score: int
    nodes: int
    seconds: float
    moves: Mapping[Any, int] | None = None  # each legal move's score, if analysed

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.score)


@dataclass(frozen=True, kw_only=True, slots=True)
class Solution(Answer):
    best_move: Any  # None if the game is over
    pv: tuple[Any, ...] | None  # best play to the end of the game, if asked for
    workers: tuple[WorkerStats, ...]
    master_seconds: float  # how long the master was at work rather than waiting


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A move from a search that may stop short of the end of the game."""

    best_move: Any  # None if the game is over
    value: int  # 1,000,000 or more is a win, and the same below zero a loss
    depth: int  # the last that was searched in full
    proven: bool  # whether the value is the game's exact result
    ends_in: int | None  # of a proven win or loss: the moves left, by both sides
    from_book: bool
    nodes: int
    seconds: float
    workers: tuple[WorkerStats, ...]


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What is proven so far: the score lies from `lower` to `upper`."""

    lower: int
    upper: int
    moves: Mapping[Any, tuple[int, int]]  # the same for each move, in an analysis
    nodes: int
    seconds: float

"""When a solve trains its guide, and how the workers share the training.

Every decision rests on counts of nodes, so a solve on one rank repeats exactly.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mpisearch.cluster.run import Run
from mpisearch.contracts import Unfinished
from mpisearch.games.game import State
from mpisearch.kernel.engines import ExactEngine, GuidedEngine
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.guide.layout import FLOAT, first_weights, weights_type
from mpisearch.schedule.queries import SolveQuery, Test
from mpisearch.schedule.tasks import TaskStack
from mpisearch.schedule.toptree import Node, completion_of
from mpisearch.store.guide import GuideFile
from mpisearch.store.journal import Journal

# These are all for each worker: many workers train a better guide than one, but no sooner.
GAMES = 500_000  # they take as long as a search of 75 million nodes. More have brought no gain
LEAST_PAST, LEAST_LEFT = 100_000_000, 300_000_000  # nodes. A shorter solve would lose by training

LEAST_SHARE = 0.05  # of a test that counts as done, however little seems to be
LOOK_GROWTH = 1.25  # of the nodes, from one forecast to the next
CELLS_PER_DOUBLING = 2.4  # of the games, for a small position whose guide is forced on
STEPS, LEAST_STEP_GAMES = 25, 1000  # the copies are averaged after each step

Roots: TypeAlias = Sequence[tuple[State, int, int]]  # positions, with the bounds on their scores


class SelfPlay(NamedTuple):
    """A task: train a copy of the weights, on games from each of the roots in turn."""

    weights: bytes
    roots: Roots
    games: int
    rate: float
    seed: int

    def run(self, searcher: Any) -> bytes | Unfinished:
        return searcher.train(*self) or Unfinished()


class Training(TaskStack):
    """In each step every worker trains a copy of the weights, and then the copies are averaged."""

    def __init__(self, weights: bytes, roots: Roots, games: int, workers: int) -> None:
        """Each of the workers plays so many games."""
        super().__init__()
        self.weights, self._roots, self._workers = weights, roots, workers
        self._steps = max(min(games // LEAST_STEP_GAMES, STEPS), 1)
        self._games, self._step = math.ceil(games / self._steps), 0
        self._start_step()

    @property
    def share_done(self) -> float:
        return self._step / self._steps

    def _start_step(self) -> None:
        self._sum, self._awaited = np.zeros_like(np.frombuffer(self.weights, FLOAT)), self._workers
        for worker in range(self._workers):
            seed = self._step * self._workers + worker
            task = SelfPlay(self.weights, self._roots, self._games, 1 - self.share_done, seed)
            self.submit(task, self._take_copy)

    def _take_copy(self, weights: bytes) -> None:
        self._sum += np.frombuffer(weights, FLOAT)
        self._awaited -= 1
        if self._awaited:
            return
        self.weights = (self._sum / self._workers).tobytes()
        self._step += 1
        if self._step < self._steps:
            self._start_step()


class Trainer:
    """Keeps one solve's guide, and interrupts the search when training one is likely to pay."""

    def __init__(
        self,
        engine: ExactEngine,
        query: SolveQuery,
        journal: Journal | None,
        workers: int,
        *,
        forced: bool,
    ) -> None:
        self._engine, self._query, self._workers = engine, query, workers
        self._shape, self._weights = Shape(engine.board), b""
        self._empty = self._shape.size - sum(query.state).bit_count()
        self._file = journal and GuideFile(journal.path, engine.board, query.state)
        earlier_nodes = journal.cost.nodes if journal else 0
        if self._file and earlier_nodes:
            self._weights = self._file.load(weights_type(self._shape).itemsize)
        self._games = min(round(2 ** (self._empty / CELLS_PER_DOUBLING)), GAMES)
        self._wanted = forced
        # A resumed solve goes quickly through what its journal holds, and then makes a forecast.
        self._next_look = max(LEAST_PAST * workers - earlier_nodes, LEAST_PAST * workers / 4)
        self._test: Test | None = None
        self._test_start = 0

    @property
    def engine(self) -> ExactEngine | GuidedEngine:
        """The search, with the guide if there is one yet."""
        weights = self._weights
        # Not at the root: a best move is the most central, so a cheaper one would not be enough.
        return GuidedEngine(self._engine, weights, self._empty - 1) if weights else self._engine

    @property
    def is_due(self) -> bool:
        return self._wanted and not self._weights and bool(self._query.open_scores())

    def look(self, run: Run, root: Node, open_tests: int) -> None:
        """End the search's run if training is due. The master's thread calls it in each round."""
        nodes = run.cost.nodes
        if Test(root.state, root.target) != self._test:
            self._test, self._test_start = Test(root.state, root.target), nodes
        if self._weights or nodes < self._next_look or not self._query.open_scores():
            return
        self._next_look = nodes * LOOK_GROWTH
        share = completion_of(root, run.completion_by_job()).share
        left = (nodes - self._test_start) * (1 - share) / max(share, LEAST_SHARE) * open_tests
        if left >= LEAST_LEFT * self._workers:
            self._wanted = True
            run.max_nodes = nodes + 1  # so a lone worker finishes its job, however long that takes

    def start_training(self) -> Training:
        roots = [(state, each.lower, each.upper) for state, each in self._query.open_scores()]
        self._weights = first_weights(self._shape)
        return Training(self._weights, roots, self._games, self._workers)

    def finish_training(self, training: Training) -> None:
        self._weights = training.weights
        if self._file:
            self._file.save(self._weights)

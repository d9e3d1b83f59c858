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
from mpisearch.store.guide import Guide, GuideFile
from mpisearch.store.journal import Journal

GAME_NODES = 150  # the search visits this many in the time of one game of training
TRAINING_SHARE = 0.15  # of the solve's expected length
FIRST_LOOK_NODES = 30_000_000  # for each worker; a shorter solve trains nothing
LEAST_SHARE = 0.05  # of a test that counts as done, however little seems to be
MOST_FORECAST = 10  # a solve is never expected to last more than this many times its past
# For each worker, since a mean of copies knows little more than one. Fewer games do not pay.
LEAST_GAMES, MOST_GAMES = 300_000, 10_000_000
GROWTH = 8  # of the games, from one training to the next: a new order wastes some search
LOOK_GROWTH = 1.25  # of the nodes, from one forecast to the next
FORCED_GAMES, CELLS_PER_DOUBLING = 500_000, 2.4  # with `on`: the most games, and how they grow
FORCED_GAMES_EACH = 30_000  # the least for a worker, unless the position is small
STEP_GAMES, LEAST_STEP_GAMES, STEPS = 20_000, 1000, 30  # a worker's, between two averagings
MOMENTUM = 0.8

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

    def __init__(self, guide: Guide, roots: Roots, games: int, workers: int) -> None:
        super().__init__()
        self.guide, self._roots, self._workers = guide, roots, workers
        each = math.ceil(games / workers)
        self._steps = max(math.ceil(each / STEP_GAMES), min(each // LEAST_STEP_GAMES, STEPS), 1)
        self._games, self._step = math.ceil(each / self._steps), 0
        self._velocity = np.zeros_like(np.frombuffer(guide.weights, FLOAT))
        self._start_step()

    @property
    def share_done(self) -> float:
        return self._step / self._steps

    def _start_step(self) -> None:
        self._sum, self._awaited = np.zeros_like(self._velocity), self._workers
        weights, games = self.guide
        for seed in range(games, games + self._workers):
            task = SelfPlay(weights, self._roots, self._games, 1 - self.share_done, seed)
            self.submit(task, self._take_copy)

    def _take_copy(self, weights: bytes) -> None:
        self._sum += np.frombuffer(weights, FLOAT)
        self._awaited -= 1
        if self._awaited:
            return
        mean = self._sum / self._workers
        # A mean moves no farther than one copy does. But it is less noisy, so it can take momentum.
        momentum = MOMENTUM * (1 - 1 / self._workers)
        self._velocity *= momentum
        self._velocity += mean - np.frombuffer(self.guide.weights, FLOAT)
        mean += momentum * self._velocity
        self.guide = Guide(mean.tobytes(), self.guide.games + self._games * self._workers)
        self._step += 1
        if self._step < self._steps:
            self._start_step()


class Trainer:
    """Keeps one solve's guide, and interrupts the search when more training is likely to pay."""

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
        self._shape, self._guide = Shape(engine.board), Guide(b"", 0)
        self._file = journal and GuideFile(journal.path, engine.board, query.state)
        self._earlier_nodes = journal.cost.nodes if journal else 0
        if self._file and self._earlier_nodes:
            self._guide = self._file.load(weights_type(self._shape).itemsize) or self._guide
        self._empty, self._games_due = self._shape.size - sum(query.state).bit_count(), 0
        if forced and not self._guide.games:  # a small position gets few games
            games = min(round(2 ** (self._empty / CELLS_PER_DOUBLING)), FORCED_GAMES)
            self._games_due = max(games, min(games, FORCED_GAMES_EACH) * workers)
        self._least_games = LEAST_GAMES * workers
        first_look = FIRST_LOOK_NODES * workers
        self._next_look = max(first_look - self._earlier_nodes, first_look / MOST_FORECAST)
        self._test: Test | None = None
        self._test_start = 0

    @property
    def engine(self) -> ExactEngine | GuidedEngine:
        """The search, with the guide if there is one yet."""
        weights = self._guide.weights
        # Not at the root: a best move is the most central, so a cheaper one would not be enough.
        return GuidedEngine(self._engine, weights, self._empty - 1) if weights else self._engine

    @property
    def is_due(self) -> bool:
        return self._games_due > 0 and bool(self._query.open_scores())

    def look(self, run: Run, root: Node, open_tests: int) -> None:
        """End the search's run if training is due. The master's thread calls it in each round."""
        nodes = run.cost.nodes
        if Test(root.state, root.target) != self._test:
            self._test, self._test_start = Test(root.state, root.target), nodes
        if nodes < self._next_look or not self._query.open_scores():
            return
        self._next_look = nodes * LOOK_GROWTH
        share = completion_of(root, run.completion_by_job()).share
        left = (nodes - self._test_start) * (1 - share) / max(share, LEAST_SHARE) * open_tests
        past = self._earlier_nodes + nodes
        # A better guide saves less than the first, so it gets a share only of what is left.
        length = min(left if self._guide.games else past + left, MOST_FORECAST * past)
        games = min(length * TRAINING_SHARE / GAME_NODES, MOST_GAMES * self._workers)
        if left >= past / 2 and games >= max(self._least_games, GROWTH * self._guide.games):
            self._games_due = round(games) - self._guide.games
            run.max_nodes = nodes + 1  # so a lone worker finishes its job, however long that takes

    def start_training(self) -> Training:
        if not self._guide.weights:
            self._guide = Guide(first_weights(self._shape), 0)
        roots = [(state, each.lower, each.upper) for state, each in self._query.open_scores()]
        return Training(self._guide, roots, self._games_due, self._workers)

    def finish_training(self, training: Training) -> None:
        self._guide, self._games_due = training.guide, 0
        self._test = None  # it starts again, so the nodes so far say nothing of its share done
        if self._file:
            self._file.save(self._guide)

"""The policy for a stream of positions: easy ones go out in chunks, hard ones to the top tree."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from mpisearch.contracts import Job, Searcher
from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.games.game import Move, State
from mpisearch.schedule.budget import SMALLEST_PER_WORKER
from mpisearch.schedule.queries.scores import Query, answer_alone, find_score, first_interval
from mpisearch.schedule.speculative import PendingQuery
from mpisearch.schedule.tasks import TaskStack
from mpisearch.schedule.toptree import TopTree

HARD_NODES = 500_000  # a position that needs more is worth splitting
CHUNK_NODES = 200_000  # or more, if one master could not otherwise keep all workers busy
POSITION_NODES = 200  # what reading and answering a position costs, counted in nodes
MAX_READ_AHEAD = 50_000  # answers that may wait for an earlier one

# Move text is parsed by the workers, or the master would be the bottleneck. Errors pass through.
Item: TypeAlias = str | State | InputError
# The score, each move's score if asked for, nodes and seconds. Plain tuples pickle fastest.
Outcome: TypeAlias = tuple[int, dict[Move, int] | None, int, float] | InputError


class Request(NamedTuple):
    """What to find out about each position."""

    board: Board
    weak: bool
    analyze: bool
    zero_based: bool
    clock: Callable[[], float]

    def query(self, item: Item) -> Query[tuple[int, dict[Move, int] | None]]:
        game = rules(self.board)
        state: State = item
        if isinstance(item, str):
            state = game.parse(item, zero_based=self.zero_based)
        if not self.analyze or game.final_score(state) is not None:
            score = yield from find_score(state, first_interval(game, state, self.weak))
            return score, {} if self.analyze else None
        scores = {}
        for move in game.moves(state):
            child = game.play(state, move)
            reply = yield from find_score(child, first_interval(game, child, self.weak))
            scores[move] = -reply
        return max(scores.values()), scores


class ChunkResult(NamedTuple):
    outcomes: list[Outcome]  # of the chunk's first few items
    next_is_hard: bool
    nodes: int


class Chunk(NamedTuple):
    """A task for a run of items, which one worker answers in turn."""

    items: list[Item]
    request: Request
    budget: int  # it starts no further position after this many nodes

    def run(self, searcher: Searcher) -> ChunkResult:
        outcomes: list[Outcome] = []
        start = searcher.nodes
        for item in self.items:
            outcome = item if isinstance(item, InputError) else self._attempt(searcher, item)
            if outcome is None:
                return ChunkResult(outcomes, True, searcher.nodes - start)
            outcomes.append(outcome)
            if searcher.nodes > start + self.budget:
                break
        return ChunkResult(outcomes, False, searcher.nodes - start)

    def _attempt(self, searcher: Searcher, item: Item) -> Outcome | None:
        clock = self.request.clock
        nodes, start = searcher.nodes, clock()
        query = self.request.query(item)
        try:
            answer = answer_alone(query, searcher, HARD_NODES)
        except InputError as error:
            return error.with_traceback(None)
        return answer and (*answer, searcher.nodes - nodes, clock() - start)


class Batch(TaskStack):
    """One thread feeds it items and takes its outcomes, while the master's drives it."""

    least_sure_budget = HARD_NODES

    def __init__(self, request: Request, workers: int, tree: TopTree | None = None) -> None:
        super().__init__(tree)
        self._request, self._workers = request, workers
        self.on_change: Callable[[], None] = lambda: None  # it has outcomes, or wants items
        self._fed = self._delivered = 0  # the feeder's counts
        self._closed = False
        self._answered = 0
        self._outcomes: dict[int, Outcome] = {}
        # Runs of items, each with the number of its first.
        self._waiting: deque[tuple[int, list[Item]]] = deque()
        self._first_unsent = 0  # the number of the first item that no job has yet had
        self._starved_at = 0  # how many had been fed when a worker last found none
        self._chunk_size = 1
        self._chunk_nodes = max(CHUNK_NODES, SMALLEST_PER_WORKER * workers)

    def wanted(self) -> int:
        """How many items to feed now. A lone worker's chunks do not depend on timing."""
        chunks = self._workers - 1 + (self._starved_at == self._fed)
        missing = chunks * self._chunk_size - (self._fed - self._first_unsent)
        room = MAX_READ_AHEAD - (self._fed - self._delivered)
        return 0 if self._closed else max(min(missing, room), 0)

    def feed(self, items: list[Item], *, last: bool) -> None:
        first = self._fed
        self._fed += len(items)
        if items:
            self._waiting.append((first, items))
        self._closed = last

    @property
    def finished(self) -> bool:
        return self._closed and self._answered == self._fed

    def take_outcomes(self) -> Iterator[Outcome]:
        """Those that are ready, in input order."""
        while self._delivered in self._outcomes:
            self._delivered += 1
            yield self._outcomes.pop(self._delivered - 1)

    def _next_task(self) -> Job | None:
        if not self._tasks:
            self._submit_chunk()
        return super()._next_task()

    def _submit_chunk(self) -> None:
        if not self._waiting:
            if self._starved_at != self._first_unsent:
                self._starved_at = self._first_unsent
                self.on_change()
            return
        first, items = self._waiting.popleft()
        if rest := items[self._chunk_size :]:
            self._waiting.appendleft((first + self._chunk_size, rest))
            items = items[: self._chunk_size]
        self._first_unsent = max(self._first_unsent, first + len(items))
        chunk = Chunk(items, self._request, self._chunk_nodes)
        self.submit(chunk, functools.partial(self._take_result, first, items))

    def _take_result(self, first: int, items: list[Item], result: ChunkResult) -> None:
        outcomes, next_is_hard, nodes = result
        if taken := len(outcomes) + next_is_hard:
            fitting = self._chunk_nodes // (POSITION_NODES + nodes // taken)
            self._chunk_size = max(1, min(fitting, 2 * self._chunk_size))
        if next_is_hard:
            self._split(first + taken - 1, items[taken - 1])
        if taken < len(items):
            self._waiting.appendleft((first + taken, items[taken:]))
        self._deliver(first, outcomes)

    def _deliver(self, first: int, outcomes: list[Outcome]) -> None:
        self._outcomes.update(enumerate(outcomes, first))
        self._answered += len(outcomes)
        self.on_change()

    def _split(self, number: int, item: Item) -> None:
        def deliver(answer: tuple[int, dict[Move, int] | None]) -> None:
            self._deliver(number, [(*answer, pending.nodes, self._request.clock() - start)])

        start = self._request.clock()
        pending = PendingQuery(self._request.query(item), deliver, nodes=HARD_NODES)
        self.open(pending)

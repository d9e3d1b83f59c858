"""The policy for a stream of positions: easy ones go out in chunks, hard ones to the top tree."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from mpisearch.contracts import SURE, Job, Searcher, new_job_id
from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.games.game import Move, State
from mpisearch.schedule.budget import SMALLEST_PER_WORKER
from mpisearch.schedule.queries.scores import Query, answer_alone, find_score, first_interval
from mpisearch.schedule.speculative import PendingQuery, Speculative
from mpisearch.schedule.splitting import WithSplitter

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


class Chunk(NamedTuple):
    items: list[Item]
    request: Request
    budget: int  # it starts no further position after this many nodes

    def run(self, searcher: Searcher) -> tuple[list[Outcome], bool]:
        """The outcomes of the first few items, and whether the next one is hard."""
        outcomes: list[Outcome] = []
        last_start = searcher.nodes + self.budget
        for item in self.items:
            outcome = item if isinstance(item, InputError) else self._attempt(searcher, item)
            if outcome is None:
                return outcomes, True
            outcomes.append(outcome)
            if searcher.nodes > last_start:
                break
        return outcomes, False

    def _attempt(self, searcher: Searcher, item: Item) -> Outcome | None:
        clock = self.request.clock
        nodes, start = searcher.nodes, clock()
        query = self.request.query(item)
        try:
            answer = answer_alone(query, searcher, HARD_NODES)
        except InputError as error:
            return error.with_traceback(None)
        return answer and (*answer, searcher.nodes - nodes, clock() - start)


class Batch(WithSplitter):
    """One thread feeds it items and takes its outcomes, while the master's drives it."""

    def __init__(self, request: Request, splitter: Speculative, workers: int) -> None:
        super().__init__(splitter)
        self._request, self._workers = request, workers
        self.on_change: Callable[[], None] = lambda: None  # it has outcomes, or wants items
        self._fed = self._delivered = 0  # the feeder's counts
        self._closed = False
        self._answered = 0
        self._outcomes: dict[int, Outcome] = {}
        # Runs of items, each with the number of its first.
        self._waiting: deque[tuple[int, list[Item]]] = deque()
        self._running: dict[int, tuple[int, list[Item]]] = {}
        self._handed_out = 0  # the number of the first item that no job has yet had
        self._starved_at = 0  # how many had been fed when a worker last found none
        self._chunk_size = 1
        self._chunk_nodes = max(CHUNK_NODES, SMALLEST_PER_WORKER * workers)

    def wanted(self) -> int:
        """How many items to feed now. A lone worker's chunks do not depend on timing."""
        chunks = self._workers - 1 + (self._starved_at == self._fed)
        missing = chunks * self._chunk_size - (self._fed - self._handed_out)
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

    def next_job(self, table: int, budget: int, least_chance: float = 0.0) -> Job | None:
        # Speculation comes last: while other positions wait, no work need be wasted.
        return (
            self._splitter.next_job(table, max(budget, HARD_NODES), SURE)
            or self._next_chunk()
            or self._splitter.next_job(table, budget, least_chance)
        )

    def _next_chunk(self) -> Job | None:
        if not self._waiting:
            if self._starved_at != self._handed_out:
                self._starved_at = self._handed_out
                self.on_change()
            return None
        first, items = self._waiting.popleft()
        if rest := items[self._chunk_size :]:
            self._waiting.appendleft((first + self._chunk_size, rest))
            items = items[: self._chunk_size]
        self._handed_out = max(self._handed_out, first + len(items))
        job = Job(new_job_id(), Chunk(items, self._request, self._chunk_nodes))
        self._running[job.id] = first, items
        return job

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        if job_id not in self._running:
            self._splitter.accept(job_id, result, nodes)
            return
        first, items = self._running.pop(job_id)
        outcomes, next_is_hard = result or ([], False)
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
        self._splitter.open(pending)

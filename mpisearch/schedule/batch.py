"""The policy for a stream of positions: easy ones go out in chunks, hard ones to the top tree."""

import functools
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from mpisearch.contracts import UNBOUNDED, Job, Searcher
from mpisearch.errors import InputError
from mpisearch.games.interface import AnyGame
from mpisearch.rules.game import Move, State
from mpisearch.schedule.budget import SMALLEST_PER_WORKER
from mpisearch.schedule.queries import (
    Known,
    NullWindows,
    Query,
    SolveQuery,
    answer_alone,
    first_interval,
)
from mpisearch.schedule.speculative import PendingQuery, TaskStack
from mpisearch.schedule.toptree import TopTree

HARD_NODES = 250_000  # a position that needs more is worth splitting
CHUNK_NODES = 100_000  # or more, if one master could not otherwise keep all workers busy
POSITION_NODES = 100  # what reading and answering a position costs, counted in nodes
MAX_READ_AHEAD = 50_000  # answers that may wait for an earlier one
# A static schedule's chunks grow by a position every so many rounds, up to a limit. So a short
# batch is dealt evenly, and a long one takes few messages.
ROUNDS_OF_A_SIZE, LARGEST_DEALT_CHUNK = 4, 64

# Move text is parsed by the workers, or the master would be the bottleneck. Errors pass through.
Item: TypeAlias = str | State | InputError
# The score, each move's score if asked for, nodes and seconds. Plain tuples pickle fastest.
Outcome: TypeAlias = tuple[int, dict[Move, int] | None, int, float] | InputError


class Request(NamedTuple):
    """What to find out about each position."""

    game: AnyGame
    weak: bool
    analyze: bool
    zero_based: bool
    clock: Callable[[], float]
    book_plies: int = -1  # the master has a book of the positions with up to so many moves made

    def state_of(self, item: Item) -> State:
        if isinstance(item, InputError):
            raise item
        if isinstance(item, str):
            return self.game.root(self.game.read_moves(item, zero_based=self.zero_based))
        return item

    def query(
        self, state: State, known: Known | None = None
    ) -> Query[tuple[int, dict[Move, int] | None]]:
        """For the score, and each move's if they are asked for."""
        method = NullWindows(self.game, known)
        if not self.analyze:
            bounds = first_interval(self.game, state, self.weak)
            return (yield from method.score(state, bounds)), None
        query = SolveQuery(method, state, weak=self.weak, analyze=True, line_length=0)
        yield from query.in_turn()
        return query.bounds()[0], {move: low for move, (low, _) in query.move_bounds().items()}


class ForMaster(NamedTuple):
    """In the place of an outcome: the position is in the book, or too hard for one worker."""

    state: State
    nodes: int  # that it has cost so far


class ChunkResult(NamedTuple):
    outcomes: list[Outcome | ForMaster]  # of the chunk's first few items
    nodes: int


class Chunk(NamedTuple):
    """A task for a run of items, which one worker answers in turn."""

    items: list[Item]
    request: Request
    budget: int  # it starts no further position after this many nodes
    hard_nodes: int = HARD_NODES  # it gives up a position after this many

    def run(self, searcher: Searcher) -> ChunkResult:
        outcomes: list[Outcome | ForMaster] = []
        start = searcher.nodes
        for item in self.items:
            outcomes.append(outcome := self._attempt(searcher, item))
            is_hard = type(outcome) is ForMaster and outcome.nodes  # or the job was stopped
            if is_hard or searcher.nodes > start + self.budget:
                break
        return ChunkResult(outcomes, searcher.nodes - start)

    def _attempt(self, searcher: Searcher, item: Item) -> Outcome | ForMaster:
        request = self.request
        nodes, start = searcher.nodes, request.clock()
        try:
            state = request.state_of(item)
        except InputError as error:
            return error.with_traceback(None)
        if request.game.plies(state) + request.analyze <= request.book_plies:
            return ForMaster(state, 0)
        if (answer := answer_alone(request.query(state), searcher, self.hard_nodes)) is None:
            return ForMaster(state, searcher.nodes - nodes)
        return (*answer, searcher.nodes - nodes, request.clock() - start)


class Batch(TaskStack):
    """One thread feeds it items and takes its outcomes, while the master's drives it."""

    def __init__(
        self,
        request: Request,
        workers: int,
        tree: TopTree | None = None,
        known: Known | None = None,
        job_nodes: int | None = None,
    ) -> None:
        """`job_nodes` is a fixed budget, both for a chunk and for one position in it."""
        super().__init__(tree)
        self.least_sure_budget = self._hard_nodes = job_nodes or HARD_NODES
        self._known = known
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
        self._chunk_nodes = job_nodes or max(CHUNK_NODES, SMALLEST_PER_WORKER * workers)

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
        first, items = self._take_chunk()
        self._first_unsent = max(self._first_unsent, first + len(items))
        chunk = Chunk(items, self._request, self._chunk_nodes, self._hard_nodes)
        self.submit(chunk, functools.partial(self._take_result, first, items))

    def _take_chunk(self) -> tuple[int, list[Item]]:
        first, items = self._waiting.popleft()
        if rest := items[self._chunk_size :]:
            self._waiting.appendleft((first + self._chunk_size, rest))
        return first, items[: self._chunk_size]

    def _take_result(self, first: int, items: list[Item], result: ChunkResult) -> None:
        taken = len(result.outcomes)
        fitting = self._chunk_nodes // (POSITION_NODES + result.nodes // taken)
        self._chunk_size = max(1, min(fitting, 2 * self._chunk_size))
        if taken < len(items):
            self._waiting.appendleft((first + taken, items[taken:]))
        for number, outcome in enumerate(result.outcomes, first):
            if isinstance(outcome, ForMaster):
                self._ask_for(number, outcome)
            else:
                self._outcomes[number] = outcome
                self._answered += 1
        self.on_change()

    def _ask_for(self, number: int, position: ForMaster) -> None:
        def deliver(answer: tuple[int, dict[Move, int] | None]) -> None:
            self._outcomes[number] = *answer, pending.nodes, self._request.clock() - start
            self._answered += 1
            self.on_change()

        start, query = self._request.clock(), self._request.query(position.state, self._known)
        pending = PendingQuery(query, deliver, nodes=position.nodes)
        self.open(pending)


class StaticBatch(Batch):
    """A batch for a static schedule: its chunks depend on no result, and no position is split."""

    def __init__(self, request: Request, workers: int, known: Known | None = None) -> None:
        super().__init__(request, workers, known=known, job_nodes=UNBOUNDED)
        self._chunks = 0  # that have been fed

    @property
    def _next_size(self) -> int:
        size = 1 + self._chunks // (ROUNDS_OF_A_SIZE * self._workers)
        return min(size, LARGEST_DEALT_CHUNK)

    def wanted(self) -> int:
        """A chunk for each worker, once the last have gone out."""
        has_room = self._fed - self._delivered < MAX_READ_AHEAD
        is_due = has_room and not self._closed and self._first_unsent == self._fed
        return self._workers * self._next_size if is_due else 0

    def feed(self, items: list[Item], *, last: bool) -> None:
        start = 0
        while chunk := items[start : start + self._next_size]:
            super().feed(chunk, last=False)
            start, self._chunks = start + len(chunk), self._chunks + 1
        self._closed = last

    def _take_chunk(self) -> tuple[int, list[Item]]:
        return self._waiting.popleft()

"""The classic algorithms, and the fork-join policy that runs them.

The master expands `plies` levels of the tree, and a worker searches each node below them. Each
algorithm is a generator, a strand, which returns a value and the first move to it. It yields:
- a `Search`, which becomes a job, and is sent its result;
- a `Fork`, and is sent the new `Strand`;
- `WAIT`, and is woken when any strand that it forked has finished.
When a strand returns, those that it forked are abandoned. Strands start only when a worker is
free, leftmost first, so the master holds little of the tree at a time.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from mpisearch.contracts import Job, MasterPolicy, Search, Steps, Unfinished, new_job_id
from mpisearch.rules.game import Move, Rules, State
from mpisearch.rules.horizon import DepthState
from mpisearch.schedule.queries import Interval

WAIT = object()
SPECULATIVE = "speculative"
SEQUENTIAL = "minimax", "alphabeta"
ALGORITHMS = SPECULATIVE, *SEQUENTIAL, "parallel-minimax", "split", "jamboree"
SPLIT_DEPTH, MAX_SPLIT_DEPTH = 3, 100

Result: TypeAlias = tuple[int, Move]


class Fork(NamedTuple):
    steps: Steps[Any]


@dataclass(eq=False)
class Strand:
    """A running generator, with the strands that it has forked."""

    path: tuple[int, ...]  # its place in the tree
    steps: Steps[Any]
    on_result: Callable[[Any], None]
    forked: list[Strand] = field(default_factory=list)
    search: Search | None = None
    job_id: int | None = None
    waiting: bool = False
    ended: bool = False
    result: Any = None
    needed: bool = True  # if its parent is; for a trace
    done_jobs: list[int] = field(default_factory=list)

    def __lt__(self, other: Strand) -> bool:
        return self.path < other.path

    def needed_jobs(self) -> Iterator[int]:
        if self.needed:
            yield from self.done_jobs
            for child in self.forked:
                yield from child.needed_jobs()

    def alphabeta_searches(self, alpha: int, beta: int) -> Iterator[tuple[int, Search]]:
        """Replay alpha-beta over a finished strand of `split`, whose values are all exact."""
        if self.search:
            yield self.done_jobs[0], self.search._replace(alpha=alpha, beta=beta)
        for child in self.forked:
            yield from child.alphabeta_searches(-beta, -alpha)
            if (alpha := max(alpha, -child.result[0])) >= beta:
                break


class ForkJoin(MasterPolicy):
    """Runs strands, and makes a job of each search that they yield.

    With `reserves`, it also gives jobs to be held in reserve. Ask for that only if any worker can
    take them: jobs differ so much in size that one would often wait behind a long one.
    """

    def __init__(self, *, reserves: bool = False, keep_history: bool = False) -> None:
        super().__init__()
        self._reserves, self._keeps_history = reserves, keep_history
        self._ready: list[Strand] = []  # a heap: not yet started, or with a search to hand out
        self._running: dict[int, Strand] = {}
        self._queries: list[Strand] = []
        self._handed_out: dict[int, Search] = {}  # if history is kept

    def ask(self, query: Steps[Any], on_answer: Callable[[Any], None] = lambda _: None) -> None:
        strand = Strand((len(self._queries),), query, on_answer)
        self._queries.append(strand)
        self._advance(strand, None)

    @property
    def finished(self) -> bool:
        return all(query.ended for query in self._queries)

    def next_job(
        self, table: int, budget: int, least_chance: float = 0.0, worker: int | None = None
    ) -> Job | None:
        while self._ready and (self._reserves or not least_chance):
            strand = heapq.heappop(self._ready)
            if strand.ended:
                continue
            if strand.search is None:
                self._advance(strand, None)
                continue
            strand.job_id = new_job_id()
            self._running[strand.job_id] = strand
            if self._keeps_history:
                self._handed_out[strand.job_id] = strand.search
            return Job(strand.job_id, strand.search)
        return None

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        if (strand := self._running.pop(job_id, None)) is None:
            return
        strand.job_id = None
        if isinstance(result, Unfinished):
            heapq.heappush(self._ready, strand)
        else:
            strand.done_jobs.append(job_id)
            self._advance(strand, result)

    def _advance(self, strand: Strand, value: Any) -> None:
        strand.waiting = False
        try:
            while isinstance(request := strand.steps.send(value), Fork):
                path = *strand.path, len(strand.forked)
                value = Strand(path, request.steps, lambda _: self._wake(strand))
                strand.forked.append(value)
                heapq.heappush(self._ready, value)
        except StopIteration as end:
            strand.result = end.value
            self._end(strand)
            strand.on_result(end.value)
            return
        if request is WAIT:
            strand.waiting = True
        else:
            strand.search = request
            heapq.heappush(self._ready, strand)

    def _wake(self, strand: Strand) -> None:
        if strand.waiting:
            self._advance(strand, None)

    def _end(self, strand: Strand) -> None:
        strand.ended, strand.waiting = True, False
        if strand.job_id is not None:
            del self._running[strand.job_id]
            self._obsolete.append(strand.job_id)
        for child in strand.forked:
            if not child.ended:
                self._end(child)
        if not self._keeps_history:
            strand.forked.clear()

    def _trees(self) -> list[Strand]:
        """The top strand of each position whose search has ended. It needs `keep_history`."""
        return [tree for query in self._queries for tree in query.forked if tree.result]

    def wasted_jobs(self) -> set[int]:
        return self._handed_out.keys() - {job for t in self._trees() for job in t.needed_jobs()}

    def alphabeta_searches(self) -> Iterator[tuple[int, Search]]:
        """The jobs of `split` that alpha-beta would not prune, each with its window there."""
        if full := next(iter(self._handed_out.values()), None):
            for tree in self._trees():
                yield from tree.alphabeta_searches(full.alpha, full.beta)


class Classic:
    """The `Method` of the classic algorithms. Scores are clamped to `limit`, either way."""

    def __init__(self, game: Rules, limit: int, algorithm: str, split_depth: int) -> None:
        self.game, self._limit = game, limit
        self._prune = not algorithm.endswith("minimax")
        self._plies = 0 if algorithm in SEQUENTIAL else split_depth
        self._expand = self._jamboree if algorithm == "jamboree" else self._split
        self._best_moves: dict[State, Move] = {}
        self._master_nodes = 0

    def score(self, state: State, bounds: Interval, guess: int = 0) -> Steps[int]:
        steps = self._visit(state, -self._limit, self._limit, self._plies)
        if self.game.final_score(state) is None:  # or else it needs no worker
            steps = _in_own_strand(steps)
        value, self._best_moves[state] = yield from steps
        bounds.settle(value)
        return bounds.lower

    def best_move(self, state: State, score: int) -> Steps[Move]:
        if state not in self._best_moves:
            yield from self.score(state, Interval(score, score))
        return self._best_moves[state]

    def take_master_nodes(self) -> int:
        nodes, self._master_nodes = self._master_nodes, 0
        return nodes

    def _visit(self, state: DepthState, alpha: int, beta: int, plies: int) -> Steps[Result]:
        if (final := self.game.final_score(state)) is not None:
            self._master_nodes += 1
            return max(-self._limit, min(final, self._limit)), None
        if not plies or not state.depth:
            result: Result = yield Search(state, alpha, beta, self._limit, self._prune)
            return result
        self._master_nodes += 1
        return (yield from self._expand(state, alpha, beta, plies - 1))

    def _split(self, state: DepthState, alpha: int, beta: int, plies: int) -> Steps[Result]:
        """Search every child at once, on the full window. No result helps another."""
        moves, strands = self.game.moves(state), []
        for move in moves:
            child = self.game.play(state, move)
            strands.append((yield Fork(self._visit(child, -beta, -alpha, plies))))
        while not all(strand.ended for strand in strands):
            yield WAIT
        values = [-strand.result[0] for strand in strands]
        return max(values), moves[values.index(max(values))]

    def _jamboree(self, state: DepthState, alpha: int, beta: int, plies: int) -> Steps[Result]:
        # 1. The eldest child alone. It often cuts, and otherwise sets the bar for the others.
        best_move, *younger = self.game.moves(state)
        eldest = self.game.play(state, best_move)
        best = -(yield from self._visit(eldest, -beta, -alpha, plies))[0]
        if best >= beta:
            return best, best_move
        bar = alpha = max(alpha, best)

        # 2. Test all the others at once: is any better than that?
        tests: list[tuple[Move, DepthState, Strand]] = []
        for move in younger:
            child = self.game.play(state, move)
            tests.append((move, child, (yield Fork(self._visit(child, -bar - 1, -bar, plies)))))

        def cutoff() -> Result | None:
            """Any finished test that cuts. None at the root, where ties go to the first move."""
            ended = ((-test.result[0], move) for move, _, test in tests if test.ended)
            cuts = (result for result in ended if result[0] >= beta)
            return next(cuts, None) if plies < self._plies - 1 else None

        # 3. In order, search again those that were better. A cutoff abandons the rest.
        for move, child, strand in tests:
            for is_test in True, False:
                while not strand.ended:
                    if result := cutoff():
                        _mark_unneeded(tests, beta)
                        return result
                    yield WAIT
                value = -strand.result[0]
                if not is_test or not bar < value < beta:
                    break
                strand = yield Fork(self._visit(child, -beta, -alpha, plies))
            if value > best:
                best, best_move, alpha = value, move, max(alpha, value)
            if best >= beta:
                _mark_unneeded(tests, beta)
                break
        return best, best_move


def _in_own_strand(steps: Steps[Result]) -> Steps[Result]:
    """Run the steps as a strand, so that a trace can tell one position's tree from the next."""
    strand = yield Fork(steps)
    while not strand.ended:
        yield WAIT
    result: Result = strand.result
    return result


def _mark_unneeded(tests: list[tuple[Move, DepthState, Strand]], beta: int) -> None:
    """Mark the tests after the first that has cut, which one worker would never have begun."""
    has_cut = False
    for _, _, test in tests:
        test.needed = not has_cut
        has_cut |= test.ended and -test.result[0] >= beta

"""What passes between a policy and the searchers, and what each promises the other."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeAlias, TypeVar

from mpisearch.rules.game import Move, State

if TYPE_CHECKING:
    import numpy as np

UNBOUNDED = 1 << 40  # beyond every score
SURE = 0.9995  # as a chance
GLANCE_NODES = 200
SMALL_TABLE = 1 << 10  # in bytes, for an engine that makes no use of the host's table
RECORDED_NODES = 10_000  # for a journal: a cheaper proof is quicker to repeat than to keep
# A trail goes down through the nodes that hold one part in this many of the job's nodes. A deep one
# gives more workers something to do, and a short one costs the master less.
SHORT_TRAIL, DEEP_TRAIL = 1.2, 4.0


# These are plain tuples, since named ones take the master longer to unpickle.
# A key (equal keys have equal scores); the state; how many moves the search tries before this one;
# and the result of its test if a glance settled it.
Child: TypeAlias = tuple[Hashable, State, int, int | None]
# A node whose search was cut short: the most that a settled move scores, and the unsettled moves
# in search order. There is at least one.
Split: TypeAlias = tuple[int, list[Child]]

Stop: TypeAlias = Callable[[], bool]  # asked now and then during a search, which ends if it is true

T = TypeVar("T")
Steps: TypeAlias = Generator[Any, Any, T]  # a query. What it yields is for its own kind of policy


class Bound(NamedTuple):
    """The result of a test that was finished, as `Searcher.test` defines it."""

    value: int


class Trail(NamedTuple):
    """The result of a test that was cut short: the line that it was searching."""

    splits: list[Split]  # each is of the first child of the one before


class BestMove(NamedTuple):
    """The result of a `Search`."""

    value: int
    move: Move


@dataclass(frozen=True)
class Unfinished:
    """The result of any job that was cancelled or lost. Its task is still to be done."""


class Failed(NamedTuple):
    """The result of any job that raised an error. It ends the job's run."""

    error: Exception


class Proven(NamedTuple):
    state: State
    lower: int
    upper: int
    nodes: int = 0  # what the proof cost


def interval(bound: int, target: int) -> tuple[int, int]:
    """Where a score lies, given the result of a test."""
    return (bound, UNBOUNDED) if bound >= target else (-UNBOUNDED, bound)


class Search(NamedTuple):
    """A task for textbook negamax, with no table and no budget."""

    state: State
    alpha: int
    beta: int
    limit: int  # scores are clamped to this, either way
    prune: bool

    def run(self, searcher: Searcher) -> BestMove | Unfinished:
        found = searcher.negamax(self)
        return Unfinished() if found is None else BestMove(*found)


class Searcher(Protocol):
    """A sequential search, with a table that outlives its jobs."""

    @property
    def nodes(self) -> int:
        """Visited since the searcher was made."""

    def test(self, state: State, target: int, budget: int) -> int | None:
        """Does the mover of an unfinished game score `target` or more?

        A result of at least `target` is a lower bound on the score, and a smaller one an upper
        bound. A search that is stopped, or passes `budget` nodes, returns None.
        """

    def trail(self, state: State, parts: float = SHORT_TRAIL) -> list[Split]:
        """Where the last test, of `state`, had got to when it returned None."""

    def negamax(self, search: Search) -> tuple[int, Move] | None:
        """The fail-soft value of an unfinished game and the first move to it; None if stopped."""
        raise TypeError(f"{type(self).__name__} runs only null-window tests")

    def table_fill(self) -> float | None:
        """The share of its table's entries that are in use, if it can tell."""
        return None

    def cold(self, table_bytes: int) -> AbstractContextManager[Searcher]:
        """A searcher with a new table (a power of two in size) and no book. Its nodes are ours."""
        raise TypeError(f"{type(self).__name__} has only its own table")

    def learn(self, proven: Sequence[Proven], entries: Sequence[bytes]) -> None:
        """Put bounds that were proven elsewhere into the table. Costly `proven` are exported."""
        return

    def export_entries(self) -> bytes:
        """The costly bounds found since the last call, for searchers that have other tables."""
        return b""

    def take_proven(self) -> Sequence[Proven]:
        """The results of costly tests since the last call, if a journal wants them."""
        return ()


class Engine(Protocol):
    """A recipe for a searcher and its table, which travels to the workers.

    Equal engines share a table.
    """

    smallest_table_bytes: ClassVar[int]
    # Whether it is a compiled search to the end of the game, which has the host's table to itself.
    is_exact_kernel: ClassVar[bool] = False

    @property
    def usual_table_bytes(self) -> int: ...

    @property
    def requested_table_bytes(self) -> int | None: ...

    def goes_with(self, other: Engine) -> bool:
        """Whether the other's table is worth keeping beside ours."""
        return False

    def uncompiled(self) -> list[str]:
        """The names of the searches that must be compiled first."""
        return []

    def compile(self) -> None:
        """Compile them in another process, and wait for it."""
        return

    def make_searcher(
        self, table: np.ndarray, exported_nodes: int, interrupted: Stop
    ) -> Searcher: ...


class Task(Protocol):
    def run(self, searcher: Searcher) -> Any:
        """Do the work on a worker. Each kind of task has its own type of result."""


class Probe(NamedTuple):
    """A task for one test: does the mover in `state` score `target` or more?"""

    state: State
    target: int
    budget: int = UNBOUNDED  # of nodes
    trail_parts: float = SHORT_TRAIL

    def run(self, searcher: Searcher) -> Bound | Trail:
        if (bound := searcher.test(self.state, self.target, self.budget)) is not None:
            return Bound(bound)
        trail = searcher.trail(self.state, self.trail_parts)
        # Many of the moves that wait their turn would cost less to search than to hand out.
        target, glance = self.target, min(GLANCE_NODES, self.budget // 32)
        for _, children in trail:
            target = 1 - target
            children[1:] = [
                (key, state, place, searcher.test(state, target, glance))
                for key, state, place, _ in children[1:]
            ]
        return Trail(trail)


class Job(NamedTuple):
    """A task for one worker, and the id under which its result comes back."""

    id: int
    task: Task


new_job_id = itertools.count().__next__


class MasterPolicy(ABC):
    """Answers queries, by telling the master which job is next.

    Results may come late, twice or in any order.
    """

    def __init__(self) -> None:
        self._obsolete: list[int] = []
        self._new_targets: list[int] = []

    @abstractmethod
    def ask(self, query: Steps[Any], on_answer: Callable[[Any], None] = ...) -> None:
        """Start to answer a query, beside any others."""

    @property
    @abstractmethod
    def finished(self) -> bool: ...

    @property
    def speculating(self) -> bool:
        """Whether idle workers are getting jobs that may not be needed."""
        return False

    @abstractmethod
    def next_job(
        self, table: int, budget: int, least_chance: float = 0.0, worker: int | None = None
    ) -> Job | None:
        """The job most likely to be needed, if its chance of that is above `least_chance`.

        `worker` is None for a lone one. Any other prefers a job near its last.
        """

    @abstractmethod
    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        """Take in a job's result, which may be `Unfinished`, and the nodes that it cost."""

    def worth_splitting(self) -> list[int]:
        """The ids of running jobs whose parts would be far better work than is handed out now."""
        return []

    def take_obsolete(self) -> list[int]:
        """The ids of running jobs whose results no longer matter."""
        obsolete, self._obsolete = self._obsolete, []
        return obsolete

    def take_proven(self) -> list[Proven]:
        """Bounds that follow from several results, so that no searcher knows them."""
        return []

    def take_tests(self) -> list[int]:
        """The targets of the tests that have begun since the last call, for a trace."""
        targets, self._new_targets = self._new_targets, []
        return targets

    @abstractmethod
    def wasted_jobs(self) -> set[int]:
        """The ids of jobs that no finished proof needed, for a trace."""

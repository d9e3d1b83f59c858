"""What passes between a policy and the searchers, and what each promises the other."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeAlias

from mpisearch.games.game import Move, State

UNBOUNDED = 1 << 40  # beyond every score
SURE = 0.9995  # as a chance
GLANCE_NODES = 200
SPLIT_SHARE = 1.2  # a node that has taken less than one part in this many is not worth splitting


# These are plain tuples, since named ones take the master longer to unpickle.
# A key (equal keys have equal scores); the state; how many moves the search tries before this one;
# and the result of its test if a glance settled it.
Child: TypeAlias = tuple[Hashable, State, int, int | None]
# A node whose search was cut short: the most that a settled move scores, and the unsettled moves
# in search order. There is at least one.
Split: TypeAlias = tuple[int, list[Child]]
# The line in hand when the budget ran out: each Split is of the first child of the one before.
Trail: TypeAlias = list[Split]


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

    def run(self, searcher: Searcher) -> tuple[int, Move] | None:
        return searcher.negamax(self)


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

    def trail(self, state: State) -> Trail:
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


class Task(Protocol):
    def run(self, searcher: Searcher) -> Any:
        """Do the work on a worker. The result is None only if the search was stopped."""


class Probe(NamedTuple):
    state: State
    target: int
    budget: int

    def run(self, searcher: Searcher) -> int | Trail:
        if (bound := searcher.test(self.state, self.target, self.budget)) is not None:
            return bound
        trail = searcher.trail(self.state)
        # Many of the moves that wait their turn would cost less to search than to hand out.
        target, glance = self.target, min(GLANCE_NODES, self.budget // 32)
        for _, children in trail:
            target = 1 - target
            children[1:] = [
                (key, state, place, searcher.test(state, target, glance))
                for key, state, place, _ in children[1:]
            ]
        return trail


class Subtree(NamedTuple):
    """A test for a whole group of workers. It has no budget: it is split when others lack work."""

    state: State
    target: int
    key: Hashable  # None if it is not known
    weight: float  # the chance that the test is needed
    chance: float  # that the mover reaches the target

    def run(self, searcher: Searcher) -> int | Trail:
        return Probe(self.state, self.target, UNBOUNDED).run(searcher)


class Headway(NamedTuple):
    """How far a test has come."""

    share: float  # of its work that is done: a guess
    open_moves: Sequence[State] | None  # where its unsettled moves lead; None until it is split


class Job(NamedTuple):
    id: int
    task: Task


new_job_id = itertools.count().__next__


class Policy(Protocol):
    """Results in, jobs out. Results may come late, twice or in any order."""

    @property
    def finished(self) -> bool: ...

    def next_job(self, table: int, budget: int, least_chance: float = 0.0) -> Job | None:
        """The job most likely to be needed, if its chance of that is above `least_chance`."""

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        """Take in a job's result, or None if it was not done, and the nodes that it cost."""

    def worth_splitting(self) -> list[int]:
        """The ids of running jobs whose parts would be far better work than is handed out now."""

    def weights(self) -> dict[int, float]:
        """For running `Subtree` jobs, by id: the chance that each is needed, as it stands now."""

    def revise(self, chances: Sequence[tuple[int, float]]) -> None:
        """For running `Subtree` jobs, by id: a new chance that the mover reaches the target."""

    def take_obsolete(self) -> list[int]:
        """The ids of running jobs whose results no longer matter."""

    def take_proven(self) -> list[Proven]:
        """Bounds that follow from several results, so that no searcher knows them."""

    def wasted_jobs(self) -> set[int]:
        """The ids of jobs that no finished proof needed, for a trace."""

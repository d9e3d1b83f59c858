"""The policy of the classic algorithms. Each is a generator that forks, waits and hands out jobs.

A strand yields one of three things:
- a `Search`, which becomes a job, and is sent its result;
- a `Fork`, and is sent the new `Strand`;
- `WAIT`, and is woken when any strand that it forked has finished.
When a strand returns, those that it forked are abandoned. Strands start only when a worker is
free, leftmost first, so the master holds little of the tree at a time.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mpisearch.contracts import Job, Policy, Search, Unfinished, new_job_id
from mpisearch.schedule.queries.methods import Steps

WAIT = object()


class Fork(NamedTuple):
    steps: Steps[Any]


@dataclass(order=True)
class Strand:
    path: tuple[int, ...]
    steps: Steps[Any] = field(compare=False)
    on_result: Callable[[Any], None] = field(compare=False)
    forked: list[Strand] = field(compare=False, default_factory=list)
    search: Search | None = field(compare=False, default=None)
    job_id: int | None = field(compare=False, default=None)
    waiting: bool = field(compare=False, default=False)
    ended: bool = field(compare=False, default=False)
    result: Any = field(compare=False, default=None)


class ForkJoin(Policy):
    def __init__(self, *, reserves: bool = False) -> None:
        """Jobs differ so much in size that one held in reserve would often wait behind a long one.

        So ask for `reserves` only if any worker can take them.
        """
        self._reserves = reserves
        self._ready: list[Strand] = []  # a heap: not yet started, or with a search to hand out
        self._running: dict[int, Strand] = {}
        self._obsolete: list[int] = []
        self._wasted: set[int] = set()
        self._unanswered = 0
        self._numbers = itertools.count()

    def ask(self, query: Steps[Any], on_answer: Callable[[Any], None] = lambda _: None) -> None:
        def answer(result: Any) -> None:
            self._unanswered -= 1
            on_answer(result)

        self._unanswered += 1
        self._advance(Strand((next(self._numbers),), query, answer), None)

    @property
    def finished(self) -> bool:
        return not self._unanswered

    def next_job(self, table: int, budget: int, least_chance: float = 0.0) -> Job | None:
        while self._ready and (self._reserves or not least_chance):
            strand = heapq.heappop(self._ready)
            if strand.ended:
                continue
            if strand.search is None:
                self._advance(strand, None)
                continue
            strand.job_id = new_job_id()
            self._running[strand.job_id] = strand
            return Job(strand.job_id, strand.search)
        return None

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        if (strand := self._running.pop(job_id, None)) is None:
            return
        strand.job_id = None
        if isinstance(result, Unfinished):
            heapq.heappush(self._ready, strand)
        else:
            self._advance(strand, result)

    def _advance(self, strand: Strand, value: Any) -> None:
        strand.waiting = False
        try:
            while isinstance(request := strand.steps.send(value), Fork):
                value = Strand(
                    (*strand.path, len(strand.forked)), request.steps, lambda _: self._wake(strand)
                )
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
            self._wasted.add(strand.job_id)
        for child in strand.forked:
            if not child.ended:
                self._end(child)
        strand.forked.clear()

    def wasted_jobs(self) -> set[int]:
        return self._wasted

    def take_obsolete(self) -> list[int]:
        obsolete, self._obsolete = self._obsolete, []
        return obsolete

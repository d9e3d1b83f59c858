"""The policy for work that finds more work: tasks for one worker, beside queries for them all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mpisearch.contracts import SURE, Job, Task, new_job_id
from mpisearch.schedule.speculative import Speculative
from mpisearch.schedule.splitting import WithSplitter


class TaskStack(WithSplitter):
    """The newest task goes first, since the table still holds what led to it."""

    def __init__(self, splitter: Speculative) -> None:
        super().__init__(splitter)
        self.ask = splitter.ask
        self._waiting: list[tuple[Task, Callable[[Any], None]]] = []
        self._running: dict[int, tuple[Task, Callable[[Any], None]]] = {}

    def submit(self, task: Task, on_result: Callable[[Any], None]) -> None:
        """The result must not be a list, which on two levels stands for a trail."""
        self._waiting.append((task, on_result))

    @property
    def finished(self) -> bool:
        return not self._waiting and not self._running and self._splitter.finished

    def next_job(self, table: int, budget: int, least_chance: float = 0.0) -> Job | None:
        # Speculation comes last: while tasks wait, no work need be wasted.
        return (
            self._splitter.next_job(table, budget, SURE)
            or self._next_task()
            or self._splitter.next_job(table, budget, least_chance)
        )

    def _next_task(self) -> Job | None:
        if not self._waiting:
            return None
        task, _ = self._running[job_id := new_job_id()] = self._waiting.pop()
        return Job(job_id, task)

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        if (running := self._running.pop(job_id, None)) is None:
            self._splitter.accept(job_id, result, nodes)
        elif result is None:
            self._waiting.append(running)
        else:
            running[1](result)

    def worth_splitting(self) -> list[int]:
        return [] if self._waiting else super().worth_splitting()

"""A leader's part in one of the root's runs: a run of its own, and the reports on it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from mpisearch.cluster.loading import LoadedEngine
from mpisearch.cluster.protocol import UNNEEDED, Demand, Part, Reply, Report, Usage, WorkerInfo
from mpisearch.cluster.run import Cost, Run, WorkerCost
from mpisearch.contracts import Proven
from mpisearch.schedule.group import GroupPolicy

DEMAND_ODDS = 1.5  # a smaller change is not worth the root's time
HEADWAY_SECONDS = 0.25


class LeaderPart:
    def __init__(
        self,
        part_id: int,
        part: Part,
        loaded: LoadedEngine,
        rank: int,
        workers: Sequence[WorkerInfo],
    ) -> None:
        self.id, self.loaded, self._part, self._rank = part_id, loaded, part, rank
        self.policy = GroupPolicy(keep_history=part.traced)
        self.run = Run(loaded.engine, self.policy, Cost(workers))
        self.run.budget = part.budget
        self.run.replies = [] if part.traced else None
        self.run.on_proven = self._record if part.least_recorded < math.inf else None
        self._proven: list[Proven] = []
        self._requests = 0
        self._demand: float | None = None  # as the root has it, if we know
        self._next_demand = self._next_usage = self._next_headway = 0.0
        self._reported_seconds = 0.0

    def _record(self, proven: Sequence[Proven]) -> None:
        self._proven += (each for each in proven if each.nodes >= self._part.least_recorded)

    def count_request(self, now: float) -> None:
        """The root guesses at our demand after each order or split, so it must be told again."""
        self._requests += 1
        self._demand, self._next_demand = None, now + self._part.demand_seconds

    def close(self) -> None:
        self.policy.close()
        self._next_usage = 0.0  # the root may not wait for the last report

    def take_reports(self, now: float) -> Iterator[Report]:
        run, policy = self.run, self.policy
        error = run.error if isinstance(run.error, Exception) else None
        if run.ended:
            policy.close(error)
        if run.ended or now >= self._next_usage:
            self._next_usage = now + self._part.usage_seconds
            if (usage := self._take_usage(now)).shares or run.ended:
                yield usage
        if policy.results:
            results, policy.results = policy.results, []
            yield from (Reply(each.job_id, self._rank, each.result, each.nodes) for each in results)
        if run.ended:
            yield Reply(self.id, self._rank, error)
        elif now >= self._next_demand:
            told, chance, chances = self._demand, policy.usual_chance, policy.take_chances()
            if chances or told is None or not told / DEMAND_ODDS <= chance <= told * DEMAND_ODDS:
                self._demand, self._next_demand = chance, now + self._part.demand_seconds
                yield Demand(self.id, chance, self._requests, chances)

    def _take_usage(self, now: float) -> Usage:
        cost = self.run.cost
        shares = [
            (info.rank, share.nodes, share.jobs, share.busy_seconds)
            for info, share in zip(cost.workers, cost.by_worker, strict=True)
            if share.jobs
        ]
        if not (shares or self.run.ended):
            return Usage(self.id, (), 0.0, (), ())
        cost.by_worker = [WorkerCost() for _ in cost.workers]
        seconds = cost.master_seconds - self._reported_seconds
        self._reported_seconds += seconds
        proven, self._proven = self._proven, []
        # Only at the end is it known which jobs were needed.
        replies = [
            reply._replace(job_id=self.policy.needed_by.get(reply.job_id, UNNEEDED))
            for _, reply in (self.run.ended and self.run.replies) or ()
        ]
        headway = None
        if now >= self._next_headway:
            self._next_headway, headway = now + HEADWAY_SECONDS, self.policy.headway_by_job()
        return Usage(self.id, shares, seconds, proven, replies, self.run.table_fill, headway)

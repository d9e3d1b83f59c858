"""Speedup and its companions, from a list of runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.formats.measurements import Measurement

INSTANT = 1e-7  # stands in for a time of 0


class Point(NamedTuple):
    """The runs of one series on one number of ranks. Figures are medians."""

    ranks: int
    runs: int
    oversubscribed: bool
    seconds: float
    speedup: float
    lowest_speedup: float
    highest_speedup: float
    extra_nodes: float  # as a share of the sequential nodes
    busy: float
    balance: float  # the mean worker's busy time, over the busiest's
    master_load: float

    @property
    def efficiency(self) -> float:
        return self.speedup / self.ranks


class Series(NamedTuple):
    workload: str
    variant: str
    simulated: bool
    several_tables: bool

    def __str__(self) -> str:
        notes = [self.variant, "several tables" * self.several_tables, "simulated" * self.simulated]
        return ", ".join(filter(None, [self.workload, *notes]))


def summarize(runs: Sequence[Measurement]) -> dict[Series, list[Point]]:
    """Speedup is against the fastest real run of the same workload on one rank."""
    groups: dict[Series, dict[int, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
    sequential: dict[str, list[Measurement]] = defaultdict(list)
    for run in runs:
        if run.ranks == 1 and not run.simulated:
            sequential[run.workload].append(run)
        else:
            groups[Series(run.workload, run.variant, run.simulated, run.tables > 1)][
                run.ranks
            ].append(run)
    for workload, alone in sequential.items():
        for variant in dict.fromkeys(run.variant for run in alone):
            if not any(series[:2] == (workload, variant) for series in groups):
                groups[Series(workload, variant, False, False)] = {}

    summary = {}
    for series, by_ranks in groups.items():
        if not (alone := sequential.get(series.workload, [])):
            raise InputError(f"there is no run of {series.workload} on one rank to compare with")
        best = min(alone, key=lambda run: run.seconds)
        own = [run for run in alone if run.variant == series.variant]
        by_ranks = by_ranks | {1: own} if own else by_ranks
        summary[series] = [_point(same, best) for _, same in sorted(by_ranks.items())]
    return summary


def _point(runs: list[Measurement], best: Measurement) -> Point:
    work = runs[0].ranks if runs[0].scaling == "weak" else 1
    timed = [(run, max(run.seconds, INSTANT)) for run in runs]
    speedups = [work * best.seconds / seconds for _, seconds in timed]
    return Point(
        ranks=runs[0].ranks,
        runs=len(runs),
        oversubscribed=any(run.oversubscribed for run in runs),
        seconds=median(run.seconds for run in runs),
        speedup=median(speedups),
        lowest_speedup=min(speedups),
        highest_speedup=max(speedups),
        extra_nodes=median(run.nodes / work / best.nodes - 1 for run in runs) if best.nodes else 0,
        busy=median(min(run.busy_seconds / run.workers / seconds, 1) for run, seconds in timed),
        balance=median(
            min(max(run.busy_seconds, INSTANT) / run.workers / max(run.busiest_seconds, INSTANT), 1)
            for run in runs
        ),
        master_load=median(run.master_seconds / seconds for run, seconds in timed),
    )

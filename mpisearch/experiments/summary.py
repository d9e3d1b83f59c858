"""Speedup and its companions, from a list of runs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.formats.measurements import PROCESSOR_SEPARATOR, WEAK, Measurement
from mpisearch.schedule.queries.classic import ALGORITHMS, SPECULATIVE

INSTANT = 1e-7  # stands in for a time of 0
UNRECORDED = "an unrecorded processor"


class Point(NamedTuple):
    """The runs of one series on one number of ranks. Figures are medians."""

    ranks: int
    runs: int
    oversubscribed: bool
    seconds: float
    lowest_seconds: float
    highest_seconds: float
    speedup: float  # over the baseline; in weak scaling, multiplied by the growth of the work
    lowest_speedup: float
    highest_speedup: float
    own_speedup: float | None  # over the same variant on one rank, if that was run
    extra_nodes: float  # as a share of the baseline's nodes
    busy: float
    balance: float  # the mean worker's busy time, over the busiest's
    master_load: float
    leader_load: float | None  # the mean leader's, if there were leaders

    @property
    def efficiency(self) -> float:
        return self.speedup / self.ranks


class Conditions(NamedTuple):
    """Runs are repeats of each other only if they agree in all of these, and in their ranks."""

    workload: str
    scaling: str
    variant: str
    simulated: bool
    several_tables: bool
    processor: str
    mpi: str


class Series(NamedTuple):
    name: str  # with the processor and the library, where they differ between series
    title: str  # the name, and the default algorithm too if others stand beside it
    conditions: Conditions
    baseline: str  # the variant that is fastest on one rank
    points: list[Point]


def summarize(runs: Sequence[Measurement]) -> list[Series]:
    """The baseline is the least median on one rank, for the same workload and processor."""
    groups: dict[Conditions, dict[int, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
    sequential: dict[object, dict[str, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run.ranks == 1 and not run.simulated:
            sequential[_experiment(run)][run.variant].append(run)
        else:
            groups[_conditions(run)][run.ranks].append(run)
    for experiment, variants in sequential.items():
        for variant, alone in variants.items():
            if not any((_experiment(c), c.variant) == (experiment, variant) for c in groups):
                groups[_conditions(alone[0])] = {}

    summary = []
    for conditions, by_ranks in groups.items():
        if not (variants := sequential.get(_experiment(conditions), {})):
            raise InputError(
                f"there is no run of {conditions.workload} on one rank of "
                f"{_experiment(conditions)[-1] or UNRECORDED} to compare with"
            )
        baseline, own = min(variants.values(), key=_seconds), variants.get(conditions.variant)
        by_ranks = by_ranks | {1: own} if own else by_ranks
        points = [_point(same, baseline, own) for _, same in sorted(by_ranks.items())]
        name = title = _name(conditions, groups)
        if not _is_classic(conditions) and any(map(_is_classic, groups)):
            variant = f"{SPECULATIVE}, {conditions.variant}".removesuffix(", ")
            title = _name(conditions._replace(variant=variant), groups)
        summary.append(Series(name, title, conditions, baseline[0].variant, points))
    return summary


def provenance(runs: Sequence[Measurement]) -> str:
    """Where and when the runs were made, for a caption."""
    processors = dict.fromkeys(run.processor or UNRECORDED for run in runs)
    libraries = dict.fromkeys(f"MPI: {run.mpi}" for run in runs if run.mpi)
    days = sorted({run.date[:10] for run in runs if re.match(r"\d{4}-\d\d-\d\d", run.date)})
    span = " to ".join(dict.fromkeys(days[:1] + days[-1:]))
    lead = "Real runs measured on" if any(r.simulated for r in runs) else "Measured on"
    return f"{lead} " + "; ".join(filter(None, [*processors, *libraries, span]))


def _conditions(run: Measurement) -> Conditions:
    return Conditions(
        run.workload,
        run.scaling,
        run.variant,
        run.simulated,
        run.tables > 1,
        run.processor,
        run.mpi,
    )


def _experiment(run: Measurement | Conditions) -> tuple[str, str, str]:
    """What shares a baseline. A run on several kinds of processor takes that of its rank 0."""
    return run.workload, run.scaling, run.processor.partition(PROCESSOR_SEPARATOR)[0]


def _is_classic(conditions: Conditions) -> bool:
    return conditions.variant.partition(",")[0] in ALGORITHMS


def _name(ours: Conditions, everyone: Iterable[Conditions]) -> str:
    mixed = PROCESSOR_SEPARATOR in ours.processor
    notes = [
        ours.workload,
        ours.variant,
        "weak scaling" * (ours.scaling == WEAK),
        "several tables" * ours.several_tables,
        f"on {ours.processor or UNRECORDED}"
        * (mixed or any(other.processor != ours.processor for other in everyone)),
        ours.mpi * any(other.mpi not in ("", ours.mpi) for other in everyone),
        "simulated" * ours.simulated,
    ]
    return ", ".join(filter(None, notes))


def _time(run: Measurement) -> float:
    return max(run.seconds, INSTANT)


def _seconds(runs: list[Measurement]) -> float:
    return median(map(_time, runs))


def _point(
    runs: list[Measurement], baseline: list[Measurement], own: list[Measurement] | None
) -> Point:
    work = runs[0].ranks if runs[0].scaling == WEAK else 1
    seconds, lowest, highest = _seconds(runs), min(map(_time, runs)), max(map(_time, runs))
    alone, nodes_alone = work * _seconds(baseline), work * median(run.nodes for run in baseline)
    leader_loads = [run.leader_seconds / run.leaders / _time(run) for run in runs if run.leaders]
    return Point(
        ranks=runs[0].ranks,
        runs=len(runs),
        oversubscribed=any(run.oversubscribed for run in runs),
        seconds=seconds,
        lowest_seconds=lowest,
        highest_seconds=highest,
        speedup=alone / seconds,
        lowest_speedup=alone / highest,
        highest_speedup=alone / lowest,
        own_speedup=work * _seconds(own) / seconds if own else None,
        extra_nodes=median(run.nodes for run in runs) / nodes_alone - 1 if nodes_alone else 0,
        busy=median(min(run.busy_seconds / run.workers / _time(run), 1) for run in runs),
        balance=median(
            min(max(run.busy_seconds, INSTANT) / run.workers / max(run.busiest_seconds, INSTANT), 1)
            for run in runs
        ),
        master_load=median(run.master_seconds / _time(run) for run in runs),
        leader_load=median(leader_loads) if leader_loads else None,
    )

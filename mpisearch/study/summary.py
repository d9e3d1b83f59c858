"""Speedup and its companions, from a list of runs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from mpisearch.errors import InputError
from mpisearch.schedule.classic import ALGORITHMS, SPECULATIVE
from mpisearch.study.measurements import PROCESSOR_SEPARATOR, WEAK, Measurement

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
    baseline: str  # the variant that was fastest on one rank, in the run's own experiment


class Series(NamedTuple):
    name: str  # with the processor and the library, where they differ between series
    title: str  # the name, and the default algorithm too if others stand beside it
    conditions: Conditions
    points: list[Point]


class Compared(NamedTuple):
    """A run, with the runs on one rank that were measured beside it."""

    run: Measurement
    baseline: list[Measurement]
    own: list[Measurement] | None  # of the same variant


def summarize(runs: Sequence[Measurement]) -> list[Series]:
    """Sort runs into series. A run's baseline is the least median on one rank in its experiment."""
    experiments: dict[object, list[Measurement]] = defaultdict(list)
    for run in runs:
        experiments[run.experiment, run.workload, run.scaling, _first_processor(run)].append(run)
    groups: dict[Conditions, dict[int, list[Compared]]] = defaultdict(lambda: defaultdict(list))
    for experiment in experiments.values():
        for conditions, compared in _compare(experiment):
            groups[conditions][compared.run.ranks].append(compared)

    summary = []
    for conditions, by_ranks in groups.items():
        points = [_point(same) for _, same in sorted(by_ranks.items())]
        name = title = _name(conditions, groups)
        if not _is_classic(conditions) and any(map(_is_classic, groups)):
            variant = f"{SPECULATIVE}, {conditions.variant}".removesuffix(", ")
            title = _name(conditions._replace(variant=variant), groups)
        summary.append(Series(name, title, conditions, points))
    return summary


def _compare(experiment: list[Measurement]) -> Iterator[tuple[Conditions, Compared]]:
    """Each run under its series. Runs on one rank begin every series of their variant."""
    alone: dict[str, list[Measurement]] = defaultdict(list)
    parallel: list[Measurement] = []
    for run in experiment:
        (alone[run.variant] if run.ranks == 1 and not run.simulated else parallel).append(run)
    if not alone:
        raise InputError(
            f"there is no run of {run.workload} on one rank of "
            f"{_first_processor(run) or UNRECORDED} in the same experiment to compare with"
        )
    baseline = min(alone.values(), key=_seconds)
    series: dict[Conditions, list[Measurement]] = defaultdict(list)
    for run in parallel:
        series[_conditions(run, baseline)].append(run)
    for variant in [name for name in alone if all(run.variant != name for run in parallel)]:
        series[_conditions(alone[variant][0], baseline)] = []
    for conditions, members in series.items():
        own = alone.get(conditions.variant)
        yield from ((conditions, Compared(run, baseline, own)) for run in [*(own or ()), *members])


def provenance(runs: Sequence[Measurement]) -> str:
    """Where and when the runs were made, for a caption."""
    processors = dict.fromkeys(run.processor or UNRECORDED for run in runs)
    libraries = dict.fromkeys(f"MPI: {run.mpi}" for run in runs if run.mpi)
    days = sorted({run.date[:10] for run in runs if re.match(r"\d{4}-\d\d-\d\d", run.date)})
    span = " to ".join(dict.fromkeys(days[:1] + days[-1:]))
    lead = "Real runs measured on" if any(r.simulated for r in runs) else "Measured on"
    return f"{lead} " + "; ".join(filter(None, [*processors, *libraries, span]))


def _conditions(run: Measurement, baseline: list[Measurement]) -> Conditions:
    return Conditions(
        run.workload,
        run.scaling,
        run.variant,
        run.simulated,
        run.tables > 1,
        run.processor,
        run.mpi,
        baseline[0].variant,
    )


def _first_processor(run: Measurement) -> str:
    """A run on several kinds of processor takes the baseline of its rank 0."""
    return run.processor.partition(PROCESSOR_SEPARATOR)[0]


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
        f"against {ours.baseline or SPECULATIVE}"
        * any(o.workload == ours.workload and o.baseline != ours.baseline for o in everyone),
        "simulated" * ours.simulated,
    ]
    return ", ".join(filter(None, notes))


def _time(run: Measurement) -> float:
    return max(run.seconds, INSTANT)


def _seconds(runs: list[Measurement]) -> float:
    return median(map(_time, runs))


def _point(compared: list[Compared]) -> Point:
    runs = [each.run for each in compared]
    work = runs[0].ranks if runs[0].scaling == WEAK else 1
    # Each run is divided by its own baseline before any median is taken.
    times = [_time(run) / _seconds(baseline) for run, baseline, _ in compared]
    own_times = [_time(run) / _seconds(own) for run, _, own in compared if own]
    extra_nodes = [
        run.nodes / (work * nodes) - 1 if (nodes := median(r.nodes for r in baseline)) else 0
        for run, baseline, _ in compared
    ]
    leader_loads = [run.leader_seconds / run.leaders / _time(run) for run in runs if run.leaders]
    return Point(
        ranks=runs[0].ranks,
        runs=len(runs),
        oversubscribed=any(run.oversubscribed for run in runs),
        seconds=_seconds(runs),
        lowest_seconds=min(map(_time, runs)),
        highest_seconds=max(map(_time, runs)),
        speedup=work / median(times),
        lowest_speedup=work / max(times),
        highest_speedup=work / min(times),
        own_speedup=work / median(own_times) if own_times else None,
        extra_nodes=median(extra_nodes),
        busy=median(min(run.busy_seconds / run.workers / _time(run), 1) for run in runs),
        balance=median(
            min(max(run.busy_seconds, INSTANT) / run.workers / max(run.busiest_seconds, INSTANT), 1)
            for run in runs
        ),
        master_load=median(run.master_seconds / _time(run) for run in runs),
        leader_load=median(leader_loads) if leader_loads else None,
    )

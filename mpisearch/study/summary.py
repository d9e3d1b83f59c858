"""Speedup and its companions, from a list of runs."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median
from typing import TypeAlias

from mpisearch.errors import InputError
from mpisearch.schedule.classic import ALGORITHMS, SPECULATIVE
from mpisearch.study.measurements import PROCESSOR_SEPARATOR, SHARES, WEAK, Measurement

INSTANT = 1e-7  # stands in for a time of 0
UNRECORDED = "an unrecorded processor"
# Runs are on one curve only if they agree in all of these.
_conditions = operator.attrgetter(
    "workload", "scaling", "variant", "simulated", "network", "processor", "mpi"
)


class Experiment:
    """The runs of one `scale` command. Its baseline is the variant that is fastest on one rank."""

    def __init__(self, runs: Sequence[Measurement]) -> None:
        self._runs = runs
        self._alone: dict[str, list[Measurement]] = {}  # the real runs on one rank, by variant
        # A simulation charges processor time, so beside one they are timed by that clock too.
        simulates = any(run.simulated for run in runs)
        for run in runs:
            if run.ranks == 1 and not run.simulated:
                timed = run.in_processor_time() if simulates else run
                self._alone.setdefault(run.variant, []).append(timed)
        if not self._alone:
            raise InputError(
                f"there is no run of {run.workload} on one rank of "
                f"{_first_processor(run) or UNRECORDED} in the same experiment to compare with"
            )
        self.seconds = {name: median(map(_time, same)) for name, same in self._alone.items()}
        self.baseline = min(self.seconds, key=self.seconds.__getitem__)
        self._nodes = median(run.nodes for run in self._alone[self.baseline])

    def useful_nodes(self, run: Measurement) -> float:
        """What the baseline would take for this run's work."""
        return self._nodes * run.work

    def curves(self) -> Iterator[tuple[list[Measurement], bool]]:
        """The runs of each curve, and whether it has several tables at some number of ranks.

        A variant's runs on one rank begin all its curves.
        """
        for variant in dict.fromkeys(run.variant for run in self._runs):
            alone = self._alone.get(variant, [])
            own = [run for run in self._runs if run.variant == variant]
            parallel = [run for run in own if run.ranks > 1 or run.simulated]
            # A sweep that begins on one host and goes on to several is one curve.
            fewest = min((run.ranks for run in parallel if run.tables > 1), default=0)
            outgrows = all(run.ranks < fewest for run in parallel if run.tables == 1)
            curves: dict[tuple[object, bool], list[Measurement]] = defaultdict(alone.copy)
            for run in parallel:
                curves[_conditions(run), run.tables > 1 or outgrows].append(run)
            yield from ((runs, several_tables) for (_, several_tables), runs in curves.items())
            if not parallel:
                yield alone, False


Measured: TypeAlias = list[tuple[Measurement, Experiment]]  # runs, each with its experiment


class Point:
    """The runs of one series on one number of ranks. Its figures are medians, named as in JSON."""

    def __init__(self, measured: Measured) -> None:
        runs = [run.with_useful(its.useful_nodes(run)) for run, its in measured]
        seconds, work = sorted(map(_time, runs)), runs[0].work
        self.ranks, self.runs, self.simulated = runs[0].ranks, len(runs), runs[0].simulated
        self.oversubscribed = any(run.oversubscribed for run in runs)
        self.busy_machine_runs = sum(run.machine_was_busy for run in runs)
        self.seconds = median(seconds)
        self.lowest_seconds, self.highest_seconds = seconds[0], seconds[-1]

        # Each run is divided by its own experiment's baseline before any median is taken.
        times = [_time(run) / its.seconds[its.baseline] for run, its in measured]
        own = [_time(r) / its.seconds[r.variant] for r, its in measured if r.variant in its.seconds]
        self.speedup = work / median(times)
        self.lowest_speedup, self.highest_speedup = work / max(times), work / min(times)
        self.own_speedup = work / median(own) if own else None
        self.efficiency = self.speedup / self.ranks
        self.extra_nodes = median(
            run.nodes / nodes - 1 if (nodes := its.useful_nodes(run)) else 0
            for run, its in measured
        )

        self.nodes = round(median(run.nodes for run in runs))
        self.jobs = round(median(run.jobs for run in runs))
        self.busy = median(min(run.busy_seconds / run.workers / _time(run), 1) for run in runs)
        self.balance = median(map(_balance, runs))
        self.master_load = median(run.master_seconds / _time(run) for run in runs)
        loads = [run.leader_seconds / run.leaders / _time(run) for run in runs if run.leaders]
        self.leader_load = median(loads) if loads else None

        # Older files lack the rest.
        self.time_shares = self.miss = self.node_seconds = self.messages = self.message_bytes = None
        if metered := sorted((run for run in runs if run.shares), key=_time):
            # The shares are of the median run, or of the middle two, so that they add up.
            middle = metered[(len(metered) - 1) // 2 : len(metered) // 2 + 1]
            self.time_shares = {name: fmean(run.shares[name] for run in middle) for name in SHARES}
            self.miss = fmean(run.miss for run in middle)
            self.node_seconds = median(run.node_seconds for run in metered)
            self.messages = round(median(run.messages for run in metered))
            self.message_bytes = round(median(run.message_bytes for run in metered))


class Series:
    """One curve, which may draw on several experiments."""

    def __init__(
        self, example: Measurement, baseline: str, points: list[Point], notes: str, algorithm: str
    ) -> None:
        """`algorithm` names the default one, if others stand beside it."""
        self.example, self.baseline, self.points = example, baseline, points
        weak = "weak scaling" * (example.scaling == WEAK)
        self.name = _joined(example.workload, example.variant, weak, notes)  # for JSON
        self.title = _joined(example.workload, algorithm, example.variant, weak, notes)
        self.label = _joined(algorithm, example.variant, notes)  # among series of one workload


def summarize(runs: Sequence[Measurement]) -> list[Series]:
    """Sort runs into series, in the order in which their variants first appear."""
    commands: dict[object, list[Measurement]] = defaultdict(list)
    for run in runs:
        commands[run.experiment, run.workload, run.scaling, _first_processor(run)].append(run)
    curves: dict[tuple[object, str, bool], Measured] = defaultdict(list)
    for experiment in map(Experiment, commands.values()):
        for members, several_tables in experiment.curves():
            key = _conditions(members[-1]), experiment.baseline, several_tables
            curves[key] += ((run, experiment) for run in members)

    examples = [measured[-1] for measured in curves.values()]
    names_algorithms = any(_names_algorithm(run) for run, _ in examples)
    summary = []
    for (_, baseline, several_tables), measured in curves.items():
        example, counts = measured[-1][0], sorted({run.ranks for run, _ in measured})
        points = [Point([each for each in measured if each[0].ranks == n]) for n in counts]
        notes = _notes(example, baseline, several_tables, examples)
        algorithm = SPECULATIVE * (names_algorithms and not _names_algorithm(example))
        summary.append(Series(example, baseline, points, notes, algorithm))
    return summary


def _notes(ours: Measurement, baseline: str, several_tables: bool, everyone: Measured) -> str:
    """What tells a series from the others, beyond its workload and variant."""
    mixed = PROCESSOR_SEPARATOR in ours.processor
    return _joined(
        ours.network,
        "several tables" * (several_tables and not ours.network),
        f"on {ours.processor or UNRECORDED}"
        * (mixed or any(run.processor != ours.processor for run, _ in everyone)),
        ours.mpi * any(run.mpi not in ("", ours.mpi) for run, _ in everyone),
        f"against {baseline or SPECULATIVE}"
        * any(run.workload == ours.workload and its.baseline != baseline for run, its in everyone),
        "simulated" * ours.simulated,
    )


def provenance(runs: Sequence[Measurement]) -> str:
    """Where and when the runs were made, for a caption."""
    processors = dict.fromkeys(run.processor or UNRECORDED for run in runs)
    libraries = dict.fromkeys(f"MPI: {run.mpi}" for run in runs if run.mpi)
    days = sorted({run.date[:10] for run in runs if re.match(r"\d{4}-\d\d-\d\d", run.date)})
    span = " to ".join(dict.fromkeys(days[:1] + days[-1:]))
    lead = "Real runs measured on" if any(r.simulated for r in runs) else "Measured on"
    return f"{lead} " + "; ".join(filter(None, [*processors, *libraries, span]))


def _joined(*notes: str) -> str:
    return ", ".join(filter(None, notes))


def _first_processor(run: Measurement) -> str:
    """A run on several kinds of processor takes the baseline of its rank 0."""
    return run.processor.partition(PROCESSOR_SEPARATOR)[0]


def _names_algorithm(run: Measurement) -> bool:
    """Whether its variant begins with a classic algorithm or a user's `file.py:Class`."""
    first = run.variant.partition(",")[0]
    return first in ALGORITHMS or ":" in first


def _time(run: Measurement) -> float:
    return max(run.seconds, INSTANT)


def _balance(run: Measurement) -> float:
    """The mean worker's busy time, over the busiest's."""
    return min(max(run.busy_seconds, INSTANT) / run.workers / max(run.busiest_seconds, INSTANT), 1)

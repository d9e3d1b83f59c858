"""`scale`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mpisearch.cli import options
from mpisearch.cli.terminal import note
from mpisearch.cluster import world
from mpisearch.errors import ClusterError, InputError
from mpisearch.experiments.plots import check_can_plot, plot_speedup
from mpisearch.experiments.summary import Point, Series, summarize
from mpisearch.experiments.workload import Workload
from mpisearch.formats import measurements
from mpisearch.formats.measurements import Measurement
from mpisearch.sizes import parse_size

if TYPE_CHECKING:
    from mpisearch.experiments.trial import Trial

MAX_SIMULATED = 1024


def _counts(text: str) -> list[int]:
    return sorted({options.positive(part.strip()) for part in text.split(",")})


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "scale",
        run,
        "time one workload on several numbers of ranks",
        "mpisearch scale --ranks 1,2,4 --repeats 5 --plot speedup.png",
        "mpisearch scale --ranks 1,2,4 --lines-per-rank 2000",
        "mpisearch scale --simulate --ranks 4,16,64",
    )
    options.add_position(parser)
    add, positive = parser.add_argument, options.positive
    add(
        "--ranks",
        type=_counts,
        default=[2],
        dest="counts",
        metavar="P,...",
        help="1 is always run (default: 1,2)",
    )
    add("--repeats", type=positive, default=3, metavar="N", help="of each real run (default: 3)")
    add("--weak", action="store_true", help="solve for the outcome only (not weak scaling)")
    add("--batch", metavar="FILE", help="answer these positions instead of one")
    add(
        "--lines-per-rank",
        type=positive,
        metavar="N",
        help="weak scaling: N positions a rank, from --batch or random",
    )
    add(
        "--output",
        type=Path,
        default="scale.csv",
        metavar="FILE",
        help="add the runs to this CSV (default: scale.csv)",
    )
    add("--plot", type=Path, metavar="FILE", help="draw the speedup in a .png, .svg or .pdf")
    add("--simulate", action="store_true", help=f"up to {MAX_SIMULATED} workers on a virtual clock")
    add("--workers-per-host", type=positive, metavar="N", help="for --simulate (default: one host)")
    options.add_output_options(parser)
    options.add_game_options(parser)
    options.add_table_options(parser)


def run(arguments: argparse.Namespace) -> int:
    trial = _checked_trial(arguments)
    measurements.start_file(arguments.output)
    runs: list[Measurement] = []
    for latest in _simulate(trial, arguments) if arguments.simulate else _repeat(trial, arguments):
        measurements.append(arguments.output, latest)
        runs.append(latest)
        if not arguments.quiet:
            kind = "simulated" if latest.simulated else "real"
            note(f"{latest.ranks} {kind}: {latest.seconds:.3f} s, {latest.nodes:,} nodes")
        if latest.scaling == "strong" and latest.score != runs[0].score:
            raise ClusterError(
                f"the runs disagree on the score: {runs[0].score} and {latest.score}"
            )
    summary = summarize(runs)
    _print_json(summary) if arguments.json else _print_tables(summary)
    if arguments.plot:
        plot_speedup(summary, arguments.plot)
    return 0


def _checked_trial(arguments: argparse.Namespace) -> Trial:
    from mpisearch.experiments.trial import Trial

    workload = Workload(
        options.board_from(arguments),
        moves=arguments.position,
        file=arguments.batch and str(Path(arguments.batch).absolute()),
        lines_per_rank=arguments.lines_per_rank,
        zero_based=arguments.zero_based,
        weak=arguments.weak,
    )
    for mistaken, message in (
        (world.launcher_rank() is not None, "scale starts its own ranks; run it without mpiexec"),
        (workload.is_batch and workload.moves, "give a position or a batch, not both"),
        (workload.is_batch and arguments.simulate, "--simulate takes a position, not a batch"),
        (
            arguments.workers_per_host and not arguments.simulate,
            "--workers-per-host needs --simulate",
        ),
        (
            arguments.simulate and arguments.counts[-1] > MAX_SIMULATED,
            f"--simulate takes up to {MAX_SIMULATED} workers",
        ),
        (options.position_from(arguments).is_over, "the game is over, so there is nothing to time"),
    ):
        if mistaken:
            raise InputError(message)
    if workload.file:
        workload.lines(arguments.counts[-1])
    if arguments.plot:
        check_can_plot(arguments.plot)
    memory = parse_size(arguments.memory) if arguments.memory else None
    return Trial(workload, memory, arguments.dedicated_master, not arguments.no_sharing)


def _repeat(trial: Trial, arguments: argparse.Namespace) -> Iterator[Measurement]:
    # Rank counts take turns, so that a slow spell of the machine falls on all of them.
    for _ in range(arguments.repeats):
        for ranks in sorted({1, *arguments.counts}):
            yield trial.launch(ranks, arguments.hostfile)


def _simulate(trial: Trial, arguments: argparse.Namespace) -> Iterator[Measurement]:
    from mpisearch.experiments.trial import calibrate

    sequential = []
    for _ in range(arguments.repeats):
        sequential.append(trial.launch(1, arguments.hostfile))
        yield sequential[-1]
    costs = calibrate(min(sequential, key=lambda run: run.seconds), arguments.hostfile)
    if not arguments.quiet:
        note(
            f"measured: {costs.node * 1e9:.0f} ns a node, {costs.master * 1e6:.0f} us of the "
            f"master a job, {costs.latency * 1e6:.0f} us a message"
        )
    for workers in arguments.counts:
        if workers > 1:
            yield trial.simulate(workers, arguments.workers_per_host, costs)


def _print_json(summary: Mapping[Series, Sequence[Point]]) -> None:
    def described(series: Series, point: Point) -> dict[str, object]:
        simulated = series.simulated and point.ranks > 1
        return point._asdict() | {"efficiency": point.efficiency, "simulated": simulated}

    listed = [
        {"name": str(series), "points": [described(series, point) for point in points]}
        for series, points in summary.items()
    ]
    print(json.dumps({"series": listed}))


def _print_tables(summary: Mapping[Series, Sequence[Point]]) -> None:
    from mpisearch.cli.render import console, table

    headings = [
        "ranks",
        "seconds",
        "speedup",
        "range",
        "efficiency",
        "extra nodes",
        "busy",
        "master",
    ]
    for series, points in summary.items():
        rows = [
            (
                f"{point.ranks}{'*' * point.oversubscribed}",
                f"{point.seconds:.3f}",
                f"{point.speedup:.2f}",
                f"{point.lowest_speedup:.2f}-{point.highest_speedup:.2f}",
                f"{point.efficiency:.0%}",
                f"{point.extra_nodes:+.0%}",
                f"{point.busy:.0%}",
                f"{point.master_load:.0%}",
            )
            for point in points
        ]
        console().print(str(series), table(headings, rows))
        if any(point.oversubscribed for point in points):
            console().print("* more ranks than cores: the time says nothing about scaling")

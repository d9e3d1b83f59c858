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
from mpisearch.cluster.protocol import MESSAGES
from mpisearch.errors import ClusterError, InputError
from mpisearch.experiments.plots import check_can_plot, plot_speedup
from mpisearch.experiments.summary import Point, Series, summarize
from mpisearch.experiments.workload import Workload
from mpisearch.formats import measurements
from mpisearch.formats.measurements import Measurement
from mpisearch.games.grids import is_grid
from mpisearch.runs.settings import Settings
from mpisearch.schedule.queries.classic import SEQUENTIAL, SPECULATIVE
from mpisearch.sizes import parse_size

if TYPE_CHECKING:
    from mpisearch.experiments.trial import Trial

MAX_SIMULATED = 1024


def _counts(text: str) -> list[int]:
    return sorted({options.positive(part.strip()) for part in text.split(",")})


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip() for part in text.split(",")))


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "scale",
        run,
        "time one workload on several numbers of ranks",
        "mpisearch scale --ranks 1,2,4 --repeats 5 --plot speedup.png",
        "mpisearch scale --ranks 1,2,4 --lines-per-rank 2000",
        "mpisearch scale --board 5x4 --algorithm alphabeta,split --transport messages,mailboxes",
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
    add("--depth", type=positive, metavar="D", help="time `best` to this depth, not a solve")
    for flag, default in ("--algorithm", SPECULATIVE), ("--transport", MESSAGES):
        add(flag, type=_names, default=[default], metavar="NAME,...", help=f"default: {default}")
    options.add_split_depth(add)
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
    options.add_game_options(parser, other_games=False)
    options.add_table_options(parser)


def run(arguments: argparse.Namespace) -> int:
    trials = _checked_trials(arguments)
    measurements.start_file(arguments.output)
    runs: list[Measurement] = []
    for latest in (_simulate if arguments.simulate else _repeat)(trials, arguments):
        measurements.append(arguments.output, latest)
        runs.append(latest)
        if not arguments.quiet:
            kind = "simulated" if latest.simulated else "real"
            kind = ", ".join(filter(None, [kind, latest.variant]))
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


def _checked_trials(arguments: argparse.Namespace) -> list[Trial]:
    from mpisearch.experiments.trial import Trial

    workload = Workload(
        options.board_from(arguments),
        moves=arguments.position,
        file=arguments.batch and str(Path(arguments.batch).absolute()),
        lines_per_rank=arguments.lines_per_rank,
        zero_based=arguments.zero_based,
        weak=arguments.weak,
        depth=arguments.depth,
    )
    for mistaken, message in (
        (world.launcher_rank() is not None, "scale starts its own ranks; run it without mpiexec"),
        (workload.is_batch and workload.moves, "give a position or a batch, not both"),
        (workload.is_batch and workload.depth, "--depth takes a position, not a batch"),
        (workload.is_batch and arguments.algorithm != [SPECULATIVE], "a batch has one algorithm"),
        (is_grid(workload.moves), "scale takes its position as moves"),
        (arguments.simulate and arguments.transport != [MESSAGES], "only messages are simulated"),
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
    trials = []
    for algorithm in arguments.algorithm:
        for transport in [MESSAGES] if algorithm in SEQUENTIAL else arguments.transport:
            settings = Settings(
                memory=memory,
                dedicated_master=arguments.dedicated_master,
                share_bounds=not arguments.no_sharing,
                algorithm=algorithm,
                split_depth=arguments.split_depth,
                transport=transport,
            )
            trials.append(Trial(workload, settings))
    return trials


def _parallel_counts(trial: Trial, arguments: argparse.Namespace) -> list[int]:
    return [] if trial.settings.algorithm in SEQUENTIAL else [n for n in arguments.counts if n > 1]


def _repeat(trials: list[Trial], arguments: argparse.Namespace) -> Iterator[Measurement]:
    # All take turns, so that a slow spell of the machine falls on each of them.
    for _ in range(arguments.repeats):
        for trial in trials:
            for ranks in 1, *_parallel_counts(trial, arguments):
                yield trial.launch(ranks, arguments.hostfile)


def _simulate(trials: list[Trial], arguments: argparse.Namespace) -> Iterator[Measurement]:
    from mpisearch.experiments.trial import calibrate

    machine = calibrate(arguments.hostfile)
    for trial in trials:
        sequential = []
        for _ in range(arguments.repeats):
            sequential.append(trial.launch(1, arguments.hostfile))
            yield sequential[-1]
        node = min(run.busy_seconds / max(run.nodes, 1) for run in sequential)
        costs = machine._replace(node=node)
        if not arguments.quiet:
            note(
                f"measured: {costs.node * 1e9:.0f} ns a node, {costs.master * 1e6:.0f} us of the "
                f"master a job, {costs.latency * 1e6:.0f} us a message"
            )
        for workers in _parallel_counts(trial, arguments):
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
        "balance",
        "master",
    ]
    for series, points in summary.items():
        rows = [
            (
                f"{point.ranks}{'*' * point.oversubscribed}",
                f"{point.seconds:.4g}",
                f"{point.speedup:.3g}",
                f"{point.lowest_speedup:.3g}-{point.highest_speedup:.3g}",
                f"{point.efficiency:.0%}",
                f"{point.extra_nodes:+.0%}",
                f"{point.busy:.0%}",
                f"{point.balance:.0%}",
                f"{point.master_load:.0%}",
            )
            for point in points
        ]
        console().print(str(series), table(headings, rows))
        if any(point.oversubscribed for point in points):
            console().print("* more ranks than cores: the time says nothing about scaling")

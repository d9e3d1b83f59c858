"""`scale`."""

from __future__ import annotations

import argparse
import dataclasses
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mpisearch.analysis.settings import USED_BY, Settings
from mpisearch.cli import options, scaling
from mpisearch.cli.terminal import note
from mpisearch.cluster.protocol import MESSAGES
from mpisearch.cluster.start import membership
from mpisearch.errors import ClusterError, InputError
from mpisearch.games.board import Board
from mpisearch.games.catalog import CONNECT_NAMES
from mpisearch.games.notation import write_moves
from mpisearch.positions.position import STANDARD_BOARD
from mpisearch.schedule.classic import SEQUENTIAL, SPECULATIVE
from mpisearch.study import measurements
from mpisearch.study.measurements import STRONG, Measurement, start_file
from mpisearch.study.plots import check_can_plot, plot_scaling
from mpisearch.study.workload import Workload

if TYPE_CHECKING:
    from mpisearch.study.trial import Trial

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
        "mpisearch scale --game nim.py:Nim --algorithm alphabeta,jamboree,speculative",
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
    add("--split-depth", type=positive, metavar="N", help=options.SPLIT_DEPTH_HELP)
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
    add("--plot", type=Path, metavar="FILE", help="draw the runs in a .png, .svg or .pdf")
    scaling.add_show_option(parser)
    add("--simulate", action="store_true", help=f"up to {MAX_SIMULATED} workers on a virtual clock")
    add("--workers-per-host", type=positive, metavar="N", help="for --simulate (default: one host)")
    options.add_guide_option(parser)
    options.add_output_options(parser)
    options.add_game_options(parser)
    options.add_table_options(parser)


def run(arguments: argparse.Namespace) -> int:
    trials, metrics = _checked_trials(arguments), scaling.metrics_from(arguments)
    start_file(arguments.output)
    runs: list[Measurement] = []
    experiment = measurements.new_experiment()
    for latest in (_simulate if arguments.simulate else _repeat)(trials, arguments):
        if latest.simulated:  # its costs were measured where the real runs were made
            latest = dataclasses.replace(latest, processor=runs[-1].processor, mpi=runs[-1].mpi)
        latest = dataclasses.replace(latest, date=measurements.date_now(), experiment=experiment)
        measurements.append(arguments.output, latest)
        runs.append(latest)
        if not arguments.quiet:
            kind = "simulated" if latest.simulated else "real"
            kind = ", ".join(filter(None, [kind, latest.variant]))
            note(f"{latest.ranks} {kind}: {latest.seconds:.3f} s, {latest.nodes:,} nodes")
        if latest.scaling == STRONG and latest.score != runs[0].score:
            raise ClusterError(
                f"the runs disagree on the score: {runs[0].score} and {latest.score}"
            )
    scaling.print_json(runs) if arguments.json else scaling.print_tables(runs)
    if arguments.plot:
        plot_scaling(runs, arguments.plot, metrics)
    return 0


def _board_and_moves(arguments: argparse.Namespace) -> tuple[Board, str]:
    """Bare moves stay as they were typed, since they name the workload in earlier results."""
    game, text = options.game_from(arguments), arguments.position
    if game.history is None:
        raise InputError("scale takes its position as moves")
    if not re.fullmatch(r"[0-9,\s]*|[a-z,\s]*|-", text, re.IGNORECASE) or os.path.exists(text):
        text = write_moves(game.history, game.start.board.width, zero_based=arguments.zero_based)
    return game.start.board, text


def _checked_trials(arguments: argparse.Namespace) -> list[Trial]:
    from mpisearch.study.trial import Trial

    is_connect = arguments.game in CONNECT_NAMES
    board, moves = (
        _board_and_moves(arguments) if is_connect else (STANDARD_BOARD, arguments.position)
    )
    workload = Workload(
        board,
        game=None if is_connect else arguments.game,
        sides=None if is_connect else arguments.board,
        moves=moves,
        file=arguments.batch and str(Path(arguments.batch).absolute()),
        lines_per_rank=arguments.lines_per_rank,
        zero_based=arguments.zero_based,
        weak=arguments.weak,
        depth=arguments.depth,
    )
    for mistaken, message in (
        (
            membership.launcher_rank() is not None,
            "scale starts its own ranks; run it without mpiexec",
        ),
        (workload.is_batch and workload.moves, "give a position or a batch, not both"),
        (workload.is_batch and workload.depth, "--depth takes a position, not a batch"),
        (workload.is_batch and arguments.algorithm != [SPECULATIVE], "a batch has one algorithm"),
        (workload.is_batch and not is_connect, "a batch is for --game connect only"),
        (workload.depth and workload.weak, "--weak is for a solve, and does nothing with --depth"),
        (
            arguments.transport != [MESSAGES] and set(arguments.algorithm) <= set(SEQUENTIAL),
            "--transport does nothing for a sequential algorithm, which is timed on one rank",
        ),
        (arguments.show and not arguments.plot, "--show needs --plot"),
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
    outputs = {"output": arguments.output, "plot": arguments.plot}
    options.check_files(arguments, outputs, {"batch": workload.file}, in_place=outputs)
    return [
        Trial(workload, _settings(arguments, algorithm, transport))
        for algorithm in arguments.algorithm
        for transport in ([MESSAGES] if algorithm in SEQUENTIAL else arguments.transport)
    ]


def _settings(arguments: argparse.Namespace, algorithm: str, transport: str) -> Settings:
    """An option goes only to the algorithms that use it. If none does, `Settings` refuses it."""
    given = options.settings_from(arguments)
    given |= {"algorithm": algorithm, "transport": transport}
    for name, (_, users) in USED_BY.items():
        if algorithm not in users and not set(users).isdisjoint(arguments.algorithm):
            given.pop(name, None)
    return Settings(**given)


def _parallel_counts(trial: Trial, arguments: argparse.Namespace) -> list[int]:
    return [] if trial.settings.algorithm in SEQUENTIAL else [n for n in arguments.counts if n > 1]


def _repeat(trials: list[Trial], arguments: argparse.Namespace) -> Iterator[Measurement]:
    # All take turns, so that a slow spell of the machine falls on each of them.
    for _ in range(arguments.repeats):
        for trial in trials:
            for ranks in 1, *_parallel_counts(trial, arguments):
                yield trial.launch(ranks, arguments.hostfile)


def _simulate(trials: list[Trial], arguments: argparse.Namespace) -> Iterator[Measurement]:
    from mpisearch.study.trial import calibrate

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
                f"measured: {costs.node * 1e9:.0f} ns a node, {costs.job * 1e6:.0f} us a job, "
                f"{costs.message * 1e6:.0f} us to send a message, and {costs.latency * 1e6:.0f} us "
                "for it to arrive"
            )
        for workers in _parallel_counts(trial, arguments):
            yield trial.simulate(workers, arguments.workers_per_host, costs)

"""`estimate`."""

from __future__ import annotations

import argparse
import dataclasses
import json

from mpisearch.cli import options
from mpisearch.cli.terminal import StatusLine
from mpisearch.formats.prose import describe_seconds, rough_count, rough_time
from mpisearch.results import Estimate
from mpisearch.sizes import format_size
from mpisearch.solver import ESTIMATE_SECONDS


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "estimate",
        run,
        "predict the nodes, time and memory of a solve, from a short sample",
        "mpisearch estimate --board 9x5",
        "mpisearch estimate --board 10x7 --weak --ranks 8",
    )
    options.add_position(parser)
    parser.add_argument("--weak", action="store_true", help="of a solve for win, draw or loss")
    parser.add_argument(
        "--time",
        type=options.seconds,
        default=ESTIMATE_SECONDS,
        metavar="SECONDS",
        help=f"sample for at most so long (default: {ESTIMATE_SECONDS:g})",
    )
    options.add_output_options(parser)
    options.add_game_options(parser, other_games=False)
    options.add_cluster_options(parser, algorithms=False)


def run(arguments: argparse.Namespace) -> int:
    position = options.position_from(arguments)
    with options.solver_from(arguments) as solver, StatusLine(quiet=arguments.quiet) as status:

        def show_status() -> bool:
            status.show(f"sampling, for at most {arguments.time:g} s")
            return False

        estimate = solver.estimate(
            position, weak=arguments.weak, time=arguments.time, stop=show_status
        )
    print(json.dumps(dataclasses.asdict(estimate)) if arguments.json else describe(estimate))
    return 0


def describe(estimate: Estimate) -> str:
    if estimate.nodes_low == estimate.nodes_high:
        cost = f"{estimate.nodes:,} nodes and {describe_seconds(estimate.core_seconds)}"
        return f"The sample finished the solve, in {cost}. The default --memory is enough."
    nodes = [rough_count(n) for n in (estimate.nodes, estimate.nodes_low, estimate.nodes_high)]
    seconds = estimate.core_seconds, estimate.core_seconds_low, estimate.core_seconds_high
    lines = [
        "nodes      about {}, likely from {} to {}".format(*nodes),
        "core time  about {}, likely from {} to {}".format(*(rough_time(s, 2) for s in seconds)),
        f"memory     --memory {format_size(estimate.memory)}, or as near to it as a host allows",
        "",
        f"From a sample of {describe_seconds(estimate.sample_seconds)}, for one core like this. "
        "Many ranks take more nodes.",
    ]
    if estimate.extrapolated:
        times = rough_count(estimate.nodes / estimate.sample_nodes)
        lines.append(
            f"This is an extrapolation: the solve is about {times} times the sample, which is "
            "beyond what the model was checked on. The true cost may well lie outside the range."
        )
    return "\n".join(lines)

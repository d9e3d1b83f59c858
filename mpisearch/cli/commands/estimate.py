"""Predict the nodes, time and memory of a solve, from a short sample.

mpisearch estimate --board 9x5
mpisearch estimate --board 10x7 --weak --workers 512
"""

import dataclasses
import json
from collections.abc import Callable

from mpisearch.cli.options import Arguments, Parser
from mpisearch.formats.prose import describe_seconds, rough_count, rough_hours, rough_time
from mpisearch.results import Estimate
from mpisearch.sizes import format_size
from mpisearch.solver import ESTIMATE_SECONDS


def add_options(parser: Parser) -> None:
    parser.add_position()
    parser.add_flag("--weak", "of a solve for win, draw or loss")
    parser.add_count("--workers", "P", "of a solve on so many cores like this one", default=1)
    parser.add_seconds("--time", "sample for at most so long", ESTIMATE_SECONDS)
    parser.add_shared_options("board", "ranks")


def run(arguments: Arguments) -> int:
    position = arguments.position
    with arguments.solver() as solver, arguments.status_line() as status:

        def show_status() -> bool:
            status.show(f"sampling, for at most {arguments.time:g} s")
            return False

        options = arguments.named("weak", "workers", "time")
        estimate = solver.estimate(position, stop=show_status, **options)
    print(json.dumps(dataclasses.asdict(estimate)) if arguments.json else describe(estimate))
    return 0


def describe(estimate: Estimate) -> str:
    workers = estimate.workers
    if estimate.nodes_low == estimate.nodes_high:
        cost = f"{estimate.nodes:,} nodes and {describe_seconds(estimate.wall_seconds)}"
        return f"The sample finished the solve, in {cost}. One core and the default --memory do."

    def likely(write: Callable[[float], str], name: str) -> str:
        figures = (write(getattr(estimate, name + end)) for end in ("", "_low", "_high"))
        return "about {}, likely from {} to {}".format(*figures)

    proof = estimate.proof_wall_seconds
    lines = [
        f"nodes      {likely(rough_count, 'nodes')}",
        f"wall time  {likely(rough_time, 'wall_seconds')}",
        f"core time  {likely(rough_hours, 'core_seconds')}",
        f"a proof    adds about {rough_count(estimate.proof_nodes)} nodes, {rough_time(proof)} of "
        f"wall time and {rough_hours(proof * workers)} of core time",
        f"memory     --memory {format_size(estimate.memory)}, or as near to it as a host allows",
        "",
        f"From a sample of {describe_seconds(estimate.sample_seconds)}, "
        + (
            "for one core like this. For more, pass --workers."
            if workers == 1
            else f"for {workers:,} cores like this. The extra nodes and idle time on so many are "
            "fitted to simulated runs of up to 256 workers."
        ),
    ]
    if estimate.extrapolated:
        times = rough_count(estimate.nodes / estimate.sample_nodes)
        lines.append(
            f"This is an extrapolation: the solve is about {times} times the sample, which is "
            "beyond what the model was checked on. The true cost may well lie outside the range."
        )
    return "\n".join(lines)

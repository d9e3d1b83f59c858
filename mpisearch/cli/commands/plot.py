"""`plot`."""

from __future__ import annotations

import argparse
from pathlib import Path

from mpisearch.cli import options, scaling
from mpisearch.errors import InputError, naming_file
from mpisearch.formats.trace import read_trace
from mpisearch.study.measurements import read_measurements
from mpisearch.study.plots import plot_scaling, plot_timeline


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "plot",
        run,
        "draw a trace as a timeline, or scaling results as curves",
        "mpisearch plot trace.json --output timeline.png",
        "mpisearch plot real.csv simulated.csv --output speedup.svg",
        "mpisearch plot scale.csv --show speedup,efficiency,time --output report.pdf",
    )
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="one trace, or CSV files from `scale`")
    add("--output", type=Path, required=True, metavar="FILE", help="a .png, .svg or .pdf")
    scaling.add_show_option(parser)


def run(arguments: argparse.Namespace) -> int:
    output = {"output": arguments.output}
    options.check_files(arguments, output, {"input": arguments.files}, in_place=output)
    first, *others = arguments.files
    with naming_file("read", first), first.open("rb") as file:
        is_trace = file.read(64).lstrip().startswith(b"{")
    if is_trace and others:
        raise InputError("a timeline shows one trace")
    if is_trace and arguments.show:
        raise InputError("--show is for results from `scale`, not for a trace")
    if is_trace:
        plot_timeline(read_trace(first), arguments.output)
    elif runs := [run for path in arguments.files for run in read_measurements(path)]:
        plot_scaling(runs, arguments.output, scaling.metrics_from(arguments))
    else:
        raise InputError(f"{first} holds no runs")
    return 0

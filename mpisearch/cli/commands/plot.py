"""Draw a trace as a timeline, or draw or print scaling results.

mpisearch plot trace.json --output timeline.png
mpisearch plot real.csv simulated.csv --output speedup.svg
mpisearch plot scale.csv --show speedup,efficiency,time --output report.pdf
mpisearch plot scale.csv
"""

from __future__ import annotations

from pathlib import Path

from mpisearch.cli import scaling
from mpisearch.cli.arguments import Arguments
from mpisearch.cli.options import Parser
from mpisearch.errors import InputError, naming_file
from mpisearch.formats.trace import read_trace
from mpisearch.study.measurements import read_measurements
from mpisearch.study.plots import check_can_plot, draw_scaling, save
from mpisearch.study.timeline import draw_timeline


def add_options(parser: Parser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="one trace, or CSV files from `scale`")
    output = "a .png, .svg or .pdf (default: print the table of the results)"
    add("--output", type=Path, metavar="FILE", help=output)
    scaling.add_show_option(parser)
    parser.add_flag("--json", "print the table as JSON")


def run(arguments: Arguments) -> None:
    output = {"output": arguments.output}
    arguments.check_files(output, {"input": arguments.files}, in_place=output)
    first, *others = arguments.files
    with naming_file("read", first), first.open("rb") as file:
        is_trace = file.read(64).lstrip().startswith(b"{")
    if arguments.output is None and (is_trace or arguments.show):
        raise InputError("give --output a name for the plot, such as plot.png")
    if arguments.output:
        check_can_plot(arguments.output)
    if is_trace:
        if others:
            raise InputError("a timeline shows one trace")
        if arguments.show or arguments.json:
            raise InputError("--show and --json are for results from `scale`, not for a trace")
        save(draw_timeline(read_trace(first)), arguments.output)
        return
    if not (runs := [run for path in arguments.files for run in read_measurements(path)]):
        raise InputError(f"{first} holds no runs")
    if arguments.output:
        save(draw_scaling(runs, scaling.metrics_from(arguments)), arguments.output)
    if arguments.json:
        scaling.print_json(runs)
    elif not arguments.output:
        scaling.print_table(runs)

"""Draw a trace as a timeline, or draw or print scaling results.

mpisearch plot trace.json --output timeline.png
mpisearch plot real.csv simulated.csv --output speedup.svg
mpisearch plot scale.csv --show speedup,efficiency,time --output report.pdf
mpisearch plot scale.csv
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from mpisearch.analysis.settings import check_choice
from mpisearch.cli.options import Arguments, Parser
from mpisearch.errors import InputError, naming_file
from mpisearch.formats.prose import printable
from mpisearch.formats.trace import read_trace
from mpisearch.schedule.classic import SPECULATIVE
from mpisearch.sizes import format_size
from mpisearch.study.measurements import BUSY_SHARE, SHARES, WEAK, Measurement, read_measurements
from mpisearch.study.plots import METRICS, SPEEDUP, check_can_plot, draw_scaling, save
from mpisearch.study.summary import Point, Series, provenance, summarize
from mpisearch.study.timeline import draw_timeline


def add_options(parser: Parser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="one trace, or CSV files from `scale`")
    output = "a .png, .svg or .pdf (default: print the table of the results)"
    add("--output", type=Path, metavar="FILE", help=output)
    add_show_option(parser)
    parser.add_flag("--json", "print the table as JSON")


def run(arguments: Arguments) -> int:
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
        return 0
    if not (runs := [run for path in arguments.files for run in read_measurements(path)]):
        raise InputError(f"{first} holds no runs")
    if arguments.output:
        save(draw_scaling(runs, metrics_from(arguments)), arguments.output)
    if arguments.json:
        print_json(runs)
    elif not arguments.output:
        print_table(runs)
    return 0


def add_show_option(parser: argparse.ArgumentParser) -> None:
    summary = f"the plot's panels: {', '.join(METRICS)} (default: {SPEEDUP})"
    parser.add_argument("--show", metavar="NAME,...", help=summary)


def metrics_from(arguments: Arguments) -> list[str]:
    names = [name.strip().replace("_", "-") for name in (arguments.show or SPEEDUP).split(",")]
    for name in names:
        check_choice("plot of", name, METRICS)
    return list(dict.fromkeys(names))


def print_json(runs: Sequence[Measurement]) -> None:
    listed = [
        {
            "name": series.name,
            "scaling": series.example.scaling,
            "variant": series.example.variant,
            "baseline": series.baseline,
            "processor": series.example.processor,
            "mpi": series.example.mpi,
            "points": [vars(point) for point in series.points],
        }
        for series in summarize(runs)
    ]
    print(json.dumps({"series": listed}))


def print_table(runs: Sequence[Measurement]) -> None:
    """Print one table for each workload and kind of scaling, so one for a `scale` command."""
    from mpisearch.cli.render import print_wide_table

    tables: dict[str, list[Series]] = {}
    for series in summarize(runs):
        kind = ", weak scaling" * (series.example.scaling == WEAK)
        tables.setdefault(series.example.workload + kind, []).append(series)
    for title, table in tables.items():
        rows = [_row(series, point) for series in table for point in series.points]
        if len(table) == 1:
            title, rows = table[0].title, [row | {"variant": ""} for row in rows]
        print(printable(title))
        headings = [name for name in rows[0] if any(row[name] for row in rows)]
        cells = [[row[name] or "-" for name in headings] for row in rows]
        print_wide_table(headings, cells, keys=headings.index("ranks") + 1, left=["variant"])
        print(*map(printable, _notes(table)), sep="\n")
    print(printable(provenance(runs)))


def _notes(table: list[Series]) -> Iterator[str]:
    points = [point for series in table for point in series.points]
    baselines = dict.fromkeys(series.baseline or SPECULATIVE for series in table)
    yield f"The baseline, on one rank: {'; '.join(baselines)}."
    if any(series.example.simulated for series in table):
        yield "A simulated curve starts from the processor time of real runs on one rank."
    if any(point.oversubscribed for point in points):
        yield (
            "* more ranks than cores: the time says nothing about scaling, "
            "and `lost` includes the ranks' waits for each other's cores"
        )
    if busy := sum(point.busy_machine_runs for point in points):
        yield (
            f"! Warning: the machine was busy in {busy} of {sum(p.runs for p in points)} runs. "
            f"Other programs or a CPU limit took over {BUSY_SHARE:.0%} of their time."
        )


def _row(series: Series, point: Point) -> dict[str, str]:
    """The cells, by heading. Those that do not apply are empty."""

    def shown(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    shares, is_weak = point.time_shares or {}, series.example.scaling == WEAK
    low, high = point.lowest_speedup, point.highest_speedup
    has_own = series.baseline != series.example.variant and not is_weak
    weak_range = f"{low / point.ranks:.0%}-{high / point.ranks:.0%}"
    return {
        "variant": series.label or SPECULATIVE,
        "ranks": f"{point.ranks}{'*' * point.oversubscribed}{'!' * bool(point.busy_machine_runs)}",
        "seconds": f"{point.seconds:.4g}",
        "speedup": shown(None if is_weak else point.speedup, ".3g"),
        "range": weak_range if is_weak else f"{low:.3g}-{high:.3g}",
        "own speedup": shown(point.own_speedup if has_own else None, ".3g"),
        "efficiency": f"{point.efficiency:.0%}",
        "nodes": f"{point.nodes:,}",
        "extra nodes": f"{point.extra_nodes:+z,.0%}",
        "balance": f"{point.balance:.0%}",
        **{name: shown(shares.get(name), ".0%") for name in SHARES},
        "miss": shown(point.miss, "+z.0%"),
        "ns a node": shown(point.node_seconds and point.node_seconds * 1e9, ",.0f"),
        "jobs": f"{point.jobs:,}",
        "messages": shown(point.messages, ","),
        "bytes": "" if point.message_bytes is None else format_size(point.message_bytes).split()[0],
        "busy": shown(None if shares else point.busy, ".0%"),
        "master load": f"{point.master_load:.0%}",
        "leader load": shown(point.leader_load, ".0%"),
    }

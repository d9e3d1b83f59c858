"""What `scale` and `plot` show of an experiment."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence

from mpisearch.analysis.settings import check_choice
from mpisearch.formats.prose import printable
from mpisearch.schedule.classic import SPECULATIVE
from mpisearch.study.measurements import WEAK, Measurement
from mpisearch.study.plots import METRICS, SPEEDUP
from mpisearch.study.summary import Point, Series, provenance, summarize


def add_show_option(parser: argparse.ArgumentParser) -> None:
    summary = f"the plot's panels: {', '.join(METRICS)} (default: {SPEEDUP})"
    parser.add_argument("--show", metavar="NAME,...", help=summary)


def metrics_from(arguments: argparse.Namespace) -> list[str]:
    names = [name.strip() for name in (arguments.show or SPEEDUP).split(",")]
    for name in names:
        check_choice("plot of", name, METRICS)
    return list(dict.fromkeys(names))


def print_json(runs: Sequence[Measurement]) -> None:
    def described(series: Series, point: Point) -> dict[str, object]:
        simulated = series.conditions.simulated and point.ranks > 1
        return point._asdict() | {"efficiency": point.efficiency, "simulated": simulated}

    listed = [
        {
            "name": series.name,
            "scaling": series.conditions.scaling,
            "processor": series.conditions.processor,
            "mpi": series.conditions.mpi,
            "points": [described(series, point) for point in series.points],
        }
        for series in summarize(runs)
    ]
    print(json.dumps({"series": listed}))


def print_tables(runs: Sequence[Measurement]) -> None:
    from mpisearch.cli.render import console, table

    for series in summarize(runs):
        rows = [_row(series, point) for point in series.points]
        console().print(printable(series.title))
        console().print(table(list(rows[0]), [list(row.values()) for row in rows]))
        if series.conditions.baseline != series.conditions.variant:
            console().print(
                f"The fastest on one rank is {series.conditions.baseline or SPECULATIVE}."
            )
        if any(point.oversubscribed for point in series.points):
            console().print("* more ranks than cores: the time says nothing about scaling")
    console().print(printable(provenance(runs)))


def _row(series: Series, point: Point) -> dict[str, str]:
    row = {"ranks": f"{point.ranks}{'*' * point.oversubscribed}", "seconds": f"{point.seconds:.4g}"}
    low, high = point.lowest_speedup, point.highest_speedup
    if series.conditions.scaling == WEAK:
        row["efficiency"] = f"{point.efficiency:.0%}"
        row["range"] = f"{low / point.ranks:.0%}-{high / point.ranks:.0%}"
    else:
        row["speedup"], row["range"] = f"{point.speedup:.3g}", f"{low:.3g}-{high:.3g}"
        if series.conditions.baseline != series.conditions.variant and point.own_speedup:
            row["own speedup"] = f"{point.own_speedup:.3g}"
        row["efficiency"] = f"{point.efficiency:.0%}"
    row["extra nodes"] = f"{point.extra_nodes:+.0%}"
    row["busy"], row["balance"] = f"{point.busy:.0%}", f"{point.balance:.0%}"
    row["master"] = f"{point.master_load:.0%}"
    if any(each.leader_load is not None for each in series.points):
        row["leaders"] = "-" if point.leader_load is None else f"{point.leader_load:.0%}"
    return row

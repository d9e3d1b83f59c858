"""Plots of speedup, efficiency and time against ranks, and the timeline of a trace."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mpisearch.errors import InputError, naming_file, needs_extra
from mpisearch.formats.prose import printable
from mpisearch.formats.trace import TracedJob
from mpisearch.study.measurements import STRONG, WEAK, Measurement
from mpisearch.study.summary import Point, Series, provenance, summarize

SUFFIXES = ".png", ".svg", ".pdf"
NEEDED, WASTED = "#2a6fbb", "#e8833a"
SPEEDUP, EFFICIENCY, TIME = METRICS = "speedup", "efficiency", "time"
LABELS = {
    SPEEDUP: "speedup over the fastest median on one rank",
    EFFICIENCY: "efficiency",
    TIME: "seconds",
}
MARKERS = "os^Dv"  # the next one, each time that the ten colours run out
LETTERS_AN_INCH, LINE_INCHES = 12, 0.2


def check_can_plot(path: Path, also: Sequence[str] = ()) -> None:
    """Refuse a plot that cannot be made, so that a long experiment does not fail at its end."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"the name of a plot must end in one of {', '.join([*SUFFIXES, *also])}, unlike {path}"
        )
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    with needs_extra("plot", "a plot"):
        import matplotlib
    matplotlib.rcParams["text.parse_math"] = False  # labels hold users' file names


def new_figure(path: Path, width: float, height: float) -> Any:
    check_can_plot(path)
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def save(figure: Any, path: Path) -> None:
    with naming_file("write", path):
        figure.savefig(path, dpi=110)


def plot_timeline(jobs: Sequence[TracedJob], path: Path) -> None:
    from_top = sorted({job.rank for job in jobs})
    axes = new_figure(path, 9, min(1.8 + 0.3 * len(from_top), 12)).add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    from matplotlib.patches import Patch

    spans: dict[tuple[int, bool], list[tuple[float, float]]] = {}
    for job in jobs:
        spans.setdefault((job.rank, job.needed), []).append((job.start, job.end - job.start))
    for (rank, needed), bars in spans.items():
        axes.broken_barh(bars, (rank - 0.4, 0.8), color=NEEDED if needed else WASTED, linewidth=0)
    axes.set_yticks(from_top[:: 1 + len(from_top) // 33])
    axes.invert_yaxis()
    axes.margins(x=0)
    wasted = sum(job.nodes for job in jobs if not job.needed) / max(
        sum(job.nodes for job in jobs), 1
    )
    axes.set(
        xlabel="seconds", ylabel="rank", title=f"{len(jobs):,} jobs; {wasted:.0%} of nodes wasted"
    )
    keys = [Patch(color=NEEDED, label="needed"), Patch(color=WASTED, label="wasted")]
    keys.append(Patch(facecolor="white", edgecolor="0.6", label="idle"))
    axes.figure.legend(handles=keys, loc="outside right upper", frameon=False)
    save(axes.figure, path)


def plot_scaling(runs: Sequence[Measurement], path: Path, metrics: Sequence[str]) -> None:
    save(draw_scaling(runs, path, metrics), path)


def draw_scaling(runs: Sequence[Measurement], path: Path, metrics: Sequence[str]) -> Any:
    """A row for each kind of scaling, since the two must not share axes, and a panel a metric."""
    summary = summarize(runs)
    rows = {
        scaling: chosen
        for scaling in (STRONG, WEAK)
        if (chosen := [series for series in summary if series.conditions.scaling == scaling])
    }
    # The work of weak scaling grows with the ranks, so it has no speedup of the usual kind.
    without_speedup = dict.fromkeys(EFFICIENCY if name == SPEEDUP else name for name in metrics)
    panels = {STRONG: list(metrics), WEAK: list(without_speedup)}
    width = max(7.5, 4.8 * max(len(panels[scaling]) for scaling in rows))
    lines = [sum(len(_wrap(series.title, width)) for series in row) for row in rows.values()]
    heights = [4.8 + LINE_INCHES * count for count in lines]
    caption = _wrap(provenance(runs), width)
    figure = new_figure(path, width, sum(heights) + LINE_INCHES * len(caption))
    parts = figure.subfigures(len(rows), height_ratios=heights, squeeze=False).flat
    for part, (scaling, row) in zip(parts, rows.items(), strict=True):
        _draw_row(part, row, panels[scaling], width)
    figure.supxlabel("\n".join(caption), x=0.01, ha="left", fontsize="small", color="0.35")
    return figure


def _wrap(text: str, inches: float) -> list[str]:
    return textwrap.wrap(printable(text), int(LETTERS_AN_INCH * (inches - 0.5)), max_lines=6)


def _draw_row(part: Any, row: list[Series], metrics: list[str], width: float) -> None:
    parallel = [series.conditions.simulated for series in row if series.points[-1].ranks > 1]
    remark = (", simulated" if all(parallel) else ", partly simulated") if any(parallel) else ""
    scaling = row[0].conditions.scaling.capitalize()
    part.suptitle(f"{scaling} scaling{remark}: medians, with the range of the runs")
    for axes, metric in zip(part.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        keys = _draw_panel(axes, row, metric)
    labels = ["\n".join(_wrap(label, width)) for _, label in keys]
    part.legend([handle for handle, _ in keys], labels, loc="outside lower left", frameon=False)


def _values(point: Point, metric: str) -> tuple[float, float, float]:
    """The least, the median and the most."""
    if metric == TIME:
        return point.lowest_seconds, point.seconds, point.highest_seconds
    share = point.ranks if metric == EFFICIENCY else 1
    return point.lowest_speedup / share, point.speedup / share, point.highest_speedup / share


def _ideal(series: Series, metric: str, ranks: list[int]) -> tuple[float, ...]:
    if metric != TIME:
        return tuple(count if metric == SPEEDUP else 1 for count in ranks)
    first, is_weak = series.points[0], series.conditions.scaling == WEAK
    alone = first.seconds * (first.efficiency if is_weak else first.speedup)
    return tuple(round(alone / (1 if is_weak else count), 12) for count in ranks)


def _draw_panel(axes: Any, row: list[Series], metric: str) -> list[tuple[Any, str]]:
    """Draw one metric, and return the keys of the legend."""
    every = [point for series in row for point in series.points]
    ranks = sorted({point.ranks for point in every})
    for ideal in dict.fromkeys(_ideal(series, metric, ranks) for series in row):
        (line,) = axes.plot(ranks, ideal, color="0.5", linestyle=":", label="ideal")
    keys = [(line, "ideal")]
    for index, series in enumerate(row):
        values = [_values(point, metric) for point in series.points]
        bars = axes.errorbar(
            [point.ranks for point in series.points],
            [middle for _, middle, _ in values],
            yerr=[[mid - low for low, mid, _ in values], [high - mid for _, mid, high in values]],
            color=f"C{index % 10}",
            marker=MARKERS[index // 10 % len(MARKERS)],
            linestyle="--" if series.conditions.simulated else "-",
            fillstyle="none" if series.conditions.simulated else "full",
            markersize=5,
            capsize=3,
        )
        keys.append((bars.lines[0], series.title))
    if crowded := [(p.ranks, _values(p, metric)[1]) for p in every if p.oversubscribed]:
        (rings,) = axes.plot(*zip(*crowded, strict=True), "ko", markersize=12, fillstyle="none")
        keys.append((rings, "more ranks than cores"))
    _label_axes(axes, metric, ranks)
    return keys


def _label_axes(axes: Any, metric: str, ranks: list[int]) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = axes.dataLim.intervaly
    wide = metric != EFFICIENCY and high > 8 * low
    if wide or ranks[-1] > 8:  # the ideal is straight only if both axes are logarithmic
        axes.set_xscale("log", base=2)
    if wide:
        axes.set_yscale("log", base=2 if metric == SPEEDUP else 10)
        if metric == TIME and high < 1000 * low:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(0, 1.08 * high)
    axes.yaxis.set_major_formatter("{x:.0%}" if metric == EFFICIENCY else "{x:g}")
    axes.set_xticks(ranks, map(str, ranks))
    axes.set(xlabel="ranks", ylabel=LABELS[metric])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")

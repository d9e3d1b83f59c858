"""The speedup plot and the load-balance timeline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mpisearch.errors import InputError, naming_file
from mpisearch.experiments.summary import Point, Series
from mpisearch.formats.trace import TracedJob

SUFFIXES = ".png", ".svg", ".pdf"
NEEDED, WASTED = "#2a6fbb", "#e8833a"


def check_can_plot(path: Path, also: Sequence[str] = ()) -> None:
    """So that a long experiment does not fail at its very end."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"the name of a plot must end in one of {', '.join([*SUFFIXES, *also])}, unlike {path}"
        )
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    try:
        import matplotlib
    except ImportError:
        raise InputError("plots need matplotlib: install mpisearch[plot]") from None
    matplotlib.rcParams["text.parse_math"] = False  # labels hold users' file names


def _axes(path: Path, width: float, height: float) -> Any:
    check_can_plot(path)
    from matplotlib.figure import Figure

    axes = Figure(figsize=(width, height), layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _save(axes: Any, path: Path) -> None:
    with naming_file("write", path):
        axes.figure.savefig(path, dpi=110)


def plot_speedup(summary: Mapping[Series, Sequence[Point]], path: Path) -> None:
    axes = _axes(path, 7.5, 5 + len(summary) / 5)
    every = [point for points in summary.values() for point in points]
    ranks = sorted({point.ranks for point in every})
    axes.plot(ranks, ranks, color="0.6", linestyle=":", label="ideal")
    for series, points in summary.items():
        axes.errorbar(
            [point.ranks for point in points],
            [point.speedup for point in points],
            yerr=[
                [point.speedup - point.lowest_speedup for point in points],
                [point.highest_speedup - point.speedup for point in points],
            ],
            fmt="s--" if series.simulated else "o-",
            markersize=4,
            capsize=3,
            label=str(series),
        )
    if crowded := [(point.ranks, point.speedup) for point in every if point.oversubscribed]:
        label = "more ranks than cores"
        axes.plot(*zip(*crowded, strict=True), "ko", markersize=11, fillstyle="none", label=label)
    if ranks[-1] > 8:
        axes.set_xscale("log", base=2)
        axes.set_yscale("log", base=2)
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xticks(ranks, map(str, ranks))
    axes.set(xlabel="ranks", ylabel="speedup over the best run on one rank")
    axes.set_title("Speedup: median, with the range of the runs")
    axes.grid(color="0.92")
    axes.figure.legend(loc="outside lower left", frameon=False)
    _save(axes, path)


def plot_timeline(jobs: Sequence[TracedJob], path: Path) -> None:
    from_top = sorted({job.rank for job in jobs})
    axes = _axes(path, 9, min(1.8 + 0.3 * len(from_top), 12))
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
    _save(axes, path)

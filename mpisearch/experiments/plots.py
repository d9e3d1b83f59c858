"""Figures and their files, and the load-balance timeline."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mpisearch.errors import InputError, naming_file, needs_extra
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

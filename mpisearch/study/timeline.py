"""The plot of a trace: a row for the master, and one for each worker."""

from typing import Any

from mpisearch.formats.prose import printable
from mpisearch.formats.trace import Trace
from mpisearch.study.plots import SHARE_COLOURS, new_figure

NEEDED, WASTED, MASTER = (SHARE_COLOURS[name] for name in ("useful", "extra", "master"))
MOST_TESTS = 200  # that are marked. A batch may have thousands, which would hide the jobs
LABEL_GAP = 0.055  # of the whole time, between the labels of two tests
_FAITHFUL = {"linewidth": 0, "snap": False}  # or a span of under a pixel could vanish


def describe_nodes(trace: Trace) -> str:
    nodes = sum(job.nodes for job in trace.jobs)
    wasted = sum(job.nodes - job.needed_nodes for job in trace.jobs) / max(nodes, 1)
    text = f"{len(trace.jobs):,} jobs, {nodes:,} nodes; {wasted:.0%} of nodes wasted"
    if trace.baseline_nodes:
        times, name = nodes / trace.baseline_nodes, printable(trace.baseline)
        text += f"\n{times:.2f} times the nodes of {name} on one rank: {times - 1:+z.0%} extra"
    return "Simulated: " * trace.simulated + text


def draw_timeline(trace: Trace) -> Any:
    ranks = sorted({job.rank for job in trace.jobs})
    figure = new_figure(9, min(2.6 + 0.2 * len(ranks), 12))
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    axes, rows = figure.add_subplot(), {rank: row for row, rank in enumerate(ranks)}
    spans: dict[tuple[int, str], list[tuple[float, float]]] = {}
    for job in trace.jobs:
        length = job.end - job.start
        needed = length * (job.needed_nodes / job.nodes if job.nodes else job.needed)
        for colour, start, part in (NEEDED, 0, needed), (WASTED, needed, length - needed):
            if part > 0:
                spans.setdefault((rows[job.rank], colour), []).append((job.start + start, part))
    for (row, colour), bars in spans.items():
        axes.broken_barh(bars, (row - 0.4, 0.8), color=colour, **_FAITHFUL)
    ticks = {float(rows[rank]): f"rank {rank}" for rank in ranks[:: 1 + len(ranks) // 33]}
    keys = [Patch(color=NEEDED, label="needed"), Patch(color=WASTED, label="wasted")]
    if trace.master:
        height = 0.8 * max(len(ranks) / 33, 1)  # so that it shows among many workers
        bars = [(start, end - start) for start, end in trace.master]
        axes.broken_barh(bars, (-0.6 - height, height), color=MASTER, **_FAITHFUL)
        ticks[-0.6 - height / 2] = "master"
        keys.append(Patch(color=MASTER, label="master"))
    keys.append(Patch(facecolor="white", edgecolor="0.6", label="idle"))
    axes.margins(x=0, y=0.01)
    if trace.tests:
        _mark_tests(axes, trace)
        keys.append(Line2D([], [], color="black", linewidth=0.8, label="a test begins"))
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("simulated " * trace.simulated + "seconds")
    figure.suptitle(describe_nodes(trace))
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def _mark_tests(axes: Any, trace: Trace) -> None:
    """Draw a line where each test begins, and label those that last with their targets."""
    times = [time for time, _ in trace.tests]
    end = max([*times, *(job.end for job in trace.jobs)])
    lowest = 0 if len(times) <= MOST_TESTS else 0.97
    across = axes.get_xaxis_transform()
    axes.vlines(times, lowest, 1, transform=across, color="k", linewidth=0.8)
    for (time, target), following in zip(trace.tests, [*times[1:], end], strict=True):
        if following - time > LABEL_GAP * end:
            axes.text(time, 1.01, f"\u2265{target}?", size="small", transform=across)

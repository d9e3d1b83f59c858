"""Plots of scaling results: curves against the ranks or a setting, and bars of time shares."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mpisearch.errors import InputError, naming_file, needs_extra
from mpisearch.formats.prose import printable
from mpisearch.study.measurements import STRONG, WEAK, Measurement
from mpisearch.study.summary import Point, Series, provenance, summarize

SUFFIXES = ".png", ".svg", ".pdf"
METRICS = "speedup", "efficiency", "time", "balance", "extra-nodes", "shares"
SPEEDUP, EFFICIENCY, TIME, BALANCE, EXTRA_NODES, SHARES = METRICS
LABELS = {
    SPEEDUP: "speedup over the baseline on one rank",
    EFFICIENCY: "efficiency",
    TIME: "seconds",
    BALANCE: "balance of the workers",
    EXTRA_NODES: "extra nodes, beyond the baseline's",
}
SHARE_COLOURS = {
    "useful": "#2a6fbb",
    "extra": "#e8833a",
    "communication": "#3aa17e",
    "idle": "#d9d9d9",
    "master": "#7b52ab",
    "lost": "#b3202c",
}
RANKS, SWEPT_SETTINGS = "ranks", ("job nodes", "split depth")
BUSY, CROWDED = "the machine was busy", "more ranks than cores"
MARKERS = "os^Dv"  # the next one, each time that the ten colours run out
LETTERS_AN_INCH, LINE_INCHES, BAR_INCHES = 12, 0.2, 0.3


def check_can_plot(path: Path, also: Sequence[str] = ()) -> None:
    """Refuse a plot that cannot be made, so that a long experiment does not fail at its end."""
    if path.suffix.lower() not in SUFFIXES:
        suffixes = ", ".join([*SUFFIXES, *also])
        raise InputError(f"the name of a plot must end in one of {suffixes}, unlike {path}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    with needs_extra("plot", "a plot"):
        import matplotlib  # noqa: F401


def new_figure(width: float, height: float, layout: Any = "constrained") -> Any:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["text.parse_math"] = False  # labels hold users' text
    return Figure(figsize=(width, height), layout=layout)


def save(figure: Any, path: Path) -> None:
    with naming_file("write", path):
        figure.savefig(path, dpi=110)


def draw_scaling(runs: Sequence[Measurement], metrics: Sequence[str]) -> Any:
    """A row of panels for each kind of scaling, which must not share axes. Then the bars."""
    summary = summarize(runs)
    rows = []
    for scaling in STRONG, WEAK:
        # The work of weak scaling grows with the ranks, so it has no speedup of the usual kind.
        names = (EFFICIENCY if (m, scaling) == (SPEEDUP, WEAK) else m for m in metrics)
        panels = [name for name in dict.fromkeys(names) if name != SHARES]
        if panels and (row := [s for s in summary if s.example.scaling == scaling]):
            rows.append((row, panels))
    bars = _bars(summary) if SHARES in metrics else []
    if SHARES in metrics and not bars:
        raise InputError("these runs are from a release that did not measure the shares of time")
    width = max([9.6 if bars else 7.5, *(4.8 * len(panels) for _, panels in rows)])
    heights = [
        4.4 + LINE_INCHES * sum(len(_wrap(curve.label, width)) for curve in _curves(row)[1])
        for row, _ in rows
    ]
    heights += [min(1.5 + BAR_INCHES * len(bars), 40)] * bool(bars)
    caption = _wrap(provenance(runs), width)
    figure = new_figure(width, sum(heights) + LINE_INCHES * len(caption))
    parts = list(figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat)
    for part, (row, panels) in zip(parts, rows, strict=False):
        _draw_row(part, row, panels, width)
    if bars:
        _draw_shares(parts[-1], bars, width)
    figure.supxlabel("\n".join(caption), x=0.01, ha="left", fontsize="small", color="0.35")
    return figure


def _wrap(text: str, inches: float) -> list[str]:
    return textwrap.wrap(printable(text), int(LETTERS_AN_INCH * (inches - 0.5)), max_lines=6)


def _simulated_remark(row: Sequence[Series]) -> str:
    parallel = [series.example.simulated for series in row if series.points[-1].ranks > 1]
    return (", simulated" if all(parallel) else ", partly simulated") if any(parallel) else ""


class Curve(NamedTuple):
    label: str
    simulated: bool
    points: dict[int, Point]  # by their place on the x axis. At 0 alone, it is a level line


def _value_of(setting: str, series: Series) -> int:
    """The number that the series' variant gives a setting, or 0."""
    match = re.search(f"{setting} ([0-9]{{1,15}})", series.example.variant)
    return int(match[1]) if match else 0


def _curves(row: list[Series]) -> tuple[str, list[Curve]]:
    """What the x axis shows, and the curves.

    That is the ranks, unless a setting was swept over more values than they were.
    """
    most = max(len({point.ranks for series in row for point in series.points}), 2)
    for setting in SWEPT_SETTINGS:
        values = [_value_of(setting, series) for series in row]
        if len(set(values) - {0}) <= most:
            continue
        curves: dict[str, Curve] = {}
        for series, value in zip(row, values, strict=True):
            workload = series.example.workload
            rest = series.title.removeprefix(workload).replace(f", {setting} {value}", "", 1)
            title = workload + rest
            for point in series.points[1:] or series.points:
                label = f"{title}, {point.ranks} rank{'s' * (point.ranks > 1)}"
                curve = curves.setdefault(label, Curve(label, series.example.simulated, {}))
                curve.points[value] = point
        return setting, list(curves.values())
    return RANKS, [Curve(s.title, s.example.simulated, {p.ranks: p for p in s.points}) for s in row]


def _draw_row(part: Any, row: list[Series], metrics: list[str], width: float) -> None:
    scaling = row[0].example.scaling.capitalize()
    part.suptitle(f"{scaling} scaling{_simulated_remark(row)}: medians, with the range of the runs")
    across, curves = _curves(row)
    places = sorted({place for curve in curves for place in curve.points if place})
    keys = {}
    for axes, metric in zip(part.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        for ideal in dict.fromkeys(_ideal(s, metric, places) for s in row if across == RANKS):
            (keys["ideal"],) = axes.plot(places, ideal, color="0.5", linestyle=":")
        keys |= _draw_curves(axes, curves, metric)
        _label_axes(axes, metric, across, places)
    labels = ["\n".join(_wrap(label, width)) for label in keys]
    part.legend(keys.values(), labels, loc="outside lower left", frameon=False)


def _values(point: Point, metric: str) -> tuple[float, float, float]:
    """The least, the median and the most."""
    if metric in (BALANCE, EXTRA_NODES):
        return (point.balance if metric == BALANCE else point.extra_nodes,) * 3
    if metric == TIME:
        return point.lowest_seconds, point.seconds, point.highest_seconds
    share = point.ranks if metric == EFFICIENCY else 1
    return point.lowest_speedup / share, point.speedup / share, point.highest_speedup / share


def _ideal(series: Series, metric: str, ranks: list[int]) -> tuple[float, ...]:
    if metric != TIME:
        return tuple({SPEEDUP: count, EXTRA_NODES: 0}.get(metric, 1) for count in ranks)
    first, is_weak = series.points[0], series.example.scaling == WEAK
    alone = first.seconds * (first.efficiency if is_weak else first.speedup)
    return tuple(round(alone / (1 if is_weak else count), 12) for count in ranks)


def _draw_curves(axes: Any, curves: list[Curve], metric: str) -> dict[str, Any]:
    """Draw one metric, and return the keys of the legend."""
    keys = {}
    for index, curve in enumerate(curves):
        style = {"color": f"C{index % 10}", "linestyle": "--" if curve.simulated else "-"}
        places = sorted(curve.points)
        values = [_values(curve.points[place], metric) for place in places]
        if places == [0]:
            keys[curve.label] = axes.axhline(values[0][1], **style)
            continue
        keys[curve.label] = axes.errorbar(
            places,
            [middle for _, middle, _ in values],
            yerr=[[mid - low for low, mid, _ in values], [high - mid for _, mid, high in values]],
            marker=MARKERS[index // 10 % len(MARKERS)],
            fillstyle="none" if curve.simulated else "full",
            markersize=5,
            capsize=3,
            **style,
        ).lines[0]
    every = [(x, point) for curve in curves for x, point in curve.points.items() if x]
    for label, marker in (CROWDED, "ko"), (BUSY, "rx"):
        if marked := [(x, _values(p, metric)[1]) for x, p in every if _doubt(p) == label]:
            xs, ys = zip(*marked, strict=True)
            (keys[label],) = axes.plot(xs, ys, marker, markersize=12, fillstyle="none")
    return keys


def _doubt(point: Point) -> str:
    return BUSY if point.busy_machine_runs else CROWDED * point.oversubscribed


def _label_axes(axes: Any, metric: str, across: str, places: list[int]) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

    low, high = axes.dataLim.intervaly
    is_plain = metric in (SPEEDUP, TIME)
    wide = is_plain and high > 8 * low
    if (wide and across == RANKS) or places[-1] > 8:  # so that the ideal is straight
        axes.set_xscale("log", base=2)
    if wide:
        axes.set_yscale("log", base=2 if metric == SPEEDUP else 10)
        if metric == TIME and high < 1000 * low:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    elif metric == EXTRA_NODES:
        axes.set_ylim(min(low, 0) - 0.02, 1.08 * max(high, 0.1))
    else:
        axes.set_ylim(0, 1.08 * high)
    axes.yaxis.set_major_formatter("{x:g}" if is_plain else PercentFormatter(1))
    slant = {"rotation": 30, "ha": "right"} if places[-1] > 9999 else {}
    axes.set_xticks(places, [f"{place:,}" for place in places], **slant)
    axes.set(xlabel=across, ylabel=LABELS[metric])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")


def _bars(summary: list[Series]) -> list[tuple[Series, Point]]:
    """The points that have shares. Of those that begin a curve, the baseline's is enough."""
    bars: list[tuple[Series, Point]] = []
    baselines: set[object] = set()
    for series in summary:
        ours = series.example
        kind = ours.workload, ours.scaling, ours.processor, series.baseline
        for point in (each for each in series.points if each.time_shares):
            if point.ranks > 1 or len(series.points) == 1:
                bars.append((series, point))
            elif ours.variant == series.baseline and kind not in baselines:
                bars.insert(len(baselines), (series, point))
                baselines.add(kind)
    return bars


def _draw_shares(part: Any, bars: list[tuple[Series, Point]], width: float) -> None:
    everyone = [series for series, _ in bars]
    is_one_workload = len({(s.example.workload, s.example.scaling) for s in everyone}) == 1
    subject = f": {everyone[0].example.workload}" * is_one_workload
    title = f"Where the core time went{_simulated_remark(everyone)}{subject}"
    part.suptitle("\n".join(_wrap(title, 0.8 * width)))
    axes, labels, left = part.subplots(), [], [0.0] * len(bars)
    for series, point in bars:
        label = series.label if is_one_workload else series.title
        ranks = f"{point.ranks:,} rank{'s' * (point.ranks > 1)}"
        if series.example.simulated:
            label = label.removesuffix("simulated").removesuffix(", ")
            ranks = "1 real rank" if point.ranks == 1 else f"{point.ranks:,} simulated workers"
        text = ", ".join(filter(None, [label, ranks, _doubt(point)]))
        labels.append("\n".join(_wrap(text, 0.55 * width)))
    for name, colour in SHARE_COLOURS.items():
        shares = [point.time_shares[name] for _, point in bars if point.time_shares]
        drawn = axes.barh(range(len(bars)), shares, left=left, color=colour, label=name)
        texts = [f"{share:.0%}" * (share >= 0.05) for share in shares]
        ink = "black" if name in ("extra", "idle") else "white"
        axes.bar_label(drawn, texts, label_type="center", color=ink, fontsize="small")
        left = [start + share for start, share in zip(left, shares, strict=True)]
    axes.set_yticks(range(len(bars)), labels, fontsize="small")
    axes.set(xlim=(0, 1), ylim=(len(bars) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.spines[["top", "right", "left"]].set_visible(False)
    part.legend(loc="outside lower center", ncols=len(SHARE_COLOURS), frameon=False)

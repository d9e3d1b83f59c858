"""Jobs in the Chrome trace format, which Perfetto opens."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mpisearch.errors import InputError, naming_file

VERSION = 2
MICROSECONDS = 1e6
_MASTER = {"pid": 1, "tid": 0}  # apart from the workers, whose threads are named by their ranks


class TracedJob(NamedTuple):
    rank: int
    host: str
    start: float
    end: float
    nodes: int
    needed: bool
    needed_nodes: int


class Trace(NamedTuple):
    """What the ranks of a run did, and when. A file of version 1 has only the jobs."""

    jobs: Sequence[TracedJob]
    master: Sequence[tuple[float, float]] = ()  # the spans in which it worked
    tests: Sequence[tuple[float, int]] = ()  # when each began, and its target
    simulated: bool = False
    baseline: str = ""  # a search on one rank, if its nodes for the same work are known
    baseline_nodes: int = 0


def _events(trace: Trace) -> Iterator[dict[str, object]]:
    starts = [job.start for job in trace.jobs] + [start for start, _ in trace.master]
    origin = min(starts, default=0.0)

    def stamp(time: float) -> int:
        return round((time - origin) * MICROSECONDS)

    yield {"ph": "M", "name": "thread_name", **_MASTER, "args": {"name": "master"}}
    for rank, host in sorted({(job.rank, job.host) for job in trace.jobs}):
        label = {"name": f"rank {rank} on {host}"}
        yield {"ph": "M", "name": "thread_name", "pid": 0, "tid": rank, "args": label}
    for job in trace.jobs:
        details = job._asdict()
        start, end = stamp(details.pop("start")), stamp(details.pop("end"))
        place = {"pid": 0, "tid": job.rank, "ts": start, "dur": end - start}
        yield {"ph": "X", "name": "needed" if job.needed else "wasted", **place, "args": details}
    for span in trace.master:  # not as complete events, since readers take those for jobs
        for phase, time in zip("BE", span, strict=True):
            yield {"ph": phase, "name": "master", **_MASTER, "ts": stamp(time)}
    for time, target in trace.tests:
        mark = {"s": "g", "ts": stamp(time), "args": {"target": target}}
        yield {"ph": "i", "name": "test", **_MASTER, **mark}


def write_trace(path: Path, trace: Trace) -> None:
    about = {name: getattr(trace, name) for name in ("simulated", "baseline", "baseline_nodes")}
    about = {"mpisearch_trace_version": VERSION} | about
    with naming_file("write", path), path.open("w", encoding="utf-8") as file:
        json.dump({"otherData": about, "traceEvents": list(_events(trace))}, file)


def _read_job(event: Any) -> TracedJob:
    details = event["args"]
    nodes, needed = int(details["nodes"]), bool(details["needed"])
    span = event["ts"] / MICROSECONDS, (event["ts"] + event["dur"]) / MICROSECONDS
    needed_nodes = int(details.get("needed_nodes", nodes * needed))
    return TracedJob(int(event["tid"]), str(details["host"]), *span, nodes, needed, needed_nodes)


def read_trace(path: Path) -> Trace:
    with naming_file("read", path):
        content = path.read_bytes()
    try:
        document = json.loads(content)
        about, events = document["otherData"], document["traceEvents"]
        if (version := about["mpisearch_trace_version"]) in (1, VERSION):
            times = ([e["ts"] / MICROSECONDS for e in events if e["ph"] == ph] for ph in "BEi")
            starts, ends, marks = times
            targets = [int(event["args"]["target"]) for event in events if event["ph"] == "i"]
            return Trace(
                jobs=[_read_job(event) for event in events if event["ph"] == "X"],
                master=list(zip(starts, ends, strict=True)),
                tests=list(zip(marks, targets, strict=True)),
                simulated=bool(about.get("simulated")),
                baseline=str(about.get("baseline", "")),
                baseline_nodes=int(about.get("baseline_nodes", 0)),
            )
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        raise InputError(f"{path} is not a trace from `mpisearch --trace`, or is damaged") from None
    raise InputError(f"{path}: this release reads trace versions 1 and 2, not {version!r}")

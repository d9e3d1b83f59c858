"""Jobs in the Chrome trace format, which Perfetto opens."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mpisearch.errors import InputError, naming_file

VERSION = 1
MICROSECONDS = 1e6


class TracedJob(NamedTuple):
    rank: int
    host: str
    start: float
    end: float
    nodes: int
    needed: bool


def write_trace(path: Path, jobs: Sequence[TracedJob]) -> None:
    origin = min((job.start for job in jobs), default=0.0)
    events: list[dict[str, object]] = [
        {
            "ph": "M",
            "name": "thread_name",
            "pid": 0,
            "tid": rank,
            "args": {"name": f"rank {rank} on {host}"},
        }
        for rank, host in sorted({(job.rank, job.host) for job in jobs})
    ]
    for job in jobs:
        start, end = (round((time - origin) * MICROSECONDS) for time in (job.start, job.end))
        details = {"rank": job.rank, "host": job.host, "nodes": job.nodes, "needed": job.needed}
        name = "needed" if job.needed else "wasted"
        events.append(
            {
                "ph": "X",
                "name": name,
                "pid": 0,
                "tid": job.rank,
                "ts": start,
                "dur": end - start,
                "args": details,
            }
        )
    with naming_file("write", path), path.open("w", encoding="utf-8") as file:
        json.dump({"otherData": {"mpisearch_trace_version": VERSION}, "traceEvents": events}, file)


def read_trace(path: Path) -> list[TracedJob]:
    with naming_file("read", path):
        content = path.read_bytes()
    try:
        document = json.loads(content)
        version = document["otherData"]["mpisearch_trace_version"]
        if version == VERSION:
            return [
                TracedJob(
                    rank=int(event["tid"]),
                    host=str(event["args"]["host"]),
                    start=event["ts"] / MICROSECONDS,
                    end=(event["ts"] + event["dur"]) / MICROSECONDS,
                    nodes=int(event["args"]["nodes"]),
                    needed=bool(event["args"]["needed"]),
                )
                for event in document["traceEvents"]
                if event["ph"] == "X"
            ]
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        raise InputError(f"{path} is not a trace from `mpisearch --trace`, or is damaged") from None
    raise InputError(f"{path}: this release reads trace version {VERSION}, not {version!r}")

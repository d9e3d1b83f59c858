"""The cores and the memory that this process may use.

Containers and batch jobs are capped by a control group, or by any group above it.
"""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

OUR_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _group_settings(controller: str, version_2: str, *version_1: str) -> Iterator[list[int]]:
    """The numbers in these files, for each of our groups that has them. `max` is no number."""
    with contextlib.suppress(OSError):
        for line in OUR_GROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            top, files = (GROUPS / controller, version_1) if controllers else (GROUPS, [version_2])
            for group in Path(name), *Path(name).parents:
                with contextlib.suppress(OSError, ValueError):
                    texts = [Path(f"{top}{group}", file).read_text() for file in files]
                    yield [int(word) for text in texts for word in text.split()]


def group_memory_limits() -> Iterator[int]:
    for numbers in _group_settings("memory", "memory.max", "memory.limit_in_bytes"):
        yield from numbers


def my_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def count_cores(cores: Collection[int]) -> int:
    """How many of these cores our quota of processor time keeps busy, and at least 1."""
    quotas = _group_settings("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([len(cores), *(max(quota // period, 1) for quota, period in quotas if quota > 0)])

"""How large a host's tables may be."""

from __future__ import annotations

import contextlib
import os
import re
import resource
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

from mpisearch.cluster.protocol import Room
from mpisearch.errors import InputError
from mpisearch.kernel.engines import Engine
from mpisearch.sizes import format_size

RANK_BYTES = 200 << 20  # what a rank needs besides the table
RANK_ADDRESSES = 500 << 20  # that its threads and the compiler will yet map
SHARED_MEMORY = Path("/dev/shm")
SHARED_MEMORY_ADVICE = f", or enlarge {SHARED_MEMORY} (in Docker, with --shm-size)"


def _memory_limits() -> Iterator[int]:
    yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError):
        for kilobytes in re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text()):
            yield int(kilobytes) << 10
    # Containers and batch jobs are capped by a control group, or by any group above it.
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            file = "memory.limit_in_bytes" if controller else "memory.max"
            for group in Path(name), *Path(name).parents:
                with contextlib.suppress(OSError, ValueError):
                    yield int(Path(f"/sys/fs/cgroup/{controller}{group}", file).read_text())


def my_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def _rooms(ranks: int) -> Iterator[Room]:
    host = socket.gethostname()
    yield Room(min(_memory_limits()) - ranks * RANK_BYTES, f"the memory of {host}")
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        with contextlib.suppress(OSError):
            limit -= int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        yield Room(limit - RANK_ADDRESSES, f"the address space on {host}", ", or raise `ulimit -v`")
    if ranks > 1 and SHARED_MEMORY.is_dir():
        free = shutil.disk_usage(SHARED_MEMORY).free * 9 // 10  # MPI needs some too
        yield Room(free, f"{SHARED_MEMORY} on {host}", SHARED_MEMORY_ADVICE)


def room_for_tables(ranks: int) -> Room:
    """On this host, shared by so many ranks."""
    room = min(_rooms(ranks))
    return room._replace(size=max(room.size, 1 << 20))


def does_not_fit(size: int, room: Room) -> InputError:
    return InputError(
        f"a table of {format_size(size)} does not fit in {room.place}, which has room "
        f"for {format_size(room.size)}; ask for less with --memory{room.advice}"
    )


def table_size(engine: Engine, room: Room) -> int:
    """A power of two, rounded down. The default shrinks to fit; a request does not."""
    smallest, requested = engine.smallest_table_bytes, engine.requested_table_bytes
    if requested is None:
        requested = max(min(engine.usual_table_bytes, room.size), smallest)
    if requested < smallest:
        raise InputError(
            f"a table of {format_size(requested)} is too small: "
            f"this board needs --memory {format_size(smallest).removesuffix(' bytes')} or more"
        )
    size = 1 << requested.bit_length() - 1
    if size > room.size:
        raise does_not_fit(requested, room)
    return size

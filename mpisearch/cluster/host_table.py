"""One table for each host: how large it may be, and the memory behind it."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mpisearch.cluster.protocol import WorkerInfo
from mpisearch.errors import InputError
from mpisearch.kernel.engines import Engine
from mpisearch.kernel.jit.pages import (
    CACHE_LINE,
    aligned,
    collapse_to_huge_pages,
    private_memory,
    realigned,
    touch_pages,
)
from mpisearch.sizes import format_size

if TYPE_CHECKING:
    from mpi4py import MPI

RANK_BYTES = 200 << 20  # what a rank needs besides the table
RECYCLED_BYTES = 16 << 20
SHARED_MEMORY = Path("/dev/shm")


class Room(NamedTuple):
    size: int
    place: str
    advice: str = ""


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


def _my_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def room_for_table(ranks: int) -> Room:
    """On this host, shared by so many ranks."""
    host = socket.gethostname()
    room = Room(max(min(_memory_limits()) - ranks * RANK_BYTES, 1 << 20), f"the memory of {host}")
    if ranks > 1 and SHARED_MEMORY.is_dir():
        free = shutil.disk_usage(SHARED_MEMORY).free * 9 // 10  # MPI needs some too
        advice = f", or enlarge {SHARED_MEMORY} (in Docker, with --shm-size)"
        room = min(room, Room(free, f"{SHARED_MEMORY} on {host}", advice))
    return room


def table_size(engine: Engine, requested: int | None, room: Room) -> int:
    """A power of two, rounded down. The default shrinks to fit; a request does not."""
    smallest = engine.smallest_table_bytes
    if requested is None:
        requested = max(min(engine.usual_table_bytes, room.size), smallest)
    if requested < smallest:
        raise InputError(
            f"a table of {format_size(requested)} is too small: "
            f"this board needs --memory {format_size(smallest).removesuffix(' bytes')} or more"
        )
    size = 1 << requested.bit_length() - 1
    if size > room.size:
        raise InputError(
            f"a table of {format_size(requested)} does not fit in {room.place}, which has room "
            f"for {format_size(room.size)}; ask for less with --memory{room.advice}"
        )
    return size


class HostTable:
    """Every rank makes and frees one together. All raise InputError if it cannot fit."""

    def __init__(self, comm: MPI.Intracomm | None, engine: Engine, requested: int | None) -> None:
        self._window: MPI.Win | None = None
        if comm is None:
            self.workers = [WorkerInfo(0, socket.gethostname(), 0, len(_my_cores()))]
            self.memory = private_memory(table_size(engine, requested, room_for_table(1)))
        else:
            self._allocate(comm, engine, requested)
        # The system takes a while to supply the pages. That can go on while the search loads.
        self._claiming = threading.Thread(target=self._claim_pages, name="pages", daemon=True)
        self._claiming.start()

    def _claim_pages(self) -> None:
        if self._window is None:
            touch_pages(self.memory)
        else:
            # Ranks start at different places, so that they share the work.
            collapse_to_huge_pages(np.array_split(self.memory, self._sharers)[self._share])
            collapse_to_huge_pages(self.memory)

    def wait_for_pages(self) -> None:
        self._claiming.join()

    def _allocate(self, comm: MPI.Intracomm, engine: Engine, requested: int | None) -> None:
        from mpi4py import MPI

        host = MPI.Intracomm(comm.Split_type(MPI.COMM_TYPE_SHARED))
        try:
            cores = set().union(*host.allgather(_my_cores()))
            info = WorkerInfo(comm.rank, socket.gethostname(), host.bcast(comm.rank), len(cores))
            self.workers = comm.allgather(info)
            size = table_size(engine, requested, min(comm.allgather(room_for_table(host.size))))
            self._share, self._sharers = host.rank, host.size
            self.memory = self._shared_memory(host, size) if host.size > 1 else private_memory(size)
        finally:
            host.Free()

    def _shared_memory(self, host: MPI.Intracomm, size: int) -> np.ndarray:
        from mpi4py import MPI

        self._window = MPI.Win.Allocate_shared(0 if host.rank else size + CACHE_LINE, comm=host)
        whole = np.asarray(self._window.Shared_query(0)[0], np.uint8)
        memory = aligned(realigned(whole), size, CACHE_LINE)
        # A small window may be recycled memory. A large one is a new file, and slow to clear.
        if size <= RECYCLED_BYTES and not host.rank:
            memory.fill(0)
        host.Barrier()
        return memory

    def free(self) -> None:
        self.wait_for_pages()
        del self.memory
        if self._window is not None:
            self._window.Free()

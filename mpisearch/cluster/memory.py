"""The memory behind a host's tables, and how much of it there may be.

Ranks that share tables open one nameless file, and each table is a range of it that was never used
before. The system hands out such pages zeroed, which MPI does not promise of its windows. Making a
table then needs no collective step, so a stalled rank holds up no other.
"""

from __future__ import annotations

import contextlib
import errno
import mmap
import os
import re
import resource
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mpisearch.cluster.limits import group_memory_limits
from mpisearch.cluster.protocol import MemoryLimit
from mpisearch.cluster.start.joining import ENLARGE_SHARED_MEMORY, SHARED_MEMORY
from mpisearch.contracts import Engine
from mpisearch.errors import ClusterError, InputError, log
from mpisearch.kernel.jit import pages
from mpisearch.kernel.jit.pages import HUGE_PAGE
from mpisearch.sizes import format_size

RANK_BYTES = 200 << 20  # what a rank needs besides the table
RANK_ADDRESSES = 500 << 20  # the address space that its threads and the compiler will yet map
if TYPE_CHECKING:
    from mpi4py import MPI

CAN_RESERVE = hasattr(os, "posix_fallocate")  # macOS cannot
RESERVED_AT_ONCE = 8 << 20
LEFT_FOR_MPI = 4 << 20  # its own shared pages come on demand, and a bus error if there are none


def _memory_limits() -> Iterator[int]:
    yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError):
        for kilobytes in re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text()):
            yield int(kilobytes) << 10
    yield from group_memory_limits()


def _shared_folder() -> Path:
    """Where the file of a host's tables is. macOS has no /dev/shm."""
    return SHARED_MEMORY if SHARED_MEMORY.is_dir() else Path(tempfile.gettempdir())


def _shared_limit(size: int) -> MemoryLimit:
    folder = _shared_folder()
    advice = ENLARGE_SHARED_MEMORY if folder == SHARED_MEMORY else "name a larger disk in TMPDIR"
    return MemoryLimit(size, f"{folder} on {socket.gethostname()}", f", or {advice}")


def _limits_for_tables(ranks: int) -> Iterator[MemoryLimit]:
    host = socket.gethostname()
    yield MemoryLimit(min(_memory_limits()) - ranks * RANK_BYTES, f"the memory of {host}")
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        with contextlib.suppress(OSError):
            limit -= int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        place = f"the address space on {host}"
        yield MemoryLimit(limit - RANK_ADDRESSES, place, ", or raise `ulimit -v`")
    # A tmpfs that has no limit reports a size of 0.
    if ranks > 1 and (disk := shutil.disk_usage(_shared_folder())).total:
        yield _shared_limit(disk.free * 9 // 10)  # MPI needs some too


def memory_for_tables(ranks: int) -> MemoryLimit:
    """The memory that tables may take on this host, beside so many ranks."""
    room = min(_limits_for_tables(ranks))
    return room._replace(size=max(room.size, 1 << 20))


def does_not_fit(size: int, room: MemoryLimit) -> InputError:
    return InputError(
        f"a table of {format_size(size)} does not fit in {room.place}, which has room "
        f"for {format_size(room.size)}; ask for less with --memory{room.advice}"
    )


def table_size(engine: Engine, room: MemoryLimit) -> int:
    """The size of an engine's table, a power of two. Only a default size shrinks to fit."""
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
    if engine.requested_table_bytes is None and size < engine.usual_table_bytes:
        sizes = format_size(size), format_size(engine.usual_table_bytes)
        log.warning("the table is %s and not the usual %s, to fit in %s", *sizes, room.place)
    return size


@contextlib.contextmanager
def _advising(size: int) -> Iterator[None]:
    """Turn a lack of memory in the block into advice for the user."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOMEM, errno.ENOSPC, errno.EFBIG):
            raise
        raise InputError(
            f"a table of {format_size(size)} does not fit on {socket.gethostname()}: "
            f"{error.strerror}; ask for less with --memory"
        ) from None


class HostTable:
    """A table's memory. A thread claims its pages, which takes a while, as the search loads."""

    def __init__(
        self, memory: np.ndarray, claim: Callable[[], None], release: Callable[[], None]
    ) -> None:
        self.memory, self._release = memory, release
        self._error: Exception | None = None
        self._claiming = threading.Thread(target=self._run, args=[claim], name="pages", daemon=True)
        self._claiming.start()

    def _run(self, claim: Callable[[], None]) -> None:
        try:
            with _advising(self.memory.nbytes):
                claim()
        except Exception as error:
            self._error = error

    def wait_for_pages(self) -> None:
        self._claiming.join()
        if self._error:
            raise self._error

    def free(self) -> None:
        self._claiming.join()
        self._release()


class HostMemory:
    """Supplies the tables of a rank that is alone on its host."""

    def new_table(self, offset: int, size: int) -> HostTable:
        with _advising(size):
            memory = pages.private_memory(size)
        return HostTable(memory, lambda: pages.touch_pages(memory), lambda: None)

    def close(self) -> None:
        pass


class SharedHostMemory(HostMemory):
    """Supplies the tables that the ranks of a host share."""

    def __init__(self, host: MPI.Intracomm) -> None:
        """Open the host's file. Collective. A failure is raised only once a table is wanted."""
        self._share, self._sharers = host.rank, host.size
        self._held = 0  # bytes, in our tables
        self._file: int | OSError
        name = ""
        try:
            if not host.rank:
                self._file, name = tempfile.mkstemp(prefix="mpisearch-", dir=_shared_folder())
        except OSError as error:
            self._file = error
        name = host.bcast(name)
        try:
            if host.rank:
                self._file = os.open(name, os.O_RDWR)
        except OSError as error:
            self._file = error
        host.Barrier()
        if name and not host.rank:
            os.unlink(name)

    def new_table(self, offset: int, size: int) -> HostTable:
        if isinstance(file := self._file, OSError):
            raise ClusterError(f"ranks on {socket.gethostname()} cannot share memory: {file}")
        with _advising(size):
            os.pwrite(file, b"\0", offset + size)  # unlike a truncate, this cannot shrink the file
            memory = pages.shared_memory(file, offset, size)
        others, self._held = self._held, self._held + size

        def claim() -> None:
            # Ranks start at different places, so that they share the work.
            starts = range(0, size, RESERVED_AT_ONCE)
            first = len(starts) * self._share // self._sharers
            for start in [*starts[first:], *starts[:first]]:
                _check_free_space(file, size, others)
                if CAN_RESERVE:
                    _reserve(file, offset + start, memory[start : start + RESERVED_AT_ONCE])

        def release() -> None:
            if sys.platform == "linux":  # elsewhere its pages stay in the file
                self._held -= size
                pages.discard(memory)

        return HostTable(memory, claim, release)

    def close(self) -> None:
        if isinstance(self._file, int):
            os.close(self._file)


def _check_free_space(file: int, size: int, other_tables: int) -> None:
    """Refuse a table that no longer fits: another job may have taken the room meanwhile."""
    ours, disk = os.fstat(file).st_blocks, os.fstatvfs(file)
    # Our other ranks may be taking pages, or giving them back, even now.
    ours = max(ours, os.fstat(file).st_blocks) * 512
    room = disk.f_bavail * disk.f_frsize + ours - other_tables - LEFT_FOR_MPI
    if size > room and disk.f_blocks:
        raise does_not_fit(size, _shared_limit(max(room, 0)))


def _reserve(file: int, offset: int, memory: np.ndarray) -> None:
    """Allocate these pages now, so that a lack of room is an OSError and no later bus error."""
    for start in range(0, memory.nbytes, HUGE_PAGE):
        last_page = min(start + HUGE_PAGE, memory.nbytes) - 1
        os.posix_fallocate(file, offset + last_page - last_page % mmap.PAGESIZE, mmap.PAGESIZE)
    pages.collapse_to_huge_pages(memory)  # far quicker now than once all small pages are there
    os.posix_fallocate(file, offset, memory.nbytes)

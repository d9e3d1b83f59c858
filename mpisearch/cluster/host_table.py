"""The memory behind a host's tables.

Ranks that share tables open one nameless file, and each table is a range of it that was never used
before. The system hands out such pages zeroed, which MPI does not promise of its windows. Making a
table then needs no collective step, so a stalled rank holds up no other.
"""

from __future__ import annotations

import contextlib
import errno
import mmap
import os
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from mpisearch.cluster.protocol import Room
from mpisearch.cluster.room import SHARED_MEMORY, SHARED_MEMORY_ADVICE, does_not_fit
from mpisearch.errors import ClusterError, InputError
from mpisearch.kernel.jit import pages
from mpisearch.kernel.jit.pages import HUGE_PAGE
from mpisearch.sizes import format_size

if TYPE_CHECKING:
    from mpi4py import MPI

CAN_RESERVE = hasattr(os, "posix_fallocate")  # macOS cannot
RESERVED_AT_ONCE = 8 << 20
LEFT_FOR_MPI = 4 << 20  # its own shared pages come on demand, and a bus error if there are none


@contextlib.contextmanager
def _advising(size: int) -> Iterator[None]:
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
    """The system takes a while to supply the pages. That goes on while the search loads."""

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
    """Of a rank that is alone on its host."""

    def new_table(self, offset: int, size: int) -> HostTable:
        with _advising(size):
            memory = pages.private_memory(size)
        return HostTable(memory, lambda: pages.touch_pages(memory), lambda: None)

    def close(self) -> None:
        pass


class SharedHostMemory(HostMemory):
    def __init__(self, host: MPI.Intracomm) -> None:
        """All ranks of the host make theirs together. Failures wait until a table is wanted."""
        self._share, self._sharers = host.rank, host.size
        self._held = 0  # bytes, in our tables
        self._file: int | OSError
        name = ""
        try:
            if not host.rank:
                folder = SHARED_MEMORY if SHARED_MEMORY.is_dir() else None
                self._file, name = tempfile.mkstemp(prefix="mpisearch-", dir=folder)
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
            for start in [*starts[first:], *starts[:first]] if CAN_RESERVE else ():
                _check_room(file, size, others)
                _reserve(file, offset + start, memory[start : start + RESERVED_AT_ONCE])

        def release() -> None:
            self._held -= size
            pages.discard(memory)

        return HostTable(memory, claim, release)

    def close(self) -> None:
        if isinstance(self._file, int):
            os.close(self._file)


def _check_room(file: int, size: int, other_tables: int) -> None:
    """Another job may have taken the room since ours was measured."""
    ours, disk = os.fstat(file).st_blocks, os.fstatvfs(file)
    # Our other ranks may be taking pages, or giving them back, even now.
    ours = max(ours, os.fstat(file).st_blocks) * 512
    room = disk.f_bavail * disk.f_frsize + ours - other_tables - LEFT_FOR_MPI
    if size > room and disk.f_blocks:
        place = f"{SHARED_MEMORY} on {socket.gethostname()}"
        raise does_not_fit(size, Room(max(room, 0), place, SHARED_MEMORY_ADVICE))


def _reserve(file: int, offset: int, memory: np.ndarray) -> None:
    """A page that is first touched when there is no room is a bus error. This gives an errno."""
    for start in range(0, memory.nbytes, HUGE_PAGE):
        last_page = min(start + HUGE_PAGE, memory.nbytes) - 1
        os.posix_fallocate(file, offset + last_page - last_page % mmap.PAGESIZE, mmap.PAGESIZE)
    pages.collapse_to_huge_pages(memory)  # far quicker now than once all small pages are there
    os.posix_fallocate(file, offset, memory.nbytes)

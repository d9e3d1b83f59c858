"""Memory for tables. A table is read at random, so it is much faster on huge pages."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import sys

import numpy as np

HUGE_PAGE = 2 << 20
CACHE_LINE = 64
_MADV_COLLAPSE = 25
_MREMAP_TO_ADDRESS = 3  # MREMAP_MAYMOVE | MREMAP_FIXED


def aligned(memory: np.ndarray, size: int, boundary: int) -> np.ndarray:
    start = -memory.ctypes.data % boundary
    return memory[start : start + size]


def private_memory(size: int) -> np.ndarray:
    """Zeroed bytes that cost nothing until they are touched."""
    if size < HUGE_PAGE:
        return np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE), np.uint8)
    region = mmap.mmap(-1, size + HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(AttributeError, OSError):
        region.madvise(mmap.MADV_HUGEPAGE)
    return aligned(np.frombuffer(region, np.uint8), size, HUGE_PAGE)


def touch_pages(memory: np.ndarray) -> None:
    """Fault in memory that is not yet in use, so that a search's time is all search."""
    memory[:: mmap.PAGESIZE] = 0


def realigned(shared: np.ndarray) -> np.ndarray:
    """A second view of shared memory, placed so that it can have huge pages; or else the first.

    A huge page needs an address and a file offset that are both aligned, which MPI does not give.
    """
    address = shared.ctypes.data
    offset = _file_offset(address)
    if offset is None or shared.nbytes < 2 * HUGE_PAGE:
        return shared
    # The view replaces part of this region, and is unmapped with it.
    region = np.frombuffer(mmap.mmap(-1, shared.nbytes + 3 * HUGE_PAGE, mmap.MAP_PRIVATE), np.uint8)
    view = aligned(region, region.nbytes, HUGE_PAGE)[offset % HUGE_PAGE :][: shared.nbytes]
    lead = address % mmap.PAGESIZE
    mremap = ctypes.CDLL(None).mremap
    mremap.restype, mremap.argtypes = ctypes.c_size_t, [ctypes.c_size_t] * 5
    wanted = view.ctypes.data - lead
    placed = mremap(address - lead, 0, shared.nbytes + lead, _MREMAP_TO_ADDRESS, wanted)
    return view if placed == wanted else shared


def _file_offset(address: int) -> int | None:
    with contextlib.suppress(OSError), open("/proc/self/maps", errors="replace") as maps:
        for line in maps:
            span, _, offset, *_ = line.split()
            start, end = (int(edge, 16) for edge in span.split("-"))
            if start <= address < end:
                return int(offset, 16) + address - start
    return None


def collapse_to_huge_pages(memory: np.ndarray) -> None:
    """Shared memory gets huge pages only on request. Where that fails, small pages serve."""
    if sys.platform != "linux":
        return
    whole = aligned(memory, memory.nbytes, HUGE_PAGE)
    whole = whole[: whole.nbytes - whole.nbytes % HUGE_PAGE]
    whole[::HUGE_PAGE].sum()  # only a range with a page present can collapse
    address, size = ctypes.c_void_p(whole.ctypes.data), ctypes.c_size_t(whole.nbytes)
    ctypes.CDLL(None).madvise(address, size, _MADV_COLLAPSE)

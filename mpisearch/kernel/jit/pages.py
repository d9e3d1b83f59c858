"""Memory for tables. A table is read at random, so it is much faster on huge pages."""

import ctypes
import mmap
import os
import sys

import numpy as np

HUGE_PAGE = 2 << 20
CACHE_LINE = 64
# Linux's numbers. A Python has their names only if the headers that it was built against did.
_MADV_REMOVE, _MADV_HUGEPAGE, _MADV_COLLAPSE = 9, 14, 25
_MAP_FIXED = 0x10


def aligned(memory: np.ndarray, size: int, boundary: int) -> np.ndarray:
    start = -memory.ctypes.data % boundary
    return memory[start : start + size]


def private_memory(size: int) -> np.ndarray:
    """Zeroed bytes that cost nothing until they are touched."""
    if size < HUGE_PAGE:
        return np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE), np.uint8)
    region = mmap.mmap(-1, size + HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    memory = aligned(np.frombuffer(region, np.uint8), size, HUGE_PAGE)
    _advise(memory, _MADV_HUGEPAGE)
    return memory


def touch_pages(memory: np.ndarray) -> None:
    """Fault in memory that is not yet in use, so that a search's time is all search."""
    memory[:: mmap.PAGESIZE] = 0


def shared_memory(file: int, offset: int, size: int) -> np.ndarray:
    """A range of a file. Huge pages need an aligned address, which Python's mmap cannot ask for."""
    # The range replaces part of this region, and is unmapped with it.
    region = np.frombuffer(mmap.mmap(-1, size + HUGE_PAGE, flags=mmap.MAP_PRIVATE), np.uint8)
    memory = aligned(region, size, HUGE_PAGE)
    map_file = ctypes.CDLL(None, use_errno=True).mmap
    map_file.restype, map_file.argtypes = ctypes.c_size_t, [ctypes.c_size_t] * 6
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
    if map_file(memory.ctypes.data, size, access, flags, file, offset) != memory.ctypes.data:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return memory


def _advise(memory: np.ndarray, advice: int) -> None:
    """Call Linux's madvise. The memory works the same if that fails, or on another system."""
    if sys.platform == "linux":
        address, size = ctypes.c_void_p(memory.ctypes.data), ctypes.c_size_t(memory.nbytes)
        ctypes.CDLL(None).madvise(address, size, advice)


def discard(shared: np.ndarray) -> None:
    """Give the pages back to the system, for all who share them."""
    _advise(shared, _MADV_REMOVE)


def collapse_to_huge_pages(shared: np.ndarray) -> None:
    """Shared memory gets huge pages only on request, and only where one page is present.

    Where that fails, small pages serve.
    """
    if sys.platform == "linux" and shared.nbytes >= HUGE_PAGE:
        shared[HUGE_PAGE - 1 :: HUGE_PAGE].sum()
        _advise(shared, _MADV_COLLAPSE)

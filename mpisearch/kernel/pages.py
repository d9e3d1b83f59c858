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


def collapse_to_huge_pages(memory: np.ndarray) -> None:
    """Shared memory gets huge pages only on request. Where that fails, small pages serve."""
    if sys.platform != "linux":
        return
    whole = aligned(memory, memory.nbytes, HUGE_PAGE)
    whole = whole[: whole.nbytes - whole.nbytes % HUGE_PAGE]
    whole[::HUGE_PAGE].sum()  # only a range with a page present can collapse
    address, size = ctypes.c_void_p(whole.ctypes.data), ctypes.c_size_t(whole.nbytes)
    ctypes.CDLL(None).madvise(address, size, _MADV_COLLAPSE)

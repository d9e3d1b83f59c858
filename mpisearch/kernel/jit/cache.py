"""Where compiled searches are kept, and who compiles when many ranks start at once.

Numba's own check watches one source file, so the folder is named after all that the code depends
on. It is never the install folder, which may be read-only.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
ANY_BOARD = "any board"  # the name of the searches that read the board at run time
_building = threading.Lock()  # Numba's cache folder is one setting for all threads


@functools.cache
def _fingerprint() -> str:
    import numba
    from llvmlite import binding

    digest = hashlib.sha256()
    package = Path(__file__).parents[2]
    constants = package / "games" / "board.py", package / "games" / "horizon.py"
    for source in [*sorted(package.glob("kernel/**/*.py")), *constants]:
        # Numba discards what it compiled from a file with another path or time.
        digest.update(source.read_bytes() + f"{source}{source.stat().st_mtime}".encode())
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    digest.update(repr((sys.version, numba.__version__, processor, settings)).encode())
    return digest.hexdigest()[:16]


def _homes() -> Iterator[Path]:
    if chosen := os.environ.get("MPISEARCH_CACHE"):
        yield Path(chosen)
    else:
        yield Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "mpisearch")
    with contextlib.suppress(OSError):
        spare = Path(tempfile.gettempdir(), f"mpisearch-{os.getuid()}")
        spare.mkdir(mode=0o700, exist_ok=True)
        status = spare.lstat()
        # The cache holds code that we run, so nobody else may be able to write to it.
        if status.st_uid == os.getuid() and not status.st_mode & 0o022:
            yield spare


def _folder(name: str) -> Path | None:
    for home in _homes():
        folder = home / _fingerprint() / name.replace(" ", "-")
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder) as trial:
                fcntl.flock(trial, fcntl.LOCK_EX)  # some cluster file systems have no locks
            return folder
    return None


def is_compiled(name: str) -> bool:
    folder = _folder(name)
    return folder is not None and (folder / "ready").exists()


def load_or_compile(name: str, build: Callable[..., T]) -> T:
    with _building:
        return _load_or_compile(name, build)


def _load_or_compile(name: str, build: Callable[..., T]) -> T:
    """Call `build(cached=...)`, with Numba's cache pointed at this search's own folder."""
    from numba.core import config

    folder = _folder(name)
    if folder is None:
        return build(cached=False)
    ready = folder / "ready"
    users_choice, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        with open(folder / "lock", "a+") as lock:
            # One process compiles. The rest sleep here, and then all read at once.
            fcntl.flock(lock, fcntl.LOCK_SH)
            if not ready.exists():
                fcntl.flock(lock, fcntl.LOCK_EX)
                if ready.exists():
                    fcntl.flock(lock, fcntl.LOCK_SH)
            built = build(cached=True)
            ready.touch()
            return built
    except Exception:
        # A damaged cache or a full disk must not stop a search. A real fault is raised again.
        for file in [ready, *folder.glob("*/*.nb[ic]")]:
            with contextlib.suppress(OSError):
                file.unlink()
        return build(cached=False)
    finally:
        config.CACHE_DIR = users_choice

"""Where compiled searches are kept, and who compiles when many ranks start at once.

Numba's own check watches one source file, so the folder is named after all that the code depends
on. It is never the install folder, which may be read-only.
"""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from mpisearch.locks import lock

T = TypeVar("T")
ANY_BOARD = "any board"  # the name of the searches that read the board at run time
UNUSED_SECONDS = 30 * 24 * 3600  # code that has not been used for so long is deleted
_building = threading.Lock()  # Numba's cache folder is one setting for all threads


@functools.cache
def _fingerprint() -> str:
    import llvmlite
    import numba
    from llvmlite import binding

    digest = hashlib.sha256()
    package = Path(__file__).parents[2]
    constants = package / "rules" / "board.py", package / "rules" / "horizon.py"
    for source in [*sorted(package.glob("kernel/**/*.py")), *constants]:
        # Numba discards what it compiled from a file with another path or time.
        digest.update(source.read_bytes() + f"{source}{source.stat().st_mtime}".encode())
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    target = numba.config.CPU_NAME, numba.config.CPU_FEATURES  # a file can set these too
    versions = sys.version, numba.__version__, llvmlite.__version__
    digest.update(repr((versions, processor, target, settings)).encode())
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
                if not lock(trial):  # some cluster file systems have no locks
                    continue
            with contextlib.suppress(OSError):
                os.utime(folder)  # marks it as used
            return folder
    return None


def _compiled_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/*.nb[ic]"))


def _checksum(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for file in _compiled_files(folder):
        digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest().encode()


def _is_intact(folder: Path) -> bool:
    """Numba would run damaged machine code as it is."""
    try:
        # The folder is listed first, which makes NFS look again for a `ready` that was missing.
        return _checksum(folder) == (folder / "ready").read_bytes()
    except OSError:
        return False


def is_compiled(name: str) -> bool:
    folder = _folder(name)
    return folder is not None and _is_intact(folder)


def compile_aside(name: str, program: Sequence[str]) -> None:
    """Have another Python process compile a search, by running `program`.

    Numba has one lock for a process, so a compile in ours would hold up every other search. If the
    cache does not hold the search afterwards, `load_or_compile` compiles it, or raises the cause.
    """
    if (folder := _folder(name)) is None:
        return
    # The lock keeps many ranks from each starting a process.
    with contextlib.suppress(OSError), open(folder / "starting", "ab") as file:
        lock(file, wait=True)
        if not _is_intact(folder):
            with subprocess.Popen(
                [sys.executable, "-P", *program],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,  # it ends when this closes, so it never outlives us
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # a Ctrl-C that we survive must not end it
            ) as process:
                process.wait()


def load_or_compile(name: str, build: Callable[..., T]) -> T:
    """Call `build(cached=...)`, with Numba's cache pointed at this search's own folder."""
    from numba.core import config

    with _building:
        if (folder := _folder(name)) is None:
            return build(cached=False)
        users_choice, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            return _build_in(folder, build)
        except Exception:
            # A full disk must not stop a search. A real fault is raised again.
            with contextlib.suppress(OSError):
                (folder / "ready").unlink()
            return build(cached=False)
        finally:
            config.CACHE_DIR = users_choice


def _build_in(folder: Path, build: Callable[..., T]) -> T:
    """One process compiles. The rest sleep on the lock, and then all read at once.

    Readers hold no lock, since nobody writes to an intact folder. So no lock is ever upgraded
    from shared to exclusive, which can deadlock on NFS.
    """
    if not _is_intact(folder):
        with open(folder / "lock", "ab") as lock_file:
            lock(lock_file, wait=True)
            if not _is_intact(folder):
                for file in [folder / "ready", *_compiled_files(folder)]:
                    file.unlink(missing_ok=True)
                built = build(cached=True)
                (folder / "ready").write_bytes(_checksum(folder))
                _prune(folder.parents[1])
                return built
    return build(cached=True)


def _prune(home: Path) -> None:
    """Delete the searches that nobody has used for long, such as those of earlier releases."""
    for folder in [file.parent for file in home.glob("*/*/lock")]:
        with contextlib.suppress(OSError):
            is_ours = re.fullmatch("[0-9a-f]{16}", folder.parent.name)
            if is_ours and folder.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(folder)
                folder.parent.rmdir()  # fails unless that was the last

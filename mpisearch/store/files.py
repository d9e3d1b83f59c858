"""Replacing a file so that a crash leaves either the old one or the new one."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from io import FileIO
from pathlib import Path

# A folder that we may write to but not read, or a file system that does not sync folders.
_REFUSALS = errno.EACCES, errno.EPERM, errno.EBADF, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP


def write_all(file: FileIO, content: bytes) -> None:
    rest = memoryview(content)
    while rest:
        rest = rest[os.write(file.fileno(), rest) :]


def sync_folder(folder: Path) -> None:
    """Syncing a new file saves its bytes, but its name is part of the folder."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _REFUSALS:
            raise


def replace_file(
    path: Path,
    content: bytes,
    around_rename: Callable[[FileIO], AbstractContextManager[object]] = contextlib.nullcontext,
) -> None:
    """`around_rename` is given the new file, synced and open for appending."""
    path = path.resolve()  # a link stays a link
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
    with FileIO(draft, "a+") as file:
        try:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            write_all(file, content)
            os.fsync(file.fileno())
            with around_rename(file):
                draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    sync_folder(path.parent)

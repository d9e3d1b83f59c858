"""Replacing a file so that a crash leaves either the old one or the new one."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from io import FileIO
from pathlib import Path

from mpisearch.errors import InputError, naming_file

AroundRename = Callable[[FileIO], AbstractContextManager[object]]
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


def check_writable(path: Path, what: str = "") -> None:
    """Before long work, whose result `replacing` is to write."""
    name = f"{what} {path}".strip()
    with naming_file("write", name):
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise InputError(f"cannot write {name}: it must be a regular file")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {name}: the file is read-only")
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()


@contextlib.contextmanager
def replacing(path: Path, around_rename: AroundRename = contextlib.nullcontext) -> Iterator[FileIO]:
    """A new file, which takes the name once the block has ended well.

    `around_rename` is given that file, synced and open for appending.
    """
    path = path.resolve()  # a link stays a link
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
    with FileIO(draft, "x+") as file:
        try:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            yield file
            os.fsync(file.fileno())
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
            with around_rename(file):
                draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    sync_folder(path.parent)


def replace_file(
    path: Path, content: bytes, around_rename: AroundRename = contextlib.nullcontext
) -> None:
    with replacing(path, around_rename) as file:
        write_all(file, content)

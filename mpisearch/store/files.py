"""Writing files without losing any: the check before, and a replacement that survives a crash."""

import contextlib
import errno
import fcntl
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from io import FileIO
from pathlib import Path
from typing import TypeAlias

from mpisearch.errors import InputError, naming_file

Name: TypeAlias = str | os.PathLike[str]
# Files by their role in a run, such as "output" or "hostfile". A role may have several, or none.
Files: TypeAlias = Mapping[str, Name | Collection[Name] | None]
AroundRename = Callable[[FileIO], AbstractContextManager[object]]
_UNSUPPORTED = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.ENOTTY
# A folder that we may write to but not read, or a file system that does not sync folders.
_REFUSALS = errno.EACCES, errno.EPERM, errno.EBADF, *_UNSUPPORTED
# How the files that hold long work begin. Each is written again only in its own role.
_SIGNATURES = {
    "journal": rb'\w{8} \{"format":"mpisearch-journal"',
    "book": rb"MPSBOOK",
    "proof": rb'\W*\{.*"format"\s*:\s*"mpisearch-proof"',
    "proof's draft": rb'\W*\{.*"format"\s*:\s*"mpisearch-proof-draft"',
}


def check_outputs(
    outputs: Files, inputs: Files, *, in_place: Collection[str] = (), new: Collection[str] = ()
) -> None:
    """Refuse outputs that would destroy a file, or cannot be written. Call it before any work.

    No output may be an input, a Python module in use or another output, under any name; nor a
    journal, book, proof or draft, unless that is its role. An input named `-` is stdin.

    Roles `in_place` are written without `replacing`, so they may be pipes or devices. Roles that
    are `new` have a name that the user did not choose, so they must not exist.
    """
    taken = {_identity(name): role for role, name in _each(inputs)}
    taken |= {_identity(0): role for role, name in _each(inputs) if name == "-"}
    for role, name in _each(outputs):
        subject = f"the {role} {name}"
        with naming_file("write", subject):
            if role in new and os.path.lexists(name):
                raise InputError(f"{name} is in the way of the {role}; move it, or choose another")
            if name == "-" or (os.path.exists(name) and not os.path.isfile(name)):
                if role in in_place and name != "-" and not os.path.isdir(name):
                    continue
                raise InputError(f"cannot write {subject}: it must be a regular file")
            if other := taken.get(_identity(name)):
                raise InputError(f"{subject} is also the {other}; choose another name")
            taken[_identity(name)] = role
            if exists := os.path.exists(name):
                if (kind := _kind_of(name)) not in (None, role):
                    raise InputError(f"{subject} would replace a {kind}; choose another name")
                if not os.access(name, os.W_OK):
                    raise InputError(f"cannot write {subject}: the file is read-only")
            if not (exists and role in in_place):
                tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(name))).close()


def _each(files: Files) -> Iterator[tuple[str, str]]:
    for role, names in files.items():
        for name in [names] if isinstance(names, str | os.PathLike) else names or ():
            yield role, os.fspath(name)


def _identity(file: str | int) -> object:
    """What all the names and links of one file have in common, even before it exists."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return os.path.realpath(file) if isinstance(file, str) and "\0" not in file else file
    return status.st_dev, status.st_ino


def python_files() -> list[str]:
    """The files of all modules that are imported. Users' games and bots are among them."""
    names = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    return [name for name in names if isinstance(name, str)]


def _kind_of(name: str) -> str | None:
    """What an existing file is, if it must be kept."""
    if _identity(name) in map(_identity, python_files()):
        return "Python file that is in use"
    with open(name, "rb") as file:
        head = file.read(1024).replace(b"\0", b"")  # a proof may have been saved as UTF-16
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.S)), None)


def write_all(file: FileIO, content: bytes) -> None:
    rest = memoryview(content)
    while rest:
        rest = rest[os.write(file.fileno(), rest) :]


def sync(descriptor: int) -> None:
    """Wait until what was written would outlast a power cut."""
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, fsync leaves it in the drive's own cache
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:  # as on a network drive
                raise


def sync_folder(folder: Path) -> None:
    """Make the names in a folder outlast a power cut. Syncing a file saves only its bytes."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _REFUSALS:
            raise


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
            sync(file.fileno())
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

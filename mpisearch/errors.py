"""The errors that users are meant to read: each message names the cause and the cure."""

import contextlib
import errno
import logging
import os
import socket
import sysconfig
import traceback
from collections.abc import Iterator

log = logging.getLogger("mpisearch")

INTERRUPTED = 130  # the exit status after Ctrl-C


class InputError(ValueError):
    """A position, option or file that cannot be used as given.

    A `code` names the cause, for a caller that has its own words for it, as the page does.
    """

    def __init__(self, *args: object, code: str | None = None) -> None:
        super().__init__(*args)
        self.code = code


class ClusterError(RuntimeError):
    """MPI, its launcher or one of the ranks cannot do its part."""


class StorageError(RuntimeError):
    """A disk is full or has failed."""


_DISK_TROUBLES = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO


@contextlib.contextmanager
def naming_file(verb: str, name: object) -> Iterator[None]:
    """Turn an OSError in the block into an error of ours, which names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        kind = StorageError if error.errno in _DISK_TROUBLES else InputError
        raise kind(f"cannot {verb} {name}: {error.strerror or error}") from None


def check_version(subject: str, version: object, *known: int) -> None:
    """Refuse a file in a version of its format that we do not know."""
    if type(version) is not int or version not in known:
        reads = f"{'up to ' * (len(known) > 1)}version {max(known)}"
        raise InputError(f"{subject} has version {version!r:.20}, and this release reads {reads}")


@contextlib.contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional library into an error that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "a library").partition(".")[0]
        raise InputError(f"{purpose} needs {package}: install mpisearch[{extra}]") from None


def describe_error(error: BaseException) -> str:
    """An error in one line, with the innermost place in the user's own code that led to it."""
    text = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    package = os.path.dirname(__file__) + os.sep
    ours = [index for index, frame in enumerate(frames) if frame.filename.startswith(package)]
    libraries = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen"
    called = frames[ours[0] :] if ours else frames
    theirs = [frame for frame in called if not frame.filename.startswith(package)]
    frame = ([frame for frame in theirs if not frame.filename.startswith(libraries)] or theirs)[-1:]
    return text + "".join(f" ({f.filename}, line {f.lineno}, in {f.name})" for f in frame)


def describe_failure(rank: int, error: BaseException) -> str:
    return f"rank {rank} on {socket.gethostname()} failed: {describe_error(error)}"


def portable(error: BaseException, rank: int) -> Exception:
    """The error as another rank is to raise it. Pickle drops a traceback, so it becomes a note."""
    if type(error) in (InputError, StorageError):
        return type(error)(*error.args)  # type: ignore[return-value]
    failure = ClusterError(describe_failure(rank, error))
    failure.add_note("".join(traceback.format_exception(error)).rstrip())
    failure.__cause__ = error
    return failure

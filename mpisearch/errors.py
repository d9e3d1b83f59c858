"""The errors that users are meant to read: each message names the cause and the cure."""

import contextlib
import errno
import socket
from collections.abc import Iterator

from mpisearch.results import Progress


class InputError(ValueError):
    """A position, option or file that cannot be used as given."""


class ClusterError(RuntimeError):
    """MPI, its launcher or one of the ranks cannot do its part."""


class StorageError(RuntimeError):
    """A disk is full or has failed."""


class TimeLimitReached(Exception):
    """A solve ran out of time. `progress` holds what it had proven."""

    def __init__(self, progress: Progress) -> None:
        super().__init__(progress)
        self.progress = progress


_DISK_TROUBLES = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO


@contextlib.contextmanager
def naming_file(verb: str, name: object) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        kind = StorageError if error.errno in _DISK_TROUBLES else InputError
        raise kind(f"cannot {verb} {name}: {error.strerror or error}") from None


def describe_failure(rank: int, error: BaseException) -> str:
    return f"rank {rank} on {socket.gethostname()} failed: {type(error).__name__}: {error}"

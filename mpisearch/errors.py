"""The errors that users are meant to read: each message names the cause and the cure."""

import contextlib
import socket
from collections.abc import Iterator


class InputError(ValueError):
    """A position, option or file that cannot be used as given."""


class ClusterError(RuntimeError):
    """MPI, its launcher or one of the ranks cannot do its part."""


@contextlib.contextmanager
def naming_file(verb: str, name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {verb} {name}: {error.strerror or error}") from None


def describe_failure(rank: int, error: BaseException) -> str:
    return f"rank {rank} on {socket.gethostname()} failed: {type(error).__name__}: {error}"

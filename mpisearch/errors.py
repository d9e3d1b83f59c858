"""The errors that users are meant to read: each message names the cause and the cure."""

import socket


class InputError(ValueError):
    """A position, option or file that cannot be used as given."""


class ClusterError(RuntimeError):
    """MPI, its launcher or one of the ranks cannot do its part."""


def describe_failure(rank: int, error: BaseException) -> str:
    return f"rank {rank} on {socket.gethostname()} failed: {type(error).__name__}: {error}"

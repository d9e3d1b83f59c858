"""`--ranks`: a command that starts its own job, and hands rank 0 its streams and signals.

The streams bypass the launcher, which may hide the terminal, lose the end of input or limit it.
"""

import contextlib
import functools
import os
import signal
import socket
from collections.abc import Callable
from pathlib import Path

from mpisearch.cli.streams import STREAMS, CopiedStreams
from mpisearch.cluster.start.launch import LaunchedJob, Parent
from mpisearch.errors import INTERRUPTED, ClusterError


def run_on_ranks(
    ranks: int, hostfile: Path | None, command: Callable[[Parent], int], *, reads_stdin: bool
) -> int:
    """Run the command on rank 0 of a new job, and return its status."""
    job = LaunchedJob(ranks, hostfile, functools.partial(_with_parents_streams, command))
    copied, forwarded = None, list[int]()

    def forward(number: int, _: object) -> None:
        forwarded.append(number)
        with contextlib.suppress(OSError):
            job.connection.send(number)

    try:
        job.note_unused()
        if job.socket.family == socket.AF_UNIX:
            with contextlib.suppress(ConnectionError):  # `result` reports it
                socket.send_fds(job.socket, [b"\0"], STREAMS)
        else:  # TCP cannot pass open files, so each stream has a connection
            copied = CopiedStreams([job.accept() for _ in STREAMS], with_stdin=reads_stdin)
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, forward)
        status: int = job.result()
    except ClusterError:
        if not forwarded:
            raise
        status = INTERRUPTED
    finally:
        job.end(0)
    if copied is not None:
        copied.finish()
    return status


def _with_parents_streams(command: Callable[[Parent], int], parent: Parent) -> int:
    """Run the command on rank 0, with the standard streams of the parent."""
    if parent.socket.family == socket.AF_UNIX:
        _, streams, _, _ = socket.recv_fds(parent.socket, 1, len(STREAMS))
    else:
        streams = [parent.invitation.connect().detach() for _ in STREAMS]
    if not streams:
        return INTERRUPTED  # the parent has gone
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    return command(parent)

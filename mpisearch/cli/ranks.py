"""`--ranks`: a command that starts its own job, and hands rank 0 its streams and signals.

What a launcher does to those streams varies: no terminal, no end of input, a limit on its size.
"""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import threading
from collections.abc import Sequence
from pathlib import Path

from mpisearch.cli.streams import STREAMS, CopiedStreams
from mpisearch.cluster.start.joining import INTERRUPTED
from mpisearch.cluster.start.launch import UNREACHED, LaunchedJob
from mpisearch.cluster.start.rendezvous import Invitation, ParentGone
from mpisearch.errors import ClusterError

LAUNCHER_SECONDS = 60.0  # that it may take to finish, once rank 0 has


def run_on_ranks(ranks: int, words: Sequence[str], hostfile: Path | None) -> int:
    """Returns the command's status."""
    job, patience = LaunchedJob(ranks, ["-m", "mpisearch", *words], hostfile), 0.0
    copied = None
    try:
        if not (connections := _accept(job)):
            if job.process.returncode:
                return job.process.returncode  # the launcher or rank 0 has said why
            raise ClusterError(UNREACHED)
        rank_zero, *streams = connections
        with rank_zero:
            if streams:
                copied = CopiedStreams(streams, with_stdin=_reads_stdin(words))
            status, interrupted = _attend(rank_zero)
            patience = LAUNCHER_SECONDS
            job.end(patience)
    finally:
        launcher_status = job.end(patience)
    if copied is not None:
        copied.finish()
    if status is None:
        return INTERRUPTED if interrupted else launcher_status or 1
    return status


def _accept(job: LaunchedJob) -> list[socket.socket]:
    """Rank 0's connections, or none. TCP cannot pass open files, so each stream then has one."""
    with contextlib.closing(job.listener):
        if (first := job.accept()) is None:
            return []
        if first.family == socket.AF_UNIX:
            return [first]
        streams = [stream for _ in STREAMS if (stream := job.accept())]
        return [first, *streams] if len(streams) == len(STREAMS) else []


def _reads_stdin(words: Sequence[str]) -> bool:
    """Other commands must leave it to the script that runs them."""
    return words[0] in ("play", "ugi") or any(word.rpartition("=")[2] == "-" for word in words)


def _attend(rank_zero: socket.socket) -> tuple[int | None, bool]:
    """The status that rank 0 reports, and whether we passed a signal to it."""
    forwarded: list[int] = []

    def forward(number: int, _: object) -> None:
        forwarded.append(number)
        with contextlib.suppress(OSError):
            rank_zero.send(bytes([number]))

    try:
        if rank_zero.family == socket.AF_UNIX:
            socket.send_fds(rank_zero, [b"\0"], STREAMS)
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, forward)
        status = rank_zero.recv(1)
    except ConnectionError:
        status = b""  # rank 0 has died, and the launcher will say so
    except OSError as error:
        raise ClusterError(f"lost contact with rank 0: {error.strerror}") from None
    return status[0] if status else None, bool(forwarded)


class Parent:
    """Rank 0's side of `run_on_ranks`."""

    def __init__(self, invitation: Invitation) -> None:
        self._connection, streams = invitation.connect(), list[int]()
        if self._connection.family == socket.AF_UNIX:
            with contextlib.suppress(ConnectionError):
                _, streams, _, _ = socket.recv_fds(self._connection, 1, len(STREAMS))
        else:
            streams = [invitation.connect().detach() for _ in STREAMS]
        if not streams:
            raise ParentGone
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)

    def relay_signals(self) -> None:
        threading.Thread(target=self._relay, name="parent", daemon=True).start()

    def _relay(self) -> None:
        main_thread = threading.main_thread().ident or 0
        with contextlib.suppress(OSError):
            while number := self._connection.recv(1):
                signal.pthread_kill(main_thread, number[0])
        signal.pthread_kill(main_thread, signal.SIGTERM)  # the parent was killed

    def report(self, status: int) -> None:
        """Passed this way, a status draws no complaints from the launcher."""
        with contextlib.suppress(OSError):
            self._connection.send(bytes([status]))

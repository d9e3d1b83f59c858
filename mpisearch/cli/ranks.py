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

from mpisearch.cluster.launch import LaunchedJob, ParentGone
from mpisearch.cluster.world import INTERRUPTED

LAUNCHER_SECONDS = 60.0  # that it may take to finish, once rank 0 has


def run_on_ranks(ranks: int, words: Sequence[str], hostfile: Path | None) -> int:
    """Returns the command's status."""
    job, patience = LaunchedJob(ranks, ["-m", "mpisearch", *words], hostfile), 0.0
    try:
        if (rank_zero := job.accept()) is None:
            return job.process.returncode or 1
        with rank_zero:
            status, interrupted = _attend(rank_zero)
            patience = LAUNCHER_SECONDS
            job.end(patience)
    finally:
        launcher_status = job.end(patience)
    if status is None:
        return INTERRUPTED if interrupted else launcher_status or 1
    return status


def _attend(rank_zero: socket.socket) -> tuple[int | None, bool]:
    """The status that rank 0 reports, and whether we passed a signal to it."""
    forwarded: list[int] = []

    def forward(number: int, _: object) -> None:
        forwarded.append(number)
        with contextlib.suppress(OSError):
            rank_zero.send(bytes([number]))

    status = b""
    with contextlib.suppress(ConnectionError):
        socket.send_fds(rank_zero, [b"\0"], [0, 1, 2])
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, forward)
        status = rank_zero.recv(1)
    return status[0] if status else None, bool(forwarded)


class Parent:
    """Rank 0's side of `run_on_ranks`."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, streams = connection, list[int]()
        with contextlib.suppress(ConnectionError):
            _, streams, _, _ = socket.recv_fds(connection, 1, 3)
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

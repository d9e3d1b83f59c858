"""Copying our standard streams to and from a rank 0 that is reached over TCP."""

from __future__ import annotations

import contextlib
import errno
import os
import select
import socket
import threading
from collections.abc import Sequence

from mpisearch.cli.terminal import OutputError
from mpisearch.errors import InputError

STREAMS = STDIN, STDOUT, STDERR = 0, 1, 2
CHUNK_BYTES = 1 << 16


def _write_all(stream: int, chunk: bytes) -> None:
    while chunk:
        try:
            chunk = chunk[os.write(stream, chunk) :]
        except BlockingIOError:
            select.select([], [stream], [])


class CopiedStreams:
    def __init__(self, connections: Sequence[socket.socket], *, with_stdin: bool) -> None:
        self._failure: Exception | None = None
        self._hung_up = False
        self._writers = [
            threading.Thread(target=self._write, args=[connections[number], number], daemon=True)
            for number in (STDOUT, STDERR)
        ]
        for writer in self._writers:
            writer.start()
        if with_stdin:
            threading.Thread(target=self._read, args=[connections[STDIN]], daemon=True).start()
        else:
            connections[STDIN].close()

    def _read(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):  # rank 0 has ended
            while chunk := self._next_input():
                connection.sendall(chunk)

    def _next_input(self) -> bytes:
        try:
            select.select([STDIN], [], [])  # it may be set not to block
            return os.read(STDIN, CHUNK_BYTES)
        except OSError as error:
            self._failure = InputError(f"cannot read stdin: {error.strerror}")
            return b""

    def _write(self, connection: socket.socket, stream: int) -> None:
        """If stdout fails, we hang up, which stops rank 0. Only we know the cause, so we say it."""
        with connection, contextlib.suppress(OSError):
            while chunk := connection.recv(CHUNK_BYTES):
                if self._hung_up:
                    continue  # rank 0 would blame the network
                try:
                    _write_all(stream, chunk)
                except OSError as error:
                    if stream == STDOUT:
                        left = isinstance(error, BrokenPipeError)
                        self._failure = error if left else OutputError(errno.EIO, error.strerror)
                        self._hung_up = True
                        return

    def finish(self) -> None:
        """Call once the job has ended. Waits for the last of its output."""
        for writer in self._writers:
            writer.join()
        if self._failure is not None:
            raise self._failure

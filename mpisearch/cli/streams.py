"""Standard streams that pass through a launcher, or over TCP to a rank 0 on another host."""

import contextlib
import errno
import fcntl
import os
import queue
import select
import socket
import stat
import sys
import threading
from collections.abc import Sequence

from mpisearch.cli.terminal import OutputError
from mpisearch.errors import InputError

STREAMS = STDIN, STDOUT, STDERR = 0, 1, 2
CHUNK_BYTES = 1 << 16
PIPE_BYTES = 1 << 20  # the most that Linux gives any user
F_SETPIPE_SZ = 1031  # Linux's number, which not every build of Python has a name for
HANG_UP_SECONDS = 0.1  # a launcher that dies closes our streams one after another


def launcher_has_ended(timeout: float = 0.0) -> bool:
    """Whether nobody reads a rank's stderr, which its launcher does for as long as it lives."""
    poll = select.poll()
    poll.register(STDERR, select.POLLERR)
    return bool(poll.poll(timeout * 1000))


def read_stdin_ahead() -> None:
    """Take in a launcher's stdin as fast as it comes, since MPICH's dies if the pipe is full."""
    if not stat.S_ISFIFO(os.fstat(STDIN).st_mode):
        return
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.fcntl(STDIN, F_SETPIPE_SZ, PIPE_BYTES)
    pipe, chunks = os.dup(STDIN), queue.SimpleQueue[bytes]()
    feeder, new_stdin = socket.socketpair()
    with new_stdin:
        os.dup2(new_stdin.fileno(), STDIN)

    def read() -> None:
        while chunk := os.read(pipe, PIPE_BYTES):
            chunks.put(chunk)
        if launcher_has_ended(HANG_UP_SECONDS):
            os._exit(1)  # the input was cut short, perhaps within a line
        chunks.put(b"")

    def feed() -> None:
        with contextlib.suppress(OSError):
            while chunk := chunks.get():
                feeder.sendall(chunk)
            feeder.shutdown(socket.SHUT_WR)

    for work in read, feed:
        threading.Thread(target=work, name="stdin", daemon=True).start()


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
        """Copy one of rank 0's streams to ours.

        If stdout fails, we hang up, which stops rank 0. Only we know the cause, so we say it.
        """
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
        """Wait for the last of the job's output. Call it once the job has ended."""
        for writer in self._writers:
            writer.join()
        if self._failure is not None:
            raise self._failure

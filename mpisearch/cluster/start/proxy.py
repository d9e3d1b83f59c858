"""`Solver(ranks=N)`: the master stays in the user's process, and its workers are a launched job.

Rank 0 works like the others. It is also the master's proxy: it passes messages between the
master's socket and the workers.
"""

import contextlib
import functools
import queue
import socket
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from mpisearch.cluster.master import TICK
from mpisearch.cluster.options import PoolOptions
from mpisearch.cluster.pool import CLOSE_PATIENCE
from mpisearch.cluster.protocol import Failure, Transport, Unreadable
from mpisearch.cluster.start import world
from mpisearch.cluster.start.launch import LaunchedJob, Parent
from mpisearch.cluster.transports.codec import Codec
from mpisearch.cluster.transports.threads import QueuedTransport
from mpisearch.errors import ClusterError

_ADDRESS_BYTES = 4  # before each instruction: the index of its worker


def _messages(connection: Connection) -> Iterator[bytes]:
    with contextlib.suppress(EOFError, OSError):
        while True:
            yield connection.recv_bytes()


class ProxyTransport(QueuedTransport):
    """The master's end. It launches the job, and closing it ends the job."""

    def __init__(self, ranks: int, hostfile: Path | None, options: PoolOptions) -> None:
        super().__init__()
        self._codec = Codec(by_value=True)
        program = functools.partial(_serve_parent, options._replace(classes_by_value=True))
        self._job = LaunchedJob(ranks, hostfile, program)
        self._connection = self._job.connection
        try:
            self._job.stop_listening()
            self._job.note_unused()
            self.workers = self._job.receive()
        except BaseException as error:
            self._job.end(CLOSE_PATIENCE if isinstance(error, Exception) else 0)
            raise
        self._reader = threading.Thread(target=self._read, name="reports", daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with self._connection:
            try:
                for message in _messages(self._connection):
                    self._reports.put(self._codec.decode(message))
                raise ClusterError("the solver's ranks have ended; make a new solver")
            except ClusterError as error:
                self._reports.put(Failure(error))

    def send(self, worker: int, message: object) -> None:
        data = worker.to_bytes(_ADDRESS_BYTES) + self._codec.encode(message)
        with contextlib.suppress(OSError):  # the reader reports it
            self._connection.send_bytes(data)

    def close(self, patience: float) -> list[int]:
        with contextlib.suppress(OSError), self._job.socket:
            self._job.socket.shutdown(socket.SHUT_RDWR)
        self._job.end(patience)
        self._reader.join()
        return []


def _pass_messages(connection: Connection, transport: Transport) -> None:
    """Pass messages between the master and the workers, until the master closes or dies."""
    codec, workers = Codec(by_value=True), transport.workers
    instructions: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def read() -> None:
        for message in _messages(connection):
            instructions.put(message)
            transport.wake()
        instructions.put(None)
        transport.wake()

    threading.Thread(target=read, name="instructions", daemon=True).start()
    with contextlib.suppress(ConnectionError):
        while True:
            while not instructions.empty():
                if (data := instructions.get()) is None:
                    return
                worker = int.from_bytes(data[:_ADDRESS_BYTES])
                if isinstance(message := codec.decode(data[_ADDRESS_BYTES:]), Unreadable):
                    connection.send_bytes(codec.encode(message.report(workers[worker].rank)))
                else:
                    transport.send(worker, message)
            for report in transport.receive(TICK):
                connection.send_bytes(codec.encode(report))


def _serve_parent(options: PoolOptions, parent: Parent) -> None:
    """Start workers for the parent's master, and pass their messages. Rank 0 runs this."""
    transport = world.connect(options)
    try:
        parent.connection.send(transport.workers)
        _pass_messages(parent.connection, transport)
    finally:
        with contextlib.suppress(OSError):  # the parent reads only reports, so send it no result
            parent.socket.shutdown(socket.SHUT_WR)
        transport.close(CLOSE_PATIENCE / 2)

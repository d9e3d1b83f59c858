"""Workers in a job of their own, for a master outside it, such as one in a notebook.

The job runs this module. Its rank 0 works like the others, and also passes messages between them
and the master's socket.
"""

from __future__ import annotations

import contextlib
import os
import queue
import socket
import sys
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from mpisearch.cluster.layout import Layout
from mpisearch.cluster.master import TICK
from mpisearch.cluster.pool import CLOSE_PATIENCE
from mpisearch.cluster.protocol import Failure, Instruction, Report, Transport, Unreadable
from mpisearch.cluster.start import joining
from mpisearch.cluster.start.launch import UNREACHED, LaunchedJob
from mpisearch.cluster.start.rendezvous import ParentGone, take_invitation
from mpisearch.cluster.start.world import relax_garbage_collector
from mpisearch.cluster.transports.codec import Codec
from mpisearch.cluster.transports.threads import lone_worker, receive_from
from mpisearch.errors import ClusterError, InputError

_EVERY_WORKER = 0xFFFF_FFFF
_ADDRESS_BYTES = 4


def _messages(connection: Connection) -> Iterator[bytes]:
    with contextlib.suppress(EOFError, OSError):
        while True:
            yield connection.recv_bytes()


class LaunchedTransport(Transport):
    def __init__(self, ranks: int, hostfile: Path | None, layout: Layout) -> None:
        self.waited = 0.0
        self._codec = Codec(by_value=True)
        self._reports: queue.SimpleQueue[Report | None] = queue.SimpleQueue()
        # -P: a file in the current folder must not hide a module that we need to get started.
        self._job = LaunchedJob(ranks, ["-P", "-m", __name__], hostfile)
        try:
            if (accepted := self._job.accept()) is None:
                raise EOFError
            self._job.listener.close()
            self._socket, self._connection = accepted, Connection(os.dup(accepted.fileno()))
            self._connection.send((sys.path, layout._replace(classes_by_value=True)))
            if isinstance(workers := self._connection.recv(), Exception):
                raise workers
        except (EOFError, ConnectionError):
            status = self._job.end(CLOSE_PATIENCE)
            cause = f"mpiexec gave {status}" if status else UNREACHED
            raise ClusterError(f"{ranks} ranks could not start; {cause}") from None
        except BaseException:
            self._job.end(0)
            raise
        self.workers = workers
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

    def broadcast(self, message: Instruction) -> None:
        self.send(_EVERY_WORKER, message)

    def receive(self, timeout: float) -> list[Report]:
        return receive_from(self._reports, self, timeout)

    def wake(self) -> None:
        self._reports.put(None)

    def close(self, patience: float) -> list[int]:
        with contextlib.suppress(OSError), self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)
        self._job.end(patience)
        self._reader.join()
        return []


def _pass_messages(connection: Connection, transport: Transport) -> None:
    """Until the master closes its end, or dies."""
    codec = Codec(by_value=True)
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
                    rank = transport.workers[0 if worker == _EVERY_WORKER else worker].rank
                    connection.send_bytes(codec.encode(message.report(rank)))
                elif worker == _EVERY_WORKER:
                    transport.broadcast(message)
                else:
                    transport.send(worker, message)
            for report in transport.receive(TICK):
                connection.send_bytes(codec.encode(report))


def _main() -> None:
    from mpisearch.cluster.start import borrowed

    relax_garbage_collector()
    invitation = take_invitation()
    comm, request = joining.find_world("serialized"), None
    if not (comm and comm.rank):
        with contextlib.suppress(ParentGone, EOFError, ConnectionError):
            assert invitation is not None
            request = (connection := Connection(invitation.connect().detach())).recv()
    if (request := comm.bcast(request) if comm else request) is None:
        return
    sys.path[:], layout = request
    try:
        resources = borrowed.open_resources(comm, layout) if comm else None
    except InputError as error:
        if comm and not comm.rank:
            connection.send(error)
        return
    if comm and resources and comm.rank:
        with joining.abort_on_error(comm):
            resources.serve()
        return
    transport = resources.connect() if resources else lone_worker()
    try:
        with contextlib.suppress(ConnectionError):
            connection.send(transport.workers)
            _pass_messages(connection, transport)
    finally:
        transport.close(CLOSE_PATIENCE / 2)
        borrowed.end_if_stalled([transport], 0)


if __name__ == "__main__":
    _main()

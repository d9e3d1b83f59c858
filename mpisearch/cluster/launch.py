"""Starting ranks with the launcher that matches our MPI library."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from mpisearch.cluster.world import INSTALL_ADVICE
from mpisearch.errors import ClusterError

PARENT_SOCKET = "MPISEARCH_PARENT_SOCKET"
# Open MPI 4 and 5: allow root and more ranks than cores, and leave rank 0's threads unpinned.
OPEN_MPI_DEFAULTS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",  # or all go to one host
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}


def find_launcher() -> str:
    """mpi4py prefers a library in this environment to the system's, so we do too."""
    name = os.environ.get("MPISEARCH_MPIEXEC", "mpiexec")
    launcher = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if launcher is None:
        raise ClusterError(f"{name} was not found. {INSTALL_ADVICE}")
    return launcher


def launch_command(ranks: int, arguments: Sequence[str], hostfile: Path | None = None) -> list[str]:
    """The command that runs Python with `arguments` on every rank."""
    hosts = ["-machinefile", str(hostfile.absolute())] if hostfile else []
    return [find_launcher(), *hosts, "-n", str(ranks), sys.executable, *arguments]


def launch_environment() -> dict[str, str]:
    return OPEN_MPI_DEFAULTS | dict(os.environ)


def run_ranks(command: Sequence[str]) -> int:
    """Run the job, with our own stdin, stdout and stderr handed to rank 0.

    What a launcher does to those streams varies: no terminal, no end of input, a limit on its size.
    """
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := os.path.join(folder, "s"))
        listener.listen()
        listener.settimeout(0.05)
        job = subprocess.Popen(
            command,
            env=launch_environment() | {PARENT_SOCKET: address},
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C then reaches us alone, and we pass it to rank 0
        )
        try:
            while job.poll() is None:
                with contextlib.suppress(TimeoutError):
                    return _attend(listener.accept()[0], job)
            return job.returncode
        finally:
            job.terminate()
            job.wait()


def _attend(rank_zero: socket.socket, job: subprocess.Popen[bytes]) -> int:
    with rank_zero:

        def forward(number: int, _: object) -> None:
            with contextlib.suppress(OSError):
                rank_zero.send(bytes([number]))

        socket.send_fds(rank_zero, [b"\0"], [0, 1, 2])
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, forward)
        status = b""
        with contextlib.suppress(ConnectionError):
            status = rank_zero.recv(1)
        launcher_status = job.wait()
    return status[0] if status else launcher_status or 1


class Parent:
    """Rank 0's side of `run_ranks`."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        _, streams, _, _ = socket.recv_fds(connection, 1, 3)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        threading.Thread(target=self._relay_signals, name="parent", daemon=True).start()

    @classmethod
    def connect(cls) -> Parent | None:
        """None if we were not started by `run_ranks` on this host."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(os.environ.pop(PARENT_SOCKET))
        except (KeyError, OSError):
            connection.close()
            return None
        return cls(connection)

    def _relay_signals(self) -> None:
        main_thread = threading.main_thread().ident or 0
        with contextlib.suppress(OSError):
            while number := self._connection.recv(1):
                signal.pthread_kill(main_thread, number[0])
        signal.pthread_kill(main_thread, signal.SIGTERM)  # the parent was killed

    def report(self, status: int) -> None:
        """Passed this way, a status draws no complaints from the launcher."""
        with contextlib.suppress(OSError):
            self._connection.send(bytes([status]))

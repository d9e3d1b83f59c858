"""Starting ranks with the launcher that matches our MPI library, and reaching their rank 0.

The job lives only as long as its connection to the process that started it.
"""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import select
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from mpisearch.cluster.world import INSTALL_ADVICE
from mpisearch.errors import ClusterError, InputError

PARENT = "MPISEARCH_PARENT"
HANDSHAKE_SECONDS = 5.0
SECRET_BYTES = 16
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
    if hostfile is not None and not hostfile.is_file():
        raise InputError(f"the hostfile {hostfile} does not exist")
    hosts = ["-machinefile", str(hostfile.absolute())] if hostfile else []
    return [find_launcher(), *hosts, "-n", str(ranks), sys.executable, *arguments]


def launch_environment() -> dict[str, str]:
    return OPEN_MPI_DEFAULTS | dict(os.environ)


class LaunchedJob:
    """Each side proves itself with a secret that only the job's environment holds."""

    def __init__(self, ranks: int, arguments: Sequence[str], hostfile: Path | None) -> None:
        command = launch_command(ranks, arguments, hostfile)
        self._secrets = [secrets.token_hex(SECRET_BYTES) for _ in range(2)]
        self._listener, address = _listen()
        self.process = subprocess.Popen(
            command,
            env=launch_environment() | {PARENT: json.dumps([address, *self._secrets])},
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C then reaches us alone
        )

    def accept(self) -> socket.socket | None:
        """The connection to rank 0, or None if the job ends first."""
        theirs, ours = (secret.encode() for secret in self._secrets)
        with self._listener:
            while self.process.poll() is None:
                if select.select([self._listener], [], [], 0.05)[0]:
                    connection = self._listener.accept()[0]
                    with contextlib.suppress(OSError):
                        _expect(connection, theirs)
                        connection.sendall(ours)
                        return connection
                    connection.close()
        return None

    def end(self, patience: float) -> int:
        """The launcher's status. It gets so many seconds to finish by itself."""
        self._listener.close()
        for number in signal.SIGTERM, signal.SIGKILL:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self.process.wait(patience)
            self.process.send_signal(number)
            patience = HANDSHAKE_SECONDS
        return self.process.wait()


def _listen() -> tuple[socket.socket, str]:
    listener = socket.socket(socket.AF_UNIX)
    # On Linux the name is abstract: it needs no folder, and leaves no file behind.
    address = ("\0" if sys.platform == "linux" else "/tmp/") + f"mpisearch-{secrets.token_hex(8)}"
    listener.bind(address)
    listener.listen()
    return listener, address


def _expect(connection: socket.socket, secret: bytes) -> None:
    connection.settimeout(HANDSHAKE_SECONDS)
    if not secrets.compare_digest(connection.recv(len(secret), socket.MSG_WAITALL), secret):
        raise ConnectionRefusedError("the other side does not know the secret")
    connection.settimeout(None)


class ParentGone(Exception):
    """The process that started this job has ended, so the job should too."""


def connect_to_parent() -> socket.socket | None:
    """On rank 0. None if the job is no `LaunchedJob`."""
    if (text := os.environ.pop(PARENT, None)) is None:
        return None
    address, ours, theirs = json.loads(text)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(address)
        connection.sendall(ours.encode())
        _expect(connection, theirs.encode())
    except OSError:
        connection.close()
        raise ParentGone from None
    return connection

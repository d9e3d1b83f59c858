"""Starting ranks with the launcher that matches our MPI library, and reaching their rank 0.

The job lives only as long as its connection to the process that started it.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from mpisearch.cluster.start import membership
from mpisearch.cluster.start.joining import INSTALL_ADVICE
from mpisearch.cluster.start.rendezvous import PARENT, Listener
from mpisearch.errors import ClusterError, InputError

STOP_SECONDS = 5.0
UNREACHED = (
    "rank 0 did not reach this process. If it runs on another host, that one must be in the "
    "hostfile, and able to connect to this one over TCP; or put this host first in the hostfile"
)
# The names, or their beginnings, of the variables that ranks on other hosts need.
FORWARDED = ("MPISEARCH_", "NUMBA_", "MPI4PY_", "PYTHON", "LD_LIBRARY_PATH", "XDG_CACHE_HOME")
OPEN_MPI_FORWARDED = "OMPI_MCA_mca_base_env_list"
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


@functools.cache
def is_open_mpi(launcher: str) -> bool:
    version = subprocess.run([launcher, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    return b"Open MPI" in version.stdout or b"OpenRTE" in version.stdout


def _forwarded(environment: Mapping[str, str]) -> list[str]:
    return sorted(name for name in environment if name.startswith(FORWARDED))


def launch_command(
    ranks: int,
    arguments: Sequence[str],
    hostfile: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> list[str]:
    """The command that runs Python with `arguments` on every rank."""
    launcher, options = find_launcher(), []
    if hostfile is not None:
        _hosts_in(hostfile)
        options = ["-machinefile", str(hostfile.absolute())]
        environment = environment or launch_environment()
        # Open MPI passes on only what is named. It refuses -x beside a list of the user's.
        # Give no values here: anyone can read a command line, and one of them is a secret.
        if OPEN_MPI_FORWARDED not in environment and is_open_mpi(launcher):
            options += [word for name in _forwarded(environment) for word in ("-x", name)]
    return [launcher, *options, "-n", str(ranks), sys.executable, *arguments]


def _hosts_in(hostfile: Path) -> list[str]:
    """From lines of `host:N` or `[user@]host slots=N`."""
    if not hostfile.is_file():
        raise InputError(f"the hostfile {hostfile} does not exist")
    try:
        lines = hostfile.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"cannot read the hostfile {hostfile}: {error.strerror}") from None
    entries = (line.partition("#")[0].split() for line in lines)
    return [words[0].rpartition("@")[2].partition(":")[0] for words in entries if words]


def other_hosts(hostfile: Path | None, environment: Mapping[str, str]) -> list[str]:
    """Where the launcher may put ranks. After `salloc`, our own host need not be among them."""
    allocated = environment.get("SLURM_JOB_NODELIST", "").split()  # perhaps as `node[1-4]`
    hosts = _hosts_in(hostfile) if hostfile else allocated
    here = rf"localhost|127\.[\d.]+|{re.escape(socket.gethostname())}"
    return [host for host in hosts if not re.fullmatch(here, host)]


def launch_environment(added: Mapping[str, str] | None = None) -> dict[str, str]:
    environment = OPEN_MPI_DEFAULTS | membership.environment_outside_the_job()
    environment.pop(PARENT, None)
    environment |= added or {}
    if (listed := environment.get(OPEN_MPI_FORWARDED)) is not None:
        delimiter = environment.get(f"{OPEN_MPI_FORWARDED}_delimiter", ";")
        names = filter(None, [*_forwarded(environment), listed])
        environment[OPEN_MPI_FORWARDED] = delimiter.join(names)
    return environment


class LaunchedJob:
    def __init__(self, ranks: int, arguments: Sequence[str], hostfile: Path | None) -> None:
        self.listener = Listener(other_hosts(hostfile, launch_environment()))
        try:
            added = {PARENT: self.listener.invitation, membership.CHOICE: "1"}
            environment = launch_environment(added)
            self.process = subprocess.Popen(
                launch_command(ranks, arguments, hostfile, environment),
                env=environment,
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C then reaches us alone
            )
        except BaseException:
            self.listener.close()
            raise

    def accept(self) -> socket.socket | None:
        """The next connection from rank 0, or None if the job ends first."""
        while self.process.poll() is None:
            if connection := self.listener.accept(0.05):
                return connection
        return None

    def end(self, patience: float) -> int:
        """The launcher's status. It gets so many seconds to finish by itself."""
        self.listener.close()
        for number in signal.SIGTERM, signal.SIGKILL:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self.process.wait(patience)
            self.process.send_signal(number)
            patience = STOP_SECONDS
        return self.process.wait()

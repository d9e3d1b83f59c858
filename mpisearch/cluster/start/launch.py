"""Launching a new MPI job, and running a program on its rank 0.

`--ranks`, `Solver(ranks=N)` and `scale` differ only in that program. Every rank runs this module.
The job lives only as long as its connection to the process that started it.
"""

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
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from mpisearch.cluster.start import allocation, joining, membership, world
from mpisearch.cluster.start.allocation import Host, check_room, hostfile_text, read_hostfile
from mpisearch.cluster.start.joining import INSTALL_ADVICE
from mpisearch.cluster.start.rendezvous import PARENT, Invitation, Listener
from mpisearch.errors import ClusterError, portable

# The names, or their beginnings, of the variables that ranks on other hosts need.
FORWARDED = ("MPISEARCH_", "NUMBA_", "MPI4PY_", "PYTHON", "LD_LIBRARY_PATH", "XDG_CACHE_HOME")
OPEN_MPI_FORWARDED = "OMPI_MCA_mca_base_env_list"
# Allow root and more ranks than cores, and leave rank 0's threads unpinned.
LAUNCHER_DEFAULTS = {
    "I_MPI_PIN": "off",  # Intel's; the rest are for Open MPI 4 and 5
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",  # or all go to one host
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
# The variables that a launcher gives its ranks. The user's settings for it do not match.
_SET_BY_LAUNCHER = re.compile(
    r"PMI_|PMIX_(?!MCA_|INSTALL_PREFIX|PREFIX)|HYDI_|MPI_LOCAL|MV2_COMM_WORLD_|PALS_|ALPS_APP_"
    r"|MPIR_CVAR_CH3_INTERFACE_HOSTNAME|PRTE_LAUNCHED|ORTE_SCHIZO_"
    r"|OMPI_(APP_CTX|ARGV|COMM_WORLD|COMMAND|FILE_LOC|FIRST_RANKS|NUM_APP|UNIVERSE|WORLD_)"
    r"|OMPI_MCA_(ess|pmix$|initial_wdir|num_procs|cpu_type|mpi_oversubscribe|shmem_RUNTIME"
    r"|orte_(app_num|bound|ess_|hnp_uri|local_daemon|launch$|num_|precondition|\w*session_dir))"
)
STOP_SECONDS = 5.0
FINISH_SECONDS = 60.0  # that the launcher may take, once rank 0 has finished
UNREACHED = (
    "rank 0 did not reach this process. If it runs on another host, that one must be in the "
    "hostfile, and able to connect to this one over TCP; or put this host first in the hostfile"
)


def find_launcher() -> str:
    """Find mpiexec, first in this Python environment, where mpi4py first seeks its library."""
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
        options = ["-machinefile", str(hostfile)]
        environment = environment or launch_environment()
        # Open MPI passes on only what is named. It refuses -x beside a list of the user's.
        # Give no values here: anyone can read a command line, and one of them is a secret.
        if OPEN_MPI_FORWARDED not in environment and is_open_mpi(launcher):
            options += [word for name in _forwarded(environment) for word in ("-x", name)]
    return [launcher, *options, "-n", str(ranks), sys.executable, *arguments]


def launch_environment(
    added: Mapping[str, str] | None = None, hosts: Sequence[Host] = ()
) -> dict[str, str]:
    """The environment for a new launcher: ours, less what would tie it to the job we are in."""
    in_job, hidden = membership.has_rank_variables(), allocation.hidden_from_launcher(hosts)
    environment = LAUNCHER_DEFAULTS | {
        name: value
        for name, value in os.environ.items()
        if name not in (PARENT, membership.CHOICE, membership.JOINED)
        and not (in_job and _SET_BY_LAUNCHER.match(name))
        and not name.startswith(hidden)
    }
    environment |= added or {}
    if (listed := environment.get(OPEN_MPI_FORWARDED)) is not None:
        delimiter = environment.get(f"{OPEN_MPI_FORWARDED}_delimiter", ";")
        names = filter(None, [*_forwarded(environment), listed])
        environment[OPEN_MPI_FORWARDED] = delimiter.join(names)
    return environment


class Parent:
    """Rank 0's connection to the process that launched the job."""

    def __init__(self, invitation: Invitation) -> None:
        self.invitation, self.socket = invitation, invitation.connect()
        self.connection = Connection(os.dup(self.socket.fileno()))

    def relay_signals(self) -> None:
        """From now on, raise each signal that the parent sends, and SIGTERM if it is killed."""
        main_thread = threading.main_thread().ident or 0

        def relay() -> None:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    signal.pthread_kill(main_thread, self.connection.recv())
            signal.pthread_kill(main_thread, signal.SIGTERM)

        threading.Thread(target=relay, name="parent", daemon=True).start()


class LaunchedJob:
    """A job whose rank 0 runs `program`, while the other ranks serve the solvers that it opens."""

    def __init__(
        self, ranks: int, hostfile: Path | None, program: Callable[[Parent], object]
    ) -> None:
        self._ranks, self._hosts = ranks, read_hostfile(hostfile) if hostfile else []
        check_room(self._hosts, ranks)
        # After `salloc`, our own host need not be in the allocation, which may be `node[1-4]`.
        allocated = launch_environment().get("SLURM_JOB_NODELIST", "").split()
        self._is_local = not (self._hosts or allocated)
        with contextlib.ExitStack() as starting:
            self._listener = Listener([host.machine for host in self._hosts] or allocated)
            starting.callback(self._listener.close)
            self._process = _start(ranks, self._hosts, self._listener.invitation, starting)
            self._starting = starting.pop_all()
        try:
            self.socket = self.accept()
            self.connection = Connection(os.dup(self.socket.fileno()))
            self._machines: int = self.receive()  # raises if the ranks could not join
            with contextlib.suppress(ConnectionError):  # the next `receive` reports it
                self.connection.send(sys.path)
                self.connection.send(program)
        except BaseException as error:
            self.end(STOP_SECONDS if isinstance(error, Exception) else 0)
            raise

    def note_unused(self) -> None:
        allocation.note_unused(self._ranks, self._machines, self._hosts)

    def accept(self) -> socket.socket:
        """Wait for rank 0's next connection. Raises if the launcher ends first."""
        while (status := self._process.poll()) is None:
            if connection := self._listener.accept(0.05):
                return connection
        cause = self._explain(status) if status else UNREACHED
        raise ClusterError(f"the ranks could not start: {cause}")

    def _explain(self, status: int) -> str:
        shortage = self._is_local and joining.shared_memory_shortage(self._ranks)
        return f"mpiexec ended with status {status}" + (f". {shortage}" if shortage else "")

    def stop_listening(self) -> None:
        """Close the port, and remove the launcher's hostfile."""
        self._starting.close()

    def receive(self) -> Any:
        """Wait for the next object that the program sends or returns, or raise its error."""
        try:
            received = self.connection.recv()
        except (EOFError, ConnectionError):
            cause = self._explain(self.end(STOP_SECONDS))
            raise ClusterError(f"a rank was killed or has crashed: {cause}") from None
        except OSError as error:
            raise ClusterError(f"lost contact with rank 0: {error.strerror}") from None
        if isinstance(received, Exception):
            raise received
        return received

    def result(self) -> Any:
        """Wait for what the program returns, and for the job to end."""
        patience = FINISH_SECONDS
        try:
            self.stop_listening()
            return self.receive()
        except KeyboardInterrupt:
            patience = 0
            raise
        finally:
            self.end(patience)
            self.connection.close()
            self.socket.close()

    def end(self, patience: float) -> int:
        """End the launcher unless it ends within `patience` seconds, and return its status."""
        self.stop_listening()
        for number in signal.SIGTERM, signal.SIGKILL:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self._process.wait(patience)
            self._process.send_signal(number)
            patience = STOP_SECONDS
        return self._process.wait()


def _start(
    ranks: int, hosts: Sequence[Host], invitation: str, starting: contextlib.ExitStack
) -> subprocess.Popen[bytes]:
    """Run the launcher. Its hostfile lasts until `starting` is closed."""
    lone, hostfile = ranks == 1 and not hosts, None  # a lone rank needs no MPI
    if hosts:
        hostfile = Path(starting.enter_context(tempfile.TemporaryDirectory()), "hosts")
        hostfile.write_text(hostfile_text(hosts, open_mpi=is_open_mpi(find_launcher())))
    added = {PARENT: invitation, membership.CHOICE: "0" if lone else "1"}
    if (home := str(Path(__file__).parents[3])) != sysconfig.get_path("purelib"):  # a checkout
        added["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), home]))
    environment = launch_environment(added, hosts)
    # -P: a file in the current folder must not hide a module that we need to get started.
    arguments = ["-P", "-m", __name__]
    command = [sys.executable, *arguments]
    return subprocess.Popen(
        command if lone else launch_command(ranks, arguments, hostfile, environment),
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=2,  # a launcher prints its complaints to stdout, where our results are
        start_new_session=True,  # Ctrl-C then reaches us alone
    )


def _run_rank() -> None:
    """Join the job. Rank 0 then connects to the parent, and runs the program that it is sent."""
    world.relax_garbage_collector()
    invitation = os.environ.pop(PARENT, None)  # so that no child inherits the secret
    failure, joined = None, None
    try:
        if joined := world.join(sys.argv):
            joined.exit_status = 0  # the parent hears of a failure from us, not from the launcher
    except ClusterError as error:
        if membership.launcher_rank():
            return
        failure = error
    if invitation is None:  # the launcher has put us on a host that we did not know of
        return
    with contextlib.suppress(EOFError, ConnectionError):  # the parent has gone
        parent = Parent(Invitation(invitation))
        parent.connection.send(failure or (joined.machines if joined else 1))
        if failure:
            return
        sys.path[:] = parent.connection.recv()
        program = parent.connection.recv()
        try:
            result = program(parent)
        except Exception as error:
            result = error if type(error) is ClusterError else portable(error, 0)
        parent.connection.send(result)


if __name__ == "__main__":
    _run_rank()

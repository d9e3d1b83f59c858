"""Whether this process was launched as a rank, judged without starting MPI.

A launcher's variables are not proof, since they are inherited. A process that starts MPI with
another's variables hangs or aborts, and may take that job with it.
"""

from __future__ import annotations

import contextlib
import os
import re
import select
import stat
import sys
import threading
import traceback
from collections.abc import Mapping
from pathlib import Path

from mpisearch.errors import InputError

CHOICE = "MPISEARCH_MPI"
JOINED = "MPISEARCH_JOINED"  # how a rank of ours tells its children that its place is taken
RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "PMI_ID",
    "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
)
SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE")
STEP_SIZE = "SLURM_STEP_NUM_TASKS"  # also set in shells and task farms, so it makes no rank
_PLACE_VARIABLES = (*RANK_VARIABLES, *SIZE_VARIABLES, "PMI_FD", "PMI_PORT", "PMIX_NAMESPACE")
_LAUNCHER = re.compile(r"mpiexec|mpirun|hydra_|pmi_proxy|[op]rte(run|d)?$")
# What a launcher gives its ranks, as against the user's settings for it.
_SET_BY_LAUNCHER = re.compile(
    r"PMI_|PMIX_(?!MCA_|INSTALL_PREFIX|PREFIX)|HYDI_|MPI_LOCAL|MV2_COMM_WORLD_|PALS_|ALPS_APP_"
    r"|MPIR_CVAR_CH3_INTERFACE_HOSTNAME|PRTE_LAUNCHED|ORTE_SCHIZO_"
    r"|OMPI_(APP_CTX|ARGV|COMM_WORLD|COMMAND|FILE_LOC|FIRST_RANKS|NUM_APP|UNIVERSE|WORLD_)"
    r"|OMPI_MCA_(ess|pmix$|initial_wdir|num_procs|cpu_type|mpi_oversubscribe|shmem_RUNTIME"
    r"|orte_(app_num|bound|ess_|hnp_uri|local_daemon|launch$|num_|precondition|\w*session_dir))"
)

_FORKED_WITHOUT_EXEC = 0x40  # among the flags of a Linux process

_alone = False


def users_choice() -> bool | None:
    value = os.environ.get(CHOICE, "")
    if value not in ("", "0", "1"):
        raise InputError(f"{CHOICE} must be 0 (run alone) or 1 (join the MPI job), not {value!r}")
    return value == "1" if value else None


def launcher_rank() -> int | None:
    """This process's rank, or None if it should run alone."""
    choice, rank = users_choice(), _first_number(*RANK_VARIABLES)
    if _alone or choice is False or _is_child_of_our_rank():
        return None
    if choice:
        return (_first_number("SLURM_PROCID") or 0) if rank is None else rank
    # The other ranks of an MPIPoolExecutor have tasks of their own, and would never join.
    if _is_forked() or is_called_by("mpi4py.futures"):
        return None
    if rank is not None and parent_is_launcher():
        return rank
    if rank is not None and _is_child_of_an_mpi_program():
        return None
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1:
        return int(mpi.COMM_WORLD.rank)
    if rank is None or not _mpi_can_start():
        return None
    only_task = STEP_SIZE in os.environ and launcher_size() == 1
    return None if only_task or _is_in_a_slurm_shell() else rank


def has_rank_variables() -> bool:
    return _first_number(*RANK_VARIABLES) is not None


def launcher_size() -> int:
    return _first_number(*SIZE_VARIABLES, STEP_SIZE) or 1


def rank_zero_speaks_for_us() -> bool:
    """Whether mpiexec itself started this process, beside a rank 0 that will say the same."""
    return bool(_first_number(*RANK_VARIABLES)) and (
        sys.platform != "linux" or parent_is_launcher()
    )


def parent_is_launcher() -> bool:
    return _is_launcher(os.getppid())


def is_first_of_sruns_tasks() -> bool:
    """Whether srun itself started this process, as the first of several tasks."""
    first = _first_number("SLURM_PROCID") == 0 and launcher_size() > 1
    return first and _read(os.getppid(), "comm").startswith("slurmstepd")


def note_joined() -> None:
    """Tell our children, and the later commands of a script around us, that the place is taken."""
    os.environ[JOINED] = f"{os.getpid()} {_launcher_socket()} {_place(os.environ)}"
    if mark := _mark_of_joining():
        with contextlib.suppress(OSError):
            mark.touch()


def run_alone() -> None:
    global _alone
    _alone = True


def environment_outside_the_job() -> dict[str, str]:
    """Ours, less what would make a new launcher or its ranks take themselves for part of a job."""
    inherited = has_rank_variables()
    # With Slurm's variables, mpiexec would ask for a new step, and wait for the cores of this one.
    in_step = STEP_SIZE in os.environ
    return {
        name: value
        for name, value in os.environ.items()
        if name not in (CHOICE, JOINED)
        and not (inherited and _SET_BY_LAUNCHER.match(name))
        and not (in_step and name.startswith("SLURM_"))
    }


def _first_number(*names: str) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal()), None)


def _place(environment: Mapping[str, str]) -> str:
    """Which rank of which job the variables describe."""
    return ",".join(environment.get(name, "") for name in _PLACE_VARIABLES)


def _launcher_socket() -> int | None:
    """The inode of the socket that MPICH's launcher or Slurm's PMI-2 gave us, if we have it."""
    with contextlib.suppress(KeyError, ValueError, OverflowError, OSError):
        if stat.S_ISSOCK((status := os.fstat(int(os.environ["PMI_FD"]))).st_mode):
            return status.st_ino
    return None


def _mark_of_joining() -> Path | None:
    """A file in the folder that Open MPI's launcher, or Slurm's PMIx, removes with the job."""
    folder, job = os.environ.get("PMIX_SERVER_TMPDIR"), os.environ.get("PMIX_NAMESPACE")
    return Path(folder, f"mpisearch-{job}-{os.environ.get('PMIX_RANK')}") if folder else None


def _mpi_can_start() -> bool:
    """Whether MPI can still start in this rank.

    It starts once for each rank. Afterwards, a launcher that gave us a socket hangs up.
    """
    if "PMI_FD" not in os.environ:
        return not ((mark := _mark_of_joining()) and os.path.exists(mark))
    if _launcher_socket() is None:
        return False
    poll = select.poll()
    poll.register(int(os.environ["PMI_FD"]), select.POLLHUP)
    return not poll.poll(0)


def is_called_by(*packages: str) -> bool:
    """Whether the main thread is within a call from one of these packages."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    callers = (each.f_globals.get("__package__") for each, _ in traceback.walk_stack(frame))
    return not set(packages).isdisjoint(callers)


def _is_forked() -> bool:
    """Whether we are a copy of another Python process. A launcher starts a new program."""
    processes = sys.modules.get("multiprocessing")
    if processes and processes.parent_process():
        return True
    status = _read(os.getpid(), "stat").rpartition(")")[2].split()
    return bool(status) and bool(int(status[6]) & _FORKED_WITHOUT_EXEC)


def _is_child_of_our_rank() -> bool:
    """The ranks of a job that such a child launches have another place, or another socket."""
    pid, _, rest = os.environ.get(JOINED, "").partition(" ")
    if pid in ("", str(os.getpid())):
        return False
    return rest in (f"{inode} {_place(os.environ)}" for inode in (_launcher_socket(), None))


def _is_child_of_an_mpi_program() -> bool:
    """Look up to the launcher. A wrapper script on the way has loaded no MPI."""
    # The leader of our process group is still the rank when a shell between us has exited.
    for pid in {os.getppid(), os.getpgrp()} - {os.getpid()}:
        while pid > 1 and not _is_launcher(pid):
            libraries, same_place = _read(pid, "maps"), _has_our_place(pid)
            if not same_place and pid != os.getppid() and pid == os.getpgrp():
                break  # it may be the program that ran the launcher
            if "mpi4py/MPI." in libraries:
                return True
            if not same_place:
                break
            # A profiler that is preloaded brings MPI into wrapper scripts too.
            if "/libmpi" in libraries and not os.environ.get("LD_PRELOAD"):
                return True
            parent = re.search(r"^PPid:\s*(\d+)", _read(pid, "status"), re.MULTILINE)
            pid = int(parent[1]) if parent else 0
    return False


def _is_in_a_slurm_shell() -> bool:
    """Whether we were typed into an interactive Slurm shell.

    Under `srun --pty bash`, the shell is the task, and gives each command a process group.
    """
    shell = os.getsid(0)
    return "SLURM_PTY_PORT" in os.environ and shell != os.getpgrp() and _has_our_place(shell)


def _is_launcher(pid: int) -> bool:
    """Whether a process is a launcher. Its program is asked for, since a script has any name."""
    try:
        return bool(_LAUNCHER.match(Path(f"/proc/{pid}/exe").readlink().name))
    except OSError:
        return False


def _has_our_place(pid: int) -> bool:
    pairs = (entry.partition("=") for entry in _read(pid, "environ").split("\0"))
    return _place({name: value for name, _, value in pairs}) == _place(os.environ)


def _read(pid: int, name: str) -> str:
    """A process's file in /proc. It is empty off Linux, and for another user's process."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text("latin-1")
    except OSError:
        return ""

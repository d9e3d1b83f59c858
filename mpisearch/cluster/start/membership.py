"""Whether this process was launched as a rank, judged without starting MPI.

A launcher's variables are not proof, since they are inherited. A process that starts MPI with
another's variables hangs or aborts, and may take that job with it. The rules are:

1. MPISEARCH_MPI decides, if it is set.
2. A child of a rank runs alone.
3. A process that mpiexec started, or that has started MPI, is a rank.
4. So is one that a wrapper started, in a job of several ranks, unless an earlier command has taken
   the rank's place or the wrapper is an interactive Slurm shell.
"""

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
JOINED = "MPISEARCH_JOINED"  # set by a rank that has joined, so that its children do not
RANK_VARIABLES = (
    *("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PMI_ID"),
    *("MV2_COMM_WORLD_RANK", "PALS_RANKID", "ALPS_APP_PE"),
)
SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE")
# A process's "place" is the rank and the job that these variables name.
_PLACE_VARIABLES = (*RANK_VARIABLES, *SIZE_VARIABLES, "PMI_FD", "PMI_PORT", "PMIX_NAMESPACE")
_LAUNCHER = re.compile(r"mpiexec|mpirun|hydra_|pmi_proxy|[op]rte(run|d)?$")

_PARENT, _TERMINAL, _FLAGS = 1, 4, 6  # fields of /proc/PID/stat, after the name
_FORKED_WITHOUT_EXEC = 0x40  # among the flags


def users_choice() -> bool | None:
    """Whether MPISEARCH_MPI says to join the job, or None if it is not set."""
    value = os.environ.get(CHOICE, "")
    if value not in ("", "0", "1"):
        raise InputError(f"{CHOICE} must be 0 (run alone) or 1 (join the MPI job), not {value!r}")
    return value == "1" if value else None


def launcher_rank() -> int | None:
    """This process's rank, or None if it should run alone."""
    choice, rank = users_choice(), first_number(*RANK_VARIABLES)
    if choice is False or _is_child_of_our_rank():
        return None
    if choice:
        return first_number(*RANK_VARIABLES, "SLURM_PROCID") or 0
    if _is_child():
        return None
    if rank is not None and parent_is_launcher():
        return rank
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1:
        return int(mpi.COMM_WORLD.rank)
    if rank is None or launcher_size() == 1 or not _mpi_can_start() or _is_in_a_slurm_shell():
        return None
    return rank


def has_rank_variables() -> bool:
    return first_number(*RANK_VARIABLES) is not None


def launcher_size() -> int | None:
    """The launcher's count of its ranks, if any. With PMIx, srun gives only Slurm's."""
    return first_number(*SIZE_VARIABLES, "SLURM_STEP_NUM_TASKS")


def is_first_task() -> bool:
    """Whether this process is the job's first task or its batch script, and no child of one."""
    is_first = not first_number(*RANK_VARIABLES, "SLURM_PROCID")
    return is_first and not (_is_child_of_our_rank() or _is_child())


def rank_zero_speaks_for_us() -> bool:
    """Whether to leave a message to rank 0, since mpiexec itself started us as another rank."""
    return bool(first_number(*RANK_VARIABLES)) and (sys.platform != "linux" or parent_is_launcher())


def parent_is_launcher() -> bool:
    return _is_launcher(os.getppid())


def note_joined() -> None:
    """Record that this rank has joined, so that its children and later commands run alone."""
    os.environ[JOINED] = f"{os.getpid()} {_launcher_socket()} {_place(os.environ)}"
    if mark := _mark_of_joining():
        with contextlib.suppress(OSError):
            mark.touch()


def first_number(*names: str) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal()), None)


def _place(environment: Mapping[str, str]) -> str:
    """A text that identifies the rank and the job that these variables name."""
    return ",".join(environment.get(name, "") for name in _PLACE_VARIABLES)


def _launcher_socket() -> int | None:
    """The inode of the socket that MPICH's launcher or Slurm's PMI-2 gave us, if we have it."""
    with contextlib.suppress(KeyError, ValueError, OverflowError, OSError):
        if stat.S_ISSOCK((status := os.fstat(int(os.environ["PMI_FD"]))).st_mode):
            return status.st_ino
    return None


def _mark_of_joining() -> Path | None:
    """The file that shows that this rank has joined. PMIx or Flux removes it with the job."""
    folder = os.environ.get("PMIX_SERVER_TMPDIR") or os.environ.get("FLUX_JOB_TMPDIR")
    return Path(folder, f"mpisearch-{_launcher_socket()}-{_place(os.environ)}") if folder else None


def _mpi_can_start() -> bool:
    """Whether MPI can still start in this rank.

    It starts once for each rank. Afterwards, most launchers that gave us a socket hang up.
    """
    if (mark := _mark_of_joining()) and os.path.exists(mark):
        return False
    if "PMI_FD" not in os.environ:
        return True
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


def _is_child() -> bool:
    """Whether a program started us to do a part of its own work. No other rank would join us."""
    processes = sys.modules.get("multiprocessing")
    if (processes and processes.parent_process()) or is_called_by("mpi4py.futures"):
        return True
    if _stat(os.getpid(), _FLAGS) & _FORKED_WITHOUT_EXEC:
        return True
    return has_rank_variables() and not parent_is_launcher() and _is_child_of_an_mpi_program()


def _is_child_of_our_rank() -> bool:
    """Whether we descend from a rank that has joined, with no new launcher in between.

    A new launcher would have given us another place, or another socket.
    """
    pid, _, rest = os.environ.get(JOINED, "").partition(" ")
    if pid in ("", str(os.getpid())):
        return False
    return rest in (f"{inode} {_place(os.environ)}" for inode in (_launcher_socket(), None))


def _is_child_of_an_mpi_program() -> bool:
    """Whether an ancestor below the launcher has loaded MPI, which a wrapper script has not."""
    # The leader of our process group is still the rank when a shell between us has exited.
    for pid in {os.getppid(), os.getpgrp()} - {os.getpid()}:
        while pid > 1 and not _is_launcher(pid):
            libraries, same_place = read_process(pid, "maps"), _has_our_place(pid)
            if not same_place and pid != os.getppid() and pid == os.getpgrp():
                break  # it may be the program that ran the launcher
            if "mpi4py/MPI." in libraries:
                return True
            if not same_place:
                break
            # A profiler that is preloaded brings MPI into wrapper scripts too.
            if "/libmpi" in libraries and not os.environ.get("LD_PRELOAD"):
                return True
            pid = parent_of(pid)
    return False


def _is_in_a_slurm_shell() -> bool:
    """Whether we were typed into an interactive Slurm shell.

    Under `srun --pty bash`, the shell is the task. It has a terminal, and gives each command a
    process group. The ranks of an mpiexec that is typed there inherit SLURM_PTY_PORT too.
    """
    shell = os.getsid(0)
    is_interactive = "SLURM_PTY_PORT" in os.environ and _stat(shell, _TERMINAL) != 0
    return is_interactive and shell != os.getpgrp() and _has_our_place(shell)


def _is_launcher(pid: int) -> bool:
    """Whether a process is a launcher, by its executable: a script may have any name."""
    try:
        return bool(_LAUNCHER.match(Path(f"/proc/{pid}/exe").readlink().name))
    except OSError:
        return False


def _has_our_place(pid: int) -> bool:
    pairs = (entry.partition("=") for entry in read_process(pid, "environ").split("\0"))
    return _place({name: value for name, _, value in pairs}) == _place(os.environ)


def parent_of(pid: int) -> int:
    return _stat(pid, _PARENT)


def _stat(pid: int, field: int) -> int:
    fields = read_process(pid, "stat").rpartition(")")[2].split()
    return int(fields[field]) if fields else 0


def read_process(pid: int, name: str) -> str:
    """A process's file in /proc. It is empty off Linux, and for another user's process."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text("latin-1")
    except OSError:
        return ""

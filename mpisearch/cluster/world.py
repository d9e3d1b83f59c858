"""Finding the MPI job, if there is one, and ending it when a rank fails."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mpisearch.errors import ClusterError, describe_failure

if TYPE_CHECKING:
    from mpi4py import MPI

INTERRUPTED = 130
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
JOIN_SECONDS = 10.0
EXPLAINING_RANKS = 8  # more would only repeat them

INSTALL_ADVICE = (
    "On a laptop, run `pip install mpich`. On a cluster, load the site's MPI first "
    "(often `module load mpi`), or name its library in MPI4PY_LIBMPI."
)


def _first_number(names: tuple[str, ...]) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdigit()), None)


def launcher_rank() -> int | None:
    """This process's rank according to its launcher, or None if it has none."""
    rank = _first_number(RANK_VARIABLES)
    if rank is None and "SLURM_STEP_NUM_TASKS" in os.environ and _launcher_size() > 1:
        return _first_number(("SLURM_PROCID",))
    return rank


def _launcher_size() -> int:
    return _first_number((*SIZE_VARIABLES, "SLURM_STEP_NUM_TASKS")) or 1


def find_world(thread_level: str | None = None) -> MPI.Intracomm | None:
    """COMM_WORLD, or None for a lone process, which needs no MPI."""
    if launcher_rank() is None and "mpi4py.MPI" not in sys.modules:
        return None
    try:
        import mpi4py

        mpi4py.rc.thread_level = thread_level or mpi4py.rc.thread_level
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise ClusterError(f"no MPI library was found ({cause}). {INSTALL_ADVICE}") from error

    if MPI.Is_finalized() or not MPI.Is_initialized():
        return None
    if MPI.COMM_WORLD.size > 1:
        return MPI.COMM_WORLD
    if _launcher_size() > 1:
        raise ClusterError(
            f"the launcher started {_launcher_size()} ranks, but it does not match the MPI library "
            f"in use ({MPI.get_vendor()[0]}), so each rank is alone. Use that library's own "
            "mpiexec, or `--ranks`, or name the launcher's library in MPI4PY_LIBMPI."
        )
    return None


@contextlib.contextmanager
def explaining_a_wait(rank: int | None, reason: str) -> Iterator[None]:
    """Say why, if the block takes long. A process does that, since MPI's start holds the GIL."""
    if rank is None or rank >= EXPLAINING_RANKS:
        yield
        return
    ended = f"select.select([0], [], [], {JOIN_SECONDS})[0]"
    script = f"import select, sys; {ended} or sys.exit(sys.argv[1])"
    message = f"mpisearch: rank {rank} has waited {JOIN_SECONDS:.0f} s for the others. {reason}"
    command = [sys.executable, "-ISc", script, message]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


def abort(comm: MPI.Intracomm, status: int) -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(OSError):
            stream.flush()
    time.sleep(0.1)  # launchers drop output that they have not yet forwarded
    comm.Abort(status)


@contextlib.contextmanager
def abort_on_error(comm: MPI.Intracomm, *found_by_all: type[Exception]) -> Iterator[None]:
    """An exception on one rank would leave the others waiting for ever, so end them all."""
    try:
        yield
    except found_by_all:
        raise
    except KeyboardInterrupt:
        abort(comm, INTERRUPTED)
        raise
    except (Exception, SystemExit) as error:
        if os.environ.get("MPISEARCH_DEBUG"):
            traceback.print_exc()
        print(f"mpisearch: {describe_failure(comm.rank, error)}", file=sys.stderr)
        abort(comm, 1)
        raise

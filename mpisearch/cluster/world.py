"""Joining the MPI job, if there is one, and ending it when a rank fails."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mpisearch.errors import ClusterError, InputError, describe_failure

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


@functools.cache
def join() -> MPI.Intracomm | None:
    """A private communicator over all ranks, or None for a lone process, which needs no MPI."""
    if launcher_rank() is None and "mpi4py.MPI" not in sys.modules:
        return None
    try:
        import mpi4py

        mpi4py.rc.thread_level = "serialized"
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise ClusterError(f"no MPI library was found ({cause}). {INSTALL_ADVICE}") from error

    if MPI.COMM_WORLD.size > 1:
        return MPI.COMM_WORLD.Dup()
    if _launcher_size() > 1:
        raise ClusterError(
            f"the launcher started {_launcher_size()} ranks, but it does not match the MPI library "
            f"in use ({MPI.get_vendor()[0]}), so each rank is alone. Use that library's own "
            "mpiexec, or `--ranks`, or name the launcher's library in MPI4PY_LIBMPI."
        )
    return None


def size() -> int:
    comm = join()
    return 1 if comm is None else comm.size


def abort(comm: MPI.Intracomm, status: int) -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(OSError):
            stream.flush()
    time.sleep(0.1)  # launchers drop output that they have not yet forwarded
    comm.Abort(status)


@contextlib.contextmanager
def abort_on_error(comm: MPI.Intracomm) -> Iterator[None]:
    """An exception on one rank would leave the others waiting for ever, so end them all."""
    try:
        yield
    except InputError:
        raise  # every rank finds these alike
    except KeyboardInterrupt:
        abort(comm, INTERRUPTED)
        raise
    except (Exception, SystemExit) as error:
        if os.environ.get("MPISEARCH_DEBUG"):
            traceback.print_exc()
        print(f"mpisearch: {describe_failure(comm.rank, error)}", file=sys.stderr)
        abort(comm, 1)
        raise

"""What Slurm or a hostfile has given a run, and a note when the run uses less.

We read the hostfiles of MPICH, Open MPI, SGE, PBS and LSF, and write the launcher's own.
"""

import contextlib
import functools
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mpisearch.cluster.start import membership
from mpisearch.errors import InputError, log, naming_file

_LINE = re.compile(
    r"""
    (?P<name> [\w^+][\w.@-]* | [\da-f]*:[\da-f]*:[\da-f:.]+ )   # the latter is an IPv6 address
    (?: \ (?P<sge>\d{1,9}) (?:\ \S+){0,2}                       # slots, queue and processors
      | (?::(?P<mpich>\d{1,9}))? (?P<options>(?:\ [\w-]+=\S+)*)
    )""",
    re.VERBOSE | re.ASCII,
)
_SLOTS = re.compile(r" slots=(\S+)", re.IGNORECASE)
_MAX_SLOTS = re.compile(r" max[_-]slots=(\S+)", re.IGNORECASE)
_FIRST_SPECIAL_STEP = 0xFFFF_FFF0  # salloc's shell has a step number above this
IN_A_STEP = (
    "Inside a step, `--ranks` stays on this host. For one search on all, start it from the batch "
    "script or salloc's shell, or with `srun --mpi=pmix` or `--mpi=pmi2`"
)
OUTSIDE_A_STEP = "For one search on all, start more ranks with `--ranks` or mpiexec"


class Host(NamedTuple):
    """A host, and how many ranks it takes."""

    name: str  # perhaps as `user@host`
    slots: int
    max_slots: int | None = None  # the most ranks, when there are more than slots
    options: str = ""  # for the launcher, such as ` ifhn=node01-ib`

    @property
    def machine(self) -> str:
        return self.name.rpartition("@")[2]


def read_hostfile(path: Path) -> list[Host]:
    """Read a hostfile. Each host is listed once, in order of first mention, with all its slots.

    PBS, LSF and SGE repeat hosts. Open MPI would refuse a second count, and MPICH would take lines
    that are apart for different hosts, so that each got a table of the full size.
    """
    if not path.is_file():
        fault = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"the hostfile {path} {fault}")
    with naming_file("read the hostfile", path):
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    hosts: dict[str, Host] = {}
    for number, line in enumerate(lines, 1):
        if not (text := re.sub(" ?([=:]) ?", r"\1", " ".join(line.partition("#")[0].split()))):
            continue
        if not (host := _read_line(text)):
            raise InputError(
                f"line {number} of the hostfile {path} is {line[:40]!r}, and not `HOST`, "
                "`HOST:N`, `HOST slots=N` or `HOST N QUEUE RANGE` in UTF-8"
            )
        if old := hosts.get(host.name):
            limits = [each.max_slots for each in (old, host) if each.max_slots is not None]
            limit = sum(limits) if len(limits) == 2 else None
            host = Host(host.name, old.slots + host.slots, limit, old.options or host.options)
        hosts[host.name] = host
    if not hosts:
        raise InputError(f"the hostfile {path} names no host")
    return list(hosts.values())


def _read_line(text: str) -> Host | None:
    if not (match := _LINE.fullmatch(text)):
        return None
    options = match["options"] or ""
    counts = [*filter(None, [match["sge"], match["mpich"]]), *_SLOTS.findall(options)]
    limits = _MAX_SLOTS.findall(options)
    if len(counts) > 1 or len(limits) > 1:
        return None
    if not all(re.fullmatch("[0-9]{1,9}", number) for number in counts + limits):
        return None
    # Open MPI takes a limit alone for the count. PBS and LSF give a bare name for each slot.
    slots = int((counts or limits or ["1"])[0])
    max_slots = int(limits[0]) if limits else None
    return Host(match["name"], slots, max_slots, _SLOTS.sub("", _MAX_SLOTS.sub("", options)))


def hostfile_text(hosts: Sequence[Host], *, open_mpi: bool) -> str:
    """The hosts as Open MPI's launcher reads them, or else as MPICH's and Intel's do."""
    lines = []
    for name, slots, max_slots, options in hosts:
        limit = "" if max_slots is None else f" max_slots={max_slots}"
        count = f" slots={slots}{limit}" if open_mpi else f":{slots}"
        lines.append(f"{name}{count}{options}\n")
    return "".join(lines)


def check_room(hosts: Sequence[Host], ranks: int) -> None:
    """Refuse more ranks than `max_slots` allows. Launchers other than Open MPI's do not."""
    limits = [host.max_slots for host in hosts if host.max_slots is not None]
    if hosts and len(limits) == len(hosts) and ranks > sum(limits):
        raise InputError(f"the hostfile's max_slots allow {sum(limits)} ranks, and not {ranks}")


def count_slots(hosts: Sequence[Host]) -> int:
    return sum(host.slots for host in hosts)


def hidden_from_launcher(hostfile: Sequence[Host]) -> tuple[str, ...]:
    """The prefixes of the Slurm variables that a new mpiexec must not see.

    If it sees them, it asks Slurm for a new step. That never ends if our own step holds the cores,
    or if a host is not one of the job's nodes.
    """
    if _is_in_a_step() or (hostfile and not {host.machine for host in hostfile} <= _nodes()):
        return ("SLURM_",)
    # An earlier step's binding would hold all the new ranks to that step's cores.
    return ("SLURM_CPU_BIND",) if "SLURM_STEP_ID" in os.environ else ()


def _nodes() -> set[str]:
    """The names of the Slurm job's nodes, if there is one."""
    if nodes := os.environ.get("SLURM_JOB_NODELIST"):
        with contextlib.suppress(OSError):
            command = ["scontrol", "show", "hostnames", nodes]
            return set(subprocess.run(command, capture_output=True, text=True).stdout.split())
    return set()


def _is_in_a_step() -> bool:
    """Whether we run in a Slurm step that holds cores. A batch script and salloc's shell don't."""
    step = membership.first_number("SLURM_STEP_ID")
    if step is None or step >= _FIRST_SPECIAL_STEP:
        return False
    # sbatch passes on the variables of a step that it was called from, so see whether the task is a
    # batch script. Try its parent too: `exec` loses the one name, and some sites hide the other.
    task = membership.first_number("SLURM_TASK_PID") or 0
    titles = (membership.read_process(pid, "cmdline") for pid in (task, membership.parent_of(task)))
    return not any(re.search(r"/slurm_script\0|^slurmstepd: \[\d+\.batch]", t) for t in titles)


def note_unused(ranks: int, machines: int, hostfile: Sequence[Host] = ()) -> None:
    """Warn once if a run uses fewer ranks or machines than its job or its hostfile has.

    Only the first task warns. A rank's child, or a user who sets MPISEARCH_MPI, means to use less.
    """
    if hostfile:
        named = {host.machine for host in hostfile if host.slots != 0}
        shares = {"slots": (ranks, count_slots(hostfile)), "hosts": (machines, len(named))}
        owner = "the hostfile's"
    else:
        launched = membership.launcher_size() if membership.has_rank_variables() else None
        tasks = max(_slurm_tasks(), launched or 0)
        nodes = membership.first_number("SLURM_JOB_NUM_NODES") or 0
        shares = {"tasks": (ranks, tasks), "nodes": (machines, nodes)}
        owner = "the job's"
    short = [f"{n} of {owner} {most} {what}" for what, (n, most) in shares.items() if n < most]
    if short and membership.users_choice() is None and membership.is_first_task():
        advice = "To use them all, raise `--ranks`" if hostfile else _advice()
        _note_once(f"this run uses only {' and '.join(short)}. {advice}")


def _slurm_tasks() -> int:
    """Count the tasks of our step, or else of the job. Slurm writes them as `32(x2),16`."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_TASKS_PER_NODE", ""))
    return sum(int(tasks) * int(nodes or 1) for tasks, nodes in runs)


def _advice() -> str:
    if membership.launcher_rank() is not None:
        return "For one search on all, give the launcher more ranks"
    if _is_in_a_step():
        advice = IN_A_STEP
    elif membership.has_rank_variables():
        advice = "MPI starts once for each rank, so give each command its own mpiexec"
    else:
        advice = OUTSIDE_A_STEP
    return f"{advice}. In a task farm, MPISEARCH_MPI=0 hides this note"


@functools.cache
def _note_once(message: str) -> None:
    log.warning("%s", message)

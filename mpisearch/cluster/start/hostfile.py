"""Hostfiles. We read those of MPICH, Open MPI, SGE, PBS and LSF, and write the launcher's own."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mpisearch.errors import InputError, naming_file

_LINE = re.compile(
    r"""
    (?P<name> [\w^+][\w.@-]* | [\da-f]*:[\da-f]*:[\da-f:.]+ )   # the latter is an IPv6 address
    (?: \ (?P<sge>\d{1,9}) (?:\ \S+){0,2}                       # slots, queue and processors
      | (?::(?P<mpich>\d{1,9}))? (?P<options>(?:\ [\w-]+=\S+)*)
    )""",
    re.VERBOSE | re.ASCII,
)


class Host(NamedTuple):
    """One line of a hostfile."""

    name: str  # perhaps as `user@host`
    slots: int | None  # None leaves the number to the launcher
    options: str = ""  # for the launcher, such as ` max_slots=8`

    @property
    def machine(self) -> str:
        return self.name.rpartition("@")[2]


def read_hostfile(path: Path) -> list[Host]:
    if not path.is_file():
        fault = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"the hostfile {path} {fault}")
    with naming_file("read the hostfile", path):
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    hosts = []
    for number, line in enumerate(lines, 1):
        if not (text := re.sub(" ?([=:]) ?", r"\1", " ".join(line.partition("#")[0].split()))):
            continue
        if not (host := _read_line(text)):
            raise InputError(
                f"line {number} of the hostfile {path} is {line[:40]!r}, and not `HOST`, "
                "`HOST:N`, `HOST slots=N` or `HOST N QUEUE RANGE` in UTF-8"
            )
        hosts.append(host)
    if not hosts:
        raise InputError(f"the hostfile {path} names no host")
    return hosts


def _read_line(text: str) -> Host | None:
    if not (match := _LINE.fullmatch(text)):
        return None
    slots, options = match["sge"] or match["mpich"], match["options"] or ""
    if given := re.search(r" slots=(\S+)", options, re.IGNORECASE):
        if slots or not re.fullmatch("[0-9]{1,9}", given[1]):
            return None
        slots, options = given[1], options.replace(given[0], "", 1)
    return Host(match["name"], int(slots) if slots else None, options)


def hostfile_text(hosts: Sequence[Host], *, open_mpi: bool) -> str:
    """The hosts as Open MPI's launcher reads them, or else as MPICH's and Intel's do."""
    separator = " slots=" if open_mpi else ":"
    return "".join(
        f"{name}{'' if slots is None else f'{separator}{slots}'}{options}\n"
        for name, slots, options in (_merged(hosts) if open_mpi else hosts)
    )


def _merged(hosts: Sequence[Host]) -> list[Host]:
    """One line for each host. Open MPI refuses a second count, and SGE gives one for each queue."""
    merged: dict[str, Host] = {}
    for host in hosts:
        if earlier := merged.get(host.name):
            merged[host.name] = earlier._replace(slots=count_slots([earlier, host]))
        else:
            merged[host.name] = host
    return list(merged.values())


def count_slots(hosts: Sequence[Host]) -> int:
    """A line without a number counts as one slot, as PBS and LSF mean it."""
    return sum(1 if host.slots is None else host.slots for host in hosts)

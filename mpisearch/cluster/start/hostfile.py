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
_SLOTS = re.compile(r" slots=(\S+)", re.IGNORECASE)
_MAX_SLOTS = re.compile(r" max[_-]slots=(\S+)", re.IGNORECASE)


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

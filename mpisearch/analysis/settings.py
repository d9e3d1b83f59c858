"""A solver's options."""

import math
import numbers
import os
from dataclasses import dataclass, fields
from typing import Any, TypeAlias, cast

from mpisearch.cluster.options import PoolOptions
from mpisearch.cluster.protocol import MESSAGES, SHARED_QUEUE, TRANSPORTS
from mpisearch.contracts import UNBOUNDED
from mpisearch.errors import InputError
from mpisearch.rules.files import class_named, is_subclass, loading, names_class
from mpisearch.schedule.classic import ALGORITHMS, MAX_SPLIT_DEPTH, SEQUENTIAL, SPECULATIVE
from mpisearch.schedule.custom import Policy
from mpisearch.sizes import parse_size

FileName: TypeAlias = str | os.PathLike[str]

AUTO = "auto"  # for a job's nodes
SCHEDULES = DYNAMIC, STATIC = "dynamic", "static"
# Jobs can be dealt out beforehand only if none depends on the result of another.
DEALABLE = "parallel-minimax", "split"
STATIC_USES = f"a static schedule is only for {', '.join(DEALABLE)} and batches"
SPLITTING = tuple(name for name in ALGORITHMS if name not in (SPECULATIVE, *SEQUENTIAL))
# The settings that only some algorithms use: what users call each, and those algorithms.
# `memory` is not among them: it is a limit, which an algorithm without a table keeps too.
USED_BY = {
    "split_depth": ("a split depth", SPLITTING),
    "job_nodes": ("a budget for jobs", (SPECULATIVE,)),
    "share_bounds": ("the sharing of bounds", (SPECULATIVE,)),
    "book": ("a book", (SPECULATIVE,)),
    "journal": ("a journal", (SPECULATIVE,)),
}


@dataclass(eq=False, kw_only=True)
class Settings:
    """The keywords of `Solver`, which describes them. The command line has the same names."""

    memory: float | str | None = None
    dedicated_master: bool = False
    share_bounds: bool = True
    algorithm: str | type[Policy] = SPECULATIVE
    split_depth: int | None = None
    schedule: str = DYNAMIC
    job_nodes: int | None = None
    transport: str = MESSAGES
    levels: int | None = None
    group_size: int | None = None
    trace: FileName | None = None
    book: FileName | None = None
    journal: FileName | None = None
    ranks: int | None = None
    hostfile: FileName | None = None

    def __post_init__(self) -> None:
        self.own_policy = read_policy(self.algorithm)
        check_choice("transport", self.transport, TRANSPORTS)
        if self.split_depth not in (None, *range(1, MAX_SPLIT_DEPTH + 1)):
            raise InputError(f"the split depth must be from 1 to {MAX_SPLIT_DEPTH}")
        self.table_bytes = _read_memory(self.memory)
        self._check_ranks()
        self._check_levels()
        self._check_schedule()
        for name, (noun, users) in USED_BY.items():
            if self.algorithm not in users and getattr(self, name) != getattr(Settings, name):
                self.refuse_own_policy(noun)
                raise InputError(
                    f"{noun} does nothing for the algorithm {self.algorithm}; "
                    f"it is only for {', '.join(users)}"
                )

    def refuse_own_policy(self, subject: str) -> None:
        if self.own_policy:
            raise InputError(f"{subject} cannot be used with a policy of your own")

    def _check_ranks(self) -> None:
        if self.ranks is None and self.hostfile is not None:
            raise InputError("a hostfile needs `ranks`; with mpiexec, give the file to mpiexec")
        if self.ranks is not None and not is_count(self.ranks):
            raise InputError(f"ranks must be a whole number above 0, not {self.ranks!r}")

    def keywords(self) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(Settings)}

    def _check_levels(self) -> None:
        levels, size = self.levels, self.group_size
        if levels not in (None, 1, 2) or isinstance(levels, bool):
            raise InputError(f"the levels must be 1 or 2, not {levels!r}")
        if size is not None and not is_count(size):
            raise InputError(f"the group size must be a whole number above 0, not {size!r}")
        if size and levels == 1:
            raise InputError("groups need two levels")
        if (size or levels == 2) and (self.transport != MESSAGES or not self.is_default):
            usual = f"the algorithm {SPECULATIVE} and the transport {MESSAGES}"
            raise InputError(f"two levels work only with {usual}")

    def _check_schedule(self) -> None:
        check_choice("schedule", self.schedule, SCHEDULES)
        nodes = self.job_nodes
        if nodes is not None and not (is_count(nodes) and nodes <= UNBOUNDED):
            raise InputError(f"a job's nodes must be a whole number from 1 to 2**40, not {nodes!r}")
        if not self.is_static:
            return
        if self.algorithm not in (SPECULATIVE, *DEALABLE):
            raise InputError(STATIC_USES)
        if self.transport == SHARED_QUEUE or self.levels == 2 or self.group_size:
            raise InputError(f"a static schedule works with neither {SHARED_QUEUE} nor two levels")
        if nodes and not self.is_classic:
            raise InputError("a budget for jobs does nothing for a static schedule")

    @property
    def pool_options(self) -> PoolOptions:
        same = {name: value for name, value in vars(self).items() if name in PoolOptions._fields}
        levels = self.levels if self.is_default and not self.is_static else 1
        return PoolOptions(**same)._replace(levels=levels, static=self.is_static)

    @property
    def is_static(self) -> bool:
        return self.schedule == STATIC

    @property
    def is_default(self) -> bool:
        return self.algorithm == SPECULATIVE

    @property
    def is_classic(self) -> bool:
        """Whether the algorithm is a textbook one, which has no table."""
        return not (self.is_default or self.own_policy)


def read_policy(algorithm: Any) -> type[Policy] | None:
    """The user's class, or None for one of our algorithms."""
    if algorithm in ALGORITHMS:
        return None
    if isinstance(algorithm, str) and names_class(algorithm):
        with loading(f"the policy {algorithm}"):
            return class_named(algorithm, Policy)
    if not is_subclass(algorithm, Policy):
        raise InputError(
            f"there is no algorithm {algorithm!r}; choose from {', '.join(ALGORITHMS)}, "
            "or give a subclass of mpisearch.Policy, such as file.py:Class"
        )
    return cast(type[Policy], algorithm)


def refuse_static_search(settings: Settings) -> None:
    """The default algorithm can deal out a batch, but not the search of one position."""
    if settings.is_static and not settings.is_classic:
        raise InputError(STATIC_USES)


def is_count(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) > 0


def read_time_limit(seconds: float | None) -> float:
    """A time limit in seconds, which is infinite if none is given."""
    if seconds is not None and not seconds > 0:
        raise InputError(f"the time limit must be above 0, not {seconds}")
    return seconds or math.inf


def check_time(seconds: float) -> None:
    """Refuse a time to search that is not above 0, or has no end."""
    if not 0 < seconds < math.inf:
        raise InputError(f"the time must be above 0, not {seconds}")


def _read_memory(memory: Any) -> int | None:
    if memory is None or isinstance(memory, str):
        return None if memory is None else parse_size(memory)
    is_number = isinstance(memory, numbers.Real) and not isinstance(memory, bool)
    if not (is_number and 1 <= memory < math.inf):
        raise InputError(f"memory must be a number of bytes or text like '512M', not {memory!r}")
    return int(memory)


def check_choice(what: str, name: object, choices: tuple[str, ...]) -> None:
    if name not in choices:
        raise InputError(f"there is no {what} {name!r}; choose from {', '.join(choices)}")

"""How a solver searches, whatever it is asked."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from mpisearch.cluster.layout import Layout
from mpisearch.cluster.protocol import MESSAGES, TRANSPORTS
from mpisearch.errors import InputError
from mpisearch.schedule.queries.classic import ALGORITHMS, MAX_SPLIT_DEPTH, SEQUENTIAL, SPECULATIVE
from mpisearch.store.files import Files, check_outputs

SPLITTING = tuple(name for name in ALGORITHMS if name not in (SPECULATIVE, *SEQUENTIAL))
# The settings that only some algorithms use: what users call each, and those algorithms.
# `memory` is not among them: it is a limit, which an algorithm without a table keeps too.
USED_BY = {
    "split_depth": ("a split depth", SPLITTING),
    "share_bounds": ("the sharing of bounds", (SPECULATIVE,)),
    "book": ("a book", (SPECULATIVE,)),
    "journal": ("a journal", (SPECULATIVE,)),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    memory: int | None = None
    dedicated_master: bool = False
    share_bounds: bool = True
    algorithm: str = SPECULATIVE
    split_depth: int | None = None
    transport: str = MESSAGES
    levels: int | None = None
    group_size: int | None = None
    trace: Path | None = None
    book: Path | None = None
    journal: Path | None = None
    inputs: list[str] = field(default_factory=list, compare=False)  # other files that it reads

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        check_choice("transport", self.transport, TRANSPORTS)
        if self.split_depth not in (None, *range(1, MAX_SPLIT_DEPTH + 1)):
            raise InputError(f"the split depth must be from 1 to {MAX_SPLIT_DEPTH}")
        self._check_levels()
        for name, (noun, users) in USED_BY.items():
            if self.algorithm not in users and getattr(self, name) != getattr(Settings, name):
                raise InputError(
                    f"{noun} does nothing for the algorithm {self.algorithm}; "
                    f"it is only for {', '.join(users)}"
                )

    def check_files(self, outputs: Files | None = None) -> None:
        """Refuse to let the journal, the trace or these other outputs destroy a file."""
        written = {"journal": self.journal, "trace": self.trace, **(outputs or {})}
        inputs: Files = {"book": self.book, "input": self.inputs}
        check_outputs(written, inputs, in_place=["trace"])

    def protect(self, source: object) -> None:
        """If `source` names a file that is about to be read, make sure that it is never written."""
        if isinstance(source, str | os.PathLike):
            self.inputs.append(os.path.abspath(source))
            self.check_files()

    def _check_levels(self) -> None:
        levels, size = self.levels, self.group_size
        if levels not in (None, 1, 2) or isinstance(levels, bool):
            raise InputError(f"the levels must be 1 or 2, not {levels!r}")
        if size is not None and (type(size) is not int or size < 1):
            raise InputError(f"the group size must be a whole number above 0, not {size!r}")
        if size and levels == 1:
            raise InputError("groups need two levels")
        if (size or levels == 2) and (self.transport != MESSAGES or self.is_classic):
            raise InputError(
                f"two levels work only with the algorithm {SPECULATIVE} "
                f"and the transport {MESSAGES}"
            )

    @property
    def layout(self) -> Layout:
        return Layout(
            self.dedicated_master,
            self.transport,
            self.share_bounds,
            levels=1 if self.is_classic else self.levels,
            group_size=self.group_size,
        )

    @property
    def is_classic(self) -> bool:
        return self.algorithm != SPECULATIVE


def check_choice(what: str, name: object, choices: tuple[str, ...]) -> None:
    if name not in choices:
        raise InputError(f"there is no {what} {name!r}; choose from {', '.join(choices)}")


def check_distinct(**files: str | Path | None) -> None:
    """So that no file of the user's is overwritten by another of the same run."""
    seen: dict[object, str] = {}
    for role, name in files.items():
        if name is not None and name != "-":
            path = Path(name).resolve()
            if path.exists() and not path.is_file():
                continue
            identity = path.stat()[1:3] if path.exists() else path  # the inode, and its device
            if (other := seen.setdefault(identity, role)) != role:
                raise InputError(f"the {role} {name} is also the {other}; choose another name")

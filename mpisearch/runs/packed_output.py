"""An output that can only be written whole. Until the end, its answers are lines in a draft."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from mpisearch.errors import naming_file
from mpisearch.store.files import check_writable, replacing


def draft_beside(journal: str) -> str:
    return f"{journal}.answers"


@contextlib.contextmanager
def draft_for(output: str, journal: str | None) -> Iterator[str]:
    """With a journal it stays, so that the same command resumes, or ends at once."""
    check_writable(Path(output))
    if journal is not None:
        yield draft_beside(journal)
        return
    with naming_file("write", output):
        folder = os.path.dirname(os.path.realpath(output))
        draft = tempfile.NamedTemporaryFile(dir=folder, prefix=".answers-")  # noqa: SIM115
    with draft:
        yield draft.name


def write_packed(draft: str, output: str, pack: Callable[[IO[bytes], IO[bytes]], None]) -> None:
    with (
        naming_file("write", output),
        open(draft, "rb") as lines,
        replacing(Path(output)) as raw,
        open(raw.fileno(), "wb", closefd=False) as file,  # the raw file may take part of a write
    ):
        pack(lines, file)

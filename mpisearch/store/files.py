"""Replacing a file so that a crash leaves either the old one or the new one."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from collections.abc import Callable
from io import FileIO
from pathlib import Path


def write_all(file: FileIO, content: bytes) -> None:
    rest = memoryview(content)
    while rest:
        rest = rest[os.write(file.fileno(), rest) :]


def replace_file(
    path: Path, content: bytes, prepare: Callable[[FileIO], None] = lambda _: None
) -> FileIO:
    """Returns the new file, open for appending. `prepare` sees it before it has its name."""
    path = path.resolve()  # a link stays a link
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
    file = FileIO(draft, "a+")
    try:
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        write_all(file, content)
        os.fsync(file.fileno())
        prepare(file)
        draft.replace(path)
    except BaseException:
        file.close()
        draft.unlink(missing_ok=True)
        raise
    return file

"""The file that an experiment adds its runs to."""

from __future__ import annotations

from pathlib import Path

from mpisearch.errors import InputError, naming_file
from mpisearch.formats.batch.kinds import NOT_TEXT
from mpisearch.formats.measurements import MAX_BYTES, ready_to_append
from mpisearch.store.files import replace_file


def start_file(path: Path) -> None:
    """Make the file, or check that it is ours to add to. Earlier results are never lost."""
    if not path.exists() and path.suffix.lower() in NOT_TEXT:
        raise InputError(f"cannot write {path.suffix} files; the results are CSV")
    with naming_file("write", path):
        if not path.is_file() or not path.stat().st_size:
            path.write_bytes(ready_to_append(b"", path))
            return
        with path.open("r+b") as file:  # so that a read-only file is refused, not replaced
            old = file.read(MAX_BYTES + 1)
            if (new := ready_to_append(old, path)).startswith(old):
                file.write(new[len(old) :])
            else:
                replace_file(path, new)

"""A trained guide, kept beside a journal so that a resumed solve need not train again.

It only saves time. So a file that cannot be read is ignored, and a failure to write is a warning.
"""

from __future__ import annotations

import os
import struct
import zlib
from dataclasses import astuple
from pathlib import Path

from mpisearch.errors import log
from mpisearch.games.board import Board
from mpisearch.games.connect import Stones
from mpisearch.store.files import replace_file

VERSION = 1  # it changes whenever the meaning of the weights does
MAGIC = b"MPSGUIDE"
_HEADER = struct.Struct(">8sHBBB16s16s")  # magic, version, the board, and each side's stones
_CHECKSUM = struct.Struct(">I")


class GuideFile:
    """`JOURNAL.guide`, for one position. Any other kind of file of that name is left alone."""

    def __init__(self, journal: Path, board: Board, state: Stones) -> None:
        self.path = journal.with_name(f"{journal.name}.guide")
        stones = (side.to_bytes(16) for side in state)
        self._header = _HEADER.pack(MAGIC, VERSION, *astuple(board), *stones)

    def _read(self, size: int) -> bytes:
        try:
            if self.path.is_file():
                with self.path.open("rb") as file:
                    return file.read(size)
        except OSError:
            pass
        return b""

    def load(self, weight_bytes: int) -> bytes:
        """The weights. Nothing, unless the file is whole, of this version and for this position."""
        end = _HEADER.size + weight_bytes
        content = self._read(end + _CHECKSUM.size)
        body, checksum = content[:end], content[end:]
        if not body.startswith(self._header) or checksum != _CHECKSUM.pack(zlib.crc32(body)):
            return b""
        return body[_HEADER.size :]

    def save(self, weights: bytes) -> None:
        if os.path.lexists(self.path) and self._read(len(MAGIC)) != MAGIC:
            log.warning("the guide is not saved, since another file is in the way: %s", self.path)
            return
        body = self._header + weights
        try:
            replace_file(self.path, body + _CHECKSUM.pack(zlib.crc32(body)))
        except OSError as error:
            log.warning("the guide is not saved to %s: %s", self.path, error.strerror)

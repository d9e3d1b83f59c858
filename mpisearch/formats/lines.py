"""Reading a file or a pipe line by line, in bounded memory."""

from __future__ import annotations

import codecs
import select
from collections.abc import Iterator
from io import FileIO, RawIOBase

from mpisearch.errors import InputError, naming_file

MAX_LINE = 64 << 10
BLOCK = 64 << 10
PAUSE_SECONDS = 0.02
_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


def open_input(name: str) -> FileIO:
    with naming_file("read", name):
        return FileIO(0, closefd=False) if name == "-" else FileIO(name)


class LineReader:
    """Numbered lines of UTF-8 or UTF-16 text, with any line ending. One too long is an error."""

    def __init__(self, stream: RawIOBase) -> None:
        self._stream = stream
        self._decoder: codecs.IncrementalDecoder | None = None
        self._number = 0
        self._partial = ""
        self._after_return = self._skipping = False
        self.ended = False

    def __iter__(self) -> Iterator[tuple[int, str | InputError]]:
        while not self.ended:
            yield from self.burst()

    def burst(self) -> Iterator[tuple[int, str | InputError]]:
        """Lines until the input pauses, so that a writer who waits for our answers gets them."""
        while not self.ended:
            yield from self._split(self._read())
            if not select.select([self._stream], [], [], PAUSE_SECONDS)[0]:
                return

    def _read(self) -> str:
        block = self._stream.read(BLOCK) or b""
        self.ended = not block
        if self._decoder is None:
            encoding = "utf-16" if block.startswith(_UTF16_MARKS) else "utf-8-sig"
            self._decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        text = self._decoder.decode(block, self.ended)
        if "\0" in text:
            self.ended = True
            raise InputError("this is not a text file: it holds NUL bytes")
        if self._after_return:
            text = text.removeprefix("\n")
        self._after_return = text.endswith("\r")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def _split(self, text: str) -> Iterator[tuple[int, str | InputError]]:
        *lines, self._partial = (self._partial + text).split("\n")
        if self._skipping:
            self._skipping, lines = not lines, lines[1:]
        if self._skipping:
            self._partial = ""
        elif self._partial and (self.ended or len(self._partial) > MAX_LINE):
            lines.append(self._partial)
            self._partial, self._skipping = "", True
        for line in lines:
            self._number += 1
            if len(line) > MAX_LINE:
                yield self._number, InputError(f"the line is longer than {MAX_LINE >> 10} KiB")
            else:
                yield self._number, line

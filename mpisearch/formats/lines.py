"""Reading a file or a pipe line by line, in bounded memory."""

import codecs
import gzip
import io
import json
import re
import select
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from io import FileIO, RawIOBase
from typing import TypeAlias

from mpisearch.errors import InputError, naming_file

MAX_LINE = 64 << 10
HOPELESS_LINE = 64 << 20  # we stop looking for its end
BLOCK = 64 << 10
PAUSE_SECONDS = 0.02
UNDECODED = re.compile("[\udc80-\udcff]")
_GZIP_MARK = b"\x1f\x8b"

Line: TypeAlias = tuple[int, str | InputError]  # with its number


def open_input(name: str) -> FileIO:
    with naming_file("read", name):
        return FileIO(0, closefd=False) if name == "-" else FileIO(name)


def new_decoder(head: bytes) -> codecs.IncrementalDecoder:
    """A decoder for the UTF-8 or UTF-16 text that starts so. Other bytes are shown as \\xe9."""
    return codecs.getincrementaldecoder(json.detect_encoding(head))("backslashreplace")


def read_text(name: str, max_bytes: int, advice: str) -> str:
    """A whole file, or stdin."""
    with io.BufferedReader(open_input(name)) as file, naming_file("read", name):
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"{name} is over {max_bytes >> 20} MiB; {advice}")
    return new_decoder(content).decode(content, True)


class LineReader:
    """Numbered lines of text, with any line ending, gzipped or not.

    Bytes that do not decode become lone surrogates, so that they can be written back unchanged.
    A line that is too long is an error in its place. So is anything that ends the reading early.
    """

    def __init__(self, stream: RawIOBase, encoding: str | None = None) -> None:
        try:
            "".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"{encoding!r:.40} is not an encoding, such as cp1252") from None
        self._stream, self.encoding = stream, encoding
        self._file: io.BufferedIOBase | None = None
        self._decoder: io.IncrementalNewlineDecoder | None = None
        self._lines: deque[Line] = deque()
        self._number = self._unended = 0
        self._partial = ""
        self._at_end = self.has_undecoded = False

    @property
    def ended(self) -> bool:
        return self._at_end and not self._lines

    def take(self) -> Line | None:
        """The next line, however long it takes to come, or None at the end."""
        while not self._lines and not self._at_end:
            self._read()
        return self._lines.popleft() if self._lines else None

    def take_waiting(self) -> list[Line]:
        """The lines that can be had at once."""
        if not self._at_end and self._is_ready(0):
            self._read()
        lines = list(self._lines)
        self._lines.clear()
        return lines

    def put_back(self, lines: Sequence[Line]) -> None:
        self._lines.extendleft(reversed(lines))

    def give_up(self) -> None:
        self._at_end = True
        self._lines.clear()

    def burst(self, pause: float = PAUSE_SECONDS, *, wait: bool = True) -> Iterator[Line]:
        """Lines until the input pauses, so that a writer who waits for our answers gets them.

        With `wait`, there is at least one, unless the input ends.
        """
        if wait and (line := self.take()):
            yield line
        while True:
            while self._lines:
                yield self._lines.popleft()
            if self._at_end or not self._is_ready(pause):
                return
            self._read()

    def _is_ready(self, seconds: float) -> bool:
        zipped = isinstance(self._file, gzip.GzipFile)  # it reads ahead, so `select` cannot tell
        return zipped or bool(select.select([self._stream], [], [], seconds)[0])

    def _next_block(self) -> bytes:
        """The next bytes of the input, which are empty only at its end."""
        try:
            if self._file is None:
                file = io.BufferedReader(self._stream, BLOCK)
                self._file = gzip.GzipFile(fileobj=file) if file.peek()[:2] == _GZIP_MARK else file
            return self._file.read1(BLOCK)
        except EOFError:
            raise InputError("the gzip data is cut short") from None
        except (gzip.BadGzipFile, zlib.error):
            raise InputError("the gzip data is damaged") from None
        except OSError as error:
            raise InputError(f"cannot read on: {error.strerror}") from None

    def _read(self) -> None:
        try:
            self._split(self._decode(self._next_block()))
        except InputError as error:
            self._at_end = True
            self._lines.append((self._number + 1, error.with_traceback(None)))

    def _decode(self, block: bytes) -> str:
        self._at_end = not block
        if self._decoder is None:
            kind = codecs.getincrementaldecoder(self.encoding or json.detect_encoding(block))
            self._decoder = io.IncrementalNewlineDecoder(kind("surrogateescape"), translate=True)
        try:
            text = self._decoder.decode(block, self._at_end)
        except UnicodeError:
            text = "\0"
        if ("\0" in text or "" < text < "\t") and not self._number:
            raise InputError("this is not a text file")
        self.has_undecoded |= not text.isascii() and bool(UNDECODED.search(text))
        return text.replace("\ufeff", "")

    def _split(self, text: str) -> None:
        text, binary, _ = text.partition("\0")
        *lines, rest = (self._partial + text).split("\n")
        lines += [rest] if rest and self._at_end else []
        self._partial = rest[: MAX_LINE + 1]  # enough to show that it is too long
        self._unended = 0 if lines else self._unended + len(text)
        too_long = InputError(f"the line is longer than {MAX_LINE >> 10} KiB")
        checked = (too_long if len(line) > MAX_LINE else line for line in lines)
        self._lines.extend(enumerate(checked, self._number + 1))
        self._number += len(lines)
        if binary or self._unended > HOPELESS_LINE:
            cause = "the text turns to binary data" if binary else too_long
            raise InputError(f"{cause}, so nothing after it was read")

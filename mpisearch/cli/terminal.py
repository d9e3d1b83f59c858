"""The standard streams, and notes and live progress on stderr."""

from __future__ import annotations

import contextlib
import errno
import io
import logging
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, TextIO, TypeVar

from mpisearch.formats.prose import printable, timestamp

if TYPE_CHECKING:
    from rich.console import Console
    from rich.live import Live

# Under mpiexec, isatty tells us about the launcher and nothing about the user.
streams_are_ours = True

LOG_SECONDS = 2.0

Result = TypeVar("Result")
Report = TypeVar("Report")


class OutputError(OSError):
    """Stdout cannot be written, though no reader has left."""


class _Output(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            raise
        except OSError as error:
            if self.fileno() == 2:
                return len(content)  # a lost note must not cost the answer
            cause = "stdout is closed" if error.errno == errno.EBADF else error.strerror
            raise OutputError(errno.EIO, cause) from None  # so that it never counts as bad input


def ensure_standard_streams() -> None:
    """Make sure that stdin, stdout and stderr are open.

    Call before opening anything, or that file would take the number of a closed stream.

    A closed stdin is empty. If it is closed or full, stderr drops what it is given, and stdout
    raises `OutputError`.
    """
    # The stand-in for stdout is read-only, so writes fail even on a rank that we hand it to.
    for number, mode in enumerate([os.O_RDONLY, os.O_RDONLY, os.O_WRONLY]):
        try:
            os.fstat(number)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)  # it takes the lowest free number
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    if sys.stdout is sys.__stdout__:  # and not redirected by a script that calls `main`
        sys.stdout = _reopened(sys.stdout, 1)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _reopened(sys.stderr, 2)


def _reopened(stream: Any, number: int) -> TextIO:
    """A text stream on a descriptor, with the encoding and buffering of `stream`, if any."""
    file = io.BufferedWriter(_Output(number, "w", closefd=False))
    if stream is None:
        return io.TextIOWrapper(file, errors="backslashreplace")
    stream.flush()
    prompt = stream.line_buffering or stream.write_through
    return io.TextIOWrapper(file, stream.encoding, stream.errors, None, prompt)


def is_terminal(stream: TextIO) -> bool:
    return streams_are_ours and stream.isatty()


def console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    terminal = is_terminal(sys.stderr if stderr else sys.stdout)
    return Console(
        stderr=stderr,
        force_terminal=terminal,
        width=None if terminal else 200,
        markup=False,
        highlight=False,
        emoji=False,
    )


def note(message: str) -> None:
    print(f"mpisearch: {printable(message)}", file=sys.stderr, flush=True)


def log_line(text: str) -> None:
    print(timestamp(), text, file=sys.stderr, flush=True)


class NoteHandler(logging.Handler):
    """Prints warnings as notes and other records as lines of the log, above live progress."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            write = note if record.levelno >= logging.WARNING else log_line
            write(printable(record.getMessage()))


def resume_advice(journal: str) -> str:
    return f"to resume from {journal}, run the same command again, with any number of ranks"


def until_interrupted(
    search: Callable[..., Result], show: Callable[[Report], None]
) -> tuple[Result | Report, bool]:
    """Call `search(progress=show)`. Returns its result, and whether Ctrl-C cut it short.

    After Ctrl-C, the last report stands for the result. If there is none, KeyboardInterrupt passes.
    """
    latest: deque[Report] = deque(maxlen=1)

    def on_progress(report: Report) -> None:
        latest.append(report)
        show(report)

    try:
        return search(progress=on_progress), False
    except KeyboardInterrupt:
        if not latest:
            raise
        return latest[0], True


class StatusLine:
    """Progress on stderr: redrawn on a terminal, and elsewhere a line ever more rarely."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet, self._on_terminal = quiet, is_terminal(sys.stderr)
        self._start = time.monotonic()
        self._next = 0.1 if self._on_terminal else LOG_SECONDS
        self._live: Live | None = None

    def due(self) -> bool:
        return not self._quiet and time.monotonic() - self._start >= self._next

    def show(self, *parts: str) -> None:
        """Show the progress, if that is due: on a terminal a row for each part, else one line."""
        if not self.due():
            return
        elapsed = time.monotonic() - self._start
        if self._on_terminal:
            self._redraw(parts)
            self._next = elapsed + 0.05
        else:
            log_line("; ".join(parts).replace("?;", "?"))
            self._next = elapsed + min(max(LOG_SECONDS, elapsed / 5), 60)

    def _redraw(self, rows: Sequence[str]) -> None:
        from rich.live import Live
        from rich.text import Text

        if self._live is None:
            screen = console(stderr=True)
            self._live = Live(
                console=screen, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        self._live.update(Text("\n".join(rows), no_wrap=True, overflow="ellipsis"), refresh=True)

    def count(self, done: int, total: int) -> None:
        self.show(f"{done:,} of {total:,} done")

    def clear(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

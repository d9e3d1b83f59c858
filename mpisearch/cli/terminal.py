"""Notes and live progress on stderr."""

from __future__ import annotations

import sys
import time
from typing import TextIO

from mpisearch.formats.prose import printable

# Under mpiexec, isatty tells us about the launcher and nothing about the user.
streams_are_ours = True

LOG_SECONDS = 2.0


def is_terminal(stream: TextIO) -> bool:
    return streams_are_ours and stream.isatty()


def note(message: str) -> None:
    print(f"mpisearch: {printable(message)}", file=sys.stderr, flush=True)


def resume_advice(journal: str) -> str:
    return f"to resume from {journal}, run the same command again, with any number of ranks"


class StatusLine:
    """Rewritten in place on a terminal. Elsewhere it is a line now and then, ever more rarely."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet, self._live = quiet, is_terminal(sys.stderr)
        self._start = time.monotonic()
        self._next = 0.1 if self._live else LOG_SECONDS
        self._drawn = False

    def due(self) -> bool:
        return not self._quiet and time.monotonic() - self._start >= self._next

    def show(self, text: str) -> None:
        if not self.due():
            return
        elapsed = time.monotonic() - self._start
        if self._live:
            # With wrapping off, a long line cannot spill onto a row that we would not clear.
            print(f"\r\x1b[?7l{text}\x1b[K\x1b[?7h", end="", file=sys.stderr, flush=True)
            self._drawn, self._next = True, elapsed + 0.05
        else:
            print(text, file=sys.stderr, flush=True)
            self._next = elapsed + min(max(LOG_SECONDS, elapsed / 5), 60)

    def count(self, done: int, total: int) -> None:
        self.show(f"{done:,} of {total:,} done")

    def clear(self) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = False

    def __enter__(self) -> StatusLine:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

"""Progress through a file of positions, with the total and the time left."""

from __future__ import annotations

import contextlib
import os
import threading
import time

from mpisearch.cli.terminal import StatusLine
from mpisearch.errors import InputError
from mpisearch.formats.batch.source import Source
from mpisearch.formats.prose import rough_time

LEAST_SECONDS = 1.0  # a pace from less is noise


class Countdown(StatusLine):
    """A file is counted in the background, and only once there is time to show its total."""

    def __init__(self, source: Source, name: str, *, quiet: bool) -> None:
        super().__init__(quiet=quiet)
        self._source, self._name = source, name
        self._to_count = name != "-" and os.path.isfile(name)
        self._total: int | None = None
        self._first: tuple[float, int] | None = None  # so that start-up and a resume do not count

    def advance(self, done: int, verb: str) -> None:
        if self._first is None:
            self._first = time.monotonic(), done
        if not self.due():
            return
        if self._to_count:
            self._to_count = False
            (counter := threading.Thread(target=self._count, daemon=True)).start()
            counter.join(LEAST_SECONDS / 2)
        if self._total is None:
            self.show(f"{done:,} {verb}")
            return
        text = f"{done:,} of {max(self._total, done):,} {verb}"
        seconds, gained = time.monotonic() - self._first[0], done - self._first[1]
        if seconds >= LEAST_SECONDS and gained and self._total > done:
            left = max(seconds / gained * (self._total - done), 1)
            text += f", about {rough_time(left, 2 if left >= 10 else 1)} left"
        self.show(text)

    def _count(self) -> None:
        with contextlib.suppress(InputError):
            self._total = self._source.count_records(self._name)

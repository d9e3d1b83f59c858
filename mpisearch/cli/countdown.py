"""Progress through a file of positions, with the total and the time left."""

from __future__ import annotations

import contextlib
import os
import threading

from mpisearch.cli.terminal import StatusLine
from mpisearch.errors import InputError
from mpisearch.formats.batch.source import Source

COUNT_SECONDS = 0.5  # that the first report waits for the total


class FileProgress(StatusLine):
    """Progress through a file of positions. It gives no time left, since their costs vary so.

    The file is counted in the background, and only once there is time to show its total.
    """

    def __init__(self, source: Source, name: str, *, quiet: bool) -> None:
        super().__init__(quiet=quiet)
        self._source, self._name = source, name
        self._to_count = name != "-" and os.path.isfile(name)
        self._total: int | None = None

    def advance(self, done: int, verb: str) -> None:
        if not self.due():
            return
        if self._to_count:
            self._to_count = False
            (counter := threading.Thread(target=self._count, daemon=True)).start()
            counter.join(COUNT_SECONDS)
        total = "" if self._total is None else f" of {max(self._total, done):,}"
        self.show(f"{done:,}{total} {verb}")

    def _count(self) -> None:
        with contextlib.suppress(InputError):
            self._total = self._source.count_records(self._name)

"""A way to wake a sleeping rank on the same host. MPI has none: its waits spin."""

from __future__ import annotations

import contextlib
import select
import socket
import sys
import time
from collections.abc import Iterator

SHORTEST_SLEEP = 20e-6
MASTER_SLEEP, WORKER_SLEEP = 0.0005, 0.004  # the longest, when no wake-up will come


def back_off(longest: float) -> Iterator[None]:
    """Each step sleeps, for longer the longer we have waited."""
    waited = 0.0
    while True:
        pause = min(longest, SHORTEST_SLEEP + waited / 8)
        waited += pause
        time.sleep(pause)
        yield


class Wakeup:
    """A wake-up carries nothing and may be lost, so sleepers still poll now and then."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)
        self.address: bytes | None = None
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                self._socket.bind("")  # Linux picks a name, and leaves no file behind
                self.address = self._socket.getsockname()

    def wake(self, address: bytes) -> None:
        try:  # noqa: SIM105 (this runs for every message, and suppress is slower)
            self._socket.sendto(b"", address)
        except OSError:
            pass  # a full queue will wake its owner anyway

    def wake_self(self) -> None:
        """From another thread."""
        if self.address:
            self.wake(self.address)

    def close(self) -> None:
        self._socket.close()

    def sleep(self, seconds: float) -> None:
        """Until the next wake-up, or not at all if one has come meanwhile."""
        if self._poller.poll(seconds * 1000):
            with contextlib.suppress(BlockingIOError):
                while True:
                    self._socket.recv(1)

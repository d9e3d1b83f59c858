"""A way to wake a sleeping rank on the same host. MPI has none: its waits spin."""

from __future__ import annotations

import contextlib
import select
import socket
import sys
import time
from collections.abc import Iterator

SHORTEST_NAP = 20e-6
MASTER_NAP, WORKER_NAP = 0.0005, 0.004  # the longest, when no bell will ring


def back_off(longest: float) -> Iterator[None]:
    """Each step sleeps, for longer the longer we have waited."""
    waited = 0.0
    while True:
        nap = min(longest, SHORTEST_NAP + waited / 8)
        waited += nap
        time.sleep(nap)
        yield


class Bell:
    """A ring carries nothing and may be lost, so sleepers still look for messages now and then."""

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

    def ring(self, address: bytes) -> None:
        try:  # noqa: SIM105 (this runs for every message, and suppress is slower)
            self._socket.sendto(b"", address)
        except OSError:
            pass  # a full queue will wake its owner anyway

    def sleep(self, seconds: float) -> None:
        """Until the next ring, or an earlier one that is still unheard."""
        if self._poller.poll(seconds * 1000):
            with contextlib.suppress(BlockingIOError):
                while True:
                    self._socket.recv(1)

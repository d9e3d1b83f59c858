"""The messages between the master and a worker, and the two ends of the line that carries them.

Every `Order` gets exactly one `Reply`, cancelled or not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from mpisearch.schedule.jobs import Proven, Task


class Order(NamedTuple):
    job_id: int
    task: Task
    proven: Sequence[Proven]  # news for the worker's table
    discoveries: Sequence[bytes]


class Cancel(NamedTuple):
    job_id: int


class Close(NamedTuple):
    """Leave the worker loop."""


class Reply(NamedTuple):
    job_id: int
    result: Any  # None if the job was cancelled
    nodes: int
    start: float
    seconds: float
    discoveries: bytes


# A worker's first message: its search is compiled and loaded.
READY = Reply(-1, None, 0, 0.0, 0.0, b"")


class Seat(NamedTuple):
    """Where a worker runs. Workers with the same table number share one."""

    rank: int
    host: str
    table: int
    cores: int  # of its host


class Transport(Protocol):
    """The master's end. A worker is named by its index in `seats`."""

    seats: Sequence[Seat]
    waited: float  # seconds spent in `receive` with nothing to do

    def send(self, worker: int, message: Order | Cancel) -> None:
        """Never blocks."""

    def receive(self, timeout: float) -> list[Reply]:
        """The replies that have come, as soon as there is one."""

    def now(self) -> float:
        """Seconds, on the clock of `Reply.start`."""

    def close(self) -> None: ...


class Link(Protocol):
    """A worker's end."""

    def send(self, reply: Reply) -> None: ...

    def receive(self, *, wait: bool) -> Any:
        """The next message, or None if there is none and `wait` is false."""

    def now(self) -> float: ...

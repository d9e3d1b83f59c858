"""The messages between the master and a worker, and the two ends of the line that carries them.

Every `Order` gets exactly one `Reply`, cancelled or not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from mpisearch.contracts import Proven, Task

TRANSPORTS = MESSAGES, SHARED_QUEUE, MAILBOXES = "messages", "shared-queue", "mailboxes"


class Order(NamedTuple):
    job_id: int
    task: Task
    proven: Sequence[Proven]  # news for the worker's table
    entries: Sequence[bytes]


class Cancel(NamedTuple):
    job_id: int


class SplitRequest(NamedTuple):
    """Cut the job short, but not before it has got somewhere."""

    job_id: int


class Close(NamedTuple):
    """Leave the worker loop. The worker sends it back, with its rank, as its last word."""

    rank: int = 0


class Ready(NamedTuple):
    """A worker's first message: its search is compiled and loaded."""

    rank: int


class Heartbeat(NamedTuple):
    """These jobs are still in live hands."""

    job_ids: Sequence[int]


class Reply(NamedTuple):
    job_id: int
    rank: int
    result: Any  # None if the job was cancelled, or an InputError if it was refused
    nodes: int = 0
    start: float = 0.0
    seconds: float = 0.0
    entries: bytes = b""
    proven: Sequence[Proven] = ()  # for the journal


Instruction: TypeAlias = Order | Cancel | SplitRequest
Report: TypeAlias = Ready | Heartbeat | Reply
HEARTBEAT_SECONDS = 1.0


class WorkerInfo(NamedTuple):
    """Where a worker runs. Workers with the same table number share one."""

    rank: int
    host: str
    table: int
    cores: int  # of its host


class Transport(Protocol):
    """The master's end. A worker is named by its index in `workers`."""

    workers: Sequence[WorkerInfo]
    waited: float  # seconds spent in `receive` with nothing to do

    def send(self, worker: int, message: Instruction) -> None:
        """Never blocks."""

    def receive(self, timeout: float) -> list[Report]:
        """The reports that have come, as soon as there is one."""

    def now(self) -> float:
        """Seconds, on the clock of `Reply.start`."""

    def close(self, patience: float) -> list[int]:
        """The ranks that have not stopped after so many seconds. It may be called again."""


class Link(Protocol):
    """A worker's end."""

    def send(self, report: Report) -> None: ...

    def receive(self, *, wait: bool) -> Any:
        """The next message, or None if there is none and `wait` is false."""

    def now(self) -> float: ...

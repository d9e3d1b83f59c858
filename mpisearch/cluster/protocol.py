"""The messages between the master and a worker, and the two ends of the line that carries them.

A worker obeys its instructions in order. Every `Order` gets exactly one `Reply`, cancelled or not,
and every `Load` exactly one `Loaded`.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from mpisearch.cluster.meter import Clocks, Reading
from mpisearch.contracts import Engine, Failed, Proven, Searcher, Stop, Task
from mpisearch.errors import portable

TRANSPORTS = MESSAGES, SHARED_QUEUE, MAILBOXES = "messages", "shared-queue", "mailboxes"
HEARTBEAT_SECONDS = 1.0
UNNEEDED = -1  # in place of a job id, for work that went into no result
_EPOCH = time.time() - time.monotonic()


def now() -> float:
    """A clock that never jumps. It starts from the wall clock, so that hosts' traces line up."""
    return time.monotonic() + _EPOCH


class Load(NamedTuple):
    """Make a table, and a searcher on it."""

    engine_id: int
    engine: Engine
    table_bytes: int
    offset: int  # of the table in the host's shared memory
    exported_nodes: int  # an entry that cost so many goes to the other tables; if 0, none does


class Unload(NamedTuple):
    engine_id: int


class Order(NamedTuple):
    job_id: int
    engine_id: int
    task: Task
    proven: Sequence[Proven] = ()  # for the worker's table
    entries: Sequence[bytes] = ()  # likewise, from other tables


class Cancel(NamedTuple):
    job_id: int


class SplitRequest(NamedTuple):
    """Cut the job short, but not before it has got somewhere."""

    job_id: int


class ReadMeter(NamedTuple):
    """Send a `Reading` of the rank's meter, or with `start`, only start it from zero."""

    start: bool = False


class Close(NamedTuple):
    """Leave the worker loop. The worker sends it back, with its rank, as its last message."""

    rank: int = 0


class Compiling(NamedTuple):
    engine_id: int
    names: Sequence[str]


class Loaded(NamedTuple):
    engine_id: int
    rank: int
    error: Exception | None = None


class Heartbeat(NamedTuple):
    """A sign of life from the worker that holds these jobs."""

    job_ids: Sequence[int]


class Reply(NamedTuple):
    job_id: int
    rank: int
    result: Any  # of the task's own type, or else `Unfinished` or `Failed`
    nodes: int = 0
    start: float = 0.0
    seconds: float = 0.0
    entries: bytes = b""  # for the other tables
    proven: Sequence[Proven] = ()  # for the journal
    table_fill: float | None = None


class Failure(NamedTuple):
    """A worker can take no more jobs."""

    error: Exception


Instruction: TypeAlias = Load | Unload | Order | Cancel | SplitRequest | ReadMeter
Report: TypeAlias = Compiling | Loaded | Heartbeat | Reply | Reading | Failure


class Unreadable(NamedTuple):
    """What is received in the place of a `Load` or an order that cannot be unpickled."""

    is_load: bool
    id: int  # of the engine or the job
    error: Exception

    def report(self, rank: int) -> Loaded | Reply:
        """The answer that fails the runs which sent it, and no others."""
        error = portable(self.error, rank)
        return Loaded(self.id, rank, error) if self.is_load else Reply(self.id, rank, Failed(error))


class MemoryLimit(NamedTuple):
    """How much memory tables may take, and what sets that limit."""

    size: int
    place: str
    advice: str = ""


class WorkerInfo(NamedTuple):
    """Where a worker runs. Workers with the same table number share one."""

    rank: int
    host: str
    table: int
    cores: int  # of its host
    memory_limit: MemoryLimit
    leader: int | None = None  # the rank that it takes its jobs from, if that is not the root
    group: Sequence[WorkerInfo] = ()  # if it is a leader, which the root sees as one worker


def searching_workers(workers: Sequence[WorkerInfo]) -> list[WorkerInfo]:
    """The workers that search: each leader is replaced by its group."""
    return [member for info in workers for member in info.group or [info]]


class Timed(Protocol):
    """The clocks of a master or a worker, which the simulator replaces."""

    def now(self) -> float:
        """Seconds, on the clock of `Reply.start`."""
        return now()

    def clocks(self) -> Clocks:
        return Clocks()


class Transport(Timed, Protocol):
    """The master's end. A worker is named by its index in `workers`."""

    workers: Sequence[WorkerInfo]
    waited: float  # seconds spent in `receive` with nothing to do
    simulated: bool = False  # then its clock does not wait for the caller's thread

    def send(self, worker: int, message: object) -> None:
        """Send a message to a worker, without blocking."""

    def broadcast(self, message: Instruction) -> None:
        for worker in range(len(self.workers)):
            self.send(worker, message)

    def receive(self, timeout: float) -> list[Any]:
        """Wait up to `timeout` seconds for a message, and return all that have come."""

    def wake(self) -> None:
        """End the present or the next `receive` at once. Only this may be called by any thread."""

    def borrow_searcher(self, engine_id: int, interrupted: Stop) -> Searcher | None:
        """Take the searcher of a lone, idle worker in this process, until `return_searcher`."""
        return None

    def return_searcher(self) -> None:
        return

    def close(self, patience: float) -> list[int]:
        """Stop the workers, and return the ranks that have not stopped in time. Repeatable."""


class Link(Timed, Protocol):
    """A worker's end."""

    def send(self, report: Report) -> None: ...

    def receive(self, *, wait: bool) -> Any:
        """The next message, or None if there is none and `wait` is false."""

"""The messages between the master and a worker, and the two ends of the line that carries them.

A worker obeys its instructions in order. Every `Order` gets exactly one `Reply`, cancelled or not,
and every `Load` exactly one `Loaded`. With two levels, a leader is a worker to the root, and the
master of its group.
"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from mpisearch.contracts import Headway, Proven, Task
from mpisearch.errors import ClusterError
from mpisearch.kernel.engines import Engine
from mpisearch.schedule.budget import Budget, FixedBudget

TRANSPORTS = MESSAGES, SHARED_QUEUE, MAILBOXES = "messages", "shared-queue", "mailboxes"
HEARTBEAT_SECONDS = 1.0
UNNEEDED = -1  # in place of a job id, for work that went into no result
_EPOCH = time.time() - time.monotonic()


def now() -> float:
    """A clock that never jumps. It starts from the wall clock, so that hosts' traces line up."""
    return time.monotonic() + _EPOCH


class CodecError(ClusterError):
    """A message cannot be pickled or unpickled. The line itself is still sound."""


class Load(NamedTuple):
    """Make a table, and a searcher on it."""

    engine_id: int
    engine: Engine
    table_bytes: int
    offset: int  # of the table in the host's shared memory
    other_tables: int  # that are to hear of its costly entries


class Unload(NamedTuple):
    engine_id: int


class Order(NamedTuple):
    job_id: int
    engine_id: int
    task: Task | Part
    proven: Sequence[Proven] = ()  # for the worker's table
    entries: Sequence[bytes] = ()  # likewise, from other tables
    part_id: int | None = None  # for a leader: the job whose task is its `Part` of this run


class Cancel(NamedTuple):
    job_id: int


class SplitRequest(NamedTuple):
    """Cut the job short, but not before it has got somewhere."""

    job_id: int


class Part(NamedTuple):
    """A leader's part in a run. It is the task of a job that lasts until the run cancels it.

    A request to split that job is for whichever of the run's subtrees has the most to spare.
    """

    budget: Budget | FixedBudget
    least_recorded: float  # the nodes that a bound must have cost for the journal to hear of it
    traced: bool
    usage_seconds: float  # between reports of `Usage`
    demand_seconds: float  # between those of `Demand`, and for the workers to start on a request


class Reweigh(NamedTuple):
    """For a leader: the chances that some of its subtrees are needed have changed."""

    part_id: int
    weights: Sequence[tuple[int, float]]  # each with its job id


class Entries(NamedTuple):
    """Costly table entries, from one leader to another."""

    engine_id: int
    entries: bytes


class Close(NamedTuple):
    """Leave the worker loop. The worker sends it back, with its rank, as its last word."""

    rank: int = 0


class Compiling(NamedTuple):
    engine_id: int
    names: Sequence[str]


class Loaded(NamedTuple):
    engine_id: int
    rank: int
    error: Exception | None = None


class Heartbeat(NamedTuple):
    """These jobs are still in live hands."""

    job_ids: Sequence[int]


class Reply(NamedTuple):
    job_id: int
    rank: int
    result: Any  # None if the job was cancelled, or an exception if it failed
    nodes: int = 0
    start: float = 0.0
    seconds: float = 0.0
    entries: bytes = b""  # for the other tables
    proven: Sequence[Proven] = ()  # for the journal
    table_fill: float | None = None


class Demand(NamedTuple):
    """A leader's workers get jobs with about this chance of being needed. It is 0 if they idle."""

    part_id: int
    chance: float
    requests: int  # the orders and splits that it had seen
    chances: Sequence[tuple[int, float]] = ()  # for `Policy.revise`


class Usage(NamedTuple):
    """What a leader's group has spent on a run, and found, since the last such report."""

    part_id: int
    shares: Sequence[tuple[int, int, int, float]]  # for a rank: its nodes, jobs and busy seconds
    leader_seconds: float
    proven: Sequence[Proven]
    replies: Sequence[Reply]  # for a trace. Each has the id of the root's job that needed it
    table_fill: float | None = None
    headway: Mapping[int, Headway] | None = None  # now and then: of all its subtrees, by job id


class Failure(NamedTuple):
    """A worker can take no more jobs."""

    error: Exception


Instruction: TypeAlias = Load | Unload | Order | Cancel | SplitRequest | Reweigh
Report: TypeAlias = Compiling | Loaded | Heartbeat | Reply | Demand | Usage | Failure


class Room(NamedTuple):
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
    room: Room
    leader: int | None = None  # the rank that it takes its jobs from, if that is not the root
    group: Sequence[WorkerInfo] = ()  # if it is a leader, which the root sees as one worker


def searching_workers(workers: Sequence[WorkerInfo]) -> list[WorkerInfo]:
    """With each leader replaced by its group."""
    return [member for info in workers for member in info.group or [info]]


class Transport(Protocol):
    """The master's end. A worker is named by its index in `workers`."""

    workers: Sequence[WorkerInfo]
    waited: float  # seconds spent in `receive` with nothing to do

    def send(self, worker: int, message: Instruction) -> None:
        """Never blocks."""

    def broadcast(self, message: Instruction) -> None:
        for worker in range(len(self.workers)):
            self.send(worker, message)

    def receive(self, timeout: float) -> list[Report]:
        """The reports that have come, as soon as there is one."""

    def wake(self) -> None:
        """End the present or the next `receive` at once. Only this may be called by any thread."""

    def now(self) -> float:
        """Seconds, on the clock of `Reply.start`."""
        return now()

    def close(self, patience: float) -> list[int]:
        """The ranks that have not stopped after so many seconds. It may be called again."""


class GroupTransport(Transport, Protocol):
    """A leader's end. What the root and other leaders send is received among the reports."""

    def send_to_root(self, report: Report) -> None: ...

    def offer(self, ranks: Sequence[int], entries: Entries) -> None:
        """To each of these leaders that has taken what it was sent before."""


class Link(Protocol):
    """A worker's end."""

    def send(self, report: Report) -> None: ...

    def receive(self, *, wait: bool) -> Any:
        """The next message, or None if there is none and `wait` is false."""

    def now(self) -> float:
        return now()

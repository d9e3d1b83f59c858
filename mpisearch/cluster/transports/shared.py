"""The two transports through shared memory, which are there to be compared with messages.

- The shared queue holds orders under a lock, and workers take their own jobs from it. Replies and
  cancellations still go as messages, and so does an order that the queue cannot take.
- Mailboxes are a work slot and a result slot for each worker, with no lock. A slot has one writer
  and one reader, and its flag says whose turn it is. Each side puts a fence between the flag and
  the contents. A message that is longer than a slot passes in pieces.
"""

import contextlib
import ctypes
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mpisearch.cluster.meter import SENT
from mpisearch.cluster.protocol import (
    HEARTBEAT_SECONDS,
    Cancel,
    Heartbeat,
    Link,
    Order,
    Reply,
    Report,
    SplitRequest,
)
from mpisearch.cluster.transports.channel import SHORTEST_SLEEP, WORKER_SLEEP, Channel, back_off
from mpisearch.cluster.transports.codec import Codec
from mpisearch.cluster.transports.messages import ChannelTransport
from mpisearch.contracts import Unfinished

ORDER_BYTES = 64 << 10
LOCK_TRIES = 200  # a holder that takes longer has stalled, and must not stall us
_PROCESS_SHARED = 1
SLOT_BYTES = 32 << 10
EMPTY, FULL = 0, 1
_HEADER = struct.Struct("<I?")  # the piece's length, and whether it is the last
_HEADER_AT, _PIECE_AT = 8, 64
PIECE_BYTES = SLOT_BYTES - _PIECE_AT


def queue_layout(ranks: int) -> np.dtype[np.void]:
    slots = 4 * ranks
    counters = [("taken", "i8"), ("added", "i8"), ("latest_job", "i8", ranks)]
    ring = [("job_ids", "i8", slots), ("lengths", "i8", slots)]
    return np.dtype([("mutex", "i8", 16), *counters, *ring, ("orders", "u1", (slots, ORDER_BYTES))])


class SharedQueue:
    """A ring of orders in shared memory.

    The lock is a POSIX mutex, since MPI's own locks may wait on a rank that is busy searching.
    It also orders the memory: each holder sees all that earlier holders wrote.
    """

    def __init__(self, memory: np.ndarray, ranks: int, codec: Codec) -> None:
        self._codec = codec
        self._shared = memory.view(queue_layout(ranks))[0]
        self._slots = len(self._shared["job_ids"])
        self._mutex, self._libc = ctypes.c_void_p(memory.ctypes.data), ctypes.PyDLL(None)

    def initialize(self) -> None:
        """Set up the lock. One rank does that, before any uses the queue."""
        attributes = (ctypes.c_int64 * 8)()
        self._libc.pthread_mutexattr_init(attributes)
        self._libc.pthread_mutexattr_setpshared(attributes, _PROCESS_SHARED)
        self._libc.pthread_mutex_init(self._mutex, attributes)
        self._shared["latest_job"] = -1

    @contextlib.contextmanager
    def _locked(self) -> Iterator[bool]:
        for _ in range(LOCK_TRIES):
            if not self._libc.pthread_mutex_trylock(self._mutex):
                try:
                    yield True
                finally:
                    self._libc.pthread_mutex_unlock(self._mutex)
                return
            time.sleep(SHORTEST_SLEEP)
        yield False

    def _waiting_slots(self) -> list[int]:
        tickets = range(self._shared["taken"], self._shared["added"])
        return [n % self._slots for n in tickets if self._shared["lengths"][n % self._slots]]

    def add(self, order: Order) -> bool:
        shared, pickled = self._shared, self._codec.encode(order)
        with self._locked() as held:
            full = shared["added"] - shared["taken"] == self._slots
            if not held or full or len(pickled) > ORDER_BYTES:
                return False
            slot = shared["added"] % self._slots
            shared["job_ids"][slot], shared["lengths"][slot] = order.job_id, len(pickled)
            shared["orders"][slot, : len(pickled)] = np.frombuffer(pickled, np.uint8)
            shared["added"] += 1
            SENT.count(pickled)
            return True

    def take(self, rank: int) -> Any:
        """Remove and return the oldest order, or None."""
        shared, pickled = self._shared, b""
        if shared["taken"] == shared["added"]:
            return None
        with self._locked() as held:
            while held and not pickled and shared["taken"] < shared["added"]:
                slot = shared["taken"] % self._slots
                shared["taken"] += 1
                if pickled := shared["orders"][slot, : shared["lengths"][slot]].tobytes():
                    shared["latest_job"][rank] = shared["job_ids"][slot]
        return self._codec.decode(pickled) if pickled else None

    def withdraw(self, job_id: int) -> bool:
        """Take an order out of the queue. Returns False if it no longer waits there."""
        with self._locked() as held:
            for slot in self._waiting_slots() if held else ():
                if self._shared["job_ids"][slot] == job_id:
                    self._shared["lengths"][slot] = 0
                    return True
        return False

    def waiting_jobs(self) -> list[int]:
        with self._locked() as held:
            return self._shared["job_ids"][self._waiting_slots()].tolist() if held else []

    def taker_of(self, job_id: int) -> int | None:
        ranks = self._shared["latest_job"].tolist()
        return ranks.index(job_id) if job_id in ranks else None


class QueueLink(Link):
    """A worker's end of the shared queue. It takes an order only when it has nothing to do."""

    def __init__(self, messages: Link, queue: SharedQueue, rank: int) -> None:
        self._messages, self._queue, self._rank = messages, queue, rank

    def send(self, report: Report) -> None:
        self._messages.send(report)

    def receive(self, *, wait: bool) -> Any:
        sleeps = back_off(WORKER_SLEEP)
        while (message := self._messages.receive(wait=False)) is None and wait:
            if order := self._queue.take(self._rank):
                return order
            next(sleeps)
        return message


class QueueTransport(ChannelTransport):
    """The master's end of the shared queue. Any worker may take an order, whomever it names."""

    def __init__(self, queue: SharedQueue, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._queue, self._next_heartbeat = queue, 0.0
        self._own_reports: list[Report] = []

    def send(self, worker: int, message: object) -> None:
        if isinstance(message, Order) and self._queue.add(message):
            return
        if isinstance(message, Cancel) and self._queue.withdraw(message.job_id):
            self._own_reports.append(Reply(message.job_id, self.workers[worker].rank, Unfinished()))
            return
        if isinstance(message, Cancel | SplitRequest):
            rank = self._queue.taker_of(message.job_id)
            worker = worker if rank is None else rank - self.workers[0].rank
        super().send(worker, message)

    def receive(self, timeout: float) -> list[Report]:
        if self.now() > self._next_heartbeat:
            self._next_heartbeat = self.now() + HEARTBEAT_SECONDS
            self._own_reports.append(Heartbeat(self._queue.waiting_jobs()))
        reports, self._own_reports = self._own_reports, []
        return reports or super().receive(timeout)


class Slot:
    """One way of a mailbox, which holds one piece of a message."""

    def __init__(self, memory: memoryview, fence: Callable[[], None]) -> None:
        self._memory, self._fence = memory, fence

    def put(self, piece: bytes, last: bool) -> bool:
        if self._memory[0] != EMPTY:
            return False
        self._fence()
        _HEADER.pack_into(self._memory, _HEADER_AT, len(piece), last)
        self._memory[_PIECE_AT : _PIECE_AT + len(piece)] = piece
        self._fence()
        self._memory[0] = FULL
        return True

    def take(self) -> tuple[bytes, bool] | None:
        if self._memory[0] != FULL:
            return None
        self._fence()
        length, last = _HEADER.unpack_from(self._memory, _HEADER_AT)
        piece = bytes(self._memory[_PIECE_AT : _PIECE_AT + length])
        self._fence()
        self._memory[0] = EMPTY
        return piece, last


def mailbox_bytes(ranks: int) -> int:
    return 2 * ranks * SLOT_BYTES


class MailboxChannel(Channel):
    """A channel between rank 0 and each worker, through that worker's two slots."""

    def __init__(
        self, messages: Channel, rank: int, memory: memoryview, fence: Callable[[], None]
    ) -> None:
        super().__init__(messages.wakeup, messages.neighbours, messages.codec)
        starts = range(0, len(memory), SLOT_BYTES)
        slots = [Slot(memory[start : start + SLOT_BYTES], fence) for start in starts]
        work, results = dict(enumerate(slots[::2])), dict(enumerate(slots[1::2]))
        self._outgoing = {0: results[rank]} if rank else work
        self._incoming = deque([(0, work[rank])] if rank else list(results.items())[1:])
        self._backlog: dict[int, deque[tuple[bytes, bool]]] = {}
        self._partial: dict[int, bytes] = {}

    def _send(self, rank: int, data: bytes) -> None:
        self._backlog.setdefault(rank, deque()).extend(
            (data[start : start + PIECE_BYTES], start + PIECE_BYTES >= len(data))
            for start in range(0, len(data), PIECE_BYTES)
        )
        self.move_on()

    def move_on(self) -> bool:
        for rank, pieces in list(self._backlog.items()):
            if self._outgoing[rank].put(*pieces[0]):
                self.wake(rank)
                pieces.popleft()
                if not pieces:
                    del self._backlog[rank]
        return bool(self._backlog)

    def poll(self) -> Any:
        self.move_on()
        for _ in range(len(self._incoming)):
            self._incoming.rotate()  # so that every worker gets its turn
            rank, slot = self._incoming[0]
            if taken := slot.take():
                received = self._partial.pop(rank, b"") + taken[0]
                if taken[1]:
                    return self.codec.decode(received)
                self._partial[rank] = received
        return None

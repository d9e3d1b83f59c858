"""Where a rank's time goes, for experiments.

At any moment a thread runs, waits for a core, has its core taken by the hypervisor, or sleeps. Each
has a clock of its own. A rank's meter follows one thread: its worker, or else its master.

A rank with both has two threads for one core. What the master runs while the worker sleeps is not
idle time. What it runs at other times keeps some worker from a core, which no other program caused.
"""

import contextlib
import dataclasses
import operator
import os
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")


@dataclass(slots=True)
class Traffic:
    """What a rank has sent to other ranks."""

    messages: int = 0
    message_bytes: int = 0

    def count(self, data: bytes) -> None:
        self.messages += 1
        self.message_bytes += len(data)


SENT = Traffic()  # by this process


class Clocks:
    """The system's clocks, in seconds, for the thread that makes this. Some are Linux's alone."""

    traffic = SENT

    def __init__(self) -> None:
        self._statistics: int | None = None
        with contextlib.suppress(OSError):
            self._statistics = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
            weakref.finalize(self, os.close, self._statistics)

    def wall(self) -> float:
        return time.monotonic()

    def thread(self) -> float:
        return time.thread_time()

    def process(self) -> float:
        return time.process_time()

    def queued(self) -> float:
        """For how long the thread was ready to run, and had no core."""
        if self._statistics is None:
            return 0.0
        return int(os.pread(self._statistics, 128, 0).split()[1]) / 1e9

    def cores(self) -> tuple[float, float]:
        """For how long the cores that we may use were in use, and for how long they were stolen."""
        if self._statistics is None or not os.access("/proc/stat", os.R_OK):
            return 0.0, 0.0
        ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
        used = stolen = 0
        for name, *ticks in map(str.split, Path("/proc/stat").read_text().splitlines()):
            if name in ours:
                user, nice, system, _, _, interrupts, soft_interrupts, steal = map(int, ticks[:8])
                used += user + nice + system + interrupts + soft_interrupts
                stolen += steal
        tick = 1 / os.sysconf("SC_CLK_TCK")
        return used * tick, stolen * tick


class Reading(NamedTuple):
    """A rank's seconds since its meter was started, and what it has sent."""

    rank: int
    search: float  # the worker's processor time in jobs, less its looks for messages
    communication: float  # the rest of the worker's processor time
    master: float  # the processor time of all other threads
    idle: float  # asleep in a wait for a message, with no other thread running
    queued: float
    stolen: float
    displacing: float  # the part of `master` that ran while the metered thread was awake
    messages: int
    message_bytes: int


class _Times(NamedTuple):
    queued: float
    wall: float
    thread: float
    others: float  # the processor time of the other threads


class Meter:
    """Divides the time of the thread that made it, which alone may use it, into a `Reading`.

    Making one is slow, and starting it is quick.
    """

    def __init__(self, clocks: Clocks, rank: int, *, is_worker: bool) -> None:
        self._clocks, self._rank, self._is_worker = clocks, rank, is_worker
        self._cores = clocks.cores()
        self.start()

    def start(self) -> None:
        self._start, self._sent = self._times(), dataclasses.replace(self._clocks.traffic)
        self._search = self._idle = self._covered = 0.0
        self._searching_since: float | None = None

    def _times(self) -> _Times:
        clocks = self._clocks
        queued, wall, thread = clocks.queued(), clocks.wall(), clocks.thread()
        return _Times(queued, wall, thread, clocks.process() - thread)

    def _since(self, start: _Times) -> _Times:
        return _Times(*map(operator.sub, self._times(), start))

    def start_search(self) -> None:
        self._searching_since = self._clocks.thread()

    def stop_search(self) -> None:
        if self._searching_since is not None:
            self._search += self._clocks.thread() - self._searching_since
            self._searching_since = None

    def wait(self, receive: Callable[..., T], *arguments: object) -> T:
        """Wait for messages by calling `receive`, and count the time asleep in it."""
        start = self._times()
        received = receive(*arguments)
        spent = self._since(start)
        asleep = max(spent.wall - spent.thread - spent.queued, 0.0)
        covered = min(asleep, spent.others)
        self._idle += asleep - covered
        self._covered += covered
        return received

    def read(self) -> Reading:
        spent, sent = self._since(self._start), self._clocks.traffic
        used, stolen = map(operator.sub, self._clocks.cores(), self._cores)
        ours = spent.thread + spent.others
        # Steal is counted by core and in coarse ticks, so use its rate since the meter was made.
        stolen = stolen and ours * stolen / max(used, ours)
        communication = spent.thread - self._search if self._is_worker else 0.0
        return Reading(
            self._rank,
            search=self._search,
            communication=communication,
            master=spent.others if self._is_worker else ours,
            idle=self._idle,
            queued=spent.queued,
            stolen=stolen,
            displacing=spent.others - self._covered,
            messages=sent.messages - self._sent.messages,
            message_bytes=sent.message_bytes - self._sent.message_bytes,
        )

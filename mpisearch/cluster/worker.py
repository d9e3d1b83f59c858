"""The worker loop, with its inbox and its searchers."""

import contextlib
import math
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator

from mpisearch.cluster.memory import HostMemory, HostTable
from mpisearch.cluster.meter import Meter
from mpisearch.cluster.protocol import (
    HEARTBEAT_SECONDS,
    Cancel,
    Close,
    Compiling,
    Heartbeat,
    Instruction,
    Link,
    Load,
    Loaded,
    Order,
    ReadMeter,
    Reply,
    SplitRequest,
    Unload,
    Unreadable,
)
from mpisearch.contracts import Failed, Searcher, Stop, Unfinished
from mpisearch.errors import portable

# Ignore a split request until the third poll, so that every job does some work.
POLLS_BEFORE_SPLIT = 3
LOADING_POLL_SECONDS = 0.001


class Searchers:
    """A worker's searchers. They load in the background, so that no search waits for another's.

    Tables are made and freed in the order asked for. A compile has a thread of its own.
    """

    def __init__(self, rank: int, memory: HostMemory, *, in_background: bool = True) -> None:
        self.rank, self._memory, self._in_background = rank, memory, in_background
        self.interrupted: Stop = bool  # set by whoever runs the searchers
        self.loading = 0  # engines whose `Loaded` has not been taken
        self._tables: dict[int, HostTable] = {}
        self._searchers: dict[int, Searcher] = {}
        self._reports: queue.SimpleQueue[Compiling | Loaded] = queue.SimpleQueue()
        self._latest: threading.Thread | None = None
        self._lock, self._closed = threading.Lock(), False

    @property
    def nodes(self) -> int:
        return sum(searcher.nodes for searcher in self._searchers.values())

    def get(self, engine_id: int) -> Searcher | None:
        return self._searchers.get(engine_id)

    def load(self, load: Load) -> None:
        self.loading += 1
        self._in_turn(self._make_table, load)

    def unload(self, engine_id: int) -> None:
        self._in_turn(self._unload, engine_id)

    def take_report(self, timeout: float) -> Compiling | Loaded | None:
        try:
            report = self._reports.get(timeout=timeout)
        except queue.Empty:
            return None
        self.loading -= isinstance(report, Loaded)
        return report

    def close(self) -> None:
        """Free the tables. It does not wait for a compile."""
        with self._lock:
            self._closed = True
        if self._latest:
            self._latest.join()
        for engine_id in list(self._tables):
            self._unload(engine_id)
        self._memory.close()

    def _in_turn(self, action: Callable[..., None], *arguments: object) -> None:
        """Call the action in the background, once all earlier ones have finished."""

        def act(previous: threading.Thread | None) -> None:
            if previous:
                previous.join()
            if not self._closed:
                action(*arguments)

        if not self._in_background:
            act(None)
            return
        with self._lock:
            if not self._closed:
                self._latest = _started(act, self._latest)

    @contextlib.contextmanager
    def _reporting_errors(self, load: Load) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._unload(load.engine_id)
            self._reports.put(Loaded(load.engine_id, self.rank, portable(error, self.rank)))

    def _make_table(self, load: Load) -> None:
        with self._reporting_errors(load):
            self._tables[load.engine_id] = self._memory.new_table(load.offset, load.table_bytes)
            if names := load.engine.uncompiled():
                self._reports.put(Compiling(load.engine_id, names))
            if names and self._in_background:
                _started(self._compile, load)
            else:
                self._make_searcher(load)

    def _compile(self, load: Load) -> None:
        try:
            load.engine.compile()
        finally:
            self._in_turn(self._make_searcher, load)

    def _make_searcher(self, load: Load) -> None:
        with self._reporting_errors(load):
            if table := self._tables.get(load.engine_id):  # or it was unloaded during its compile
                searcher = load.engine.make_searcher(table.memory, load.exported_nodes, self._poll)
                table.wait_for_pages()
                self._searchers[load.engine_id] = searcher
            self._reports.put(Loaded(load.engine_id, self.rank))

    def _poll(self) -> bool:
        return self.interrupted()

    def _unload(self, engine_id: int) -> None:
        self._searchers.pop(engine_id, None)
        if table := self._tables.pop(engine_id, None):
            table.free()


def _started(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="loader", daemon=True)
    thread.start()
    return thread


class Inbox:
    """A worker's instructions. The searcher calls `interrupted` every millisecond or so."""

    def __init__(self, link: Link, searchers: Searchers) -> None:
        self._link, self._searchers = link, searchers
        self._queue: deque[Order | Load | Unload] = deque()  # the first is the one in hand
        self._polls = 0  # during the order in hand
        self._last_poll: dict[int, float] = {}  # for each order: the poll at which it is to stop
        self._next_heartbeat = link.now() + HEARTBEAT_SECONDS
        self._job_id = -1
        self.meter: Meter | None = None
        self._closed = False

    def _file(self, message: Instruction | Close | Unreadable) -> None:
        if isinstance(message, Close):
            self._closed = True
        elif isinstance(message, Unreadable):
            self._link.send(message.report(self._searchers.rank))
        elif isinstance(message, ReadMeter) and message.start:
            rank = self._searchers.rank
            self.meter = self.meter or Meter(self._link.clocks(), rank, is_worker=True)
            self.meter.start()
        elif isinstance(message, ReadMeter) and self.meter:
            self._link.send(self.meter.read())
        elif isinstance(message, Order | Load | Unload):
            self._queue.append(message)
            if isinstance(message, Order):
                self._last_poll[message.job_id] = math.inf
        elif isinstance(message, Cancel | SplitRequest) and message.job_id in self._last_poll:
            last = POLLS_BEFORE_SPLIT if isinstance(message, SplitRequest) else 0
            self._last_poll[message.job_id] = min(last, self._last_poll[message.job_id])

    def next(self) -> Order | Load | Unload | None:
        self._last_poll.pop(self._job_id, None)
        while not self._queue and not self._closed:
            if message := self.meter.wait(self._wait) if self.meter else self._wait():
                self._file(message)
        if self._closed:
            return None
        if isinstance(instruction := self._queue.popleft(), Order):
            self._job_id, self._polls = instruction.job_id, 0
        return instruction

    def _wait(self) -> Instruction | Close | Unreadable | None:
        """Wait for a message. While engines load, report on them too, and perhaps return None."""
        message: Instruction | None = self._link.receive(wait=not self._searchers.loading)
        if message is None and (report := self._searchers.take_report(LOADING_POLL_SECONDS)):
            self._link.send(report)
        return message

    def interrupted(self) -> bool:
        """Take in messages, send a heartbeat if one is due, and say whether to stop the job."""
        if self.meter:
            self.meter.stop_search()
        while not self._closed and (message := self._link.receive(wait=False)) is not None:
            self._file(message)
        if self._searchers.loading and (report := self._searchers.take_report(0)):
            self._link.send(report)
        if (now := self._link.now()) > self._next_heartbeat:
            self._next_heartbeat = now + HEARTBEAT_SECONDS
            self._link.send(Heartbeat(list(self._last_poll)))
        self._polls += 1
        if self.meter:
            self.meter.start_search()
        return self._closed or self._polls >= self._last_poll[self._job_id]


def work(link: Link, searchers: Searchers) -> None:
    """Obey the master until it says Close. A job's error goes to the master as its result."""
    inbox = Inbox(link, searchers)
    searchers.interrupted = inbox.interrupted
    while (instruction := inbox.next()) is not None:
        if isinstance(instruction, Load):
            searchers.load(instruction)
        elif isinstance(instruction, Unload):
            searchers.unload(instruction.engine_id)
        else:
            link.send(_do(instruction, link, inbox, searchers))


def _do(order: Order, link: Link, inbox: Inbox, searchers: Searchers) -> Reply:
    if (searcher := searchers.get(order.engine_id)) is None:
        return Reply(order.job_id, searchers.rank, Unfinished())
    start, nodes = link.now(), searcher.nodes
    try:
        searcher.learn(order.proven, order.entries)
        result = Unfinished() if inbox.interrupted() else order.task.run(searcher)
    except (Exception, SystemExit) as error:
        result = Failed(portable(error, searchers.rank))
    if inbox.meter:
        inbox.meter.stop_search()
    cost = searcher.nodes - nodes, start, link.now() - start
    found = searcher.export_entries(), searcher.take_proven(), searcher.table_fill()
    return Reply(order.job_id, searchers.rank, result, *cost, *found)

"""The worker loop."""

from __future__ import annotations

import math
from collections import deque

from mpisearch.cluster.protocol import (
    HEARTBEAT_SECONDS,
    Cancel,
    Close,
    Heartbeat,
    Instruction,
    Link,
    Load,
    Order,
    Reply,
    SplitRequest,
    Unload,
    Unreadable,
)
from mpisearch.cluster.searchers import Searchers
from mpisearch.contracts import Failed, Unfinished
from mpisearch.errors import portable

# Ignore a split request until the third poll, so that every job does some work.
POLLS_BEFORE_SPLIT = 3
LOADING_POLL_SECONDS = 0.001


class Inbox:
    """A worker's instructions. The searcher calls `interrupted` every millisecond or so."""

    def __init__(self, link: Link, searchers: Searchers) -> None:
        self._link, self._searchers = link, searchers
        self._queue: deque[Order | Load | Unload] = deque()  # the first is the one in hand
        self._polls = 0  # during the order in hand
        self._last_poll: dict[int, float] = {}  # for each order: when it is to end
        self._next_heartbeat = link.now() + HEARTBEAT_SECONDS
        self._job_id = -1
        self._closed = False

    def _file(self, message: Instruction | Close | Unreadable) -> None:
        if isinstance(message, Close):
            self._closed = True
        elif isinstance(message, Unreadable):
            self._link.send(message.report(self._searchers.rank))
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
            if (message := self._link.receive(wait=not self._searchers.loading)) is not None:
                self._file(message)
            elif report := self._searchers.take_report(LOADING_POLL_SECONDS):
                self._link.send(report)
        if self._closed:
            return None
        if isinstance(instruction := self._queue.popleft(), Order):
            self._job_id, self._polls = instruction.job_id, 0
        return instruction

    def interrupted(self) -> bool:
        while not self._closed and (message := self._link.receive(wait=False)) is not None:
            self._file(message)
        if self._searchers.loading and (report := self._searchers.take_report(0)):
            self._link.send(report)
        if (now := self._link.now()) > self._next_heartbeat:
            self._next_heartbeat = now + HEARTBEAT_SECONDS
            self._link.send(Heartbeat(list(self._last_poll)))
        self._polls += 1
        return self._closed or self._polls >= self._last_poll[self._job_id]


def work(link: Link, searchers: Searchers) -> None:
    """Obey the master until it says Close. A job's error goes to the master as its result."""
    inbox = Inbox(link, searchers)
    while (instruction := inbox.next()) is not None:
        if isinstance(instruction, Load):
            searchers.load(instruction, inbox.interrupted)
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
    cost = searcher.nodes - nodes, start, link.now() - start
    found = searcher.export_entries(), searcher.take_proven(), searcher.table_fill()
    return Reply(order.job_id, searchers.rank, result, *cost, *found)

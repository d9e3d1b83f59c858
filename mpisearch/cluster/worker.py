"""The worker loop."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from mpisearch.cluster.protocol import (
    HEARTBEAT_SECONDS,
    Cancel,
    Close,
    CodecError,
    Failure,
    Heartbeat,
    Instruction,
    Link,
    Load,
    Order,
    Part,
    Reply,
    SplitRequest,
    Unload,
)
from mpisearch.cluster.searchers import Searchers
from mpisearch.errors import portable

# The first two can come before a job has made a move. Counting, not timing, makes sure of progress.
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

    def _receive(self, *, wait: bool) -> Any:
        try:
            return self._link.receive(wait=wait)
        except CodecError as error:
            self._link.send(Failure(portable(error, self._searchers.rank)))
            return None

    def _file(self, message: Instruction | Close) -> None:
        if isinstance(message, Close):
            self._closed = True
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
            if (message := self._receive(wait=not self._searchers.loading)) is not None:
                self._file(message)
            elif report := self._searchers.take_report(LOADING_POLL_SECONDS):
                self._link.send(report)
        if self._closed:
            return None
        if isinstance(instruction := self._queue.popleft(), Order):
            self._job_id, self._polls = instruction.job_id, 0
        return instruction

    def interrupted(self) -> bool:
        while not self._closed and (message := self._receive(wait=False)) is not None:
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
            reply = _do(instruction, link, inbox, searchers)
            try:
                link.send(reply)
            except CodecError as error:
                link.send(reply._replace(result=portable(error, searchers.rank)))


def _do(order: Order, link: Link, inbox: Inbox, searchers: Searchers) -> Reply:
    if (searcher := searchers.get(order.engine_id)) is None:
        return Reply(order.job_id, searchers.rank, None)
    assert not isinstance(order.task, Part)
    start, nodes = link.now(), searcher.nodes
    try:
        searcher.learn(order.proven, order.entries)
        result = None if inbox.interrupted() else order.task.run(searcher)
    except (Exception, SystemExit) as error:
        result = portable(error, searchers.rank)
    cost = searcher.nodes - nodes, start, link.now() - start
    found = searcher.export_entries(), searcher.take_proven(), searcher.table_fill()
    return Reply(order.job_id, searchers.rank, result, *cost, *found)

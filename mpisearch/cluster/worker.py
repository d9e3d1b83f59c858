"""The worker loop."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

from mpisearch.cluster.protocol import (
    HEARTBEAT_SECONDS,
    Close,
    Heartbeat,
    Instruction,
    Link,
    Order,
    Ready,
    Reply,
    SplitRequest,
)
from mpisearch.contracts import Searcher
from mpisearch.errors import InputError

# The first two can come before a job has made a move. Counting, not timing, makes sure of progress.
POLLS_BEFORE_SPLIT = 3


class Inbox:
    """A worker's orders. The searcher calls `interrupted` every millisecond or so."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._orders: deque[Order] = deque()  # the first is the one in hand
        self._polls = 0  # during the order in hand
        self._last_poll: dict[int, int] = {}  # for jobs that are to end early
        self._closed = False
        self._next_heartbeat = link.now() + HEARTBEAT_SECONDS

    def _file(self, message: Instruction | Close) -> None:
        if isinstance(message, Order):
            self._orders.append(message)
        elif isinstance(message, Close):
            self._closed = True
        elif any(order.job_id == message.job_id for order in self._orders):
            self._last_poll[message.job_id] = (
                POLLS_BEFORE_SPLIT if isinstance(message, SplitRequest) else 0
            )

    def next_order(self) -> Order | None:
        while not self._orders and not self._closed:
            self._file(self._link.receive(wait=True))
        self._polls = 0
        return self._orders[0] if self._orders else None

    def interrupted(self) -> bool:
        while not self._closed and (message := self._link.receive(wait=False)) is not None:
            self._file(message)
        if (now := self._link.now()) > self._next_heartbeat:
            self._next_heartbeat = now + HEARTBEAT_SECONDS
            self._link.send(Heartbeat([order.job_id for order in self._orders]))
        self._polls += 1
        return self._closed or self._polls >= self._last_poll.get(self._orders[0].job_id, math.inf)

    def finish_order(self) -> None:
        self._last_poll.pop(self._orders.popleft().job_id, None)


def work(link: Link, rank: int, make_searcher: Callable[[Callable[[], bool]], Searcher]) -> None:
    inbox = Inbox(link)
    searcher = make_searcher(inbox.interrupted)
    link.send(Ready(rank))
    while (order := inbox.next_order()) is not None:
        start, nodes = link.now(), searcher.nodes
        searcher.learn(order.proven, order.entries)
        try:
            result = None if inbox.interrupted() else order.task.run(searcher)
        except InputError as error:
            result = error.with_traceback(None)
        cost = searcher.nodes - nodes, start, link.now() - start
        news = searcher.export_entries(), searcher.take_proven()
        link.send(Reply(order.job_id, rank, result, *cost, *news))
        inbox.finish_order()

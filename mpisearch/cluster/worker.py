"""The worker loop."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from mpisearch.cluster.protocol import BEAT_SECONDS, Beat, Cancel, Close, Link, Order, Ready, Reply
from mpisearch.errors import InputError
from mpisearch.schedule.jobs import Searcher


class Inbox:
    """A worker's orders. The searcher calls `interrupted` every millisecond or so."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._orders: deque[Order] = deque()  # the first is the one in hand
        self._cancelled: set[int] = set()
        self._closed = False
        self._next_beat = link.now() + BEAT_SECONDS

    def _file(self, message: Order | Cancel | Close) -> None:
        if isinstance(message, Order):
            self._orders.append(message)
        elif isinstance(message, Close):
            self._closed = True
        elif any(order.job_id == message.job_id for order in self._orders):
            self._cancelled.add(message.job_id)

    def next_order(self) -> Order | None:
        while not self._orders and not self._closed:
            self._file(self._link.receive(wait=True))
        return self._orders[0] if self._orders else None

    def interrupted(self) -> bool:
        while not self._closed and (message := self._link.receive(wait=False)) is not None:
            self._file(message)
        if (now := self._link.now()) > self._next_beat:
            self._next_beat = now + BEAT_SECONDS
            self._link.send(Beat([order.job_id for order in self._orders]))
        return self._closed or self._orders[0].job_id in self._cancelled

    def finish_order(self) -> None:
        self._cancelled.discard(self._orders.popleft().job_id)


def work(link: Link, rank: int, make_searcher: Callable[[Callable[[], bool]], Searcher]) -> None:
    inbox = Inbox(link)
    searcher = make_searcher(inbox.interrupted)
    link.send(Ready(rank))
    while (order := inbox.next_order()) is not None:
        start, nodes = link.now(), searcher.nodes
        searcher.learn(order.proven, order.discoveries)
        try:
            result = None if inbox.interrupted() else order.task.run(searcher)
        except InputError as error:
            result = error.with_traceback(None)
        cost = searcher.nodes - nodes, start, link.now() - start
        news = searcher.take_discoveries(), searcher.take_proven()
        link.send(Reply(order.job_id, rank, result, *cost, *news))
        inbox.finish_order()

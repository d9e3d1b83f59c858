"""A worker in a thread of the master's process. The compiled search runs without the GIL."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from mpisearch.cluster.protocol import Close, Instruction, Link, Report, WorkerInfo
from mpisearch.errors import ClusterError, describe_failure


class _QueueLink:
    def __init__(self, wake_master: Callable[[], None]) -> None:
        self._wake_master = wake_master
        self.inbox: queue.SimpleQueue[Instruction | Close] = queue.SimpleQueue()
        self.outbox: queue.SimpleQueue[Report | BaseException] = queue.SimpleQueue()

    def send(self, report: Report) -> None:
        self.outbox.put(report)
        self._wake_master()

    def receive(self, *, wait: bool) -> Any:
        return self.inbox.get() if wait or not self.inbox.empty() else None

    def now(self) -> float:
        return time.time()


class ThreadTransport:
    def __init__(
        self,
        work: Callable[[Link], None],
        info: WorkerInfo,
        wake_master: Callable[[], None] = lambda: None,
    ) -> None:
        self.workers: Sequence[WorkerInfo] = [info]
        self.waited = 0.0
        self._link = _QueueLink(wake_master)
        self._thread = threading.Thread(target=self._run, args=(work,), name="worker", daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[Link], None]) -> None:
        try:
            work(self._link)
        except BaseException as error:
            self._link.outbox.put(error)

    def send(self, worker: int, message: Instruction) -> None:
        self._link.inbox.put(message)

    def receive(self, timeout: float) -> list[Report]:
        if not timeout and self._link.outbox.empty():
            return []
        start = self.now()
        try:
            message = self._link.outbox.get(timeout=timeout)
        except queue.Empty:
            return []
        finally:
            self.waited += self.now() - start
        if isinstance(message, BaseException):
            raise ClusterError(describe_failure(0, message)) from message
        return [message]

    def now(self) -> float:
        return time.time()

    def close(self, patience: float) -> list[int]:
        self._link.inbox.put(Close())
        self._thread.join()
        return []

"""A worker in a thread of the master's process. The compiled search runs without the GIL."""

import queue
import socket
import threading
from collections.abc import Callable, Sequence
from typing import Any

from mpisearch.cluster.limits import count_cores, my_cores
from mpisearch.cluster.memory import HostMemory, memory_for_tables
from mpisearch.cluster.protocol import Close, Failure, Link, Report, Transport, WorkerInfo, now
from mpisearch.cluster.worker import Searchers, work
from mpisearch.contracts import Searcher, Stop
from mpisearch.errors import portable


class QueuedTransport(Transport):
    """A transport whose reports another thread puts in a queue. None there is a wake-up."""

    def __init__(self) -> None:
        self.waited = 0.0
        self._reports: queue.SimpleQueue[Report | None] = queue.SimpleQueue()

    def receive(self, timeout: float) -> list[Report]:
        taken, reports = [], self._reports
        if timeout > 0 and reports.empty():
            start = now()
            try:
                taken.append(reports.get(timeout=timeout))
            except queue.Empty:
                return []
            finally:
                self.waited += now() - start
        while not reports.empty():
            taken.append(reports.get())
        return [report for report in taken if report is not None]

    def wake(self) -> None:
        if self._reports.empty():  # or they would pile up while no run needs `receive`
            self._reports.put(None)


class _ThreadLink(Link):
    def __init__(
        self, reports: queue.SimpleQueue[Report | None], wake_master: Callable[[], None]
    ) -> None:
        self._reports, self._wake_master = reports, wake_master
        self.inbox: queue.SimpleQueue[object] = queue.SimpleQueue()

    def send(self, report: Report) -> None:
        self._reports.put(report)
        self._wake_master()

    def receive(self, *, wait: bool) -> Any:
        return self.inbox.get() if wait or not self.inbox.empty() else None


class ThreadTransport(QueuedTransport):
    """A transport to one worker, which runs `work` in a new thread."""

    def __init__(
        self,
        work: Callable[[Link], None],
        info: WorkerInfo,
        wake_master: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__()
        self.workers: Sequence[WorkerInfo] = [info]
        self._link = _ThreadLink(self._reports, wake_master)
        self._thread = threading.Thread(target=self._run, args=(work,), name="worker", daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[Link], None]) -> None:
        try:
            work(self._link)
        except BaseException as error:
            self._link.send(Failure(portable(error, self.workers[0].rank)))

    def send(self, worker: int, message: object) -> None:
        self._link.inbox.put(message)

    def close(self, patience: float) -> list[int]:
        self._link.inbox.put(Close())
        self._thread.join()
        return []


class _LoneTransport(ThreadTransport):
    """A transport to a pool's only worker, whose searchers the master may borrow."""

    def __init__(self, info: WorkerInfo) -> None:
        searchers = self._searchers = Searchers(0, HostMemory())

        def work_and_free(link: Link) -> None:
            work(link, searchers)
            searchers.close()

        super().__init__(work_and_free, info)

    def borrow_searcher(self, engine_id: int, interrupted: Stop) -> Searcher | None:
        if searcher := self._searchers.get(engine_id):
            self._workers_own = self._searchers.interrupted
            self._searchers.interrupted = interrupted
        return searcher

    def return_searcher(self) -> None:
        self._searchers.interrupted = self._workers_own


def lone_worker(options: object = None) -> Transport:
    """A transport to one worker in this process, which needs no MPI and no options."""
    cores = count_cores(my_cores())
    return _LoneTransport(WorkerInfo(0, socket.gethostname(), 0, cores, memory_for_tables(1)))

"""A solver's workers, and the thread on which their master runs.

Callers hand runs to that thread and wait. So any number of them can search at once, and a
KeyboardInterrupt, which strikes a caller between any two steps, never finds the master half way.
"""

import atexit
import contextlib
import math
import queue
import threading
from collections.abc import Callable, Iterator

from mpisearch.cluster.dispatch import InTurn, ToWorkers
from mpisearch.cluster.groups.root import ToGroups
from mpisearch.cluster.master import TICK, Client, Master, Timeline
from mpisearch.cluster.options import PoolOptions
from mpisearch.cluster.protocol import Compiling, Transport, searching_workers
from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import Engine, Stop
from mpisearch.errors import ClusterError, log
from mpisearch.schedule.budget import FixedBudget
from mpisearch.schedule.speculative import Speculative

CLOSE_PATIENCE = 4.0  # seconds
READING_PATIENCE = 10.0
STOP_POLL_SECONDS = 0.01
HOPELESS_SECONDS = 120.0  # of silence from every worker
CLOSED = "the solver is closed"


class Pool(Client):
    """A solver's workers and their master. `close` ends them, and frees their tables."""

    def __init__(self, transport: Transport, options: PoolOptions) -> None:
        self.workers = searching_workers(transport.workers)
        self.leaders = [info.rank for info in transport.workers if info.group]
        self.history: list[Run] | None = None  # every run, for an owner who makes this a list
        self.transport = transport  # for the master's thread alone
        self.metered = False  # whether runs record where the ranks' time goes
        self._job_nodes = options.job_nodes
        dispatcher = ToGroups if self.leaders else InTurn if options.static else ToWorkers
        self._master = Master(transport, self, dispatcher, share_bounds=options.share_bounds)
        self._new_runs: queue.SimpleQueue[Run | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="master", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    @property
    def traces(self) -> bool:
        """Whether the runs of the history keep every reply."""
        return self._master.timeline is not None

    def start_tracing(self) -> None:
        self.history, self._master.timeline = [], Timeline()

    def stop_tracing(self) -> tuple[list[Run], Timeline]:
        traced = self.history or [], self._master.timeline or Timeline()
        self.history = self._master.timeline = None
        return traced

    @property
    def can_wait(self) -> bool:
        """Whether this thread can wait for a run. A finalizer in the master's thread cannot."""
        return not self.closed and self._thread is not threading.current_thread()

    @property
    def ranks(self) -> set[int]:
        """The ranks that take part: the master's, the leaders and the workers."""
        return {self.rank, *self.leaders, *(info.rank for info in self.workers)}

    @property
    def engines(self) -> list[Engine]:
        """The engines that the workers now hold."""
        return [loaded.engine for loaded in list(self._master.engines.by_id.values())]

    @property
    def compiling(self) -> tuple[str, ...]:
        engines = list(self._master.engines.by_id.values())
        return tuple(name for each in engines if not each.ready for name in each.compiling)

    @contextlib.contextmanager
    def drive(self, run: Run, stop: Stop | None = None) -> Iterator[Iterator[None]]:
        """Start the run, and stop it if the block ends first. `stop` is asked in this thread.

        The iterator gives the caller a turn now and then, and whenever the run is notified. It ends
        with the run, and raises the run's error.
        """
        if self._job_nodes:  # no job is split early, or the budget would not decide its size
            nodes = int(min(self._job_nodes, run.max_nodes))
            run.budget = FixedBudget(nodes, unsplit_seconds=math.inf)
        if self.metered:
            run.metered_ranks, run.drain_seconds = len(self.ranks), READING_PATIENCE
        if self.history is not None:
            run.replies = [] if self.traces else None
            self.history.append(run)
        try:
            self.wake(run)
            yield self._turns(run, stop)
        finally:
            self._stop(run)

    def _turns(self, run: Run, stop: Stop | None) -> Iterator[None]:
        while (alive := self._thread.is_alive()) and not run.ended:
            with contextlib.suppress(queue.Empty):
                run.changes.get(timeout=STOP_POLL_SECONDS if stop else TICK)
            while not run.changes.empty():
                run.changes.get()
            yield
            if stop and not (run.ended or run.stopped) and stop():
                self._stop(run)
        if run.error is not None:
            raise run.error
        if not (alive or run.ended):
            raise RuntimeError(CLOSED)

    def _stop(self, run: Run) -> None:
        if not run.ended:
            run.stopped = True
            self.wake()

    def complete(
        self, run: Run, stop: Stop | None = None, on_turn: Callable[[], None] = lambda: None
    ) -> None:
        """Drive the run to its end. `on_turn` is called in this thread, at each of its turns."""
        with self.drive(run, stop) as turns:
            for _ in turns:
                on_turn()

    def load(self, engine: Engine, stop: Stop | None = None) -> bool:
        """Wait until the workers hold the engine. Returns False if it was stopped first."""
        run = Run(engine, Speculative(), Cost(self.workers))  # it is asked nothing
        self.complete(run, stop)
        return not run.stopped

    def wake(self, new_run: Run | None = None) -> None:
        """Have the master look at its runs again."""
        if not self.closed:
            self._new_runs.put(new_run)
            self.transport.wake()

    def hear(self, message: object) -> None:
        if isinstance(message, Compiling):
            log.warning("compiling %s; this happens once", " and ".join(message.names))

    def has_news(self) -> bool:
        return not self._new_runs.empty()

    def between_rounds(self, *, idle: bool) -> None:
        if (silence := self._master.jobs.silence) > HOPELESS_SECONDS:
            self._master.fail(ClusterError(f"no worker has answered for {silence:.0f} s"))
        while (idle and not self.closed) or not self._new_runs.empty():
            if run := self._new_runs.get():
                self._master.start(run)
            idle = False

    def _serve(self) -> None:
        try:
            while not self.closed:
                try:
                    self._master.serve()
                except Exception as error:  # of the transport, so no run can go on
                    self._master.fail(error)
        finally:
            self._master.fail(RuntimeError(CLOSED))
            self.transport.close(CLOSE_PATIENCE)

    def close(self) -> None:
        """Stop the master and the workers. Runs that are still going end with an error."""
        atexit.unregister(self.close)
        if not self.closed:
            self.closed = True
            self._new_runs.put(None)
            self.transport.wake()
        if self._thread is not threading.current_thread():  # the garbage collector may call us
            self._thread.join()

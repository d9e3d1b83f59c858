"""What a caller asks of the master: one policy, driven on one engine until a limit."""

import math
import queue
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from mpisearch.cluster.loading import LoadedEngine
from mpisearch.cluster.meter import Reading
from mpisearch.cluster.protocol import Reply, WorkerInfo
from mpisearch.contracts import Engine, MasterPolicy, Proven
from mpisearch.results import TotalCost, WorkerStats
from mpisearch.schedule.budget import Budget
from mpisearch.schedule.toptree import OpenMoves

# How long a run waits for its cancelled jobs, so that their nodes are counted.
DRAIN_SECONDS, BRIEF_DRAIN_SECONDS = 0.5, 0.01


@dataclass
class WorkerCost:
    jobs: int = 0
    nodes: int = 0
    busy_seconds: float = 0.0


class Cost:
    """What a search has cost so far. It may span several runs. Its clock leaves out start-up."""

    def __init__(self, workers: Sequence[WorkerInfo]) -> None:
        self.workers = workers
        self.by_worker = [WorkerCost() for _ in workers]
        self.nodes = 0
        self.seconds = self.waiting_seconds = 0.0  # the latter is the master's
        self.leader_seconds: dict[int, float] = {}  # for each leader's rank: its time at work
        self.readings: dict[int, Reading] = {}  # by rank, if its runs are metered
        self.busy_since: dict[int, float] = {}  # by worker, in `seconds`, while it holds a job
        self._origin: tuple[float, float] | None = None

    @property
    def has_begun(self) -> bool:
        return self._origin is not None

    def tick(self, now: float, waited: float) -> None:
        start, waited_before = self._origin = self._origin or (now, waited)
        self.seconds, self.waiting_seconds = now - start, waited - waited_before

    def add(self, worker: int, nodes: int, jobs: int = 0, busy_seconds: float = 0.0) -> None:
        share = self.by_worker[worker]
        share.jobs += jobs
        share.nodes += nodes
        share.busy_seconds += busy_seconds
        self.nodes += nodes

    @property
    def master_seconds(self) -> float:
        return self.seconds - self.waiting_seconds

    def total(self) -> TotalCost:
        seconds = round(self.seconds, 6)
        core_seconds = round(seconds * len(self.workers), 6)
        return TotalCost(runs=1, nodes=self.nodes, seconds=seconds, core_seconds=core_seconds)

    def worker_stats(self) -> tuple[WorkerStats, ...]:
        """Each worker's cost so far, with the time of the job that it is in."""
        now = self.seconds
        return tuple(
            WorkerStats(
                rank=info.rank,
                host=info.host,
                leader=info.leader,
                jobs=share.jobs,
                nodes=share.nodes,
                busy_seconds=share.busy_seconds + max(now - self.busy_since.get(worker, now), 0),
            )
            for worker, (info, share) in enumerate(zip(self.workers, self.by_worker, strict=True))
        )


class RunState(Enum):
    """The states of a run. It only moves down this list, and may skip some."""

    NEW = auto()
    LOADING = auto()  # it waits for the workers to hold its engine
    SEARCHING = auto()
    DRAINING = auto()  # it is over, and waits for its cancelled jobs
    ENDED = auto()


@dataclass(eq=False)
class Run:
    """One search: a policy, its engine and its limits. Until it ends, the master owns them."""

    engine: Engine
    policy: MasterPolicy
    cost: Cost
    budget: Budget = field(init=False)
    max_seconds: float = math.inf
    max_nodes: float = math.inf
    drain_seconds: float = DRAIN_SECONDS
    on_proven: Callable[[Sequence[Proven]], None] | None = None
    on_round: Callable[[], None] | None = None  # in the master's thread, so it may read the policy
    replies: list[tuple[int, Reply]] | None = None  # each with its worker, if tracing
    metered_ranks: int = 0  # if not 0, it ends with a `Reading` from each. It must run alone

    stopped: bool = False  # the caller sets this to end the run early

    # The rest is the master's to change.
    state: RunState = RunState.NEW
    loaded: LoadedEngine = field(init=False, repr=False)
    jobs_out: int = 0  # not counting overdue ones
    credit: float = 0.0  # the workers' seconds that it has had less than its share
    drain_until: float = 0.0
    table_bytes: int | None = None  # on each host, once the run has started
    table_fill: float | None = None  # of the fullest table, once a worker has told us
    open_moves: dict[int, OpenMoves] = field(default_factory=dict)  # by leader
    error: BaseException | None = None
    # Anything put here wakes the caller. Unlike an Event, it is safe under KeyboardInterrupt.
    changes: queue.SimpleQueue[None] = field(default_factory=queue.SimpleQueue)

    def __post_init__(self) -> None:
        self.budget = Budget(len(self.cost.workers))

    @property
    def ended(self) -> bool:
        return self.state is RunState.ENDED

    @property
    def is_over(self) -> bool:
        cost = self.cost
        at_limit = cost.seconds >= self.max_seconds or cost.nodes >= self.max_nodes
        return self.stopped or at_limit or self.error is not None or self.policy.finished

    def open_moves_by_job(self) -> OpenMoves:
        return {job: each for group in self.open_moves.values() for job, each in group.items()}

    def note_fill(self, fill: float | None) -> None:
        if fill is not None:
            self.table_fill = max(fill, self.table_fill or 0.0)

    def record(self, proven: Sequence[Proven]) -> None:
        """Pass bounds to the journal, if there is one. Its failure ends the run."""
        try:
            if self.on_proven and proven:
                self.on_proven(proven)
        except Exception as error:
            self.error = self.error or error

    def notify(self) -> None:
        self.changes.put(None)

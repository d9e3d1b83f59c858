"""A user's own scheduler: the class that they extend, and the policy that runs and checks it."""

import contextlib
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mpisearch.contracts import (
    UNBOUNDED,
    Job,
    MasterPolicy,
    Probe,
    Searcher,
    Task,
    Unfinished,
    new_job_id,
)
from mpisearch.errors import InputError
from mpisearch.rules.files import describe_import_error
from mpisearch.rules.game import Rules, State
from mpisearch.rules.horizon import DepthState
from mpisearch.schedule.queries import Query


class Policy(ABC):
    """Shares one test among the workers: does the side to move in `state` score `target` or more?

    A search is a series of such tests, and each gets a new policy, on rank 0. The answer to a test
    is a bound: one of at least `target` is a lower bound on the score, and a smaller one is an
    upper bound. Set `self.bound` to give it. Jobs that are still out are then cancelled.

    `game` has `moves(state)`, `play(state, move)` and `final_score(state)`, which is None until
    the game is over. Scores are whole numbers, for the side to move. Use only states that come
    from `state` by `play`.
    """

    bound: int | None = None

    def __init__(self, game: Rules, state: State, target: int) -> None:
        self.game, self.state, self.target = game, state, target

    @abstractmethod
    def next_job(self) -> Job | None:
        """A `Job(id, Probe(state, target))` for an idle worker, or None to wait for a result.

        Each needs a new id, and a position in which the game is not over.
        """

    @abstractmethod
    def accept(self, job_id: Any, bound: int | None) -> None:
        """Take in the answer to a job's test, or None if it passed the probe's `budget` of nodes.

        Each job is answered once, in any order, unless it is cancelled.
        """

    def take_obsolete(self) -> Iterable[Any]:
        """The ids of any jobs to cancel. It is asked after each `accept`."""
        return ()

    @staticmethod
    def can_split(state: State) -> bool:
        """False where a search to a depth ends. Make a job of such a state, and play no move."""
        return not isinstance(state, DepthState) or state.depth > 0


class _Unsplit(Policy):
    """Makes one job of the whole test, for a position that cannot be split."""

    _is_out = False

    def next_job(self) -> Job | None:
        was_out, self._is_out = self._is_out, True
        return None if was_out else Job(0, Probe(self.state, self.target))

    def accept(self, job_id: Any, bound: int | None) -> None:
        self.bound = bound


class WholeProbe(NamedTuple):
    """A task like `Probe`, which the master never cuts short, and which returns no trail."""

    state: State
    target: int
    budget: int

    def run(self, searcher: Searcher) -> int | None:
        return searcher.test(*self)


@dataclass(eq=False)
class _OpenTest:
    query: Query[Any]
    on_answer: Callable[[Any], None]
    policy: Policy
    used_ids: set[Hashable] = field(default_factory=set)
    unanswered: dict[Hashable, Job] = field(default_factory=dict)  # our jobs, by the user's ids


class Supervisor(MasterPolicy):
    """Answers queries by running a user's `Policy` on each of their tests.

    It hands out lost jobs again by itself, and turns each of the user's mistakes into one error.
    It passes on no bound as proven, so a wrong one reaches no table.
    """

    def __init__(self, kind: type[Policy], game: Rules) -> None:
        super().__init__()
        self._kind, self._game = kind, game
        self._tests: list[_OpenTest] = []
        self._owners: dict[int, tuple[_OpenTest, Hashable]] = {}  # by our ids, with the user's
        self._lost: list[tuple[_OpenTest, Hashable]] = []  # to be handed out again
        self._cancelled: set[int] = set()

    @contextlib.contextmanager
    def _naming_policy(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            cause = describe_import_error(error)
            raise InputError(f"the policy {self._kind.__name__} failed: {cause}") from error

    def ask(
        self,
        query: Query[Any],
        on_answer: Callable[[Any], None] = lambda _: None,
        bound: Any = None,
    ) -> None:
        """Send a query the bound of its last test, if it has had one, and begin its next."""
        try:
            state, target, _ = query.send(bound)
        except StopIteration as end:
            on_answer(end.value)
            return
        kind = self._kind if Policy.can_split(state) else _Unsplit
        with self._naming_policy():
            self._tests.append(_OpenTest(query, on_answer, kind(self._game, state, target)))
        self._new_targets.append(target)

    def _end_if_answered(self, test: _OpenTest) -> bool:
        with self._naming_policy():
            if test.policy.bound is None:
                return False
            bound = _whole("its bound", test.policy.bound)
        self._cancel(test, list(test.unanswered))
        self._tests.remove(test)
        self.ask(test.query, test.on_answer, bound)
        return True

    def _cancel(self, test: _OpenTest, user_ids: Iterable[Hashable]) -> None:
        for user_id in user_ids:
            if (job := test.unanswered.pop(user_id, None)) and self._owners.pop(job.id, None):
                self._obsolete.append(job.id)
                self._cancelled.add(job.id)

    @property
    def finished(self) -> bool:
        return not self._tests

    def next_job(
        self, table: int, budget: int, least_chance: float = 0.0, worker: int | None = None
    ) -> Job | None:
        """Only idle workers get jobs, since we cannot tell which are sure to be needed."""
        while self._lost and not least_chance:
            test, user_id = self._lost.pop()
            if user_id in test.unanswered:
                return self._hand_out(test, user_id, test.unanswered[user_id].task)
        place = 0
        while place < len(self._tests) and not least_chance:
            test = self._tests[place]
            if self._end_if_answered(test):
                continue
            with self._naming_policy():
                job = self._job_of(test)
            if job is not None:
                return job
            place += test.policy.bound is None
        return None

    def _job_of(self, test: _OpenTest) -> Job | None:
        if (job := test.policy.next_job()) is None:
            if not test.unanswered and test.policy.bound is None:
                raise InputError("it has stalled, with no job out, none to give and no bound set")
            return None
        probe = self._checked(job)
        if job.id in test.used_ids:
            raise InputError(f"it gave two jobs the id {job.id!r}")
        test.used_ids.add(job.id)
        return self._hand_out(test, job.id, probe)

    def _hand_out(self, test: _OpenTest, user_id: Hashable, task: Task) -> Job:
        job = test.unanswered[user_id] = Job(new_job_id(), task)
        self._owners[job.id] = test, user_id
        return job

    def _checked(self, job: object) -> WholeProbe:
        if not (isinstance(job, Job) and isinstance(probe := job.task, Probe)):
            raise InputError(f"next_job must return Job(id, Probe(...)) or None, not {job!r:.80}")
        if self._game.final_score(state := probe.state) is not None:
            raise InputError(f"job {job.id!r} is of a finished game; use its final_score instead")
        if isinstance(state, DepthState) and state.depth < 0:
            raise InputError(f"job {job.id!r} is beyond the depth of the search; ask can_split")
        if (budget := _whole("a budget", probe.budget)) < 1:
            raise InputError(f"a budget must be above 0, not {budget}")
        # Searchers take only targets near the possible scores. Others have the same answers.
        least, most = self._game.score_range(state)
        target = max(least, min(_whole("a target", probe.target), most + 1))
        return WholeProbe(state, target, min(budget, UNBOUNDED))

    def accept(self, job_id: int, result: Any, nodes: int) -> None:
        if job_id not in self._owners:
            return
        test, user_id = self._owners.pop(job_id)
        if isinstance(result, Unfinished):
            self._lost.append((test, user_id))
            return
        del test.unanswered[user_id]
        with self._naming_policy():
            if test.policy.bound is None:
                test.policy.accept(user_id, result)
                self._cancel(test, set(test.policy.take_obsolete()))
        self._end_if_answered(test)

    def wasted_jobs(self) -> set[int]:
        return self._cancelled


def _whole(noun: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{noun} must be a whole number, not {value!r:.80}")
    return int(value)

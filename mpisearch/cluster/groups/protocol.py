"""The messages between rank 0 and a leader, besides those that any worker exchanges."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from mpisearch.cluster.protocol import Reply, Transport
from mpisearch.contracts import Proven, Task
from mpisearch.rules.game import State
from mpisearch.schedule.budget import Budget
from mpisearch.schedule.toptree import OpenMoves


class StartRun(NamedTuple):
    """Start the group's own run, for one of rank 0's.

    To rank 0 it is a job, which lasts until it is cancelled. A request to split that job is for
    whichever of the run's subtrees has the most to spare.
    """

    run_id: int  # the id of that job
    engine_id: int
    budget: Budget
    least_recorded: float  # the nodes that a bound must have cost for the journal to hear of it
    traced: bool
    usage_seconds: float  # between reports of `Usage`
    outlook_seconds: float  # between those of `Outlook`, and from an order or a split to the next


class Subtree(NamedTuple):
    """A test for a whole group of workers. It has no budget: it is split when others lack work."""

    state: State
    target: int
    key: Hashable  # None if it is not known
    weight: float  # the chance that the test is needed
    chance: float  # that the mover reaches the target


class GroupOrder(NamedTuple):
    """A job for a group. Any task but a subtree goes to one of its workers as it is."""

    job_id: int
    run_id: int
    task: Subtree | Task
    proven: Sequence[Proven]  # for the group's table


class Reweigh(NamedTuple):
    """New weights for some of a group's subtrees: the chances that they are needed."""

    run_id: int
    weights: Sequence[tuple[int, float]]  # each with its job id


class Outlook(NamedTuple):
    """How likely a group's work is to be needed, and how its subtrees look."""

    run_id: int
    weight: float  # of the jobs that its workers now get; 0 if they are idle
    requests: int  # the orders and splits that it had seen
    chances: Sequence[tuple[int, float]] = ()  # for `Speculative.revise`


class Usage(NamedTuple):
    """What a group has spent on a run, and found, since the last such report."""

    run_id: int
    shares: Sequence[tuple[int, int, int, float]]  # for a rank: its nodes, jobs and busy seconds
    running: Sequence[tuple[int, float]]  # for a rank that is in a long job: its seconds so far
    leader_seconds: float
    proven: Sequence[Proven]
    replies: Sequence[Reply]  # for a trace. Each has the id of rank 0's job that needed it
    table_fill: float | None
    open_moves: OpenMoves | None  # now and then, of all its subtrees


class Entries(NamedTuple):
    """Costly table entries, from one leader to another."""

    engine_id: int
    entries: bytes


class GroupTransport(Transport, Protocol):
    """A leader's end. What rank 0 and other leaders send is received among the reports."""

    def send_up(self, report: object) -> None:
        """Send a report to rank 0."""

    def offer(self, ranks: Sequence[int], entries: Entries) -> None:
        """Send entries to each of these leaders that has taken what it was sent before."""

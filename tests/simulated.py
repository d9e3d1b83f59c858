"""A solver on two levels of simulated ranks."""

import contextlib
import functools

import pytest

from mpisearch import Board, Solver
from mpisearch.cluster.groups import policy as group
from mpisearch.schedule.budget import Budget
from mpisearch.study import simulator

SMALL = Board(6, 4)  # the second player wins with the last stone


@contextlib.contextmanager
def two_levels(workers=8, hosts=2, group_size=2, budget=2000, **options):
    """A job takes about 5 ms, whatever its budget. Yields the solver and its masters' messages."""
    costs = simulator.Costs(0.005 / budget, 1e-4, 1e-5, 1e-4, charges_masters=False)
    sent, post = [], simulator._VirtualTransport._post

    connect = functools.partial(simulator.simulated_cluster, costs, workers=workers, hosts=hosts)

    def recorded_post(transport, ranks, message):
        sent.append((ranks, message))
        post(transport, ranks, message)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(group, "LEAST_SPLIT_NODES", budget // 2)
        if "job_nodes" not in options:
            patch.setattr(Budget, "nodes", lambda *_: budget)
        patch.setattr(simulator._VirtualTransport, "_post", recorded_post)
        with Solver(memory="1M", group_size=group_size, **options).open(connect) as solver:
            yield solver, sent

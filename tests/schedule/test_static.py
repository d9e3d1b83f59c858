"""The static schedule and a fixed budget for jobs, on simulated workers."""

import functools

import pytest

from mpisearch import Board, InputError, Solver
from mpisearch.cluster import dispatch
from mpisearch.cluster.protocol import Order, SplitRequest
from mpisearch.schedule.batch import Chunk
from mpisearch.study import simulator

COSTS = simulator.Costs(node=1e-7, job=1e-5, message=1e-6, latency=1e-5, charges_masters=False)
HARD = "45461667"


@pytest.fixture
def sent(monkeypatch):
    """What the master sends, each with its worker."""
    messages, send = [], simulator._VirtualTransport.send

    def record(transport, worker, message):
        messages.append((worker, message))
        send(transport, worker, message)

    monkeypatch.setattr(simulator._VirtualTransport, "send", record)
    return messages


def on_three(**options):
    connect = functools.partial(simulator.simulated_cluster, COSTS, workers=3, hosts=1)
    return Solver(memory="1M", **options).open(connect)


@pytest.mark.parametrize("most_dealt", [2, 256])
def test_jobs_are_dealt_in_turn_and_the_queue_is_faster(sent, monkeypatch, most_dealt):
    monkeypatch.setattr(dispatch, "MOST_DEALT", most_dealt)
    found = {}
    for schedule in "dynamic", "static":
        sent.clear()
        with on_three(algorithm="split", split_depth=2, schedule=schedule) as solver:
            found[schedule] = solver.solve("", board=Board(4, 4))
    assert [worker for worker, each in sent if isinstance(each, Order)] == [0, 1, 2] * 5 + [0]
    assert len({(each.score, each.best_move, each.nodes) for each in found.values()}) == 1
    assert found["dynamic"].seconds < found["static"].seconds


def test_a_static_batch_is_cut_beforehand_and_no_position_is_split(sent, solver):
    lines = ["443", *["112233", "8", "226744515337"] * 7]
    with on_three(schedule="static") as static:
        answers = list(static.solve_many(lines, return_errors=True))
    expected = solver.solve_many(lines, return_errors=True)
    for ours, theirs in zip(answers, expected, strict=True):
        assert type(ours) is type(theirs)
        assert isinstance(ours, InputError) or ours.score == theirs.score
    orders = [(worker, each.task) for worker, each in sent if isinstance(each, Order)]
    assert all(isinstance(task, Chunk) for _, task in orders)
    sizes = [1] * 12 + [2] * 5
    assert [(w, len(task.items)) for w, task in orders] == [(i % 3, n) for i, n in enumerate(sizes)]


@pytest.mark.parametrize("job_nodes", [500, 5000])
def test_a_fixed_budget_holds_for_a_solve_and_a_batch(sent, solver, job_nodes):
    with on_three(job_nodes=job_nodes) as fixed:
        scores = fixed.solve(HARD).score, next(fixed.solve_many([HARD])).score
    assert set(scores) == {solver.solve(HARD).score}
    tasks = [each.task for _, each in sent if isinstance(each, Order)]
    assert max(task.budget for task in tasks) == job_nodes
    assert {task.hard_nodes for task in tasks if isinstance(task, Chunk)} == {job_nodes}
    assert not any(isinstance(each, SplitRequest) for _, each in sent)

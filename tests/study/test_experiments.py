import threading
import time

import pytest
from helpers import RELEASED, run, run_json
from samples import TRACE_VERSION_1

from mpisearch import Board, InputError, Solver
from mpisearch.analysis.settings import Settings
from mpisearch.formats.trace import Trace, TracedJob, read_trace, write_trace
from mpisearch.schedule.toptree import TopTree
from mpisearch.study.simulator import Costs
from mpisearch.study.timeline import describe_nodes, draw_timeline
from mpisearch.study.trial import Trial, Workload

COSTS = Costs(node=150e-9, job=100e-6, message=10e-6, latency=50e-6, charges_masters=False)


def test_the_bench_node_count():
    """It changes only when the search does. Update it here and in docs/performance.md."""
    assert run_json("bench")["nodes"] == 1_449_507


def test_traces_round_trip(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text(TRACE_VERSION_1)
    assert read_trace(path) == Trace([TracedJob(1, "a", 0, 0.5, 7, False, 0)], [], [])
    job = TracedJob(1, "a", 0.25, 0.5, 7, True, 3)
    write_trace(path, trace := Trace([job], [(0, 0.25)], [(0.125, -2)], True, "alphabeta", 3))
    assert read_trace(path) == trace == read_trace(RELEASED / "trace-2.json")
    path.write_text(TRACE_VERSION_1[:-9])
    with pytest.raises(InputError, match="damaged"):
        read_trace(path)


@pytest.mark.slow
def test_one_worker_wastes_no_job(tmp_path):
    result = run_json("solve", "443", "--trace", tmp_path / "trace.json")
    jobs = read_trace(tmp_path / "trace.json").jobs
    assert sum(job.nodes for job in jobs if job.needed) == result["nodes"]
    assert run("plot", tmp_path / "trace.json", "--output", tmp_path / "t.png").returncode == 0
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def traced(path, position, workers=4, costs=COSTS, board=None, **options):
    workload = Workload(board or Board(), position, weak=options.pop("weak", False))
    run = Trial(workload, Settings(memory="1M", trace=path, **options)).simulate(
        workers, None, costs
    )
    return run, read_trace(path)


@pytest.mark.parametrize(("connect", "weak"), [(4, False), (3, False), (3, True)])
def test_what_split_wastes_is_what_alphabeta_would_not_search(tmp_path, connect, weak):
    board = Board(4, 4, connect)
    with Solver(algorithm="alphabeta") as solver:
        sequential = solver.solve("", board=board, weak=weak).nodes
    run, trace = traced(tmp_path / "trace", "", board=board, algorithm="split", weak=weak)
    assert trace.baseline_nodes == sum(job.needed_nodes for job in trace.jobs)
    assert 0 < sequential - trace.baseline_nodes <= 1 + 4 + 16  # the master's nodes
    assert f"{1 - trace.baseline_nodes / run.nodes:.0%} of nodes wasted" in describe_nodes(trace)
    assert run.nodes > 3 * sequential


def test_what_jamboree_wastes_is_what_one_worker_would_not_search(tmp_path):
    options = {"board": Board(4, 4), "algorithm": "jamboree", "split_depth": 5}
    needed, wasted = [], []
    for workers in 1, 8:
        _, trace = traced(tmp_path / "trace", "", workers, **options)
        needed.append(sum(job.needed_nodes for job in trace.jobs))
        wasted.append(sum(job.nodes - job.needed_nodes for job in trace.jobs))
    assert wasted[0] == 0 < wasted[1]
    # A cutoff by a younger sibling spares some nodes that one worker would search.
    assert 0.7 * needed[0] < needed[1] <= needed[0]


def test_a_simulated_timeline_has_the_master_and_each_test(tmp_path):
    run, trace = traced(tmp_path / "trace", "45461667")
    metering = 2 * 4 * COSTS.message
    worked = sum(end - start for start, end in trace.master)
    assert worked == pytest.approx(run.master_seconds + metering)
    times, targets = zip(*trace.tests, strict=True)
    assert (times[0], list(times)) == (0, sorted(times))
    assert {run.score, run.score + 1} & set(targets)
    figure = draw_timeline(trace)
    assert figure.get_suptitle().startswith("Simulated: ")
    assert "master" in [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_the_simulation_repeats_exactly_and_charges_its_costs():
    trial = Trial(Workload(Board(), "443"), Settings(memory=8 << 20))
    one, eight = (trial.simulate(workers, None, COSTS) for workers in (1, 8))
    assert eight == trial.simulate(8, None, COSTS)
    assert (one.score, eight.score, eight.simulated) == (2, 2, True)
    overhead = one.jobs * (COSTS.job + 4 * COSTS.message + 2 * COSTS.latency)
    assert one.seconds == pytest.approx(one.nodes * COSTS.node + overhead, rel=0.001)
    assert one.seconds / 8 < eight.seconds < one.seconds / 2
    assert trial.simulate(8, None, COSTS._replace(message=2e-3)).seconds > 2 * eight.seconds


def test_each_master_is_charged_its_own_processor_time(monkeypatch):
    def slow_graft(*arguments):
        spent.seconds = getattr(spent, "seconds", 0) + 0.01
        grafters.append(threading.current_thread().name)
        graft(*arguments)

    spent, grafters, graft = threading.local(), [], TopTree.graft
    monkeypatch.setattr(time, "thread_time", lambda: getattr(spent, "seconds", 0))
    monkeypatch.setattr(TopTree, "graft", slow_graft)
    trial = Trial(Workload(Board(), "443"), Settings(memory=8 << 20, group_size=2))
    result = trial.simulate(4, None, COSTS._replace(message=0, charges_masters=True))
    by_root = grafters.count("master")
    assert 0 < by_root < len(grafters)
    assert result.master_seconds == pytest.approx(0.01 * by_root)
    assert result.leader_seconds == pytest.approx(0.01 * (len(grafters) - by_root), rel=0.1)


@pytest.mark.slow
def test_a_thousand_simulated_workers():
    trial = Trial(Workload(Board(6, 4)), Settings(memory=1 << 20))
    result = trial.simulate(1024, 64, COSTS)
    assert (result.score, result.workers, result.tables, result.leaders) == (-1, 1024, 16, 32)


def test_sharing_between_hosts_saves_nodes():
    def nodes(share_bounds):
        trial = Trial(
            Workload(Board(), "5236"), Settings(memory=8 << 20, share_bounds=share_bounds)
        )
        return trial.simulate(4, 1, COSTS).nodes

    assert nodes(share_bounds=True) < 0.95 * nodes(share_bounds=False)

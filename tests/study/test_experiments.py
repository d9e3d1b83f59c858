import json
import threading
import time

import pytest
from helpers import run, run_json
from samples import TRACE_VERSION_1

from mpisearch import Board, InputError
from mpisearch.analysis.settings import Settings
from mpisearch.formats.trace import TracedJob, read_trace, write_trace
from mpisearch.schedule.toptree import TopTree
from mpisearch.study.simulator import Costs
from mpisearch.study.trial import Trial
from mpisearch.study.workload import Workload

COSTS = Costs(node=150e-9, job=100e-6, message=10e-6, latency=50e-6, charges_masters=False)


def test_the_bench_node_count():
    """It changes only when the search does. Update it here and in docs/performance.md."""
    assert run_json("bench")["nodes"] == 5_203_207


def test_traces_round_trip(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text(TRACE_VERSION_1)
    assert read_trace(path) == [TracedJob(1, "a", 0, 0.5, 7, needed=False)]
    write_trace(path, read_trace(path))
    assert json.loads(path.read_text()) == json.loads(TRACE_VERSION_1)
    path.write_text(TRACE_VERSION_1[:-9])
    with pytest.raises(InputError, match="damaged"):
        read_trace(path)


def test_one_worker_wastes_no_job(tmp_path):
    result = run_json("solve", "443", "--trace", tmp_path / "trace.json")
    jobs = read_trace(tmp_path / "trace.json")
    assert sum(job.nodes for job in jobs if job.needed) == result["nodes"]
    assert run("plot", tmp_path / "trace.json", "--output", tmp_path / "t.png").returncode == 0
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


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

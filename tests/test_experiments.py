import dataclasses
import json

import pytest
from helpers import run, run_json

from mpisearch import Board, InputError
from mpisearch.cluster.transports.simulator import Costs
from mpisearch.experiments.plots import plot_speedup
from mpisearch.experiments.summary import summarize
from mpisearch.experiments.trial import Trial
from mpisearch.experiments.workload import Workload
from mpisearch.formats.measurements import append, read_measurements, start_file
from mpisearch.formats.trace import TracedJob, read_trace, write_trace
from mpisearch.runs.settings import Settings

COSTS = Costs(node=150e-9, master=100e-6, notice=10e-6, latency=50e-6)
RESULTS_VERSION_1 = """\
format_version,workload,scaling,variant,simulated,ranks,workers,tables,oversubscribed,score,\
seconds,nodes,jobs,busy_seconds,busiest_seconds,master_seconds
1,"7x6 connect-4, empty",strong,,False,1,1,1,False,1,4.0,1000,5,4.0,4.0,0.0
1,"7x6 connect-4, empty",strong,,False,1,1,1,False,1,3.0,1000,5,3.0,3.0,0.0
1,"7x6 connect-4, empty",strong,,False,2,2,1,True,1,2.0,1100,50,3.0,2.0,0.2
"""
TRACE_VERSION_1 = """{"otherData": {"mpisearch_trace_version": 1}, "traceEvents": [
{"ph": "M", "name": "thread_name", "pid": 0, "tid": 1, "args": {"name": "rank 1 on a"}},
{"ph": "X", "name": "wasted", "pid": 0, "tid": 1, "ts": 0, "dur": 500000,
 "args": {"rank": 1, "host": "a", "nodes": 7, "needed": false}}]}"""


@pytest.fixture
def results(tmp_path):
    (tmp_path / "runs.csv").write_text(RESULTS_VERSION_1)
    return tmp_path / "runs.csv"


@pytest.mark.parametrize("env", [{}, {"NUMBA_CPU_NAME": "generic"}], ids=["native", "no vectors"])
def test_the_bench_node_count(env):
    """It changes only when the search does. Update it here and in docs/performance.md."""
    assert run_json("bench", env=env)["nodes"] == 10_579_194


def test_speedup_is_against_the_best_sequential_run(results):
    ((one, two),) = summarize(read_measurements(results)).values()
    assert (one.seconds, one.lowest_speedup, one.highest_speedup) == (3.5, 0.75, 1)
    assert (two.speedup, two.efficiency, two.busy, two.master_load) == (1.5, 0.75, 0.75, 0.1)
    assert (two.extra_nodes, two.oversubscribed, two.balance) == (pytest.approx(0.1), True, 0.75)


def test_weak_scaling_counts_the_extra_work(results):
    runs = [dataclasses.replace(run, scaling="weak") for run in read_measurements(results)]
    ((_, two),) = summarize(runs).values()
    assert (two.speedup, two.extra_nodes) == (3, pytest.approx(-0.45))


def test_new_runs_are_added_to_old_ones(results):
    results.write_text(RESULTS_VERSION_1.rstrip())
    old = read_measurements(results)
    start_file(results)
    append(results, old[0])
    assert read_measurements(results) == [*old, old[0]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("my,own\n1,2\n", "not a file of results"),
        (RESULTS_VERSION_1.replace("\n1,", "\n2,"), "line 2: .* not '2'"),
        (RESULTS_VERSION_1.replace("4.0,1000", "nan,1000"), "line 2: seconds cannot be"),
        (RESULTS_VERSION_1[:-20], "line 4"),
    ],
)
def test_other_files_are_refused_and_left_alone(results, content, cause):
    results.write_text(content)
    with pytest.raises(InputError, match=cause):
        start_file(results)
    assert results.read_text() == content


def test_a_file_name_stays_text_in_a_plot(results, tmp_path):
    name = r"$\broken{$ <b>&"
    runs = [dataclasses.replace(run, workload=name) for run in read_measurements(results)]
    plot_speedup(summarize(runs), tmp_path / "plot.svg")
    assert "<b>" not in (tmp_path / "plot.svg").read_text()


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
    overhead = one.jobs * (COSTS.master + 2 * COSTS.latency)
    assert one.seconds == pytest.approx(one.nodes * COSTS.node + overhead, rel=0.001)
    assert one.seconds / 8 < eight.seconds < one.seconds / 2
    assert trial.simulate(8, None, COSTS._replace(master=5e-3)).seconds > 2 * eight.seconds


def test_a_thousand_simulated_workers():
    trial = Trial(Workload(Board(6, 4)), Settings(memory=1 << 20))
    result = trial.simulate(1024, 64, COSTS)
    assert (result.score, result.workers, result.tables) == (-1, 1024, 16)


def test_sharing_between_hosts_saves_nodes():
    def nodes(share_bounds):
        trial = Trial(
            Workload(Board(), "5236"), Settings(memory=8 << 20, share_bounds=share_bounds)
        )
        return trial.simulate(4, 1, COSTS).nodes

    assert nodes(share_bounds=True) < 0.95 * nodes(share_bounds=False)

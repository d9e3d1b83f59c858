"""The cost of a solve, over all the runs of its journal."""

import json
import shutil

import pytest
from helpers import RELEASED, command, load_journal, run, run_json, started, wait_for_lines

from mpisearch import Board, Solver, TimeLimitReached, TotalCost, __version__
from mpisearch.games.connect import connect_game
from mpisearch.rules.connect import rules
from mpisearch.rules.reachable import layers
from mpisearch.store import journal as journals
from mpisearch.store.journal import Journal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.journal"


def solve(path, moves="4453", **options):
    with Solver(journal=path, memory="16M") as solver:
        return solver.solve(moves, **options)


def records(path):
    return [json.loads(line[9:]) for line in path.read_bytes().split(b"\n")[:-1]]


def test_stopped_finished_and_repeated_runs_add_up(path):
    with pytest.raises(TimeLimitReached) as stop:
        solve(path, "", stop=lambda: True)
    runs = stop.value.progress, solve(path), solve(path)
    total = runs[-1].total
    assert (total.runs, total.nodes, total.complete) == (3, sum(r.nodes for r in runs), True)
    assert total.seconds == pytest.approx(sum(r.seconds for r in runs), abs=1e-4)
    assert runs[2].nodes < runs[1].nodes
    assert load_journal(path).cost == total


def test_a_batch_counts(path):
    with Solver(journal=path, memory="16M") as solver:
        (answer,) = solver.solve_many(["4453"])
    cost = load_journal(path).cost
    assert (cost.runs, cost.nodes >= answer.nodes > 0) == (1, True)


def test_a_killed_run_counts_up_to_its_last_record(path):
    with started(command("analyze", "--journal", path, "--memory", "16M")):
        wait_for_lines(path, 30)
    killed = [record["cost"] for record in records(path) if "cost" in record][-1]
    assert killed["nodes"] >= max(record.get("nodes", 0) for record in records(path)) > 0
    printed = run_json("solve", "4453", "--journal", path, "--memory", "16M", ranks=2)
    total = printed["total"]
    assert (total["runs"], total["nodes"]) == (2, killed["nodes"] + printed["nodes"])
    core_seconds = killed["seconds"] + 2 * printed["seconds"]
    assert total["core_seconds"] == pytest.approx(core_seconds, abs=1e-4)
    facts = [printed[key] for key in ("board", "connect", "version", "table_bytes")]
    assert facts == ["7x6", 4, __version__, 16 << 20]


def test_version_1_is_upgraded_whole_and_gives_a_lower_bound(path):
    shutil.copy(RELEASED / "solve.journal", path)
    first, second = solve(path), solve(path)
    assert (second.total.nodes, second.total.complete) == (first.nodes + second.nodes, False)
    header, *kept = records(path)
    _, *old = records(RELEASED / "solve.journal")
    assert (header["version"], kept[: len(old)]) == (2, old)
    assert "In all: at least" in run("solve", "4453", "--journal", path).stdout


def test_the_sample_of_version_2(path):
    shutil.copy(RELEASED / "solve-2.journal", path)
    cost = records(path)[-1]["cost"]
    assert load_journal(path).cost == TotalCost(**cost)
    assert f"cost: {cost['nodes']:,} nodes" in run("verify", path).stdout
    solution = solve(path)
    assert (solution.score, solution.total.nodes) == (-2, cost["nodes"] + solution.nodes)


@pytest.mark.parametrize(("sample", "complete"), [("solve", False), ("solve-2", True)])
def test_compaction_keeps_the_cost(path, monkeypatch, sample, complete):
    shutil.copy(RELEASED / f"{sample}.journal", path)
    monkeypatch.setattr(journals, "KEPT_BOUNDS", 10)
    journal = Journal(path, connect_game(Board()))
    nodes = journal.cost.nodes + 7
    with journal.charging(lambda: TotalCost(runs=1, nodes=7)):
        pass
    journal.record((state, 0, 1, 10**6) for state in list(layers(rules(Board()), 3))[-1])
    journal.close()
    contents = load_journal(path)
    assert contents.lines < 20
    assert (contents.cost.nodes, contents.cost.complete) == (nodes, complete)

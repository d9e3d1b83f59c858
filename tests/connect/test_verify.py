"""`verify` in parts, and over several runs."""

import json
import shutil

import pytest
from helpers import RELEASED, load_journal, run
from reference import Reference

from mpisearch import Board, InputError, Solver
from mpisearch.connect import verify
from mpisearch.store.audit import audit_proof
from mpisearch.store.proof import read_proof

BOARD, START = Board(5, 4), "3333"


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("proof") / "proof"
    with Solver(memory="1M") as solver:
        solver.solve(START, board=BOARD, proof=path, leaf_nodes=100)
    return path.read_bytes()


@pytest.fixture
def proof(tmp_path, content):
    (path := tmp_path / "proof").write_bytes(content)
    return path


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def leaves(content):
    return sorted((leaf.state, leaf.score) for leaf in audit_proof(read_proof(content, "")).leaves)


@pytest.fixture
def searched(monkeypatch):
    """The tests that `verify` asks the workers for."""
    tests, test = [], verify.Test
    monkeypatch.setattr(verify, "Test", lambda *asked: tests.append(asked) or test(*asked))
    return tests


def never_answer_after(count, monkeypatch):
    """Leave later leaves unsettled, by asking for them again and again. Returns a `stop`."""
    check_in_turn, checks = verify.Check._check_in_turn, []

    def stalling(check, places):
        checks.append(check)
        yield from check_in_turn(check, (place for place in places if place < count))
        while True:
            yield verify.Test(check._leaves[0].state, 0)

    monkeypatch.setattr(verify.Check, "_check_in_turn", stalling)
    return lambda: checks[0].searched == count


def test_the_parts_search_every_leaf_once(solver, proof, leaves, searched):
    found = [solver.verify(proof, part=(number, 3)) for number in (1, 2, 3)]
    assert sorted(searched) == leaves
    counts = [part.searched for part in found]
    assert max(counts) - min(counts) <= 1 < min(counts)
    assert all(f"part {i} of 3" in part.gaps[0] for i, part in enumerate(found, 1))
    assert not any(part.faults or part.timed_out for part in found)
    assert solver.verify(proof, part=(999, 999)).searched == 0


def test_a_stopped_check_resumes(solver, proof, journal, leaves, searched, monkeypatch):
    with monkeypatch.context() as patch:
        first = solver.verify(proof, journal=journal, stop=never_answer_after(5, patch))
    assert (first.timed_out, first.searched, "stopped" in first.gaps[0]) == (True, 5, True)
    confirmed = set(searched) & set(leaves)
    searched.clear()
    second = solver.verify(proof, journal=journal)
    assert (second.resumed, second.searched, second.gaps, second.faults) == (5, len(leaves), (), ())
    assert sorted([*confirmed, *searched]) == leaves
    searched.clear()
    assert (solver.verify(proof, journal=journal).resumed, searched) == (len(leaves), [])
    assert (load_journal(journal).cost.runs, load_journal(journal).bounds) == (2, {})


def test_every_run_finds_a_false_leaf(solver, proof, journal):
    reference, document = Reference(5, 4, 4), json.loads(proof.read_bytes())
    leaf = max(
        (node for node in document["nodes"] if "moves" not in node and "lower" in node),
        key=lambda node: len(node["position"]),
    )
    solver.verify(proof, journal=(of_true := journal.with_name("true")))
    leaf["lower"] = reference.score(reference.replay(map(int, leaf["position"]))) + 1
    proof.write_text(json.dumps(document))
    with pytest.raises(InputError, match="other leaves"):
        solver.verify(proof, journal=of_true)
    for _ in range(2):
        (fault,) = solver.verify(proof, journal=journal).faults
        assert f"at least {leaf['lower']}" in fault


def test_a_journal_of_other_work_is_refused_and_kept(solver, proof, journal):
    with Solver(journal=journal, memory="1M") as own:
        own.solve(START, board=BOARD)
        assert own.verify(proof).gaps == ()  # a solver's journal plays no part
    shutil.copy(journal, solved := journal.with_name("solved"))
    solver.verify(proof, part=(1, 2), journal=(half := journal.with_name("half")))
    for file, options, cause in (
        (proof, {"journal": solved}, "of a solve"),
        (solved, {"journal": solved}, "is also the input"),
        (solved, {"journal": proof}, "is also the input"),
        (proof, {"journal": half}, "other leaves"),
        (proof, {"journal": half, "part": (2, 2)}, "other leaves"),
        (proof, {"journal": half, "sample": 1}, "needs --seed"),
        (RELEASED / "7x6.proof", {"journal": half}, "is for 5x4"),
    ):
        before = options["journal"].read_bytes()
        with pytest.raises(InputError, match=cause):
            solver.verify(file, **options)
        assert options["journal"].read_bytes() == before


def test_a_bad_part_or_limit_is_refused(solver, proof):
    for part in (0, 2), (3, 2), (1.0, 2), (1,), "1/2", 1:
        with pytest.raises(InputError, match="a part is"):
            solver.verify(proof, part=part)
    with pytest.raises(InputError, match="time limit"):
        solver.verify(proof, time_limit=0)


@pytest.mark.slow
def test_the_command(proof, journal):
    words = "verify", proof, "--journal", journal, "--memory", "1M"
    stopped = run(*words, "--time-limit", "1e-9")
    assert (stopped.returncode, "to resume" in stopped.stderr) == (3, True)
    assert ("partial" in stopped.stdout, "No fault" in stopped.stdout) == (True, False)
    assert "No fault found." in run(*words, ranks=2).stdout
    report = json.loads(run(*words, "--json").stdout)
    assert (report["partial"], report["resumed"]) == (False, report["leaves"])
    assert f"confirmed {report['leaves']} leaves" in run("status", journal).stdout
    part = run("verify", proof, "--part", "2/2", "--json")
    assert (part.returncode, json.loads(part.stdout)["partial"]) == (0, True)


def test_a_batch_leaves_the_journal_of_a_check_alone(content, tmp_path):
    proof, journal, output = (tmp_path / name for name in ("p", "j", "out.txt"))
    proof.write_bytes(content)
    with Solver(memory="1M") as solver:
        solver.verify(proof, journal=journal)
    before = journal.read_bytes()
    (tmp_path / "in.txt").write_text(START)
    words = tmp_path / "in.txt", "--board", "5x4", "--journal", journal, "--output", output
    result = run("batch", *words)
    assert (result.returncode, "of a run of `verify`" in result.stderr) == (2, True)
    assert (journal.read_bytes(), output.exists()) == (before, False)

"""Proofs: writing them, and the two programs that check them."""

import ast
import functools
import json
import runpy
import shutil
import sys
from datetime import UTC, datetime

import pytest
from helpers import ROOT, load_journal, messages, run, run_json
from reference import Reference
from samples import JOURNAL, line, read
from simulated import SMALL, two_levels

from mpisearch import (
    Board,
    GamePosition,
    InputError,
    Position,
    Solver,
    TicTacToe,
    TimeLimitReached,
    __version__,
)
from mpisearch.cli.commands.status import status_lines, status_object
from mpisearch.connect import proof as proofs
from mpisearch.connect import proof_graph
from mpisearch.kernel.exact.searcher import ExactSearcher
from mpisearch.kernel.jit.pages import private_memory
from mpisearch.rules.connect import rules
from mpisearch.rules.reachable import moves_to
from mpisearch.store.audit import audit_proof
from mpisearch.store.proof import LEAF, Draft, LeafSize, load_draft, read_proof, save_draft
from mpisearch.store.status import read_status

SCRIPT = ROOT / "scripts" / "check_proof.py"
CHECKER = runpy.run_path(str(SCRIPT))
RELEASED = ROOT / "tests" / "released"
SAMPLE = RELEASED / "7x6.proof"
reference_for = functools.cache(Reference)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.proof"


def leaves_of(path):
    """Both checkers must accept the graph, and agree on its leaves."""
    lines = CHECKER["check"](json.loads(path.read_bytes()))
    found = audit_proof(read_proof(path.read_bytes(), path))
    assert (found.faults, len(found.leaves)) == ([], len(lines))
    return [(moves, int(lower), int(upper)) for moves, lower, upper in map(str.split, lines)]


def claim_of(path):
    proof = json.loads(path.read_bytes())
    return proof["position"], proof["lower"], proof["upper"]


def assert_leaves_hold(path, solver, board):
    leaves = leaves_of(path)
    answers = solver.solve_many([moves for moves, _, _ in leaves], board=board)
    assert leaves
    assert all(low <= a.score <= high for (_, low, high), a in zip(leaves, answers, strict=True))


@pytest.mark.parametrize("sides", [(5, 4, 4), (7, 6, 4)])
def test_every_claim_holds_by_plain_minimax(path, solver, sides):
    reference, leaves = reference_for(*sides), 0
    for seed in range(12):
        moves, weak = reference.random_moves(seed, 9), seed % 2 == 1
        solver.solve(Position.from_moves(moves, Board(*sides)), weak=weak, proof=path, leaf_nodes=2)
        position, *bounds = claim_of(path)
        assert reference.replay(map(int, position)) == reference.replay(moves)
        score = reference.score(reference.replay(moves))
        weak_bounds = [1, None] if score > 0 else [None, -1]
        assert bounds == (weak_bounds if weak and score else [score, score])
        for leaf, lower, upper in leaves_of(path):
            assert lower <= reference.score(reference.replay(map(int, leaf))) <= upper
            leaves += 1
    assert leaves


@pytest.mark.parametrize(("moves", "score"), [("112233", 18), ("1212121", -18)])
def test_a_win_at_once_and_a_finished_game(path, solver, moves, score):
    solver.solve(moves, proof=path)
    assert claim_of(path) == (moves, score, score)
    assert all(lower <= upper for _, lower, upper in leaves_of(path))


def test_a_proof_names_its_program_and_date(path, solver):
    start = datetime.now(UTC).replace(microsecond=0)
    solver.solve("112233", proof=path)
    proof = read_proof(path.read_bytes(), path)
    assert proof.program == f"mpisearch {__version__}"
    assert start <= datetime.fromisoformat(proof.date) <= datetime.now(UTC)
    assert read_proof(SAMPLE.read_bytes(), SAMPLE).program is None


def test_two_levels(path, solver):
    with two_levels(6, 2, 2) as (cluster, _):
        solution = cluster.solve("", board=SMALL, proof=path, leaf_nodes=1000)
    assert claim_of(path) == ("-", -1, -1)
    assert (solution.total.runs, solution.total.nodes > solution.nodes) == (1, True)
    assert_leaves_hold(path, solver, SMALL)


@pytest.mark.slow
def test_the_commands_on_two_ranks(path, tmp_path):
    words = "solve", "3342", "--zero-based", "--weak", "--proof", path, "--memory", "16M"
    assert run_json(*words, "--leaf-nodes", 200_000, ranks=2)["score"] == -1
    assert claim_of(path) == ("4453", None, -1)
    checked = run(path, "--leaves", tmp_path / "leaves", python=["-I", "-S", str(SCRIPT)])
    assert (checked.returncode, "remain to be confirmed" in checked.stdout) == (0, True)
    header, *written = (tmp_path / "leaves").read_text().splitlines()
    assert header == "# mpisearch leaves on 7x6 connect-4: MOVES LOWER UPPER"
    assert written == [" ".join(map(str, leaf)) for leaf in leaves_of(path)]
    report = run_json("verify", path, "--memory", "16M")
    assert (report["ok"], report["partial"], report["searched"]) == (True, False, len(written))


def test_a_stopped_proof_leaves_the_old_file_and_resumes(path, tmp_path, monkeypatch, solver):
    monkeypatch.setattr(proofs, "LEAF_NODES", 300)
    monkeypatch.setattr(proof_graph, "ESTIMATE_SHARE", 1)  # many leaves, so much is left to resume
    monkeypatch.setattr(proofs, "PROGRESS_SECONDS", 0)
    journal, draft, reports = tmp_path / "journal", tmp_path / "out.proof.draft", []
    path.write_text("old")
    with (
        two_levels(4, 1, 2, journal=journal) as (first, _),
        pytest.raises(TimeLimitReached) as stop,
    ):
        first.solve(
            "",
            board=SMALL,
            proof=path,
            progress=reports.append,
            stop=lambda: bool(reports and reports[-1].proof_leaves),
        )
    assert (stop.value.progress.lower, stop.value.progress.upper) == (-1, -1)
    assert path.read_text() == "old"
    status = read_status(journal)
    assert status_object(status)["proof_leaves"] >= 1
    assert "not written yet" in status_lines(status)[-1]
    decided, tried, trial = load_draft(draft, SMALL).choices, [], proof_graph.LeafTrial
    monkeypatch.setattr(proof_graph, "LeafTrial", lambda *a: tried.append(a[:2]) or trial(*a))
    with Solver(journal=journal, memory="1M") as second:
        total = second.solve("", board=SMALL, proof=path).total
    assert decided and tried and not decided.keys() & set(tried)
    assert (draft.exists(), total.runs, load_journal(journal).cost) == (False, 2, total)
    assert status_object(read_status(journal))["proof_leaves"] is None
    assert_leaves_hold(path, solver, SMALL)


def test_the_sample_of_a_draft(path, tmp_path, solver):
    shutil.copy(RELEASED / "6x4.proof.draft", draft := tmp_path / "out.proof.draft")
    assert (
        len(load_draft(draft, SMALL).choices) == len(json.loads(draft.read_text())["choices"]) > 0
    )
    with Solver(journal=tmp_path / "journal", memory="1M") as resumed:
        with pytest.raises(InputError, match="is for 6x4"):
            resumed.solve("4453", proof=path)
        resumed.solve("", board=SMALL, proof=path)
    assert_leaves_hold(path, solver, SMALL)


@pytest.mark.parametrize(
    ("made_with", "asked", "kept"),
    [
        (LeafSize(20), 20, True),
        (LeafSize(21), 20, False),
        (None, 20, False),
        (LeafSize(20, estimated=True), 20, False),
        (LeafSize(20, estimated=True), None, True),
        (LeafSize(21, estimated=True), None, False),
        (LeafSize(20), None, True),
    ],
)
def test_the_leaves_of_a_draft_are_kept_only_if_small_enough(
    path, tmp_path, monkeypatch, made_with, asked, kept
):
    def prove(leaf_nodes, **options):
        with Solver(memory="1M", **options) as solver:
            solver.solve("33334544", board=SMALL, proof=path, leaf_nodes=leaf_nodes)
        game = rules(SMALL)
        return {(game.canonical(game.parse(moves)), lower) for moves, lower, _ in leaves_of(path)}

    monkeypatch.setattr(proofs, "LEAF_NODES", 20)
    monkeypatch.setattr(proof_graph, "ESTIMATE_SHARE", 1)
    monkeypatch.setattr(proofs, "LEAVES_IN_A_SOLVE", 10**9)
    large = prove(100_000)
    draft = Draft(dict.fromkeys(large, LEAF), made_with)
    save_draft(tmp_path / "out.proof.draft", SMALL, draft)
    assert (prove(asked, journal=tmp_path / "journal") == large) == kept


def test_a_size_that_is_set_is_kept_and_an_estimated_one_costs_less(path, monkeypatch, solver):
    def cost_of_proof(**options):
        with Solver(memory="1M") as fresh:
            solution = fresh.solve("", board=SMALL, proof=path, **options)
        return (solution.total.nodes - solution.nodes) / solution.nodes

    monkeypatch.setattr(proofs, "LEAF_NODES", 1000)
    assert cost_of_proof() < 1
    assert_leaves_hold(path, solver, SMALL)
    assert cost_of_proof(leaf_nodes=1000) > 1
    game = rules(SMALL)
    for moves, lower, _ in leaves_of(path):
        cold = ExactSearcher(SMALL, private_memory(64 << 10))
        assert cold.test(game.canonical(game.parse(moves)), lower, 1000) is not None


def test_a_leaf_that_only_looks_cheap_is_still_tested(path, tmp_path, monkeypatch):
    looks_cheap = proof_graph.Verdict(looks_cheap=True)
    monkeypatch.setattr(proof_graph.LeafTrial, "run", lambda *_: looks_cheap)
    forged = {"position": Position.from_moves("22674451533").fen(), "lower": -9, "upper": -9}
    header, journal = JOURNAL.splitlines(keepends=True)[0], tmp_path / "journal"
    journal.write_bytes(header + line(forged | {"nodes": 1}))
    with Solver(journal=journal, memory="1M") as solver, pytest.raises(InputError, match="proven"):
        solver.solve("22674451533", weak=True, proof=path)
    assert not path.exists()


def test_a_bad_size_of_leaf_is_refused(path, solver):
    for size in 0, True, 1.5, "9", 16_000_001:
        with pytest.raises(InputError, match="from 1 to"):
            solver.solve("", proof=path, leaf_nodes=size)
    with pytest.raises(InputError, match="needs --proof"):
        solver.solve("", leaf_nodes=9)


def test_a_false_journal_gives_no_proof(path, tmp_path):
    moves, journal = "226744515337", tmp_path / "journal"
    forged = {"position": Position.from_moves(moves).fen(), "lower": 8, "upper": 8, "nodes": 1}
    journal.write_bytes(JOURNAL.splitlines(keepends=True)[0] + line(forged))
    with Solver(journal=journal, memory="1M") as solver, pytest.raises(InputError, match="proven"):
        solver.solve(moves, proof=path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("position", "name", "options", "cause"),
    [
        ("", "missing/file", {}, "No such file"),
        ("", ".", {}, "regular file"),
        ("", "same", {"journal": "same"}, "is also the journal"),
        ("", "file", {"algorithm": "alphabeta"}, "default algorithm"),
        (GamePosition.from_moves(TicTacToe(), ""), "file", {}, "connect-k only"),
        ("7/7/7/7/r6/y6 r 2", "file", {}, "no order of moves"),
    ],
    ids=range(6),
)
def test_a_refusal_comes_before_the_search(tmp_path, monkeypatch, position, name, options, cause):
    monkeypatch.chdir(tmp_path)
    with Solver(**options) as solver, pytest.raises(InputError, match=cause):
        solver.solve(position, proof=name)
    assert not list(tmp_path.iterdir())


def test_moves_are_found_for_a_position_of_stones():
    game, reference = rules(Board()), reference_for(7, 6, 4)
    games = [reference.random_moves(seed, seed) for seed in range(4, 40)]
    for moves in [*filter(None, games), [1, 2, 1, 2, 1, 2, 1]]:
        state = game.replay(list(map(str, moves)))
        assert game.replay(list(map(str, moves_to(game, state)))) == state


def inner(proof, side):
    return next(node for node in proof["nodes"][2:] if side in node and "moves" in node)


def first_leaf(proof):
    return next(node for node in proof["nodes"] if "moves" not in node)


def weaken_a_leaf(proof):
    first_leaf(proof)["lower"] -= 1


def close_a_cycle(proof):
    node = inner(proof, "upper")
    node["moves"]["1"] = 0


FORGERIES = {
    "missing reply": lambda proof: inner(proof, "upper")["moves"].pop("7"),
    "there is no node": lambda proof: proof["nodes"].pop(),
    "has an illegal move": lambda proof: inner(proof, "lower").update(moves={"8": 0}),
    "position 1111111": lambda proof: first_leaf(proof).update(position="1111111"),
    "too weak": weaken_a_leaf,
    "cycle": close_a_cycle,
    "does not lead": lambda proof: proof["nodes"][0].update(moves={"1": 2}),
    "exactly one move": lambda proof: proof["nodes"][0].update(moves={}),
    "not those claimed": lambda proof: proof.update(lower=2, upper=2),
    "not at the start": lambda proof: proof.update(position="4"),
    "finished game": lambda proof: proof.update(
        position="1212121",
        roots=[0],
        upper=None,
        nodes=[{"id": 0, "position": "1212121", "lower": 1}],
    ),
}


@pytest.mark.parametrize("cause", FORGERIES)
def test_both_checkers_reject(cause):
    FORGERIES[cause](proof := json.loads(SAMPLE.read_bytes()))
    with pytest.raises(CHECKER["Rejected"], match=cause):
        CHECKER["check"](proof)
    assert audit_proof(read_proof(json.dumps(proof).encode(), "")).faults


def places_in(value):
    """Each container within a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


def test_the_script_refuses_every_change_of_type_that_verify_does():
    nodes = [
        {"id": 1, "position": "-", "lower": 1, "moves": {"4": 0}},
        {"id": 0, "position": "4", "upper": -1},
    ]
    proof = json.loads(SAMPLE.read_bytes()) | {"upper": None, "roots": [1], "nodes": nodes}
    assert CHECKER["check"](proof) == ["4 -20 -1\n"]
    refused = 0
    for holder, key in [*places_in(proof), (nodes[1], "moves"), (nodes[1], "lower")]:
        before = holder.copy()
        for holder[key] in None, True, False, 1.0, 0.0, -1.0, "1", "", [], {}, [1], {"1": 1}:
            try:
                faults = audit_proof(read_proof(json.dumps(proof).encode(), "")).faults
            except InputError as error:
                faults = [error]
            if faults:
                refused += 1
                with pytest.raises((CHECKER["Rejected"], LookupError, TypeError)):
                    CHECKER["check"](proof)
        holder.clear()
        holder.update(before) if isinstance(holder, dict) else holder.extend(before)
    assert refused > 200


def test_the_leaves_file_says_that_it_is_one(tmp_path):
    for _ in range(2):  # the second run replaces the file of the first
        assert run(SAMPLE, "--leaves", tmp_path / "out", python=[str(SCRIPT)]).returncode == 0
    records = read(tmp_path, (tmp_path / "out").read_bytes(), need_score=True)
    assert [(r.item, *r.expected) for r in records if r.bounds] == leaves_of(SAMPLE)


def test_the_script_needs_only_the_standard_library():
    imports = [n for n in ast.walk(ast.parse(SCRIPT.read_text())) if "Import" in type(n).__name__]
    names = {getattr(node, "module", None) or node.names[0].name for node in imports}
    assert {"json"} <= names <= sys.stdlib_module_names


def test_half_a_file_is_one_error(path):
    path.write_bytes(SAMPLE.read_bytes()[:5000])
    result = run(path, python=[str(SCRIPT)])
    assert (result.returncode, result.stderr.count("\n"), result.stdout) == (1, 1, "")
    result = run("verify", path)
    assert (result.returncode, "damaged" in messages(result.stderr)[0]) == (2, True)


def test_the_sample_of_version_1():
    assert (claim_of(SAMPLE), len(leaves_of(SAMPLE))) == (("-", 1, 1), 732)


def test_verify_searches_a_false_leaf_or_says_that_it_did_not(path):
    head = json.loads(SAMPLE.read_bytes()) | {"position": "226744515337", "roots": [0]}
    leaf = {"id": 0, "position": head["position"], "lower": 8}
    path.write_text(json.dumps(head | {"lower": 8, "upper": None, "nodes": [leaf]}))
    result = run("verify", path, "--memory", "1M")
    assert (result.returncode, "FAILED" in result.stdout) == (1, True)
    printed = run("verify", path, "--memory", "1M", "--sample", 0).stdout
    assert ("partial" in printed, "No fault" in printed) == (True, False)


@pytest.mark.parametrize("name", ["solve.journal", "5x4.book", "7x6.proof"])
def test_the_leaves_never_replace_a_stored_file(tmp_path, name):
    (kept := tmp_path / name).write_bytes(content := (RELEASED / name).read_bytes())
    result = run(RELEASED / "7x6.proof", "--leaves", kept, python=[ROOT / "scripts/check_proof.py"])
    assert (result.returncode, kept.read_bytes()) == (2, content)


@pytest.mark.parametrize(("board", "leaves"), [("4x20", 3197), ("5x14", 812), ("5x15", 1763)])
def test_the_published_proofs_are_sound_and_claim_a_draw(board, leaves):
    result = run(ROOT / f"docs/proofs/{board}.proof", python=[SCRIPT])
    claim = f"on {board} connect-4, position -, the side to move scores at least 0 and at most 0"
    assert (result.returncode, claim in result.stdout) == (0, True)
    assert f"Its {leaves:,} leaves" in result.stdout

"""When a solve trains a guide, who helps, and how it is kept."""

import contextlib
import itertools

import pytest
from helpers import RELEASED, run_json
from simulated import two_levels

from mpisearch import Board, InputError, Position, Solver, TimeLimitReached
from mpisearch.analysis import guide, solve
from mpisearch.cluster.run import Cost, Run
from mpisearch.formats.naming import Notation
from mpisearch.formats.progress import progress_lines
from mpisearch.games.connect import rules
from mpisearch.kernel.engines import ExactEngine
from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.guide.layout import weights_type
from mpisearch.schedule.queries import Interval, NullWindows, SolveQuery, find_score
from mpisearch.schedule.speculative import Speculative
from mpisearch.store.guide import VERSION, GuideFile

OPENING, SCORE = "4453", -2


@pytest.fixture(autouse=True)
def _few_games(monkeypatch):
    monkeypatch.setattr(guide, "GAMES", 3000)


def solved(moves=OPENING, **options):
    with Solver(memory="32M", **options) as solver:
        return solver.solve(moves)


def test_a_short_solve_trains_nothing():
    auto, off = solved(), solved(guide="off")
    assert (auto.nodes, auto.guide_seconds) == (off.nodes, 0)


@pytest.mark.slow
def test_a_long_solve_trains_by_itself_and_repeats_exactly(monkeypatch, tmp_path):
    monkeypatch.setattr(guide, "LEAST_LEFT", 500_000)
    monkeypatch.setattr(guide, "LEAST_PAST", 300_000)
    first, second = (solved("44", journal=tmp_path / name) for name in "ab")
    assert first.score == second.score == 1
    assert 0 < first.guide_seconds < first.seconds
    assert first.nodes == second.nodes == first.total.nodes


def test_a_solve_trains_only_once_it_is_long_and_then_never_again(solver):
    query = SolveQuery(
        NullWindows(rules(Board()), 1, fine_scores=False),
        (0, 0),
        weak=True,
        analyze=False,
        line_length=1,
    )
    query.start(policy := Speculative())
    trainer = guide.Trainer(ExactEngine(Board()), query, None, 1, forced=False)
    run = Run(trainer.engine, policy, Cost(solver.context.pool.workers))

    def is_due_at(nodes):
        run.cost.nodes = nodes
        trainer.look(run, policy.oldest_root, 1)
        return trainer.is_due

    assert [is_due_at(nodes) for nodes in (0, 9 * 10**7, 10**8)] == [False, False, True]
    trainer.finish_training(trainer.start_training())
    assert not is_due_at(10**12)


def test_a_query_that_is_started_again_goes_on_with_the_same_tests():
    def targets(bounds):
        query = find_score((0, 0), bounds)
        target = next(query).target
        with contextlib.suppress(StopIteration):
            while True:  # the score is 1, and each test proves as little as it can
                yield target
                target = query.send(target if target <= 1 else target - 1).target

    whole = list(targets(Interval(-24, 24)))
    for done in range(len(whole)):
        bounds = Interval(-24, 24)
        list(itertools.islice(targets(bounds), done + 1))
        assert list(targets(bounds)) == whole[done:]


def test_a_guide_changes_no_answer_and_no_later_solve(solver):
    on, off = (solver.analyze(OPENING, pv=True, guide=mode) for mode in ("on", "off"))
    assert (on.moves, on.pv) == (off.moves, off.pv)
    assert on.guide_seconds > 0 == off.guide_seconds


@pytest.mark.parametrize("moves", ["112233", "1212121", "44553", "777344747734434333155122"])
def test_it_may_be_forced_on_a_game_that_is_decided_or_nearly_over(solver, moves):
    assert solver.solve(moves, guide="on").score == solver.solve(moves, guide="off").score


def test_progress_tells_of_training_and_a_time_limit_ends_it(solver, monkeypatch):
    monkeypatch.setattr(solve, "PROGRESS_SECONDS", 0)
    monkeypatch.setattr(guide, "GAMES", 10**9)
    monkeypatch.setattr(guide, "CELLS_PER_DOUBLING", 1)
    reports = []
    with pytest.raises(TimeLimitReached) as stop:
        solver.solve(OPENING, guide="on", time_limit=0.2, progress=reports.append)
    assert stop.value.progress.guide_seconds >= 0.2
    lines = progress_lines(Position.from_moves(OPENING), reports[-1], Notation(7), weak=False)
    assert "training a guide for the search: 0% done" in lines


def test_every_worker_of_two_levels_trains():
    with two_levels(workers=4, budget=20_000, guide="on") as (solver, sent):
        assert solver.solve(OPENING).score == SCORE
    orders = [(ranks, getattr(message, "task", None)) for ranks, message in sent]
    trainers = {ranks[0] for ranks, task in orders if isinstance(task, guide.SelfPlay)}
    assert trainers >= {1, 2, 3, 4}


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["messages", "shared-queue", "mailboxes"])
def test_real_ranks_train(transport):
    options = "--guide", "on", "--ranks", 2, "--transport", transport
    result = run_json("solve", "4453444433", *options)
    assert result["score"] == solved("4453444433").score
    assert 0 < result["guide_seconds"] < result["seconds"]


def test_a_wrong_choice_is_refused(solver):
    with pytest.raises(InputError, match="there is no guide True"):
        solver.solve(OPENING, guide=True)
    with pytest.raises(InputError, match="a guide does nothing for the algorithm"):
        Solver(algorithm="alphabeta", guide="on")


def test_a_resumed_solve_trains_again_only_if_its_guide_is_damaged(tmp_path):
    options, file = {"journal": tmp_path / "j", "guide": "on"}, tmp_path / "j.guide"
    assert solved(**options).guide_seconds > 0
    whole = file.read_bytes()
    assert solved(**options).guide_seconds == 0
    for damaged in whole[:100], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]:
        file.write_bytes(damaged)
        again = solved(**options)
        assert (again.score, again.guide_seconds > 0, file.read_bytes()) == (SCORE, True, whole)
    assert solved("44531", **options).guide_seconds > 0  # that guide was for another position


def test_another_file_of_the_guides_name_is_left_alone(tmp_path, caplog):
    (tmp_path / "j.guide").write_text("my notes")
    assert solved(journal=tmp_path / "j", guide="on").score == SCORE
    assert (tmp_path / "j.guide").read_text() == "my notes"
    assert "another file is in the way" in caplog.text


def test_the_saved_format_keeps_its_meaning():
    assert GuideFile(RELEASED / "sample", Board(), (1, 2)).load(8) == bytes(range(8))
    assert (VERSION, weights_type(Shape(Board())).itemsize) == (1, 817_712)

"""A user's own policy."""

import contextlib
import csv
import functools
import random
import shutil

import pytest
from helpers import ROOT, drive, messages, run, run_json, stones
from reference import Reference

from mpisearch import Board, GamePosition, InputError, Job, Policy, Probe, Solver, TicTacToe
from mpisearch.rules.connect import rules
from mpisearch.schedule.custom import Supervisor
from mpisearch.schedule.queries import NullWindows, SolveQuery
from mpisearch.study import simulator

EXAMPLE = ROOT / "examples/root_split.py"
ROOT_SPLIT = f"{EXAMPLE}:RootSplit"
BOARD, REFERENCE = Board(5, 4), Reference(5, 4, 4)
GAMES = [moves for seed in range(8) if (moves := REFERENCE.random_moves(seed, 9))]
PLACES = pytest.mark.parametrize("workers", [None, 5], ids=["alone", "simulated"])


@contextlib.contextmanager
def opened(algorithm, workers=None, **options):
    costs = simulator.Costs(1e-6, 1e-4, 1e-5, 1e-4, charges_masters=False)
    connect = workers and functools.partial(
        simulator.simulated_cluster, costs, workers=workers, hosts=2
    )
    with Solver(memory="1M", algorithm=algorithm, **options).open(connect) as solver:
        yield solver


class Deepening(Policy):
    """Races two copies of the test, with growing budgets. The first to end cancels the other."""

    budget, out = 1, ()

    def next_job(self):
        if len(self.out) == 2:
            return None
        self.budget *= 2
        self.out += (self.budget,)
        return Job(self.budget, Probe(self.state, self.target, self.budget))

    def accept(self, job_id, bound):
        assert job_id in self.out
        self.bound = bound

    def take_obsolete(self):
        obsolete, self.out = self.out, ()
        return obsolete


class FarTargets(Policy):
    """Asks about targets that no score comes near, and then about its own."""

    def __init__(self, *test):
        super().__init__(*test)
        self.targets = [self.target, 10**30, -(10**30), 10**7, -(10**7)]
        self.is_out = False

    def next_job(self):
        if self.is_out:
            return None
        self.is_out = True
        return Job(target := self.targets.pop(), Probe(self.state, target))

    def accept(self, job_id, bound):
        self.is_out = False
        if self.targets:
            assert (bound >= job_id) == (job_id < 0)
        else:
            self.bound = bound


@PLACES
@pytest.mark.parametrize("algorithm", [ROOT_SPLIT, Deepening, FarTargets], ids=lambda _: "")
def test_scores_are_those_of_minimax(algorithm, workers):
    with opened(algorithm, workers) as solver:
        for moves in GAMES:
            columns, text = REFERENCE.replay(moves), "".join(map(str, moves))
            solution = solver.solve(text, board=BOARD)
            assert solution.score == REFERENCE.score(columns)
            assert solution.best_move == REFERENCE.best_move(columns)
            assert solver.analyze(text, board=BOARD).moves == REFERENCE.move_scores(columns)
        solution = solver.solve(GamePosition.from_moves(TicTacToe(), "12"), pv=True)
        assert (solution.score, len(solution.pv)) == (1, 5)


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_a_search_to_a_depth_stops_there(depth):
    values = REFERENCE.move_values(REFERENCE.replay([2, 3]), depth)
    with opened(ROOT_SPLIT) as solver:
        choice = solver.best("23", board=BOARD, depth=depth, evaluation="squares")
    assert (choice.value, choice.best_move) == (max(values.values()), REFERENCE.first_best(values))


def test_a_batch_is_solved_by_the_policy():
    texts = ["".join(map(str, moves)) for moves in GAMES]
    with opened(ROOT_SPLIT) as solver:
        scores = [answer.score for answer in solver.solve_many(texts, board=BOARD)]
    assert scores == [REFERENCE.score(REFERENCE.replay(moves)) for moves in GAMES]
    with opened(mistaken()) as solver, pytest.raises(InputError, match="stalled"):
        list(solver.solve_many(texts, board=BOARD))


@pytest.mark.parametrize("kind", [Solver(algorithm=ROOT_SPLIT).own_policy, Deepening])
def test_replies_may_be_lost_late_or_repeated(kind):
    method = NullWindows(rules(BOARD), limit=100)
    for seed, moves in enumerate(GAMES):
        query = SolveQuery(method, stones(BOARD, moves), weak=False, analyze=True, line_length=3)
        query.start(policy := Supervisor(kind, method.game))
        drive(policy, BOARD, random.Random(seed), workers=3, budget=10)
        scores = REFERENCE.move_scores(REFERENCE.replay(moves))
        assert query.move_bounds() == {move: (score, score) for move, score in scores.items()}


def mistaken(**members):
    idle = {"next_job": lambda self: None, "accept": lambda self, job_id, bound: None}
    return type("Mine", (Policy,), idle | members)


def whole_test(self, **changes):
    return Job(7, Probe(self.state, self.target)._replace(**changes))


def once(self):
    if not vars(self).setdefault("asked", False):
        self.asked = True
        return whole_test(self)


def played_out(self):
    state = self.state
    while self.game.final_score(state) is None:
        state = self.game.play(state, self.game.moves(state)[0])
    return whole_test(self, state=state)


MISTAKES = [
    ({}, "stalled, with no job out"),
    ({"next_job": once}, "stalled, with no job out"),
    ({"next_job": whole_test}, "two jobs the id 7"),
    ({"next_job": played_out}, "job 7 is of a finished game"),
    ({"next_job": lambda self: (1, 2)}, r"must return Job\(id, Probe.*not \(1, 2\)"),
    ({"next_job": lambda self: Job(1, self.state)}, "must return Job"),
    ({"next_job": lambda self: whole_test(self, target=0.5)}, "target must be a whole number"),
    ({"next_job": lambda self: whole_test(self, budget=0)}, "budget must be above 0"),
    ({"next_job": lambda self: 1 / 0}, r"ZeroDivisionError.*test_custom.py, line \d+"),
    ({"next_job": once, "accept": lambda *_: exit(3)}, "SystemExit"),
    ({"next_job": once, "take_obsolete": lambda self: None}, "TypeError"),
    ({"__init__": lambda self: None}, "TypeError"),
    ({"bound": True}, "bound must be a whole number, not True"),
]


@PLACES
def test_each_mistake_gets_one_error(workers):
    for members, words in MISTAKES:
        error = pytest.raises(InputError, match=f"^the policy Mine failed: .*{words}")
        with opened(mistaken(**members), workers) as solver, error:
            solver.solve(GamePosition.from_moves(TicTacToe(), "5193"))


def test_a_job_beyond_the_depth_is_refused():
    def two_plies_down(self):
        return whole_test(self, state=self.game.play(self.game.play(self.state, 1), 1))

    error = pytest.raises(InputError, match="beyond the depth")
    with opened(mistaken(next_job=two_plies_down)) as solver, error:
        solver.best("", board=BOARD, depth=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"journal": "j"}, "a journal cannot be used with a policy of your own"),
        ({"book": "builtin"}, "a book cannot be used"),
        ({"job_nodes": 5}, "a budget for jobs cannot be used"),
        ({"levels": 2}, "two levels work only with the algorithm speculative"),
        ({"schedule": "static"}, "a static schedule is only for"),
        ({"algorithm": str(EXAMPLE)}, "name a class after a colon; choose .*:RootSplit$"),
        ({"algorithm": "mpisearch:Board"}, "not a subclass of mpisearch.Policy"),
        ({"algorithm": "gone.py:Mine"}, "cannot load the policy gone.py:Mine: there is no file"),
        ({"algorithm": Board}, "there is no algorithm"),
    ],
)
def test_what_cannot_work_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        Solver(**{"algorithm": ROOT_SPLIT} | options)


def test_a_wrong_answer_is_neither_stored_nor_trusted(tmp_path):
    with opened(mistaken(bound=3)) as solver:
        with pytest.raises(InputError, match="proofs are for the default algorithm only"):
            solver.solve("", board=BOARD, proof=tmp_path / "proof")
        with pytest.raises(InputError, match="a book cannot be used"):
            solver.build_book(tmp_path / "book", 1, board=BOARD)
        with pytest.raises(InputError, match="a book cannot be used"):
            solver.verify_book(ROOT / "tests/released/5x4.book")
    assert not list(tmp_path.iterdir())


def test_no_output_replaces_the_policy(tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "mine.py")
    words = "batch", "-", "--algorithm", "mine.py:RootSplit", "--output", "mine.py"
    assert "would replace a Python file" in run(*words, cwd=tmp_path).stderr
    assert (tmp_path / "mine.py").read_text() == EXAMPLE.read_text()


@pytest.mark.slow
def test_on_real_ranks(tmp_path):
    words = "solve", "--board", "5x4", "--ranks", 3, "--algorithm"
    solution = run_json(*words, "examples.root_split:RootSplit", cwd=ROOT)
    assert (solution["score"], len(solution["workers"])) == (0, 3)
    (tmp_path / "idle.py").write_text(EXAMPLE.read_text().replace("self.bound = best", "pass"))
    result = run(*words, "idle.py:RootSplit", cwd=tmp_path)
    (message,) = messages(result.stderr)
    assert (result.returncode, "RootSplit failed: it has stalled" in message) == (2, True)


@pytest.mark.slow
def test_scale_compares_it_with_ours(tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "=$1$.py")
    words = "scale", "--board", "5x4", "--simulate", "--ranks", 4, "--repeats", 1, "--plot", "s.svg"
    result = run(*words, "--algorithm", "=$1$.py:RootSplit,speculative", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    rows = csv.DictReader((tmp_path / "scale.csv").read_text().splitlines())
    name = "./=$1$.py:RootSplit"  # no spreadsheet takes it for a formula
    expected = [(name, "1"), ("", "1"), (name, "4"), ("", "4")]
    assert [(row["variant"], row["ranks"]) for row in rows] == expected
    for shown in result.stdout, (tmp_path / "s.svg").read_text():
        assert f"{name}, simulated" in shown
        assert "speculative, simulated" in shown

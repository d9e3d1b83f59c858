"""The policies, driven with late, reordered, lost and repeated replies."""

import functools
import itertools
import random

from helpers import drive, stones
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import Reference

from mpisearch import Board, InputError
from mpisearch.contracts import UNBOUNDED, Bound, Trail
from mpisearch.games.connect import connect_game
from mpisearch.rules.connect import rules
from mpisearch.schedule import batch, queries
from mpisearch.schedule.batch import Batch, Request
from mpisearch.schedule.budget import Budget
from mpisearch.schedule.queries import NullWindows, SolveQuery
from mpisearch.schedule.speculative import Speculative
from mpisearch.schedule.toptree import TopTree

reference_for = functools.cache(Reference)


def query_of(board, moves, policy, **options):
    method = NullWindows(rules(board), limit=1 if options["weak"] else UNBOUNDED)
    query = SolveQuery(method, stones(board, moves), **options)
    query.start(policy)
    return query


@settings(max_examples=150)
@given(
    sides=st.sampled_from([(4, 3, 3), (5, 4, 4), (7, 6, 4), (8, 8, 4)]),
    seed=st.integers(0, 10**6),
    workers=st.integers(1, 40),
    budget=st.sampled_from([1, 3, 30, 500]),
    analyze=st.booleans(),
    max_nodes=st.sampled_from([5, 1000]),
)
def test_any_schedule_gives_the_minimax_answer(sides, seed, workers, budget, analyze, max_nodes):
    reference = reference_for(*sides)
    moves = reference.random_moves(seed % 12, min(12, sides[0] * sides[1] - 2))
    assume(moves is not None)
    columns = reference.replay(moves)
    score = reference.score(columns)

    policy = Speculative(TopTree(affinity=bool(seed % 2), max_nodes=max_nodes))
    query = query_of(
        Board(*sides), moves, policy, weak=False, analyze=analyze, line_length=UNBOUNDED
    )

    def bounds_stay_true():
        lower, upper = query.bounds()
        assert lower <= score <= upper

    drive(policy, Board(*sides), random.Random(seed), workers, budget, bounds_stay_true)
    assert query.bounds() == (score, score)
    if analyze:
        assert query.move_bounds() == {m: (s, s) for m, s in reference.move_scores(columns).items()}
    for move in query.line:
        assert move == reference.best_move(columns)
        over = reference.wins(columns, move)
        columns = reference.play(columns, move)
    assert over or not reference.legal(columns)
    assert not policy.tree.nodes


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), workers=st.integers(8, 64))
def test_deep_top_trees_give_the_same_answer_and_drop_obsolete_jobs(seed, workers):
    policy = Speculative()
    query = query_of(Board(6, 4), [], policy, weak=False, analyze=False, line_length=1)
    jobs, obsolete = drive(policy, Board(6, 4), random.Random(seed), workers, 200)
    assert (query.bounds(), query.line) == ((-1, -1), [3])
    assert jobs > workers
    assert obsolete > 0


def test_the_top_tree_stays_within_its_limit():
    def largest_size(max_nodes):
        policy, sizes = Speculative(TopTree(max_nodes=max_nodes)), []
        query = query_of(Board(6, 4), [], policy, weak=True, analyze=False, line_length=0)
        drive(
            policy,
            Board(6, 4),
            random.Random(1),
            64,
            200,
            lambda: sizes.append(len(policy.tree.nodes)),
        )
        assert query.bounds() == (-1, -1)
        return max(sizes)

    limit = largest_size(10**6) * 3 // 4
    assert largest_size(limit) <= limit


def test_a_batch_keeps_its_order_and_reads_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(batch, "HARD_NODES", 5)
    monkeypatch.setattr(batch, "CHUNK_NODES", 1000)
    monkeypatch.setattr(batch, "MAX_READ_AHEAD", 10)
    board, reference = Board(5, 4), reference_for(5, 4, 4)
    games = [reference.random_moves(seed, 9) for seed in range(60)]
    lines = ["".join(map(str, moves)) for moves in games]
    lines.insert(7, "9")
    items, outcomes, read = iter(lines), [], []
    request = Request(connect_game(board), weak=False, analyze=True, zero_based=False, clock=float)
    policy = Batch(request, workers=6)

    def collect():
        outcomes.extend(policy.take_outcomes())
        if count := policy.wanted():
            taken = list(itertools.islice(items, count))
            read.extend(taken)
            policy.feed(taken, last=len(taken) < count)
        assert len(read) - len(outcomes) <= 10

    collect()
    jobs, _ = drive(policy, board, random.Random(0), 6, 4, collect)
    collect()
    assert isinstance(outcomes.pop(7), InputError)
    assert [o[1] for o in outcomes] == [reference.move_scores(reference.replay(m)) for m in games]
    assert jobs > len(lines)  # so the hard ones were split


def test_the_budget_rises_while_the_master_is_busy_and_falls_afterwards():
    budget = Budget(workers=8)
    calm = budget.nodes(0, 0)
    busy = [budget.nodes(second, waiting_seconds=0) for second in range(1, 11)]
    assert calm < busy[0] < busy[-1] / 10
    assert budget.unsplit_seconds > 0.1
    idle = [budget.nodes(10 + second, waiting_seconds=second) for second in range(1, 30)]
    assert idle[-1] == calm
    assert budget.unsplit_seconds < 0.001
    assert budget.nodes(40, 30, most_idle=True) < calm


def test_only_jobs_far_likelier_than_the_others_are_worth_splitting():
    def query():
        yield queries.Test("root", 0)

    policy = Speculative()
    policy.ask(query())
    root = policy.next_job(0, 1000)
    assert policy.worth_splitting() == []
    assert policy.next_job(0, 1000) is None  # so a worker is left idle
    assert policy.worth_splitting() == [root.id]

    policy.accept(root.id, Trail([(-1, [(move, move, move, None) for move in range(30)])]), 1)
    eldest, *others = (policy.next_job(0, 1000) for _ in range(30))
    assert (eldest.task.state, policy.worth_splitting()) == (0, [])
    assert policy.next_job(0, 1000) is None
    assert policy.worth_splitting() == [job.id for job in (eldest, *others)]


def score_search():
    policy, bounds = Speculative(TopTree(keep_history=True)), queries.Interval(-3, 3)
    policy.ask(queries.find_score("root", bounds))
    jobs = {job.task.target: job.id for job in iter(lambda: policy.next_job(0, 1000), None)}
    return policy, bounds, jobs


def test_spare_workers_begin_the_tests_that_may_come_next():
    policy, bounds, jobs = score_search()
    assert (next(iter(jobs)), set(jobs)) == (0, {-1, 0, 1})
    policy.accept(jobs[-1], Bound(-1), 1)
    assert (bounds, policy.oldest_root.target) == (queries.Interval(-3, 3), 0)
    policy.accept(jobs[0], Bound(-1), 1)
    assert (bounds, policy.finished) == (queries.Interval(-1, -1), True)
    assert (policy.take_obsolete(), policy.wasted_jobs()) == ([jobs[1]], {jobs[1]})


def test_an_early_test_goes_on_once_it_is_asked_for():
    policy, bounds, jobs = score_search()
    policy.accept(jobs[0], Bound(0), 1)
    assert (policy.take_obsolete(), policy.oldest_root.job_id) == ([jobs[-1]], jobs[1])
    policy.accept(jobs[1], Bound(0), 1)
    assert (bounds, policy.finished) == (queries.Interval(0, 0), True)


def test_a_worker_prefers_the_moves_that_it_has_split_off():
    def next_of(worker):
        policy = Speculative()
        policy.ask(queries.Test("root", 0) for _ in range(1))
        root = policy.next_job(0, 1000, 0.0, 9)
        policy.accept(root.id, Trail([(-1, [(move, move, 9, None) for move in "ab"])]), 1)
        for job in [policy.next_job(0, 1000, 0.0, each) for each in (0, 1)]:
            policy.accept(job.id, Trail([(-1, [(job.task.state * 2,) * 2 + (0, None)])]), 1)
        return policy.next_job(0, 1000, 0.0, worker).task.state

    assert [next_of(worker) for worker in (0, 1, 2)] == ["aa", "bb", "aa"]

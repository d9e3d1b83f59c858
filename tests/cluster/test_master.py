"""The master loop over a scripted transport, on a clock that the test moves."""

import contextlib

import pytest

from mpisearch import Board, ClusterError, InputError
from mpisearch.cluster import jobs, loading, pool
from mpisearch.cluster.dispatch import ToWorkers
from mpisearch.cluster.master import Client, Master
from mpisearch.cluster.options import PoolOptions
from mpisearch.cluster.pool import Pool
from mpisearch.cluster.protocol import (
    Cancel,
    Failure,
    Heartbeat,
    Load,
    Loaded,
    MemoryLimit,
    Order,
    Reply,
    SplitRequest,
    Transport,
    Unload,
    WorkerInfo,
)
from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import Failed, Job, Probe, Unfinished, new_job_id
from mpisearch.kernel.engines import ExactEngine, LimitedEngine
from mpisearch.schedule.budget import FixedBudget

ENGINE = ExactEngine(Board(), 1 << 20)


class ScriptedTransport(Transport):
    """Workers load at once, unless they are `slow`. They say nothing else until the test does."""

    def __init__(self, workers, slow=()):
        room = MemoryLimit(1 << 30, "the test")
        self.workers = [WorkerInfo(rank + 1, "host", 0, workers, room) for rank in range(workers)]
        self.waited, self.slow, self.closed = 0.0, slow, False
        self.sent, self.reports = [], []

    def send(self, worker, message):
        self.sent.append((worker, message))
        if isinstance(message, Load) and worker not in self.slow:
            self.reports.append(Loaded(message.engine_id, worker + 1))

    def receive(self, timeout):
        reports, self.reports = self.reports, []
        self.waited += 0 if reports else timeout
        return reports

    def wake(self):
        pass

    def now(self):
        return self.waited

    def close(self, patience):
        self.closed = True
        return []

    def of_kind(self, kind):
        return [(worker, message) for worker, message in self.sent if isinstance(message, kind)]

    def reply(self, index, result, nodes=10, seconds=0.0):
        """To the order that was sent in this place."""
        worker, order = self.of_kind(Order)[index]
        self.reports.append(Reply(order.job_id, worker + 1, result, nodes, seconds=seconds))


class Questions:
    """A policy that needs one result for each name, and writes down all that it is told."""

    speculating = False

    def __init__(self, names):
        self.waiting, self.running, self.told = list(names), {}, []

    @property
    def finished(self):
        return not self.waiting and not self.running

    def next_job(self, table, budget, least_chance=0.0, worker=None):
        if not self.waiting or least_chance:
            return None
        self.running[job_id := new_job_id()] = self.waiting.pop(0)
        return Job(job_id, Probe(self.running[job_id], 0, budget))

    def accept(self, job_id, result, nodes):
        self.told.append((name := self.running.pop(job_id), result))
        if result == Unfinished():
            self.waiting.append(name)

    def worth_splitting(self):
        return []

    take_obsolete = take_proven = worth_splitting


class Bench:
    def __init__(self, workers, **options):
        self.transport = ScriptedTransport(workers, **options)
        self.master = Master(self.transport, Client(), ToWorkers)

    def start(self, names, engine=ENGINE, **options):
        run = Run(engine, Questions(names), Cost(self.transport.workers), **options)
        self.master.start(run)
        self.work()
        return run

    def work(self, seconds=0.1, alive=()):
        """The jobs that were sent in the places `alive` have heartbeats."""
        until = self.transport.now() + seconds
        while self.master.step() and self.transport.now() < until:
            if alive and self.transport.now() % 1 < 0.05:
                orders = self.transport.of_kind(Order)
                self.transport.reports.append(Heartbeat([orders[i][1].job_id for i in alive]))
                self.master.step()

    def orders(self):
        return [(worker, order.task.state) for worker, order in self.transport.of_kind(Order)]


def test_a_repeated_reply_counts_once():
    bench = Bench(2)
    run = bench.start("ab")
    for index in 0, 0, 1, 0:
        bench.transport.reply(index, index)
    bench.work()
    assert (run.policy.told, run.cost.nodes, run.ended) == ([("a", 0), ("b", 1)], 20, True)


def test_a_job_whose_reply_is_lost_goes_to_another_worker(caplog):
    bench = Bench(2)
    run = bench.start("a")
    bench.work(jobs.STALL_SECONDS - 0.5)
    assert bench.orders() == [(0, "a")]
    bench.work(1)
    assert (bench.orders(), "gone silent" in caplog.text) == ([(0, "a"), (1, "a")], True)
    bench.transport.reply(1, 7)
    bench.work()
    assert (run.policy.told, run.ended, run.error) == ([("a", Unfinished()), ("a", 7)], True, None)


def test_a_late_reply_is_not_believed_but_brings_its_worker_back():
    bench = Bench(2)
    run = bench.start("abc")
    bench.work(jobs.STALL_SECONDS + 1, alive=[1])
    assert bench.orders() == [(0, "a"), (1, "b")]
    assert [worker for worker, _ in bench.transport.of_kind(Cancel)] == [0]
    bench.transport.reply(0, "late")
    bench.work()
    assert (run.policy.told, bench.orders()[2:]) == ([("a", Unfinished())], [(0, "c")])
    bench.work(jobs.STALL_SECONDS + 1, alive=[1])
    assert run.policy.told == [
        ("a", Unfinished())
    ]  # a worker that was only slow earns more patience


def test_the_timeout_has_a_limit_and_comes_back_down():
    def seconds_until_overdue():
        start, told = bench.transport.now(), len(run.policy.told)
        while len(run.policy.told) == told:
            bench.work(0.5)
        seconds = bench.transport.now() - start
        bench.transport.reply(-1, "late")
        bench.work()
        return seconds

    bench = Bench(1)
    run = bench.start("a")
    timeouts = [seconds_until_overdue() for _ in range(7)]
    assert timeouts == pytest.approx([4, 8, 16, 32, 64, 64, 64], abs=1)
    bench.work(1300, alive=[-1])
    assert seconds_until_overdue() == pytest.approx(4, abs=1.5)


def test_a_worker_with_a_heartbeat_is_never_overdue():
    bench = Bench(1)
    run = bench.start("a")
    bench.work(pool.HOPELESS_SECONDS + 10, alive=[0])
    assert (run.policy.told, run.ended) == ([], False)


def test_when_every_worker_is_silent_the_pool_gives_up():
    transport = ScriptedTransport(2)
    with contextlib.closing(Pool(transport, PoolOptions())) as workers:
        run = Run(ENGINE, Questions("abc"), Cost(transport.workers))
        with pytest.raises(ClusterError, match="no worker has answered for 120 s"):
            workers.complete(run)


@pytest.mark.parametrize("fault", ["result", "policy", "journal"])
def test_an_error_in_mid_round_ends_one_run_and_loses_no_other_reply(fault):
    def refuse(*_):
        raise InputError("refused")

    bench = Bench(4)
    bad, good = bench.start("abc"), bench.start("d")
    if fault == "policy":
        bad.policy.accept = refuse
    elif fault == "journal":
        bad.policy.take_proven, bad.on_proven = lambda: ["a bound"], refuse
    bench.transport.reply(0, Failed(InputError("refused")) if fault == "result" else 1)
    bench.transport.reply(1, 2)
    bench.transport.reply(3, 4)
    bench.work(1)
    assert (str(bad.error), bad.ended, bad.cost.nodes) == ("refused", True, 20)
    assert (good.policy.told, good.ended, good.error) == ([("d", 4)], True, None)
    assert [worker for worker, _ in bench.transport.of_kind(Cancel)] == [2]
    bench.start("efgh")
    assert sorted(worker for worker, _ in bench.orders()[4:]) == [0, 1, 3]


def test_a_stopped_run_cancels_its_own_jobs_and_hears_no_more():
    bench = Bench(2)
    stopped, other = bench.start("a"), bench.start("b")
    stopped.stopped = True
    bench.work(0.02)
    assert (stopped.ended, other.ended) == (True, False)
    assert [worker for worker, _ in bench.transport.of_kind(Cancel)] == [0]
    bench.transport.reply(0, 1)
    bench.work()
    assert (stopped.policy.told, stopped.cost.nodes) == ([], 0)


def test_a_new_run_does_not_wait_for_a_long_one():
    bench = Bench(1)
    bench.start("abc")
    bench.work(3, alive=[0])
    easy = bench.start("xy")
    assert len(bench.transport.of_kind(SplitRequest)) == 1
    for index in 0, 1, 2:
        bench.transport.reply(index, 1)
        bench.work(0.01)
    assert ("".join(name for _, name in bench.orders()), easy.ended) == ("axyb", True)


def test_a_stream_of_short_runs_leaves_a_long_one_its_share():
    bench = Bench(1)
    bench.start("L" * 1000)
    short = [bench.start("s") for _ in range(8)]
    for index in range(180):
        bench.transport.reply(index, 1)
        bench.work(0.01)
        short = [bench.start("s") if run.ended else run for run in short]
    assert [name for _, name in bench.orders()].count("L") >= 15  # of its 20


def test_a_run_ends_at_its_time_limit_not_counting_start_up():
    bench = Bench(1, slow=[0])
    run = bench.start("a", max_seconds=0.33, drain_seconds=0)
    bench.work(2)
    bench.transport.reports.append(Loaded(0, 1))
    bench.work(1)
    assert (run.ended, run.cost.seconds) == (True, pytest.approx(0.33))


def test_a_worker_that_never_loads_is_left_out():
    bench = Bench(2, slow=[0])
    bench.start("ab")
    assert bench.orders() == []
    bench.work(loading.START_PATIENCE + 1)
    assert bench.orders() == [(1, "a")]


def test_a_table_that_cannot_be_made_fails_one_run_only():
    bench = Bench(2, slow=[1])
    run = bench.start("a")
    bench.transport.reports.append(Loaded(0, 2, InputError("no room")))
    bench.work()
    assert (str(run.error), len(bench.transport.of_kind(Unload))) == ("no room", 2)
    bench.transport.slow = []
    bench.start("b")
    assert bench.orders() == [(0, "b")]


def test_tables_stay_for_their_board_and_while_in_use():
    def loaded_after(engine, names=""):
        bench.start(names, engine)
        return [loaded.engine for loaded in bench.master.engines.by_id.values()]

    bench, limited, other = Bench(1), LimitedEngine(Board()), ExactEngine(Board(5, 4))
    assert loaded_after(ENGINE) == [ENGINE]
    assert loaded_after(limited) == loaded_after(ENGINE, "a") == [ENGINE, limited]
    assert loaded_after(other) == [ENGINE, other]
    spans = [(load.offset, load.table_bytes) for _, load in bench.transport.of_kind(Load)]
    assert all(sum(spans[i]) < spans[i + 1][0] for i in range(2))


def test_a_failed_worker_fails_every_run_from_then_on():
    bench = Bench(1)
    first = bench.start("a")
    bench.transport.reports.append(Failure(ClusterError("broken")))
    bench.work()
    assert [str(run.error) for run in (first, bench.start("b"))] == ["broken"] * 2


def test_closing_with_jobs_out_ends_the_run_and_the_transport(monkeypatch):
    monkeypatch.setattr(jobs, "STALL_SECONDS", float("inf"))
    transport = ScriptedTransport(2)
    workers = Pool(transport, PoolOptions())
    run = Run(ENGINE, Questions("ab"), Cost(transport.workers))
    with pytest.raises(RuntimeError, match="closed"), workers.drive(run) as turns:
        for _ in turns:
            if len(transport.of_kind(Order)) == 2:
                workers.close()
    assert (transport.closed, run.ended) == (True, True)
    with pytest.raises(RuntimeError, match="closed"):
        workers.load(ENGINE)


def test_a_busy_worker_gets_a_reserve_only_while_sure_jobs_are_plentiful(monkeypatch):
    next_job = Questions.next_job
    monkeypatch.setattr(Questions, "next_job", lambda self, *given: next_job(self, *given[:2]))
    for speculating, orders in (False, 4), (True, 2):
        monkeypatch.setattr(Questions, "speculating", speculating)
        (bench := Bench(2)).start("abcdef")
        assert len(bench.orders()) == orders


def test_a_busy_master_lets_jobs_run_for_a_while_before_it_has_them_split(monkeypatch):
    monkeypatch.setattr(Questions, "worth_splitting", lambda self: list(self.running))
    bench = Bench(2)
    run = Run(ENGINE, Questions("ab"), Cost(bench.transport.workers))
    run.budget = FixedBudget(100, unsplit_seconds=0.5)
    bench.master.start(run)
    bench.work(0.4)
    assert not bench.transport.of_kind(SplitRequest)
    bench.work(0.3)
    assert len(bench.transport.of_kind(SplitRequest)) == 2

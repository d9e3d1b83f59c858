"""Where the time goes: meters on clocks that the test moves, and on simulated ranks."""

import math
import socket
from dataclasses import replace

import pytest
from helpers import RELEASED

from mpisearch import Board
from mpisearch.analysis.settings import Settings
from mpisearch.cluster.meter import Clocks, Meter, Traffic
from mpisearch.cluster.protocol import WorkerInfo
from mpisearch.study import simulator
from mpisearch.study.measurements import SHARES, read_measurements
from mpisearch.study.trial import Trial, Workload, is_oversubscribed, times_spent

COSTS = simulator.Costs(node=1e-6, job=1e-4, message=1e-5, latency=5e-5, charges_masters=False)


class FakeClocks(Clocks):
    def __init__(self):
        self.traffic, self.seconds = Traffic(), dict.fromkeys(["run", "queued", "others"], 0.0)
        self.now = self.stolen = 0.0

    def pass_time(self, run=0.0, queued=0.0, asleep=0.0, stolen=0.0, others=0.0):
        """`others` is what the process's other threads run meanwhile."""
        self.now += run + queued + asleep + stolen
        self.stolen += stolen
        for name, seconds in ("run", run), ("queued", queued), ("others", others):
            self.seconds[name] += seconds

    def wall(self):
        return self.now

    def thread(self):
        return self.seconds["run"]

    def process(self):
        return self.seconds["run"] + self.seconds["others"]

    def queued(self):
        return self.seconds["queued"]

    def cores(self):
        return self.process(), self.stolen


def metered(search=(), wait=(), between=(), is_worker=True):
    """A rank's reading after a job, a wait and some time between them."""
    clocks = FakeClocks()
    clocks.pass_time(1, 2, 3, 4, 5)
    meter = Meter(clocks, 0, is_worker=is_worker)
    meter.start_search()
    clocks.pass_time(**dict(search))
    meter.stop_search()
    clocks.pass_time(**dict(between))
    meter.wait(lambda: clocks.pass_time(**dict(wait)))
    return meter.read()


def assert_shares(readings, core_seconds, miss=0.0, **seconds):
    alone = replace(read_measurements(RELEASED / "scale.csv")[0], seconds=core_seconds)
    run = alone.with_times(**times_spent(readings))
    whole = sum(seconds.values())
    assert run.shares == pytest.approx({name: seconds.get(name, 0) / whole for name in SHARES})
    assert run.miss == pytest.approx(miss)


def test_each_share_has_its_own_clock():
    reading = metered(
        search={"run": 50, "queued": 20, "stolen": 5},
        between={"run": 3},
        wait={"run": 1, "asleep": 19, "queued": 2},
    )
    assert_shares([reading], 100, useful=50, communication=4, idle=19, lost=27)


def test_a_master_on_a_workers_core_is_neither_idle_nor_lost():
    zero = metered(search={"run": 70, "queued": 4, "others": 10}, wait={"asleep": 26, "others": 20})
    one = metered(search={"run": 94, "queued": 6})  # the master displaced this worker too
    assert_shares([zero, one], 200, useful=164, idle=6, master=30)


def test_a_dedicated_master_does_not_count_as_communication():
    reading = metered(between={"run": 30, "queued": 5}, wait={"asleep": 65}, is_worker=False)
    assert_shares([reading], 100, master=30, idle=65, lost=5)


def test_the_parts_can_miss_the_whole_either_way():
    stopped = metered(search={"run": 60, "asleep": 40})
    assert_shares([stopped], 100, miss=-0.4, useful=60)
    master_on_a_spare_core = metered(search={"run": 100, "others": 8})
    assert_shares([master_on_a_spare_core], 100, miss=0.08, useful=100, master=8)


def test_the_real_clocks_can_be_read():
    clocks = Clocks()
    meter = Meter(clocks, 0, is_worker=True)
    meter.start_search()
    before = clocks.thread()
    while clocks.thread() < before + 0.01:
        pass
    meter.stop_search()
    reading = meter.read()
    assert reading.search >= 0.01
    assert min(reading.queued, reading.stolen) >= 0


def test_a_dedicated_master_needs_a_core_too():
    def workers(*ranks):
        return [WorkerInfo(rank, socket.gethostname(), 0, 2, None) for rank in ranks]

    assert (is_oversubscribed(workers(0, 1)), is_oversubscribed(workers(1, 2))) == (False, True)


@pytest.mark.parametrize("group_size", [None, 2])
def test_simulated_shares_are_what_was_charged(group_size, monkeypatch):
    sizes, post = [], simulator.VirtualRank.post

    def counted(rank, to, data):
        sizes.append(len(data))
        post(rank, to, data)

    monkeypatch.setattr(simulator.VirtualRank, "post", counted)
    trial = Trial(Workload(Board(), "45461667"), Settings(memory="1M", group_size=group_size))
    run = trial.simulate(4, None, COSTS)
    seconds = {k: share * (1 + run.miss) * run.core_seconds for k, share in run.shares.items()}
    assert math.isclose(sum(run.shares.values()), 1)
    assert abs(run.miss) < 0.05
    assert seconds["useful"] == pytest.approx(run.nodes * COSTS.node, rel=0.05)
    assert seconds["communication"] > run.jobs * COSTS.job
    assert seconds["master"] == pytest.approx(run.master_seconds + run.leader_seconds, rel=0.2)
    assert (seconds["lost"], run.machine_was_busy) == (0, False)
    # Loading, closing and the readings themselves take a few messages for each rank.
    assert 2 * run.jobs <= run.messages < len(sizes) < run.messages + 12 * 7
    assert 25 * run.messages < run.message_bytes < sum(sizes)


def test_latency_makes_workers_idle():
    trial = Trial(Workload(Board(), "45461667"), Settings(memory="1M"))
    near, far = (trial.simulate(4, None, COSTS._replace(latency=each)) for each in (0, 0.01))
    assert far.idle_share > near.idle_share + 0.2


@pytest.mark.parametrize("schedule", ["dynamic", "static"])
def test_simulated_weak_scaling_repeats_exactly(schedule):
    trial = Trial(Workload(Board(), lines_per_rank=5), Settings(memory="1M", schedule=schedule))
    run = trial.simulate(3, None, COSTS)
    assert (run.scaling, run) == ("weak", trial.simulate(3, None, COSTS))
    thrice = Trial(Workload(Board(), lines_per_rank=15), Settings(memory="1M"))
    assert run.score == thrice.simulate(1, None, COSTS).score

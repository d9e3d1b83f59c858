"""Real processes that write to one small table, and are paused and killed as they do."""

import contextlib
import os
import signal
import sys
import time

import numpy as np
import pytest
from helpers import ROOT, TIMEOUT, eventually, started

from mpisearch import Board
from mpisearch.kernel.exact.shape import WAYS, Shape
from mpisearch.kernel.exact.table import VERSION_STEP

READ, MIXED = 0, 1
LIMBS = Shape(Board()).entry_limbs


@contextlib.contextmanager
def racing(path, environments, *options):
    """Yields the processes, the counts of each, and the last limb of each entry."""
    shared = np.memmap(path, np.uint64, "w+", shape=(128, 8))  # a cache line a row
    counts, bucket = shared[1 : 1 + len(environments)], shared[64:].reshape(-1)
    script = sys.executable, ROOT / "tests" / "race.py", path
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(started([*script, str(row), *options], environment))
            for row, environment in enumerate(environments, start=1)
        ]
        assert eventually(counts[:, READ].all, TIMEOUT)
        yield processes, counts, bucket[WAYS:][LIMBS - 1 :: LIMBS][:WAYS]


def goes_on(counts):
    goal = int(counts[READ]) + 10_000_000
    return eventually(lambda: counts[READ] > goal, 30)


def pause(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


@pytest.mark.slow
def test_no_reader_uses_half_an_entry_even_if_its_writer_was_killed(tmp_path):
    environments = {}, {"NUMBA_CPU_NAME": "generic"}
    with racing(tmp_path / "table", environments) as ((victim, survivor), counts, heads):
        assert all(map(goes_on, counts))
        pause(victim)
        pause(survivor)

        def is_in_a_write_after_a_turn(*processes):
            for process in processes:
                process.send_signal(signal.SIGCONT)
                time.sleep(0.0005)
                pause(process)
            return (heads & VERSION_STEP != 0).any()

        # The survivor must hold no entry: that would be the cheapest, and the victim's only choice.
        assert not all(is_in_a_write_after_a_turn(victim, survivor) for _ in range(10_000))
        assert any(is_in_a_write_after_a_turn(victim) for _ in range(10_000))
        victim.kill()
        survivor.send_signal(signal.SIGCONT)
        assert goes_on(counts[1])
        assert not counts[:, MIXED].any()


@pytest.mark.slow
def test_the_race_would_show_a_mixture(tmp_path):
    with racing(tmp_path / "table", [{}, {}], "careless") as (_, counts, _):
        assert eventually(counts[:, MIXED].any, 60)

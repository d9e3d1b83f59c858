"""What a launcher is told of Slurm, and the note about unused ranks."""

import os

import pytest

from mpisearch.cluster.start import allocation
from mpisearch.cluster.start.allocation import Host
from mpisearch.cluster.start.launch import launch_environment

JOB = {"SLURM_JOB_NUM_NODES": "3", "SLURM_TASKS_PER_NODE": "4(x2),2", "SLURM_CPU_BIND": "none"}


@pytest.fixture
def note(monkeypatch, caplog):
    def note(env, *used):
        monkeypatch.setattr(os, "environ", dict(env))
        allocation._note_once.cache_clear()
        for _ in range(2):
            allocation.note_unused(*used)
        return [message.partition(". ")[0].partition("only ")[2] for message in caplog.messages]

    return note


@pytest.mark.parametrize(
    ("env", "used", "notes"),
    [
        ({}, (1, 1), []),
        (JOB, (10, 3), []),
        (JOB, (9, 3), ["9 of the job's 10 tasks"]),
        (JOB, (12, 2), ["2 of the job's 3 nodes"]),
        (JOB | {"SLURM_PROCID": "1"}, (1, 1), []),
        (JOB | {"MPISEARCH_MPI": "0"}, (1, 1), []),
        ({"PMI_RANK": "0", "PMI_SIZE": "4", "PMI_FD": "-"}, (1, 1), ["1 of the job's 4 tasks"]),
        (JOB, (4, 2, [Host("a", 2), Host("b", 2), Host("c", 0)]), []),
        ({}, (2, 1, [Host("a", 1), Host("b", 1)]), ["1 of the hostfile's 2 hosts"]),
        ({}, (2, 1, [Host("a", 4)]), ["2 of the hostfile's 4 slots"]),
    ],
)
def test_the_first_task_says_once_what_is_unused(note, env, used, notes):
    assert note(env, *used) == notes


@pytest.mark.parametrize(
    ("step", "kept"),
    [(None, set(JOB)), ("4294967290", set(JOB) - {"SLURM_CPU_BIND"}), ("0", set())],
    ids=["batch script", "salloc's shell", "step"],
)
def test_a_launcher_sees_the_allocation_except_in_a_step(monkeypatch, step, kept):
    monkeypatch.setattr(os, "environ", JOB | ({"SLURM_STEP_ID": step} if step else {}))
    assert launch_environment().keys() & JOB.keys() == kept


def test_intels_launcher_pins_no_rank_unless_the_user_asks(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    assert launch_environment()["I_MPI_PIN"] == "off"
    monkeypatch.setattr(os, "environ", {"I_MPI_PIN": "on"})
    assert launch_environment()["I_MPI_PIN"] == "on"

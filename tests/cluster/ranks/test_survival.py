"""Ranks that are killed or stalled."""

import contextlib
import json
import os
import random
import signal
import sys

import pytest
from helpers import (
    TIMEOUT,
    command,
    descendants,
    eventually,
    is_open_mpi_5,
    is_running,
    pid_of_rank,
    run,
    run_json,
    run_script,
    started,
    wait_for_lines,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.mark.slow
def test_a_solve_survives_the_kill_of_each_of_its_parts(tmp_path):
    journal, lines = tmp_path / "journal", 0
    words = "solve", "--journal", journal
    for victim in 0, 1, "launcher":
        with started(command(*words, ranks=3)) as process:
            wait_for_lines(journal, lines := lines + random.Random(victim).randint(15, 40))
            family = descendants(process.pid)
            os.kill(process.pid if victim == "launcher" else pid_of_rank(process, victim), 9)
            assert eventually(lambda family=family: not any(map(is_running, family)), 30)
    result = run_json(*words, ranks=2)
    assert (result["score"], result["best_move"]) == (1, 4)
    assert run("verify", journal, "--sample", 20, ranks=2).returncode == 0


@pytest.mark.slow
def test_sigterm_says_how_to_resume_and_the_batch_has_each_line_once(tmp_path):
    source, output = tmp_path / "in.txt", tmp_path / "out.txt"
    moves = ["112233"] * 3000 + ["1", "1212121", "44"]
    source.write_text("\n".join(moves))
    words = "batch", source, "--weak", "--output", output, "--journal", tmp_path / "journal"
    with started(command(*words, "--ranks", 2)) as process:
        wait_for_lines(output, 3000)
        process.terminate()
        assert "to resume" in process.communicate(timeout=TIMEOUT)[1]
    assert run(*words, ranks=2).returncode == 0
    assert [line.split()[0] for line in output.read_text().splitlines()] == moves


@contextlib.contextmanager
def searching(tmp_path, *flags, launcher_flags=()):
    words = command("solve", "4", "--json", "--journal", tmp_path / "journal", *flags, ranks=3)
    with started([words[0], *launcher_flags, *words[1:]]) as process:
        wait_for_lines(tmp_path / "journal", 6)
        yield process
        family = descendants(process.pid)
        stdout, _ = process.communicate(timeout=TIMEOUT)
        answer = next(line for line in stdout.splitlines() if line.startswith("{"))
        assert (json.loads(answer)["score"], process.returncode) == (-1, 0)
        assert eventually(lambda: not any(map(is_running, family)))


@pytest.mark.slow
def test_a_stalled_worker_does_not_stall_the_answer(tmp_path):
    with searching(tmp_path) as process:
        os.kill(pid_of_rank(process, 2), signal.SIGSTOP)


@pytest.mark.slow
def test_a_late_reply_does_no_harm_and_its_worker_is_used_again(tmp_path):
    source = """
        import logging, os, signal
        from mpi4py import MPI
        from mpisearch import Solver

        class Resume(logging.Handler):
            def emit(self, record):
                print(record.getMessage())
                os.kill(pids[1], signal.SIGCONT)

        pids = MPI.COMM_WORLD.allgather(os.getpid())
        with Solver(dedicated_master=True, transport="mailboxes", memory="16M") as solver:
            solver.warm_up("")
            logging.getLogger("mpisearch").addHandler(Resume())
            os.kill(pids[1], signal.SIGSTOP)  # the first job is its own, so the search must wait
            solution = solver.solve("4453")
        print(solution.score, [worker.jobs > 1 for worker in solution.workers])
    """
    result = run_script(tmp_path, source, ranks=3)
    warning, answer = result.stdout.splitlines()
    assert ("gone silent" in warning, answer, result.returncode) == (True, "-2 [True, True]", 0)


def test_with_ulfm_the_search_outlives_a_worker(tmp_path):
    if not is_open_mpi_5():
        pytest.skip("--with-ft ulfm needs Open MPI 5")
    with searching(tmp_path, launcher_flags=["--with-ft", "ulfm"]) as process:
        os.kill(pid_of_rank(process, 2), signal.SIGKILL)


def test_an_unknown_error_is_no_dead_rank_where_mpi_cannot_report_one():
    source = """if True:
        from mpi4py import MPI
        MPI.ERR_PROC_FAILED = MPI.ERR_PROC_FAILED_PENDING = MPI.ERR_UNKNOWN  # as with Intel's
        from mpisearch.cluster.transports.channel import MessageChannel

        class Unknown(Exception):
            def Get_error_class(self):
                return MPI.ERR_UNKNOWN

        MessageChannel._survive(None, Unknown())
    """
    result = run(python=["-c", source], env={"MPI4PY_RC_INITIALIZE": "0"})
    assert result.stderr.splitlines()[-1] == "Unknown"

"""Processes that have a launcher's variables, but are no ranks."""

import json
import shlex
import socket
import sys

import pytest
from helpers import TIMEOUT, command, messages, run, run_json, run_script, started

from mpisearch.cluster.start.launch import find_launcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ranks are told apart by /proc")
SLURM_SHELL = {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "0"}
MISMATCHED = {"MV2_COMM_WORLD_RANK": "0", "MV2_COMM_WORLD_SIZE": "4"}
SOLVE = "solve", "112233", "--memory", "1M"
MPISEARCH = shlex.join(command())
RANK = "${PMI_RANK:-$OMPI_COMM_WORLD_RANK}"


def summary(result):
    return result["score"], len(result["workers"])


def in_a_shell_on_two_ranks(script, env=None):
    with started([find_launcher(), "-n", "2", "sh", "-c", script], env) as process:
        stdout, stderr = process.communicate("", timeout=TIMEOUT)
    assert process.returncode == 0, stderr
    return sorted(summary(json.loads(line)) for line in stdout.splitlines()), messages(stderr)


def test_a_task_of_a_slurm_farm_answers():
    assert summary(run_json(*SOLVE, env=SLURM_SHELL | {"SLURM_PROCID": "5"})) == (18, 1)


@pytest.mark.slow
def test_a_farm_under_mpiexec_runs_every_command():
    solve = f"{MPISEARCH} solve --memory 1M --json"
    script = f"if [ {RANK} = 0 ]; then {solve} 112233; else {solve} 11223377; {solve} 112233; fi"
    results, (note,) = in_a_shell_on_two_ranks(script)
    assert (results, "MPISEARCH_MPI=0" in note) == ([(17, 1), (18, 1), (18, 1)], True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choice", "memory", "results"),
    [("", "1M", [(18, 2)]), ("0", "1M", [(18, 1)] * 2), ("1", f"1{RANK}M", [(18, 2)])],
)
def test_a_wrapper_script_is_a_rank_unless_the_variable_says_otherwise(choice, memory, results):
    script = f"{MPISEARCH} solve 112233 --json --memory {memory}; exit $?"
    assert in_a_shell_on_two_ranks(script, {"MPISEARCH_MPI": choice}) == (results, [])


@pytest.mark.slow
def test_the_variable_settles_a_mismatch():
    assert "usage:" in run("solve", "--help", env=MISMATCHED).stdout
    assert summary(run_json(*SOLVE, env=MISMATCHED | {"MPISEARCH_MPI": "0"})) == (18, 1)
    for env, status, cause in [
        (SLURM_SHELL | {"MPISEARCH_MPI": "1"}, 1, "does not match"),
        ({"MPISEARCH_MPI": "yes"}, 2, "must be 0"),
    ]:
        result = run(*SOLVE, env=env)
        (message,) = messages(result.stderr)
        assert (result.returncode, cause in message) == (status, True)


def test_help_is_printed_once_under_mpiexec():
    assert run("--help", ranks=2).stdout.count("usage:") == 1


@pytest.mark.slow
def test_the_children_of_a_rank_run_alone_or_start_their_own_job(tmp_path):
    source = f"""
        import json, multiprocessing, subprocess
        from mpi4py import MPI
        from mpisearch import Solver

        def child(flags, **options):
            line = {MPISEARCH!r} + " solve 112233 --memory 1M --json " + flags
            result = json.loads(subprocess.check_output(line, shell=True, **options))
            return result["score"], len(result["workers"])

        def solve():
            with Solver(memory="1M") as solver:
                print(len(solver.solve("112233").workers), flush=True)

        if MPI.COMM_WORLD.rank:
            print(child("", close_fds=False), child("--ranks 3"), flush=True)
        MPI.COMM_WORLD.Barrier()
        solve()
        forked = multiprocessing.get_context("fork").Process(target=solve)
        forked.start()
        forked.join()
    """
    result = run_script(tmp_path, source, ranks=2)
    assert sorted(result.stdout.splitlines()) == ["(18, 1) (18, 3)", "1", "2"], result.stderr
    assert result.returncode == 0


@pytest.mark.slow
def test_a_long_tmpdir(tmp_path):
    (folder := tmp_path / ("x" * 120)).mkdir()
    assert summary(run_json(*SOLVE, "--ranks", 2, env={"TMPDIR": str(folder)})) == (18, 2)


@pytest.mark.slow
@pytest.mark.parametrize("child", ["os.fork", "multiprocessing"])
def test_a_child_runs_alone_though_its_parent_has_not_started_mpi(tmp_path, child):
    source = f"""
        import multiprocessing, os

        def solve():
            from mpisearch import Solver
            with Solver(memory="1M") as solver:
                os.write(1, b"%d\\n" % len(solver.solve("112233").workers))

        if __name__ == "__main__":
            if {child!r} == "multiprocessing":
                process = multiprocessing.get_context("spawn").Process(target=solve)
                process.start()
                process.join()
            elif os.fork():
                os.wait()
            else:
                solve()
                os._exit(0)
            solve()
    """
    result = run_script(tmp_path, source, ranks=2)
    assert (result.returncode, sorted(result.stdout.split())) == (0, ["1", "1", "2"]), result.stderr


@pytest.mark.slow
def test_a_task_of_an_mpi_pool_runs_alone(tmp_path):
    source = """if True:
        from mpi4py.futures import MPIPoolExecutor
        from mpisearch import Solver

        def solve(moves):
            with Solver(memory="1M") as solver:
                return solver.solve(moves).score

        if __name__ == "__main__":
            with MPIPoolExecutor() as pool:
                print(*pool.map(solve, ["112233", "1122334", "11223377"]))
    """
    (script := tmp_path / "script.py").write_text(source)
    result = run(script, ranks=3, python=["-m", "mpi4py.futures"])
    assert (result.returncode, result.stdout) == (0, "18 -18 17\n"), result.stderr


@pytest.mark.parametrize(("size", "ranks"), [(1, ["None", "None"]), (2, ["0", "None"])])
def test_flux_keeps_its_socket_open_even_for_a_lone_task(tmp_path, size, ranks):
    source = "from mpisearch.cluster.start.membership import *\n"
    source += "print(launcher_rank()); note_joined()"
    ours, launchers = socket.socketpair()
    place = {"PMI_FD": str(ours.fileno()), "PMI_RANK": "0", "PMI_SIZE": str(size)}
    options = {"env": place | {"FLUX_JOB_TMPDIR": str(tmp_path)}, "pass_fds": [ours.fileno()]}
    with ours, launchers:
        assert [run(python=["-c", source], **options).stdout.strip() for _ in ranks] == ranks

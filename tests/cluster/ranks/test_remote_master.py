"""`--ranks` and `Solver(ranks=N)` with rank 0 on another host."""

import json
import signal
import sys
from pathlib import Path

import pytest
from helpers import (
    ADDRESSES,
    TIMEOUT,
    command,
    descendants,
    eventually,
    ip,
    is_running,
    messages,
)

from mpisearch.cluster.start.launch import OPEN_MPI_FORWARDED
from mpisearch.cluster.start.rendezvous import PARENT

pytestmark = pytest.mark.slow


def remote(from_afar, *words, **options):
    return from_afar(command(*words, "--ranks", 2, "--hostfile", from_afar.hostfile), **options)


def ranks_on(host):
    pids = ip("netns", "pids", host).stdout.split()
    programs = {pid: Path(f"/proc/{pid}/cmdline").read_text().split("\0")[0] for pid in pids}
    return [pid for pid, program in programs.items() if program == sys.executable]


def all_have_ended(hosts):
    return eventually(lambda: not any(ip("netns", "pids", host).stdout for host in hosts))


def test_a_large_stdin_is_answered_and_the_status_is_kept(from_afar, hosts, tmp_path):
    (long_folder := tmp_path / ("x" * 120)).mkdir()
    with remote(from_afar, "batch", "-", env={"TMPDIR": str(long_folder)}) as process:
        stdout, stderr = process.communicate("112233\n" * 12_000 + "8\n", timeout=TIMEOUT)
    assert (process.returncode, stdout) == (2, "112233 18\n" * 12_000), stderr
    assert "line 12001" in stderr
    assert all_have_ended(hosts)


@pytest.mark.parametrize("users_list", [{}, {OPEN_MPI_FORWARDED: "THEIRS"}])
def test_variables_arrive_and_the_secret_is_on_no_command_line(
    from_afar, hosts, remote_shell, users_list
):
    ours = {"MPISEARCH_DEBUG": "a b;c", "NUMBA_NUM_THREADS": "1"}
    expected = ours | ({"THEIRS": "too"} if users_list else {})
    with remote(from_afar, "batch", "-", env=expected | users_list) as process:
        print("112233", file=process.stdin, flush=True)
        assert process.stdout.readline() == "112233 18\n"
        ranks = ranks_on(hosts[1])
        assert len(ranks) == 2
        for pid in ranks:
            entries = Path(f"/proc/{pid}/environ").read_text().split("\0")
            theirs = dict(entry.partition("=")[::2] for entry in entries)
            assert expected.items() <= theirs.items()
        _, secret = json.loads(theirs[PARENT])
        family = [pid for host in hosts for pid in ip("netns", "pids", host).stdout.split()]
        files = [f"{remote_shell}.log", *(f"/proc/{pid}/cmdline" for pid in family)]
        assert not any(secret in Path(file).read_text() for file in files)
        process.communicate("", timeout=TIMEOUT)
    assert process.returncode == 0


def test_a_full_disk_gets_one_message(from_afar):
    with (
        open("/dev/full", "w") as full,
        remote(from_afar, "solve", "112233", "--quiet", stdout=full) as process,
    ):
        _, stderr = process.communicate("", timeout=TIMEOUT)
    expected = "mpisearch: cannot write the output: No space left on device\n"
    assert (process.returncode, stderr) == (1, expected)


def test_a_reader_that_leaves_ends_the_job_quietly(from_afar, hosts):
    with remote(from_afar, "batch", "-") as process:
        process.stdout.close()  # as `head` does
        _, stderr = process.communicate("112233\n" * 5_000, timeout=TIMEOUT)
    assert (process.returncode, messages(stderr)) == (1, [])
    assert all_have_ended(hosts)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_ends_every_rank(from_afar, hosts, number):
    with remote(from_afar, "solve", "--board", "8x8", "--memory", "64M", "--json") as process:
        while "nodes in" not in (line := process.stderr.readline()):
            assert line, "the job ended early"
        process.send_signal(number)
        stdout, _ = process.communicate(timeout=TIMEOUT)
    if number == signal.SIGINT:
        assert (process.returncode, json.loads(stdout)["upper"] >= -1) == (130, True)
    assert all_have_ended(hosts)


def test_a_solver_answers_and_its_ranks_end_with_a_killed_script(from_afar, hosts):
    source = f"""if True:
        from mpisearch import Solver
        with Solver(ranks=2, hostfile={str(from_afar.hostfile)!r}, memory="16M") as solver:
            solution = solver.solve("4453")
            print(solution.score, *[worker.host for worker in solution.workers])
            solver.analyze("1", progress=lambda _: print(flush=True))
    """
    with from_afar([sys.executable, "-c", source]) as process:
        assert process.stdout.readline().split() == ["-2", hosts[1], hosts[1]]
        family = descendants(process.pid)
        process.kill()
        assert all_have_ended(hosts)
    assert not any(map(is_running, family))


def test_a_rank_zero_that_cannot_reach_us_is_an_error(from_afar):
    # Only the launcher knows of the other host, so nothing listens on the network, and the
    # local socket belongs to our network namespace.
    from_afar.hostfile.write_text(f"{ADDRESSES[1]}\n" * 2)  # a form that every launcher reads
    settings = dict.fromkeys(
        ["HYDRA_HOST_FILE", "OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"],
        str(from_afar.hostfile),
    )
    with from_afar(command("batch", "-", "--ranks", 2), env=settings) as process:
        stdout, stderr = process.communicate("112233\n", timeout=TIMEOUT)
    (message,) = messages(stderr)
    assert (process.returncode, stdout, "did not reach" in message) == (1, "", True), stderr

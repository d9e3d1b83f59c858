"""Tables where memory is short."""

import re
import resource
import shlex
import subprocess
import textwrap

import pytest
from helpers import TIMEOUT, command, messages, run, run_script, started

from mpisearch.cluster.start.launch import find_launcher, is_open_mpi


def test_a_limit_on_the_address_space_gets_the_usual_advice():
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))}
    result = run("solve", "112233", "--memory", "2G", **limit)
    (message,) = messages(result.stderr)
    assert (result.returncode, "--memory" in message, "ulimit" in message) == (2, True, True)
    assert run("solve", "112233", "--memory", "256M", **limit).returncode == 0


def with_shared_memory(size, job):
    """The stdout and stderr of a job that has a /dev/shm of its own."""
    if subprocess.run(["unshare", "--mount", "true"], timeout=10).returncode:
        pytest.skip("a /dev/shm of our own needs the right to make a mount namespace")
    shell = f"mount -t tmpfs -o size={size} tmpfs /dev/shm && {shlex.join(job)}"
    with started(["unshare", "--mount", "sh", "-c", shell]) as process:
        return process.communicate("", timeout=TIMEOUT)


def test_shared_memory_without_a_limit_has_room():
    source = "from mpisearch.cluster.memory import *; print(memory_for_tables(2).size >> 20)"
    stdout, stderr = with_shared_memory(0, command(python=["-c", source]))
    assert int(stdout) >= 128, stderr


@pytest.mark.slow
@pytest.mark.parametrize(("option", "ranks"), [(["--ranks", 4], None), ([], 4)])
def test_ranks_that_overrun_shared_memory_say_what_to_do(option, ranks):
    if is_open_mpi(find_launcher()):
        pytest.skip("Open MPI explains this itself")
    _, stderr = with_shared_memory("3m", command("solve", "112233", *option, ranks=ranks))
    assert re.search("for 4 ranks.*fewer ranks.*--shm-size", messages(stderr)[-1]), stderr


@pytest.mark.slow
@pytest.mark.parametrize("taken", ["before", "after"])
def test_without_dev_shm_the_temporary_folder_must_have_room(tmp_path, taken):
    """As on macOS, which cannot reserve pages either. The room is taken before or after opening."""
    source = f"""
        import os, pathlib, tempfile
        from mpisearch import InputError, Solver
        from mpisearch.cluster import memory
        from mpisearch.cluster.start import membership

        def take_room(when):
            if when == {taken!r} and membership.launcher_rank() == 0:
                with open("/dev/shm/other", "wb") as other:
                    os.posix_fallocate(other.fileno(), 0, 200 << 20)

        memory.SHARED_MEMORY, memory.CAN_RESERVE = pathlib.Path("/missing"), False
        tempfile.tempdir = "/dev/shm"  # the one small disk that we have
        take_room("before")
        with Solver(memory="64M") as solver:
            take_room("after")
            try:
                solver.solve("4453")
            except InputError as error:
                print(error)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    stdout, stderr = with_shared_memory(
        "256m", command(ranks=2, python=[str(tmp_path / "script.py")])
    )
    assert re.search("64M does not fit.*TMPDIR", stdout), stderr


@pytest.mark.slow
def test_losing_a_race_for_shared_memory_gets_the_usual_advice(tmp_path):
    source = """
        import os, shutil
        from mpisearch import Board, InputError, Solver

        def free():
            return shutil.disk_usage("/dev/shm").free >> 20

        with Solver(memory="64M") as solver:
            with open("/dev/shm/other-job", "wb") as other:  # after the room was measured
                os.posix_fallocate(other.fileno(), 0, free() - 40 << 20)
            try:
                solver.solve("4453")
            except InputError as error:
                print("--memory" in str(error))
            os.unlink(other.name)
            before = free()
            print(solver.solve("4453").score, before - free() > 40)
            print(solver.solve("", board=Board(5, 4)).score, before - free() < 100)
        print(before - free() < 20)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    job = command(ranks=2, python=[str(tmp_path / "script.py")])
    stdout, stderr = with_shared_memory("256m", job)
    assert stdout.split() == ["True", "-2", "True", "0", "True", "True"], stderr


@pytest.mark.slow
def test_a_shared_window_need_not_be_zeroed(tmp_path):
    source = """
        from mpisearch import Solver
        from mpisearch.cluster import ranks
        from mpisearch.kernel.jit.pages import aligned

        def dirty(window, *arguments):
            if ranks.MPI.COMM_WORLD.rank == 0:
                window.fill(1)
            return aligned(window, *arguments)

        ranks.aligned = dirty
        for transport in "shared-queue", "mailboxes":
            with Solver(transport=transport, memory="1M", dedicated_master=True) as solver:
                print(solver.solve("112233").score)
    """
    result = run_script(tmp_path, source, ranks=2)
    assert (result.returncode, result.stdout) == (0, "18\n18\n"), result.stderr

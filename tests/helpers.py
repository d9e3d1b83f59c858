"""Running mpisearch as a user does, and driving its parts directly."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from mpisearch.cluster.start.launch import find_launcher, launch_command, launch_environment
from mpisearch.cluster.start.membership import RANK_VARIABLES
from mpisearch.contracts import Unfinished
from mpisearch.kernel.engines import ExactEngine, LimitedEngine
from mpisearch.kernel.jit.pages import private_memory
from mpisearch.rules.connect import rules
from mpisearch.store.entries import read_journal

TIMEOUT = 90
ROOT = Path(__file__).parent.parent
RELEASED = ROOT / "tests" / "released"
ADDRESSES = "10.77.0.1", "10.77.0.2"  # of the `hosts` fixture


def command(*words, ranks=None, python=("-m", "mpisearch")):
    arguments = [*python, *map(str, words)]
    return launch_command(ranks, arguments) if ranks else [sys.executable, *arguments]


@contextlib.contextmanager
def started(words, env=None, **options):
    """A process with pipes, which is gone when the block ends."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = launch_environment() | (env or {})
    with subprocess.Popen(words, env=environment, text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for pid in [*descendants(process.pid), process.pid]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


def run(*words, ranks=None, stdin="", env=None, python=("-m", "mpisearch"), **options):
    with started(command(*words, ranks=ranks, python=python), env, **options) as process:
        stdout, stderr = process.communicate(stdin, timeout=TIMEOUT)
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)


def run_script(tmp_path, source, ranks):
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    return run(ranks=ranks, python=[str(tmp_path / "script.py")])


def run_json(*words, **options):
    result = run(*words, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def messages(stderr):
    """Our own lines, without a launcher's remarks or the note about compiling."""
    lines = stderr.splitlines()
    return [line for line in lines if line.startswith("mpisearch:") and "compiling" not in line]


def is_open_mpi_5():
    version = subprocess.run([find_launcher(), "--version"], capture_output=True, timeout=30)
    return b"(Open MPI) 5" in version.stdout


def ip(*words, check=True):
    return subprocess.run(["ip", *words], capture_output=True, text=True, timeout=10, check=check)


def descendants(pid):
    table = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
    pairs = [tuple(map(int, line.split())) for line in table.splitlines()]
    family = [pid]
    for member in family:
        family += [child for child, parent in pairs if parent == member]
    return family[1:]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return bool(state.stdout.strip()) and not state.stdout.strip().startswith("Z")


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return outcome


def new_table(board, table_bytes):
    return private_memory(max(table_bytes, ExactEngine(board).smallest_table_bytes))


def new_searcher(
    board, table_bytes=1 << 16, exported_nodes=0, interrupted=lambda: False, table=None
):
    table = new_table(board, table_bytes) if table is None else table
    return ExactEngine(board).make_searcher(table, exported_nodes, interrupted)


def new_limited_searcher(board, table_bytes=1 << 10):
    return LimitedEngine(board).make_searcher(private_memory(max(table_bytes, 1 << 10)), 0, bool)


def drive(policy, board, chooser, workers, budget, each_round=bool, make=new_searcher):
    """Run a policy with late, reordered, lost and repeated replies.

    Returns how many jobs were handed out, and how many of them became obsolete.
    """
    searchers = [make(board, table_bytes=1) for _ in range(chooser.randint(1, 3))]
    running, answered, jobs, obsolete = [], [], 0, 0
    while not policy.finished:
        while len(running) < workers:
            table = chooser.randrange(len(searchers))
            worker = chooser.randrange(workers) if workers > 1 else None
            job = policy.next_job(table, chooser.randint(1, budget), 0.0, worker)
            if job is None:
                break
            running.append((job, searchers[table]))
            jobs += 1
        assert set(policy.worth_splitting()) <= {job.id for job, _ in running}
        each_round()
        if not running:
            continue
        job, searcher = running.pop(chooser.randrange(len(running)))
        lost = chooser.random() < 0.1
        answered.append((job.id, Unfinished() if lost else job.task.run(searcher), 1))
        policy.accept(*answered[-1])
        if chooser.random() < 0.2:
            policy.accept(*chooser.choice(answered))
        obsolete += len(policy.take_obsolete())
        searcher.learn(policy.take_proven(), [])
    return jobs, obsolete


def stones(board, moves):
    return rules(board).replay(list(map(str, moves)))


def holds(bound, target, score):
    """Whether `bound` is a true answer to the test of `target`."""
    return score >= bound >= target or score <= bound < target


def pid_of_rank(process, rank):
    marks = {f"{name}={rank}".encode() for name in RANK_VARIABLES}
    for pid in descendants(process.pid):
        if marks & set(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")):
            return pid
    raise AssertionError(f"rank {rank} is not running")


def wait_for_lines(path, count):
    assert eventually(lambda: path.exists() and path.read_bytes().count(b"\n") >= count, 60)


def before_each_job(tmp_path, statement):
    """An environment in which every rank runs this statement before it searches a job.

    So a test can act in mid-search, however fast the search is. `return hold()` puts a job off.
    """
    source = f"""if True:
        import os, pathlib, signal, time
        from mpisearch.cluster.start.membership import launcher_rank
        from mpisearch.contracts import Probe, Unfinished

        def hold():
            time.sleep(0.01)
            return Unfinished()

        def run(*arguments, search=Probe.run):
            {statement}
            return search(*arguments)

        Probe.run = run
    """
    folder = tempfile.mkdtemp(dir=tmp_path)
    Path(folder, "sitecustomize.py").write_text(source)
    return {"PYTHONPATH": os.pathsep.join([folder, *sys.path])}


def held_at_lines(journal, count):
    """An environment in which the search waits at so many lines, until a file `go` is beside it."""
    written = f"pathlib.Path({str(journal)!r}).read_text().count(chr(10))"
    released = f"os.path.exists({str(journal.with_name('go'))!r})"
    return before_each_job(
        journal.parent, f"if {written} >= {count} and not {released}: return hold()"
    )


def load_journal(path):
    with path.open("rb") as file:
        return read_journal(file, path)

"""Commands whose standard streams are closed or full."""

import os
import shlex
import subprocess

import pytest
from helpers import TIMEOUT, command, load_journal, messages, started

CLOSED, FULL = "stdout is closed", "No space left on device"
needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


@pytest.fixture
def shell(tmp_path):
    def run(words, stdin="112233\n", unbuffered=""):
        line = ["sh", "-c", f"exec {shlex.join(command())} {words}"]
        with started(line, {"PYTHONUNBUFFERED": unbuffered}, cwd=tmp_path) as process:
            output = process.communicate(stdin, timeout=TIMEOUT)
        return subprocess.CompletedProcess(line, process.returncode, *output)

    return run


def assert_one_error(result, cause):
    lines = [line for line in result.stderr.splitlines() if "compiling" not in line]
    assert (result.returncode, lines) == (1, [f"mpisearch: cannot write the output: {cause}"])


@pytest.mark.parametrize(
    ("redirection", "cause"),
    [(">&-", CLOSED), pytest.param(">/dev/full", FULL, marks=needs_dev_full)],
)
@pytest.mark.parametrize(
    "words", ["solve 112233", "solve 112233 --ranks 2", "batch - --quiet", "tree 1212121", "--help"]
)
def test_output_that_cannot_be_written_is_one_error(shell, words, redirection, cause):
    assert_one_error(shell(f"{words} {redirection}"), cause)


@needs_dev_full
def test_unbuffered_help_is_no_exception(shell):
    assert_one_error(shell("solve --help >/dev/full", unbuffered="1"), FULL)


def test_the_journal_never_gets_the_output(shell, tmp_path):
    assert shell("solve 112233 --journal run.journal <&- >&- 2>&-").returncode == 1
    path = tmp_path / "run.journal"
    assert load_journal(path).whole_bytes == path.stat().st_size


@pytest.mark.parametrize("flags", ["", "--ranks 2"])
def test_a_closed_stdout_is_harmless_if_nothing_is_printed(shell, tmp_path, flags):
    result = shell(f"batch - --output scores.txt {flags} >&-")
    assert (result.returncode, messages(result.stderr)) == (0, [])
    assert (tmp_path / "scores.txt").read_text() == "112233 18\n"


@pytest.mark.parametrize(
    "ending", ["2>&-", "--ranks 2 2>&-", pytest.param("2>/dev/full", marks=needs_dev_full)]
)
def test_lost_notes_change_neither_the_answers_nor_the_status(shell, ending):
    result = shell(f"batch - {ending}", stdin="8\n112233\n")
    assert (result.returncode, result.stdout) == (2, "112233 18\n")


@pytest.mark.parametrize("words", ["batch -", "batch - --ranks 2", "play", "ugi"])
def test_a_closed_stdin_is_empty(shell, words):
    closed, empty = shell(f"{words} <&-"), shell(f"{words} </dev/null")
    assert (closed.returncode, closed.stdout, messages(closed.stderr)) == (0, empty.stdout, [])

"""The commands in one process."""

import json

import pytest
from helpers import command, messages, run, run_json, started

COLUMNS = "55466554422442623"


def test_solve_for_people():
    output = run("solve", "112233", "--pv").stdout
    assert "  X  X  X  .  .  .  .\n  1  2  3  4  5  6  7" in output
    assert "Score 18: the first player wins on move 7. Best move: column 4." in output
    assert "Best play: 4" in output
    assert "busy" in output
    assert "\x1b" not in output


def test_analyze_as_json_with_zero_based_columns():
    result = run_json("analyze", "44355443311331512", "--zero-based", "--pv")
    assert result["moves"][:2] == [{"move": 0, "score": -4}, {"move": 1, "score": 0}]
    assert (result["score"], result["outcome"], result["best_move"]) == (0, "draw", 4)
    assert (result["pv"][0], len(result["pv"])) == (4, 25)
    (worker,) = result["workers"]
    assert set(worker) == {"rank", "host", "jobs", "nodes", "busy_seconds", "leader"}
    assert worker["nodes"] == result["nodes"]


def test_a_finished_game():
    result = run_json("analyze", "1212121")
    assert (result["score"], result["best_move"], result["moves"]) == (-18, None, [])
    assert "the first player won on move 7" in run("solve", "1212121").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["solve", "8"], "no column 8"),
        (["solve", "4\x1b[2J"], r"'\x1b' is not a move"),
        (["solve", "--board", "7"], "columns x rows"),
        (["solve", "--board", "21x6"], "width must be"),
        (["solve", "--board", "20x20"], "too large to solve exactly"),
        (["solve", "--memory", "lots"], "not an amount of memory"),
        (["solve", "--ranks", "0"], "above 0"),
        (["solve", "--ranks", "2", "--hostfile", "missing"], "does not exist"),
        (["batch", "missing.txt"], "cannot read missing.txt"),
        (["frobnicate"], "invalid choice"),
    ],
)
def test_bad_input_gets_one_line(words, cause):
    result = run(*words)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert cause in line


def test_batch_answers_the_lines_around_bad_ones():
    result = run("batch", "-", stdin="112233 5\n8\n\n# note\n1111111\nddec x\n1122334")
    assert (result.returncode, result.stdout) == (2, "112233 18\n1122334 -18\n")
    assert [line.split(":")[1] for line in messages(result.stderr)] == [
        f" stdin, line {number}" for number in (2, 5, 6)
    ]


@pytest.mark.parametrize(
    ("flags", "line", "status"),
    [
        ([], "112233 18", 0),
        ([], "112233 17", 1),
        ([], "112233", 2),
        (["--weak"], "112233 17", 0),
        (["--weak"], "112233 -17", 1),
        (["--analyze"], f"{COLUMNS} -4 0 -4 -4 0 -7 -12", 0),
        (["--analyze"], f"{COLUMNS} -4 0 -4 -4 0 -7 -11", 1),
        (["--analyze"], f"{COLUMNS} 0", 0),
    ],
)
def test_batch_check(flags, line, status):
    assert run("batch", "-", "--check", *flags, stdin=line).returncode == status


def test_batch_marks_full_columns_and_writes_json():
    line = "2252576253462244111563365343671351441"
    assert run("batch", "-", "--analyze", stdin=line).stdout == f"{line} {'-1000 ' * 5}-1 -2\n"
    answer = json.loads(run("batch", "-", "--json", stdin=line).stdout)
    assert (answer["position"], answer["score"], answer["outcome"]) == (line, -1, "loss")


def test_batch_output_never_costs_the_user_a_file(tmp_path):
    source, old = tmp_path / "in.txt", tmp_path / "old.txt"
    source.write_text("112233\n")
    old.write_text("precious")
    assert run("batch", source, "--output", source).returncode == 2
    assert run("batch", source, "--output", old, "--memory", "900T").returncode == 2
    assert (source.read_text(), old.read_text()) == ("112233\n", "precious")
    assert run("batch", source, "--output", old).returncode == 0
    assert old.read_text() == "112233 18\n"


@pytest.mark.parametrize("flags", [[], ["--ranks", "2"]])
def test_batch_answers_a_pipe_line_by_line(flags):
    with started(command("batch", "-", *flags)) as process:
        for line, score in ("112233", 18), (COLUMNS, 0):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == f"{line} {score}\n"
        process.stdin.close()
        assert process.wait(30) == 0

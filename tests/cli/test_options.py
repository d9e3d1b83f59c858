"""An option that would do nothing is refused, and is not in the help."""

import pytest

from mpisearch import InputError, Solver
from mpisearch.cli.commands import scale
from mpisearch.cli.main import make_parser


def parse(command):
    words = command.split()
    return make_parser(words[0]).parse_args(words)


def run_here(command):
    arguments = parse(command)
    arguments.run(arguments)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("solve --split-depth 3", "split depth does nothing for the algorithm speculative"),
        ("solve --algorithm alphabeta --split-depth 2", "only for parallel-minimax, split, jamb"),
        ("solve --algorithm split --no-sharing", "sharing of bounds does nothing"),
        ("scale --algorithm alphabeta,speculative --split-depth 2", "split depth does nothing"),
        ("scale --algorithm alphabeta --transport mailboxes", "--transport does nothing"),
        ("solve --schedule static", "only for parallel-minimax, split and batches"),
        ("play --schedule static", "only for parallel-minimax, split and batches"),
        ("solve --algorithm jamboree --schedule static", "only for parallel-minimax, split and"),
        ("solve --algorithm split --schedule static --transport shared-queue", "neither"),
        ("solve --algorithm split --job-nodes 9", "budget for jobs does nothing"),
        ("scale --schedule dynamic,static", "only for parallel-minimax, split and batches"),
        ("scale --algorithm jamboree --job-nodes 9,99", "budget for jobs does nothing"),
        ("scale --lines-per-rank 2 --schedule static --job-nodes 9", "nothing for a static"),
        ("scale --latency 0", "needs --simulate"),
        ("scale --simulate --latency 50", "such as 50us"),
        ("scale --depth 2 --weak", "does nothing with --depth"),
        ("best --depth 2 --book builtin", "does nothing with --depth"),
        ("explain --tree [1] --board 5x4", "do nothing for a tree"),
        ("bench --ranks 2", "needs --master"),
        ("verify p --seed 1", "needs --sample"),
        *(
            (f"{command} --split-depth=2", "unrecognized arguments: --split-depth")
            for command in ("estimate", "review 4", "verify p", "book verify", "serve")
        ),
    ],
)
def test_a_command_refuses(command, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        run_here(command)


def test_a_solver_refuses():
    with pytest.raises(InputError, match="split depth does nothing"):
        Solver(split_depth=2)
    for nodes in 0, 2.5, True, 1 << 70:
        with pytest.raises(InputError, match="whole number"):
            Solver(job_nodes=nodes)
    with Solver(schedule="static") as solver, pytest.raises(InputError, match="and batches"):
        solver.solve("112233")


def test_scale_gives_an_option_to_the_algorithms_that_use_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = parse("scale --algorithm alphabeta,split,speculative --split-depth 2 --no-sharing")
    found = [
        (t.settings.split_depth, t.settings.share_bounds) for t in scale._checked_trials(arguments)
    ]
    assert found == [(None, True), (2, True), (None, False)]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1.5", 1.5), ("0:07", 7), ("90:00", 5400), ("1:02:03", 3723), ("2-01:00:30", 176_430)],
)
def test_a_time_is_seconds_or_as_slurm_prints_it(text, seconds):
    assert parse(f"solve --time-limit {text}").time_limit == seconds


@pytest.mark.parametrize("text", ["0:00", "1:60", "1:60:00", "1:5", "2-12", "2-12:30", "UNLIMITED"])
def test_any_other_time_is_refused(text):
    with pytest.raises(InputError, match="or H:MM:SS"):
        parse(f"solve --time-limit {text}")

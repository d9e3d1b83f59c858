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


def test_scale_gives_an_option_to_the_algorithms_that_use_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = parse("scale --algorithm alphabeta,split,speculative --split-depth 2 --no-sharing")
    found = [
        (t.settings.split_depth, t.settings.share_bounds) for t in scale._checked_trials(arguments)
    ]
    assert found == [(None, True), (2, True), (None, False)]

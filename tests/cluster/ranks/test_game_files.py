"""`--game file.py:Class`."""

import pytest
from helpers import messages, run, run_json, run_script

from mpisearch import InputError
from mpisearch.rules.catalog import game_named

# Its state is a class of the file's own, and it imports the file beside it.
GAME = """\
from __future__ import annotations
from dataclasses import dataclass
from mpisearch import Game, GamePosition, Solver
from allowed_takes import TAKES

@dataclass(frozen=True)
class Pile:
    size: int

class Take(Game):
    def start(self): return Pile(14)
    def moves(self, state): return [take for take in TAKES if take <= state.size]
    def play(self, state, move): return Pile(state.size - move)
    def final_score(self, state): return None if state.size else -1

class Broken(Take):
    def play(self, state, move): return print("no newline", end="") or 1 / 0
"""


@pytest.fixture
def file(tmp_path):
    (folder := tmp_path / "my: games").mkdir()
    (folder / "allowed_takes.py").write_text("TAKES = 1, 2, 3")
    (folder / "take-1.0.py").write_text(GAME)
    return folder / "take-1.0.py"


@pytest.mark.parametrize(
    ("words", "ranks"), [([], None), (["--ranks", 2], None), (["--transport", "mailboxes"], 2)]
)
def test_every_rank_finds_the_file(file, tmp_path, words, ranks):
    words = "solve", "--game", f"{file.relative_to(tmp_path)}:Take", "--dedicated-master", *words
    result = run_json(*words, ranks=ranks, cwd=tmp_path)
    assert (result["score"], result["best_move"]) == (1, 2)
    assert result["workers"][-1]["jobs"]


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        (None, ":Take", "there is no file .*take-1.0.py"),
        (GAME, "", "name a class after a colon; choose .*py:Take, .*py:Broken$"),
        (GAME, ":Tak", "it has no class Tak; choose"),
        (GAME, ":Pile", "not a subclass"),
        ("\ndef f(:", ":Take", r"SyntaxError: .*take-1.0.py, line 2\)"),
        ("import nowhere", ":Take", "No module named 'nowhere' .* line 1"),
        ("raise SystemExit", ":Take", "SystemExit"),
    ],
    ids=["no file", "no name", "no class", "no game", "syntax", "import", "exit"],
)
def test_bad_files(file, source, name, cause):
    file.write_text(source) if source else file.unlink()
    with pytest.raises(InputError, match=cause):
        game_named(f"{file}{name}")


def test_a_search_on_import_is_refused_and_does_not_hang(file):
    file.write_text(GAME + "with Solver() as s: s.solve(GamePosition.from_moves(Take()))")
    result = run("solve", "--game", f"{file}:Take", ranks=2)
    (message,) = messages(result.stderr)
    assert (result.returncode, "if __name__" in message) == (2, True)


def test_scale_names_the_line_of_a_failure(file, tmp_path):
    result = run("scale", "--game", f"{file}:Broken", cwd=tmp_path)
    (message,) = result.stderr.splitlines()
    assert (result.returncode, "take-1.0.py, line 17, in play" in message) == (1, True)


ONLY_ON_RANK_ZERO = """
import sys, types
from mpisearch import GamePosition, Solver
from mpisearch.rules.tictactoe import TicTacToe

with Solver(memory="16M", dedicated_master=True, {options}) as solver:
    module = sys.modules["only_here"] = types.ModuleType("only_here")
    module.Mine = type("Mine", (TicTacToe,), {{"__module__": "only_here"}})
    for _ in range(2):
        try:
            solver.solve(GamePosition.from_moves(module.Mine()))
        except Exception as error:
            print(error)
        print(solver.solve("112233").score)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("options", "ranks"), [("", 2), ("levels=2", 3), ("ranks=2", None)])
def test_a_game_that_a_worker_cannot_import_fails_only_its_own_run(tmp_path, options, ranks):
    result = run_script(tmp_path, ONLY_ON_RANK_ZERO.format(options=options), ranks)
    assert result.returncode == 0, result.stderr
    lines = result.stdout.splitlines()
    assert lines[1::2] == ["18", "18"]
    assert all("able to import the game: No module named 'only_here'" in e for e in lines[::2])


CHANGED_ON_RANK_ZERO = """
import take
from mpisearch import GamePosition, InputError, Solver

with Solver(dedicated_master=True, {options}) as solver:
    for take.TAKES in (1, 2, 3), (1, 2, 3, 4, 5, 6), (3, 2, 1):
        try:
            print(solver.solve(GamePosition.from_moves(take.Take())).best_move)
        except InputError as error:
            print(error)
"""


@pytest.mark.parametrize(("options", "ranks"), [("", 2), ("levels=2", 3), ("ranks=2", None)])
def test_rules_that_change_on_rank_zero_alone_are_refused(tmp_path, options, ranks):
    (tmp_path / "take.py").write_text(
        GAME.replace("from allowed_takes import", "TAKES = 1, 2, 3 #")
    )
    result = run_script(tmp_path, CHANGED_ON_RANK_ZERO.format(options=options), ranks)
    first, changed, reordered = result.stdout.splitlines()
    assert (first, reordered) == ("2", "2")
    assert "the rules of Take differ between the ranks" in changed

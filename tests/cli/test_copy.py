"""`copy`."""

import configparser
import json
import resource

import pytest
from helpers import ROOT, run

from mpisearch.cli.commands.copy import PATTERNS
from mpisearch.cli.main import make_parser
from mpisearch.errors import InputError


@pytest.fixture
def copy(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def copy(*words):
        arguments = make_parser("copy").parse_args(["copy", *words])
        assert arguments.run(arguments) == 0
        return capsys.readouterr().out

    return copy


def test_it_writes_every_file_that_it_lists(copy, tmp_path):
    names = copy().split()
    assert {"check_proof.py", "check_leaves.py", "solve.slurm", "nim.py"} <= set(names)
    assert (json.loads(copy("--json")), list(tmp_path.iterdir())) == ({"files": names}, [])
    assert json.loads(copy(*names, "--json")) == {"files": names}
    for original in (path for pattern in PATTERNS for path in ROOT.glob(pattern)):
        assert (tmp_path / original.name).read_bytes() == original.read_bytes()


def test_it_takes_the_paths_of_the_manual(copy):
    assert copy("examples/nim.py", "nim.py") == "Wrote nim.py.\n"


@pytest.mark.parametrize("name", ["nim.py", "solve.slurm", "nim", "../../version.py"])
def test_it_writes_nothing_if_a_name_is_taken_or_unknown(copy, tmp_path, name):
    (tmp_path / "nim.py").write_text("mine")
    (tmp_path / "solve.slurm").symlink_to("missing")
    with pytest.raises(InputError, match=name):
        copy("check_proof.py", name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["nim.py", "solve.slurm"]
    assert (tmp_path / "nim.py").read_text() == "mine"


def test_a_failed_write_leaves_no_file(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    result = run(
        "copy", "nim.py", cwd=tmp_path, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert (result.returncode > 0, "cannot write nim.py" in result.stderr) == (True, True)
    assert list(tmp_path.iterdir()) == []


def test_the_wheel_is_to_hold_the_same_files():
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
    packed = setup["options.package_data"]["mpisearch"].split()
    assert {f"shipped/{pattern}" for pattern in PATTERNS} <= set(packed)

import pytest
from helpers import run_json


@pytest.mark.parametrize("layout", [("--ranks", 2), ("--ranks", 5, "--group-size", 2)], ids=str)
def test_an_estimate_is_the_same_on_any_ranks(solver, layout):
    assert run_json("estimate", *layout)["nodes"] == solver.estimate("").nodes

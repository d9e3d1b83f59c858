import pytest
from helpers import run_json


@pytest.mark.slow
@pytest.mark.parametrize("layout", [("--ranks", 2), ("--ranks", 5, "--group-size", 2)], ids=str)
def test_an_estimate_is_the_same_on_any_ranks(solver, layout):
    printed, alone = run_json("estimate", "4453", *layout), solver.estimate("4453")
    assert (printed["nodes"], printed["sample_nodes"]) == (alone.nodes, alone.sample_nodes)

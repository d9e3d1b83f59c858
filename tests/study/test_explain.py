import json
from xml.etree import ElementTree

import pytest
from helpers import run, run_json
from hypothesis import given
from hypothesis import strategies as st

from mpisearch import InputError
from mpisearch.study.drawing import dot_text, draw
from mpisearch.study.explain import Walk, tree_from_json

TREE = "[[[1,2],[3,4],[5,6]],[[1,7],[3,8]],[[8],[0,1],[9]]]"
trees = st.recursive(st.integers(-5, 5), lambda inner: st.lists(inner, min_size=1, max_size=4))


def minimax(tree, pick=max):
    if not isinstance(tree, list):
        return tree
    return pick(minimax(child, min if pick is max else max) for child in tree)


@given(tree=st.lists(trees, min_size=1), other=st.sampled_from([-99, 99]))
def test_pruned_branches_cannot_change_the_value(tree, other):
    walk = Walk(tree_from_json(json.dumps(tree)))
    assert walk.value == minimax(tree)
    for node in walk.pruned:
        parent = tree
        for index in node.path[:-1]:
            parent = parent[index]
        parent[node.path[-1]] = other
    assert walk.value == minimax(tree)


def test_the_classic_example(tmp_path):
    (tmp_path / "tree.json").write_text(TREE, encoding="utf-16")
    result = run_json("explain", "--tree", tmp_path / "tree.json")
    assert (result["value"], result["pruned"]) == (7, [[0, 1, 1], [0, 2, 1], [2, 2]])
    steps = run("explain", TREE, "--output", tmp_path / "tree.dot").stdout.splitlines()
    assert not {"4", "6", "9"} & {step.split()[-1] for step in steps if "leaf" in step}
    assert sum("cut, since" in step for step in steps) == 3
    assert (tmp_path / "tree.dot").read_text().count("dashed") == 4


def test_a_game_position_has_the_value_of_best():
    assert run_json("explain", "4453", "--depth", 4)["value"] == -7
    assert run_json("explain", "1425", "--game", "tictactoe", "--depth", 1)["value"] == 1_000_000


def test_a_moves_name_stays_text(tmp_path):
    walk = Walk(tree_from_json("[1,2]"))
    walk.root.children[0].name = '"]; <b>$x^{$\\'
    assert r'label="\"]; <b>$x^{$\\"' in dot_text(walk)
    draw(walk, tmp_path / "tree.svg")
    assert not ElementTree.parse(tmp_path / "tree.svg").findall(".//{*}b")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[1,2]", "not JSON"),
        ("[1,[]]", r"at \[1\]"),
        ('[1,[2,"3"]]', r"at \[1, 1\]"),
        ("[true]", "not true"),
        ("[NaN]", "not NaN"),
        ("[1e999]", "not Infinity"),
        ("[" * 201 + "1" + "]" * 201, "too large"),
        ("[" * 50_000, "too large"),
        (str([1] * 100_000), "too large"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_trees(text, cause):
    with pytest.raises(InputError, match=cause):
        tree_from_json(text)


def test_the_largest_trees_are_taken():
    assert Walk(tree_from_json("[" * 200 + "1" + "]" * 200)).value == 1
    assert Walk(tree_from_json(str([1] * 99_999))).value == 1

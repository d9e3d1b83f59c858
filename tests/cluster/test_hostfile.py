"""Hostfiles as launchers, schedulers and people write them."""

import pytest
from helpers import ROOT

from mpisearch import InputError, Solver
from mpisearch.cluster.start.allocation import check_room, count_slots, hostfile_text, read_hostfile


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "hosts").write_bytes(text.encode(encoding))
        return read_hostfile(tmp_path / "hosts")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a:2\nb.org:3\n",
        "a slots=2\nb.org slots=3",
        "a max_slots=2\nb.org max-slots=3",
        "a max_slots=8 slots=2\nb.org:1\nb.org max_slots=2",
        "a 2 all.q@a UNDEFINED\nb.org 1 all.q@b.org <NULL>\nb.org 2 long.q@b.org 0,0:0,1\n",  # SGE
        "a\na\nb.org\nb.org\nb.org\n",  # PBS and LSF
        "a\nb.org\na\nb.org\nb.org\n",
        "\ufeff# ours\r\n\r\n  a : 2 # fast\r\nb.org\tSlots = 3\xa0\r\n",
    ],
)
def test_every_kind_gives_the_same_hosts(read, text):
    assert count_slots(hosts := read(text)) == 5
    assert hostfile_text(hosts, open_mpi=False) == "a:2\nb.org:3\n"


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a\nb\na\n", "a slots=2\nb slots=1\n"),  # or Open MPI would count the cores of b
        ("a max_slots=4", "a slots=4 max_slots=4\n"),
        ("a slots=1 max-slots=2\na max_slots=3", "a slots=4 max_slots=5\n"),
    ],
)
def test_open_mpi_gets_every_count_and_limit(read, text, written):
    assert hostfile_text(read(text), open_mpi=True) == written


def test_more_ranks_than_max_slots_are_refused_before_any_starts(read, tmp_path):
    check_room(read("a max_slots=1\nb:1"), 9)
    check_room(read("localhost slots=1 max_slots=2"), 2)
    with pytest.raises(InputError, match="allow 2 ranks"):
        Solver(ranks=3, hostfile=tmp_path / "hosts").open()


def test_the_order_and_the_launchers_options_are_kept(read):
    hosts = read("me@a max_slots=8 slots=2\nb\nc 4 all.q@c UNDEFINED\nb:1 ifhn=b-ib\nfd00::1\n")
    expected = "me@a:2\nb:2 ifhn=b-ib\nc:4\nfd00::1:1\n"
    assert hostfile_text(hosts, open_mpi=False) == expected


@pytest.mark.parametrize(
    "line", ["a b", "a,b", "a:x", "a max_slots=x", "a slots=x", "a:2 slots=2", "-a", "n[1-2]"]
)
def test_a_bad_line_is_named(read, line):
    with pytest.raises(InputError, match="line 2 of the hostfile"):
        read(f"z:1\n{line}\n")


def test_a_file_without_hosts_is_refused(read):
    with pytest.raises(InputError, match="names no host"):
        read("# none\n")
    with pytest.raises(InputError, match="UTF-8"):
        read("a:2\n", "utf-16")


def test_a_folder_is_not_called_missing(tmp_path):
    with pytest.raises(InputError, match="not a regular file"):
        read_hostfile(tmp_path)


def test_the_examples_are_read():
    assert {count_slots(read_hostfile(path)) for path in ROOT.glob("hostfiles/*")} == {4, 32}

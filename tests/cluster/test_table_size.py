"""The size of a table on a host that is short of memory."""

from mpisearch import Board
from mpisearch.cluster.memory import table_size
from mpisearch.cluster.protocol import MemoryLimit
from mpisearch.kernel.engines import ExactEngine


def test_only_a_default_that_shrinks_is_remarked_on(caplog):
    small, large = MemoryLimit(50 << 20, "/dev/shm on a"), MemoryLimit(1 << 30, "")
    assert table_size(ExactEngine(Board()), large) == 128 << 20
    assert table_size(ExactEngine(Board(), 20 << 20), small) == 16 << 20
    assert not caplog.messages
    assert table_size(ExactEngine(Board()), small) == 32 << 20
    assert caplog.messages == ["the table is 32M and not the usual 128M, to fit in /dev/shm on a"]

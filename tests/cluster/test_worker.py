"""A worker's inbox, and the form in which its messages travel."""

import pytest

from mpisearch import TicTacToe
from mpisearch.cluster.groups.protocol import Entries
from mpisearch.cluster.memory import HostMemory
from mpisearch.cluster.protocol import (
    Cancel,
    Close,
    Heartbeat,
    Load,
    Loaded,
    Order,
    Reply,
    SplitRequest,
)
from mpisearch.cluster.transports.codec import Codec
from mpisearch.cluster.worker import Inbox, Searchers, work
from mpisearch.contracts import Bound, Probe, Proven, Search, Trail, Unfinished
from mpisearch.kernel import plain
from mpisearch.kernel.engines import PlainEngine
from mpisearch.rules.horizon import NEVER, DepthState


class ScriptedLink:
    def __init__(self, *messages):
        self.messages, self.sent = list(messages), []

    def send(self, report):
        self.sent.append(report)
        if isinstance(report, Loaded):
            self.messages += self.once_loaded

    def receive(self, *, wait):
        return self.messages.pop(0) if self.messages else Close() if wait else None

    def now(self):
        return 0.0


def order(job_id):
    return Order(job_id, 0, Probe((1, 2), 0, 100), [Proven((4, 8), -1, 3, 50)], [b"news"])


def polls_until_stopped(inbox):
    inbox.next()
    polls = next((count for count in range(1, 100) if inbox.interrupted()), None)
    return polls


@pytest.mark.parametrize(
    ("notices", "polls"),
    [
        ([], [None, None]),
        ([Cancel(1)], [1, None]),
        ([SplitRequest(1)], [3, None]),
        ([SplitRequest(2)], [None, 3]),
        ([SplitRequest(1), Cancel(1)], [1, None]),
        ([Cancel(1), SplitRequest(1)], [1, None]),
        ([SplitRequest(0), Cancel(0)], [None, None]),
    ],
)
def test_a_cancelled_job_stops_at_once_and_one_to_be_split_soon(notices, polls):
    inbox = Inbox(ScriptedLink(order(1), order(2), *notices), Searchers(1, HostMemory()))
    assert [polls_until_stopped(inbox) for _ in range(2)] == polls


def test_a_job_to_be_split_gets_somewhere_however_slow_its_game(monkeypatch):
    monkeypatch.setattr(plain, "POLL_SECONDS", -1)
    game = TicTacToe()
    probe = Probe(DepthState(game.start(), 9, NEVER), 0, 10**9)
    link = ScriptedLink(Load(0, PlainEngine(game, 1 << 20), 1024, 0, 0))
    link.once_loaded = [Order(1, 0, probe), SplitRequest(1)]
    work(link, Searchers(1, HostMemory()))
    [(_, children)] = link.sent[-1].result.splits
    assert len(children) == 9


@pytest.mark.parametrize(
    "message",
    [
        order(1),
        Order(2, 0, Search((1, 2), -1, 1, 1, True), []),
        Reply(
            1, 3, Trail([(0, [(5, (1, 4), 0, None)])]), 9, 1.5, 0.25, b"x", [Proven((1, 2), 0, 0)]
        ),
        Reply(1, 3, Bound(0)),
        Reply(1, 3, Unfinished()),
        Cancel(1),
        SplitRequest(1),
        Close(1),
        Heartbeat([1]),
        (0, (1,)),
    ],
)
def test_messages_arrive_with_their_types(message):
    arrived = Codec().decode(Codec().encode(message))
    assert arrived == message
    if isinstance(arrived, Order):  # its entries are a view of the message
        arrived = arrived._replace(entries=message.entries)
    assert repr(arrived) == repr(message)


def test_entries_arrive_whole():
    sent = Entries(3, b"\x00one"), order(1)._replace(entries=[b"one", b"two"])
    assert [Codec().decode(Codec().encode(each)) for each in sent] == [
        sent[0],
        sent[1]._replace(entries=[b"onetwo"]),
    ]

"""Only a job and its own parent accept each other."""

import contextlib
import json
import pickle
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from mpisearch.cluster.start import rendezvous
from mpisearch.cluster.start.launch import other_hosts
from mpisearch.cluster.start.rendezvous import (
    LOOPBACK,
    TOKEN_BYTES,
    Invitation,
    Listener,
    ParentGone,
)


@pytest.fixture
def listener(monkeypatch):
    monkeypatch.setattr(rendezvous, "ABSTRACT_SOCKETS", False)  # so it is TCP, on loopback
    with contextlib.closing(Listener([])) as opened:
        yield opened


def meet(listener, invitation):
    """What each side made of the other."""
    with ThreadPoolExecutor(1) as thread:
        rank_zero, accepted = thread.submit(Invitation(invitation).connect), None
        while not rank_zero.done():
            accepted = accepted or listener.accept(0.01)
    return accepted, rank_zero.exception() or rank_zero.result()


def test_a_wrong_secret_is_refused(listener):
    routes, _ = json.loads(listener.invitation)
    accepted, outcome = meet(listener, json.dumps([routes, "00" * TOKEN_BYTES]))
    assert (accepted, type(outcome)) == (None, ParentGone)


def test_other_callers_are_never_accepted_and_hold_nothing_up(listener):
    (route,), _ = json.loads(listener.invitation)
    with contextlib.ExitStack() as stack:
        for content in b"", b"GET /", pickle.dumps(list(range(100))):
            stack.enter_context(socket.create_connection(tuple(route))).sendall(content)
            assert [listener.accept(0.01) for _ in range(3)] == [None] * 3
        accepted, connected = map(stack.enter_context, meet(listener, listener.invitation))
        assert accepted.getpeername() == connected.getsockname()


def test_rank_zero_refuses_another_listener_and_tells_it_no_secret(listener):
    _, secret = json.loads(listener.invitation)
    with socket.create_server((LOOPBACK, 0)) as other, ThreadPoolExecutor(1) as thread:
        rank_zero = thread.submit(Invitation(json.dumps([[other.getsockname()], secret])).connect)
        with other.accept()[0] as connection:
            connection.sendall(bytes(TOKEN_BYTES))
            heard = connection.recv(2 * TOKEN_BYTES, socket.MSG_WAITALL)
            connection.sendall(heard[TOKEN_BYTES:])  # an echo of its own proof
            assert isinstance(rank_zero.exception(), ParentGone)
    assert bytes.fromhex(secret) not in heard


@pytest.mark.parametrize(
    ("text", "others"),
    [
        ("localhost:4\n127.0.0.1 slots=2\n", []),
        (f"\ufeff{socket.gethostname()}:2\r\n\r\n# node9\r\n", []),
        ("node1:2 # fast\n  me@node2\tslots=2", ["node1", "node2"]),
    ],
)
def test_the_network_is_used_only_if_another_host_is_named(tmp_path, text, others):
    (hostfile := tmp_path / "hosts").write_bytes(text.encode())
    assert other_hosts(hostfile, {}) == others


def test_a_slurm_allocation_names_hosts_too():
    assert other_hosts(None, {"SLURM_JOB_NODELIST": "node[1-2]"}) == ["node[1-2]"]
    assert other_hosts(None, {}) == []

"""Messages between our own ranks, as bytes.

Pickle imports a class each time that it meets one, which costs more than the rest of a small
message. So the frequent kinds go as plain tuples, with a number for the kind.
"""

from __future__ import annotations

import pickle
from typing import Any

from mpisearch.cluster.protocol import Cancel, Order, Reply, SplitRequest
from mpisearch.contracts import Probe, Proven

_FLAT_KINDS = Reply, Cancel, SplitRequest
_PROBE_ORDER, _OTHER = -1, -2


def encode(message: Any) -> bytes:
    kind = type(message)
    flat: tuple[int, object]
    if kind is Order and type(message.task) is Probe:
        job_id, probe, proven, entries = message
        flat = _PROBE_ORDER, (job_id, tuple(probe), list(map(tuple, proven)), entries)
    elif kind in _FLAT_KINDS:
        flat = _FLAT_KINDS.index(kind), tuple(message)
    else:
        flat = _OTHER, message
    return pickle.dumps(flat, pickle.HIGHEST_PROTOCOL)


def decode(data: bytes | bytearray) -> Any:
    number, fields = pickle.loads(data)
    if number == _PROBE_ORDER:
        job_id, probe, proven, entries = fields
        return Order(job_id, Probe(*probe), list(map(Proven._make, proven)), entries)
    return fields if number == _OTHER else _FLAT_KINDS[number](*fields)

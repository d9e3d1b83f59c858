"""Messages between our own ranks, as bytes.

Pickle imports a class each time that it meets one, which costs more than the rest of a small
message. So the frequent kinds go as plain tuples, with a number for the kind.
"""

from __future__ import annotations

import pickle
from typing import Any

from mpisearch.cluster.protocol import (
    Cancel,
    CodecError,
    Demand,
    Entries,
    Order,
    Reply,
    Reweigh,
    SplitRequest,
)
from mpisearch.contracts import Probe, Proven, Subtree

_FLAT_KINDS = Reply, Cancel, SplitRequest, Demand, Reweigh, Entries
_FLAT_TASKS = Probe, Subtree
_ORDER, _OTHER = -1, -2


class Codec:
    def __init__(self, *, by_value: bool = False) -> None:
        """With `by_value`, classes of a notebook or a script travel along with their objects."""
        self._dumps: Any = pickle.dumps
        if by_value:
            import cloudpickle

            self._dumps = cloudpickle.dumps

    def encode(self, message: Any) -> bytes:
        kind = type(message)
        flat: tuple[int, object]
        if kind is Order and type(message.task) in _FLAT_TASKS:
            job_id, engine_id, task, proven, *rest = message
            task = _FLAT_TASKS.index(type(task)), *task
            flat = _ORDER, (job_id, engine_id, task, [*map(tuple, proven)], *rest)
        elif kind in _FLAT_KINDS:
            flat = _FLAT_KINDS.index(kind), tuple(message)
        else:
            flat = _OTHER, message
        try:
            data: bytes = self._dumps(flat, pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            raise CodecError(f"a game or its state cannot be pickled: {error}") from error
        return data

    def decode(self, data: bytes | bytearray) -> Any:
        try:
            number, fields = pickle.loads(data)
        except Exception as error:
            raise CodecError(f"every rank must be able to import the game: {error}") from error
        if number == _ORDER:
            job_id, engine_id, task, proven, *rest = fields
            task = _FLAT_TASKS[task[0]](*task[1:])
            return Order(job_id, engine_id, task, [*map(Proven._make, proven)], *rest)
        return fields if number == _OTHER else _FLAT_KINDS[number](*fields)

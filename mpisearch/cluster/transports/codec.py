"""Encoding the messages between our own ranks as bytes.

Pickle imports a class each time that it meets one, which costs more than the rest of a small
message. So the frequent kinds go as plain tuples, with a number for the kind. A message that may
hold a user's game has its ids outside the pickle, so that an error can be addressed to its run.
Table entries follow the pickle, since copying them in and out would take much of a master's time.
"""

import pickle
import struct
from typing import Any

from mpisearch.cluster.groups.protocol import Entries, GroupOrder, Outlook, Reweigh, Subtree
from mpisearch.cluster.protocol import Cancel, Load, Order, Reply, SplitRequest, Unreadable
from mpisearch.contracts import BestMove, Bound, Failed, Probe, Proven, Trail
from mpisearch.errors import ClusterError, portable

_JOBS = Order, GroupOrder, Reply  # each holds two ids, and then a task or a result
_KINDS: tuple[Any, ...] = (
    *(*_JOBS, Load, Cancel, SplitRequest, Outlook, Reweigh, Entries),
    *(Probe, Subtree, Bound, Trail, BestMove),
)
_NUMBERS = {kind: number for number, kind in enumerate(_KINDS)}
_OTHER = -1
_HEADER = struct.Struct("<bqqq")  # the kind, two ids, and where the entries start


def _flatten(value: Any) -> tuple[int, Any]:
    number = _NUMBERS.get(type(value), _OTHER)
    return number, value if number == _OTHER else tuple(value)


def _rebuild(number: int, fields: Any) -> Any:
    return fields if number == _OTHER else _KINDS[number](*fields)


class Codec:
    def __init__(self, *, by_value: bool = False) -> None:
        """With `by_value`, classes of a notebook or a script travel along with their objects."""
        self._dumps: Any = pickle.dumps
        if by_value:
            import cloudpickle

            self._dumps = cloudpickle.dumps

    def encode(self, message: Any) -> bytes:
        """Encode a message. If it cannot be pickled, raise, or for a reply encode a failed one."""
        kind, (number, fields) = type(message), _flatten(message)
        ids = message[:2] if kind in _JOBS else (message.engine_id if kind is Load else 0, 0)
        entries = message.entries if kind is Order else ()
        if kind is Reply:
            fields = _flatten(fields[2]), *fields[3:]
        elif kind in _JOBS:
            fields = _flatten(fields[2]), [*map(tuple, message.proven)]
        elif kind is Entries:
            fields, entries = message.engine_id, [message.entries]
        try:
            pickled: bytes = self._dumps(fields, pickle.HIGHEST_PROTOCOL)
        except Exception as cause:
            error = ClusterError(f"a game or its state cannot be pickled: {cause}")
            if kind is not Reply:
                raise error from cause
            return self.encode(Reply(ids[0], ids[1], Failed(portable(error, message.rank))))
        return b"".join(
            [_HEADER.pack(number, *ids, _HEADER.size + len(pickled)), pickled, *entries]
        )

    def decode(self, data: bytes | bytearray) -> Any:
        number, first, second, end = _HEADER.unpack_from(data)
        kind = None if number == _OTHER else _KINDS[number]
        try:
            fields = pickle.loads(data[_HEADER.size : end])
        except (Exception, SystemExit) as cause:  # it may have imported a user's file
            error = ClusterError(f"every rank must be able to import the game: {cause}")
            error.__cause__ = cause
            if kind is Reply:
                return Reply(first, second, Failed(error))
            if kind in (*_JOBS, Load):
                return Unreadable(kind is Load, first, error)
            raise error from cause
        if kind is Reply:
            fields = first, second, _rebuild(*fields[0]), *fields[1:]
        elif kind in _JOBS:
            proven = [*map(Proven._make, fields[1])]
            fields = first, second, _rebuild(*fields[0]), proven
            if end < len(data):
                fields += ([memoryview(data)[end:]],)
        elif kind is Entries:
            fields = fields, memoryview(data)[end:]
        return _rebuild(number, fields)

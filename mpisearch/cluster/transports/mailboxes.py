"""A work slot and a result slot for each worker, in shared memory, with no lock.

A slot has one writer and one reader, and its flag says whose turn it is. Each side puts a fence
between the flag and the contents: after it sees the flag change, and before it changes the flag.
A message that is longer than a slot passes in pieces.
"""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Callable
from typing import Any

from mpisearch.cluster.transports.channel import Channel

SLOT_BYTES = 32 << 10
EMPTY, FULL = 0, 1
_HEADER = struct.Struct("<I?")  # the piece's length, and whether it is the last
_HEADER_AT, _PIECE_AT = 8, 64
PIECE_BYTES = SLOT_BYTES - _PIECE_AT


class Slot:
    def __init__(self, memory: memoryview, fence: Callable[[], None]) -> None:
        self._memory, self._fence = memory, fence

    def put(self, piece: bytes, last: bool) -> bool:
        if self._memory[0] != EMPTY:
            return False
        self._fence()
        _HEADER.pack_into(self._memory, _HEADER_AT, len(piece), last)
        self._memory[_PIECE_AT : _PIECE_AT + len(piece)] = piece
        self._fence()
        self._memory[0] = FULL
        return True

    def take(self) -> tuple[bytes, bool] | None:
        if self._memory[0] != FULL:
            return None
        self._fence()
        length, last = _HEADER.unpack_from(self._memory, _HEADER_AT)
        piece = bytes(self._memory[_PIECE_AT : _PIECE_AT + length])
        self._fence()
        self._memory[0] = EMPTY
        return piece, last


def mailbox_bytes(ranks: int) -> int:
    return 2 * ranks * SLOT_BYTES


class MailboxChannel(Channel):
    def __init__(
        self, messages: Channel, rank: int, memory: memoryview, fence: Callable[[], None]
    ) -> None:
        super().__init__(messages.wakeup, messages.neighbours, messages.codec)
        starts = range(0, len(memory), SLOT_BYTES)
        slots = [Slot(memory[start : start + SLOT_BYTES], fence) for start in starts]
        work, results = dict(enumerate(slots[::2])), dict(enumerate(slots[1::2]))
        self._outgoing = {0: results[rank]} if rank else work
        self._incoming = deque([(0, work[rank])] if rank else list(results.items())[1:])
        self._backlog: dict[int, deque[tuple[bytes, bool]]] = {}
        self._partial: dict[int, bytes] = {}

    def _send(self, rank: int, data: bytes) -> None:
        self._backlog.setdefault(rank, deque()).extend(
            (data[start : start + PIECE_BYTES], start + PIECE_BYTES >= len(data))
            for start in range(0, len(data), PIECE_BYTES)
        )
        self.move_on()

    def move_on(self) -> bool:
        for rank, pieces in list(self._backlog.items()):
            if self._outgoing[rank].put(*pieces[0]):
                self.wake(rank)
                pieces.popleft()
                if not pieces:
                    del self._backlog[rank]
        return bool(self._backlog)

    def poll(self) -> Any:
        self.move_on()
        for _ in range(len(self._incoming)):
            self._incoming.rotate()  # so that every worker gets its turn
            rank, slot = self._incoming[0]
            if taken := slot.take():
                received = self._partial.pop(rank, b"") + taken[0]
                if taken[1]:
                    return self.codec.decode(received)
                self._partial[rank] = received
        return None

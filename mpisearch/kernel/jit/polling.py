"""How compiled code asks Python whether to stop."""

import ctypes
from typing import Any

from mpisearch.contracts import Stop
from mpisearch.kernel.jit import memory
from mpisearch.kernel.jit.compiler import compiled

POLL_NODES = 4096

# Each search's record starts with these. The last is the address of a `Poller`.
POLLED_FIELDS = "nodes", "node_limit", "next_poll", "interrupted"


@compiled
def must_stop(context: Any) -> bool:
    """Whether the search has used up its nodes, or Python wants it to stop."""
    if context.nodes >= context.node_limit or memory.call(context.interrupted):
        return True
    context.next_poll = min(context.nodes + POLL_NODES, context.node_limit)
    return False


class Poller:
    def __init__(self, interrupted: Stop) -> None:
        self._interrupted = interrupted
        self._failure: BaseException | None = None
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int64)(self._poll)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value

    def _poll(self) -> bool:
        try:
            return self._interrupted()
        except BaseException as error:  # it cannot cross compiled frames
            self._failure = error
            return True

    def raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

"""This process's hold on the other ranks, which serve one session at a time."""

from __future__ import annotations

import atexit
import gc
import sys

from mpisearch.cluster import world
from mpisearch.cluster.master import log
from mpisearch.cluster.session import Session, Setup, dismiss, serve
from mpisearch.errors import ClusterError

CLOSE_PATIENCE, LAST_PATIENCE = 4.0, 60.0  # seconds


class Crew:
    def __init__(self) -> None:
        self.current: Session | None = None
        self._owner: object = None
        self._gathered = self._spoiled = False
        self._unclosed: Session | None = None  # some of its workers are stalled or dead
        self.exit_status: int | None = None  # for the launcher, should we have to abort

    def gather(self) -> None:
        """Join the MPI job. Only rank 0 returns; the others work until it exits."""
        comm = world.join()
        if comm is not None:
            from mpisearch.cluster.transports.channel import channel_of

            channel_of(comm)  # every rank takes part in making it
            if comm.rank:
                serve(comm)
                raise SystemExit(0)
        if not self._gathered:
            self._gathered = True
            atexit.register(self.dismiss)

    def open(self, owner: object, setup: Setup) -> Session:
        """The owner's session is kept while its setup stays the same, and with it the table."""
        reusable = self._owner is owner and not self._spoiled
        if self.current is None or not reusable or self.current.setup != setup:
            self.close(self._owner)
            if missing := self._finish_closing(LAST_PATIENCE):
                raise ClusterError(f"rank {missing[0]} does not answer, so no new search can start")
            self._spoiled = False
            self.current, self._owner = Session(world.join(), setup), owner
            self.current.wait_until_ready()
        return self.current

    def spoil(self) -> None:
        """The session can only be closed. That waits, so that the caller may report first."""
        self._spoiled = True

    def close(self, owner: object) -> None:
        if self.current is not None and self._owner is owner:
            self._unclosed, self.current = self.current, None
            self._finish_closing(CLOSE_PATIENCE)

    def _finish_closing(self, patience: float) -> list[int]:
        missing = self._unclosed.close(patience) if self._unclosed else []
        if not missing:
            self._unclosed = None
        return missing

    def dismiss(self) -> None:
        self.close(self._owner)
        if self._gathered and (comm := world.join()) is not None:
            if missing := self._finish_closing(0):
                # MPI cannot finish in good order without every rank.
                log.warning("rank %d does not answer; ending the job by force", missing[0])
                crashed = hasattr(sys, "last_value")
                world.abort(comm, int(crashed) if self.exit_status is None else self.exit_status)
            dismiss(comm)
        self._gathered = False


crew = Crew()


def relax_garbage_collector() -> None:
    """For processes that are ours alone. Each full pass over Numba's objects takes 0.1 s."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)

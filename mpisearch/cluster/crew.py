"""This process's hold on the other ranks, which serve one session at a time."""

from __future__ import annotations

import atexit
import gc

from mpisearch.cluster import world
from mpisearch.cluster.session import Session, Setup, dismiss, serve


class Crew:
    def __init__(self) -> None:
        self.current: Session | None = None
        self._owner: object = None
        self._gathered = self._spoiled = False

    def gather(self) -> None:
        """Join the MPI job. Only rank 0 returns; the others work until it exits."""
        comm = world.join()
        if comm is not None:
            from mpisearch.cluster.messages import channel_of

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
            self._spoiled = False
            self.current, self._owner = Session(world.join(), setup), owner
            self.current.wait_until_ready()
        return self.current

    def spoil(self) -> None:
        """The session can only be closed. That waits, so that the caller may report first."""
        self._spoiled = True

    def close(self, owner: object) -> None:
        if self.current is not None and self._owner is owner:
            session, self.current = self.current, None
            session.close()

    def dismiss(self) -> None:
        self.close(self._owner)
        if self._gathered and (comm := world.join()) is not None:
            dismiss(comm)
        self._gathered = False


crew = Crew()


def relax_garbage_collector() -> None:
    """For processes that are ours alone. Each full pass over Numba's objects takes 0.1 s."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)

"""What all searches of one solver share, and its life: opened together, and closed in reverse."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from mpisearch.cluster.pool import RankPool
from mpisearch.cluster.start.sources import Connect
from mpisearch.cluster.start.world import connect as connect_to_world
from mpisearch.runs.algorithms import Algorithm, ClassicAlgorithm, SpeculativeAlgorithm
from mpisearch.runs.settings import Settings
from mpisearch.runs.stores import Stores
from mpisearch.runs.tracing import tracing


class Context(NamedTuple):
    pool: RankPool
    stores: Stores
    algorithm: Algorithm


@contextlib.contextmanager
def open_context(settings: Settings, connect: Connect = connect_to_world) -> Iterator[Context]:
    """Files come first, so that a bad one is refused before any rank starts."""
    settings.check_files()
    with (
        contextlib.closing(Stores(settings)) as stores,
        tracing(settings) as history,
        RankPool(connect(settings.layout), settings.layout) as pool,
    ):
        pool.history, pool.traces = history, history is not None
        kind = ClassicAlgorithm if settings.is_classic else SpeculativeAlgorithm
        yield Context(pool, stores, kind(settings, pool, stores))

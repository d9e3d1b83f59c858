"""What all searches of one solver share, and its life: opened together, and closed in reverse."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeAlias

from mpisearch.cluster.layout import Layout
from mpisearch.cluster.pool import RankPool
from mpisearch.cluster.start.world import job_pool
from mpisearch.runs.algorithms import Algorithm, ClassicAlgorithm, SpeculativeAlgorithm
from mpisearch.runs.settings import Settings
from mpisearch.runs.stores import Stores
from mpisearch.runs.tracing import tracing

OpenPool: TypeAlias = Callable[[Layout], AbstractContextManager[RankPool]]


class Context(NamedTuple):
    pool: RankPool
    stores: Stores
    algorithm: Algorithm


@contextlib.contextmanager
def open_context(settings: Settings, open_pool: OpenPool = job_pool) -> Iterator[Context]:
    """Files come first, so that a bad one is refused before any rank starts."""
    settings.check_files()
    with (
        contextlib.closing(Stores(settings)) as stores,
        tracing(settings) as history,
        open_pool(settings.layout) as pool,
    ):
        pool.history, pool.traces = history, history is not None
        kind = ClassicAlgorithm if settings.is_classic else SpeculativeAlgorithm
        yield Context(pool, stores, kind(settings, pool, stores))

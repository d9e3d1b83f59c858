"""How a pool uses its ranks."""

from __future__ import annotations

from typing import NamedTuple

from mpisearch.cluster.protocol import MESSAGES


class Layout(NamedTuple):
    dedicated_master: bool = False
    transport: str = MESSAGES
    share_bounds: bool = True  # between tables
    classes_by_value: bool = False  # for ranks that cannot import the user's `__main__`

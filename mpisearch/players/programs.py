"""What the server takes from `runs.players`."""

from mpisearch.runs.players import LEVEL_DEPTHS, MOVE_SECONDS, Engine

__all__ = ["LEVEL_DEPTHS", "MOVE_SECONDS", "Engine"]

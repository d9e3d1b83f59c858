"""What an unfinished proof has decided. A journal cannot hold it: it knows bounds, not leaves."""

from __future__ import annotations

from pathlib import Path
from typing import TypeAlias

from mpisearch.errors import InputError, naming_file
from mpisearch.games.board import Board
from mpisearch.games.connect import Stones
from mpisearch.store.files import replace_file
from mpisearch.store.proof import DRAFT_FORMAT, compact_json, header, read_document

LEAF = 0
# For a canonical state and a score that its mover reaches: the column that does it, or LEAF.
Choices: TypeAlias = dict[tuple[Stones, int], int]


def draft_path(proof: Path) -> Path:
    return Path(f"{proof}.draft")


def save_draft(path: Path, board: Board, choices: Choices) -> None:
    rows = [[*state, score, move] for (state, score), move in choices.items()]
    with naming_file("write", path):
        replace_file(path, compact_json(header(DRAFT_FORMAT, board) | {"choices": rows}).encode())


def load_draft(path: Path, board: Board) -> Choices:
    """Empty if there is none. Choices hold for any proof on their board."""
    with naming_file("read", path):
        if not path.exists():
            return {}
        own, document = read_document(path.read_bytes(), DRAFT_FORMAT, path)
    if own != board:
        raise InputError(f"the draft {path} is for {own}, not {board}")
    rows = document.get("choices")
    if not isinstance(rows, list) or not all(
        isinstance(row, list) and list(map(type, row)) == [int] * 4 for row in rows
    ):
        raise InputError(f"the draft {path} is damaged; delete it")
    return {((mover, opponent), score): move for mover, opponent, score, move in rows}

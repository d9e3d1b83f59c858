"""How a journal's solve stands. It only reads, so a run may be writing meanwhile."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from mpisearch.errors import InputError, naming_file
from mpisearch.locks import lock
from mpisearch.results import PresentTest
from mpisearch.rules.game import Move, State
from mpisearch.store.entries import Contents, LatestSolve, read_journal


class Standing(NamedTuple):
    """What is proven of one position, and of each of its moves, for the side to move."""

    state: State
    lower: int
    upper: int
    moves: dict[Move, tuple[int, int]]
    test: PresentTest | None
    proof_leaves: int | None


class Status(NamedTuple):
    contents: Contents
    running: bool | None  # None if the file system has no locks
    updated: datetime
    standing: Standing | None  # None if no position was asked for, as in a batch


def read_status(path: Path) -> Status:
    with naming_file("read the journal", path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a journal: it is not a regular file")
        with open(path, "rb") as file:
            contents = read_journal(file, path)
        running, updated = _is_in_use(path), datetime.fromtimestamp(path.stat().st_mtime, UTC)
    if contents.clashes:
        raise InputError(f"the journal {path} is damaged: {contents.clashes[0]}")
    return Status(contents, running, updated, _standing(contents))


def _is_in_use(path: Path) -> bool | None:
    while True:
        with open(path, "rb") as file:  # for a moment only: a run that starts now waits longer
            try:
                has_locks = lock(file, shared=True)
            except BlockingIOError:
                return True
            # A run unlocks the old file when it has put a compacted one in its place.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return False if has_locks else None


def _standing(contents: Contents) -> Standing | None:
    """That of the latest solve, or else of the root with the fewest moves made."""
    game, roots = contents.game, [s for s, known in contents.bounds.items() if known.root]
    if not roots:
        return None
    state, test, leaves, _ = contents.latest or LatestSolve(min(roots, key=game.plies), None)

    lower, upper = contents.known(state)
    moves: dict[Move, tuple[int, int]] = {}
    for move in game.listed(game.moves(state)) if game.final_score(state) is None else ():
        least, most = contents.known(game.play(state, move))
        if test and move in test.short_moves:  # one that was cheap to refute has no record
            least = max(least, 1 - test.target)
        moves[move] = -most, min(-least, upper)
    if moves:
        lower = max(lower, *(least for least, _ in moves.values()))
        upper = max(most for _, most in moves.values())
    if test:
        least, most = (lower, upper) if test.move is None else moves[test.move]
        test = test if least < test.target <= most else None  # the run has since answered it
    moves = {move: (game.reported(low), game.reported(up)) for move, (low, up) in moves.items()}
    return Standing(state, game.reported(lower), game.reported(upper), moves, test, leaves)

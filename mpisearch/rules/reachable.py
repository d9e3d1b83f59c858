"""The positions that moves can reach: all of them, or the way to one."""

from collections.abc import Iterator

from mpisearch.errors import InputError
from mpisearch.rules.connect import ConnectK, Stones

MAX_POSITIONS = 10_000_000

Layer = dict[Stones, tuple[int, ...]]  # each position, with some moves that reach it
MAX_DEAD_ENDS = 200_000  # a few seconds


def layers(
    game: ConnectK, plies: int, *, mirrors: bool = False, most: int = MAX_POSITIONS
) -> Iterator[Layer]:
    """The positions at each ply from 0. Without `mirrors`, one of each mirror pair."""
    layer: Layer = {(0, 0): ()}
    total = 1
    yield layer
    for _ in range(plies):
        layer, parents = {}, layer
        for parent, moves in parents.items():
            for move in sorted(game.moves(parent)) if game.final_score(parent) is None else ():
                child = game.play(parent, move)
                if child not in layer and (mirrors or game.mirror(child) not in layer):
                    layer[child] = (*moves, move)
            if total + len(layer) > most * (1 + mirrors):
                raise InputError(f"there are over {most:,} positions; use fewer plies")
        total += len(layer)
        yield layer


def moves_to(game: ConnectK, state: Stones) -> list[int] | None:
    """Moves that lead to the position, or None: stones can be stacked so that no game has them."""
    mover, opponent = state
    first = opponent if (mover | opponent).bit_count() % 2 else mover
    # Each column from the bottom up, with x for the first player.
    stacks = [
        "".join("x" if cell & first else "o" for cell in cells if cell & (mover | opponent))
        for cells in game.column_cells
    ]
    if not game.has_line(opponent):
        return _interleave(stacks)
    for column, stack in enumerate(stacks):
        top = game.column_cells[column][len(stack) - 1] if stack else 0
        if top & opponent and not game.has_line(opponent ^ top):
            moves = _interleave([*stacks[:column], stack[:-1], *stacks[column + 1 :]])
            if moves is not None:
                return [*moves, column + 1]
    return None


def _interleave(stacks: list[str]) -> list[int] | None:
    """Take all stones from the bottoms of the stacks, with the players in turn."""
    dead_ends: set[tuple[str, ...]] = set()

    def extend(left: list[str], player: str, other: str) -> list[int] | None:
        if not any(left):
            return []
        if (key := tuple(sorted(left))) in dead_ends or len(dead_ends) >= MAX_DEAD_ENDS:
            return None
        columns = [column for column, stack in enumerate(left) if stack.startswith(player)]
        # Two like stones in a row need a move in another column between them. So they go first,
        # while other columns still have moves to spare.
        for column in sorted(columns, key=lambda c: (-_repeats(left[c]), -len(left[c]))):
            rest = [*left[:column], left[column][1:], *left[column + 1 :]]
            if (moves := extend(rest, other, player)) is not None:
                return [column + 1, *moves]
        dead_ends.add(key)
        return None

    return extend(stacks, "x", "o")


def _repeats(stack: str) -> int:
    return sum(map(str.__eq__, stack, stack[1:]))

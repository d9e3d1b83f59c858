"""The two evaluations. Both sum the squares of the stones in each window of one colour.

`threats` also plays out forced blocks, and asks who would win if the board just filled up.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from mpisearch.kernel.jit.compiler import compiled, inlined
from mpisearch.kernel.limited.state import COUNT_BITS, Grid, play, player_to_move, threats_at, undo

LIKELY_WIN = 500_000  # beyond the horizon, so it is not reported as proven
THREAT, STACKED_THREATS, ZUGZWANG = 8, 150, 100


def describe_gains(grid: Grid, connect: int) -> None:
    """Fill in what a player gains by a stone in a window, for each count of its stones."""
    for player, gains in enumerate(grid["gains"]):
        for stones in range(connect):
            gains[stones << (1 - player) * COUNT_BITS] = stones**2  # it spoils their window
            gains[stones << player * COUNT_BITS] = (stones + 1) ** 2 - stones**2


@inlined
def _below_lowest(rows: int) -> int:
    """The rows below the lowest of these, or all rows if there are none."""
    return (rows & -rows) - 1


@inlined
def _standing_threats(grid: Grid, empty: int, early: int) -> int:
    """What the threats are worth to `early`, who would not make the last move of a full game.

    As the board fills, `early` gets the lower rows and `late` the upper ones. A threat on a lower
    row freezes an odd number of cells, which turns that round in the other columns.
    """
    value = early_only = late_only = shared = late_upper = 0
    for column in range(grid.width):
        unplayed = -1 << grid.heights[column]
        mine = grid.threats[empty, early, column] & unplayed
        theirs = grid.threats[empty, 1 - early, column] & unplayed
        if not mine | theirs:
            continue
        mine, theirs = mine & ~(theirs << 1), theirs & ~(mine << 1)  # the one below comes first
        value += THREAT * ((mine != 0) - (theirs != 0))
        value += STACKED_THREATS * (mine & mine >> 1 & _below_lowest(theirs) != 0)
        value -= STACKED_THREATS * (theirs & theirs >> 1 & _below_lowest(mine) != 0)

        lower = (mine | theirs) & ~grid.upper_rows & _below_lowest(theirs & grid.upper_rows)
        lowest = lower & -lower
        shared += lowest & mine & theirs != 0
        early_only += lowest & ~theirs != 0
        late_only += lowest & ~mine != 0
        late_upper += lowest & mine == 0 and theirs & grid.upper_rows != 0

    lead = early_only - late_only
    if lead > 0 or (lead == 0 and shared & 1):
        return value + ZUGZWANG
    if lead < -1 or shared or (late_upper and not early_only):
        return value - ZUGZWANG
    return value


@compiled
def _judge_threats(grid: Grid, empty: int, total: int) -> int:
    mover = player_to_move(grid, empty)
    if threats_at(grid, empty, mover, 0):
        return LIKELY_WIN + empty
    forced = threats_at(grid, empty, 1 - mover, 0)
    if forced & forced - 1:
        return 1 - LIKELY_WIN - empty
    if empty == 1:
        return 0
    if forced:
        column = trailing_zeros(forced)
        value = -_judge_threats(grid, empty - 1, -total - play(grid, empty, column))
        undo(grid, empty, column)
        return value
    if empty & 1:
        return total - _standing_threats(grid, empty, 1 - mover)
    return total + _standing_threats(grid, empty, mover)


@inlined
def evaluate(grid: Grid, empty: int, total: int) -> int:
    """The value for the mover of an unfinished game, whose sum over all windows is `total`."""
    return _judge_threats(grid, empty, total) if grid.knows_threats else total

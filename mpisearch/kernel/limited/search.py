"""The depth-limited search, and negamax as in the textbooks. Both give plain minimax's value.

`search` is fail-soft negamax on a null window, with a table. `negamax` has no table and a fixed
order of moves, and prunes only if asked.
"""

from mpisearch.kernel.jit.compiler import compiled, inlined
from mpisearch.kernel.jit.memory import prefetch
from mpisearch.kernel.jit.polling import must_stop
from mpisearch.kernel.limited.evaluation import evaluate
from mpisearch.kernel.limited.state import (
    ROW_BITS,
    ROW_MASK,
    Grid,
    gain_of,
    play,
    player_to_move,
    threats_at,
    undo,
)
from mpisearch.kernel.limited.table import NO_BOUND, NO_COLUMN, bucket_of, look_up, record
from mpisearch.rules.horizon import WIN

STOPPED = 1 << 50
TABLE_DEPTH = 3  # nearer the horizon, a miss to main memory costs more than the search
HINTED = 1 << 40


@inlined
def _safe_columns(grid: Grid, empty: int, mover: int) -> int:
    """As a mask: the moves that do not let the opponent win at once."""
    columns = forced = threats_at(grid, empty, 1 - mover, 0)
    if forced & forced - 1:
        return 0
    if not forced:
        for column in range(grid.width):
            columns |= (grid.heights[column] < grid.height) << column
    return columns & ~threats_at(grid, empty, 1 - mover, 1)


@compiled
def _order_moves(grid: Grid, empty: int, columns: int, hint: int) -> int:
    """Sort the columns into this level's frame, with their merit above them, and count them."""
    mover, count = player_to_move(grid, empty), 0
    for place in range(grid.width):
        column = grid.centre_first[place]
        if columns >> column & 1:
            merit = HINTED if column == hint else gain_of(grid, mover, column)
            place = count
            while place and grid.moves[empty, place - 1] >> ROW_BITS < merit:
                grid.moves[empty, place] = grid.moves[empty, place - 1]
                place -= 1
            grid.moves[empty, place] = merit << ROW_BITS | column
            count += 1
    return count


@compiled
def _last_ply(grid: Grid, empty: int, total: int, target: int) -> int:
    if empty == 1:
        return 0
    mover, best = player_to_move(grid, empty), -NO_BOUND
    for place in range(grid.width):
        column = grid.centre_first[place]
        if grid.heights[column] == grid.height:
            continue
        if grid.knows_threats:
            grid.nodes += 1
            best = max(best, -evaluate(grid, empty - 1, -total - play(grid, empty, column)))
            undo(grid, empty, column)
        else:
            best = max(best, total + gain_of(grid, mover, column))
        if best >= target:
            break
    return best


@compiled
def search(grid: Grid, empty: int, depth: int, total: int, target: int) -> int:
    """Is the mover's value `target` or more? The game is unfinished, and 1 <= depth <= empty.

    A result of at least `target` is a lower bound on the value, and a smaller one an upper bound.
    STOPPED says nothing, and no unfinished node is stored.
    """
    nodes_before, mover = grid.nodes, player_to_move(grid, empty)
    grid.nodes += 1
    bucket = bucket_of(grid) if depth >= TABLE_DEPTH else grid.table
    prefetch(bucket)

    # 1. What needs no search: a win at once, the last ply, a loss at once, a target out of reach.
    if threats_at(grid, empty, mover, 0):
        return WIN + empty - 1
    if depth == 1:
        return _last_ply(grid, empty, total, target)
    columns = _safe_columns(grid, empty, mover)
    if not columns:
        return -(WIN + empty - 2)
    if target > WIN + empty - 3:
        return WIN + empty - 3
    if target <= -(WIN + empty - 4):
        return -(WIN + empty - 4)
    if grid.nodes > grid.next_poll and must_stop(grid):
        grid.spent[empty] = 0
        return STOPPED

    # 2. The table may settle the test, or at least name a good move.
    lower, upper, hint = -NO_BOUND, NO_BOUND - 1, NO_COLUMN
    if depth >= TABLE_DEPTH:
        lower, upper, hint = look_up(grid, bucket, depth)
        if not lower < target <= upper:
            return lower if target <= lower else upper

    # 3. Search the safe moves, best first, until one reaches the target.
    best, count = -(WIN + empty - 2), _order_moves(grid, empty, columns, hint)
    for done in range(count):
        column = grid.moves[empty, done] & ROW_MASK
        bound = search(grid, empty - 1, depth - 1, -total - play(grid, empty, column), 1 - target)
        undo(grid, empty, column)
        if bound == STOPPED:
            grid.move_count[empty], grid.moves_done[empty] = count, done
            grid.best[empty], grid.spent[empty] = best, grid.nodes - nodes_before
            return STOPPED
        best = max(best, -bound)
        if best >= target:
            hint = column
            break
    if depth >= TABLE_DEPTH:
        lower, upper = (best, upper) if best >= target else (lower, best)
        record(grid, bucket, depth, lower, upper, hint)
    return best


@compiled
def negamax(grid: Grid, empty: int, depth: int, total: int, alpha: int, beta: int) -> int:
    """The fail-soft value of an unfinished game. The best column is left in `grid.moves`."""
    grid.nodes += 1
    if depth == 0:
        return evaluate(grid, empty, total)
    if grid.nodes > grid.next_poll and must_stop(grid):
        return STOPPED
    mover, best = player_to_move(grid, empty), -STOPPED
    for place in range(grid.width):
        column = grid.centre_first[place]
        if grid.heights[column] == grid.height:
            continue
        wins = grid.threats[empty, mover, column] >> grid.heights[column] & 1
        if wins or empty == 1:
            grid.nodes += 1
            value = min(WIN + empty - 1, grid.limit) if wins else 0
        else:
            after = -total - play(grid, empty, column)
            value = -negamax(grid, empty - 1, depth - 1, after, -beta, -max(alpha, best))
            undo(grid, empty, column)
            if value == -STOPPED:
                return STOPPED
        if value > best:
            best, grid.moves[empty, 0] = value, column
        if grid.prune and best >= beta:
            break
    return best

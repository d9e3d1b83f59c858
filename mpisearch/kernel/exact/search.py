"""The exact search: partition search on a null window, with all of a node's moves in lanes."""

from mpisearch.kernel.exact.bitboard import Node, child_in, children_of, safe_lanes
from mpisearch.kernel.exact.bounds import (
    any_reach,
    cut_by_rules,
    even_follow_up,
    has_open_window,
    highest,
    lower_bounds,
    next_turn_win,
    no_next_turn_win_result,
    no_open_window_result,
    odd_follow_up,
    unsafe_moves_reason,
)
from mpisearch.kernel.exact.context import Context, reasons_bucket, reasons_table, work_of
from mpisearch.kernel.exact.history import history_rows, note_cut
from mpisearch.kernel.exact.keys import is_opening
from mpisearch.kernel.exact.ordering import (
    centre_first,
    has_choice,
    lane_with,
    move_priorities,
    only_in,
    weights_for,
)
from mpisearch.kernel.exact.probing import (
    prefetch_children,
    read_positions,
    read_reasons,
    scan_children,
)
from mpisearch.kernel.exact.reasons import Result, no_reason
from mpisearch.kernel.exact.shape import NO_BOUND, Shape
from mpisearch.kernel.exact.storing import remember
from mpisearch.kernel.exact.table import prefetch_room
from mpisearch.kernel.exact.tally import Tally, settle
from mpisearch.kernel.exact.trail import end_trail, write_frame
from mpisearch.kernel.jit.compiler import compiled
from mpisearch.kernel.jit.polling import must_stop

STOPPED = 1000  # no score is near it


@compiled
def search(shape: Shape, context: Context, node: Node, empty: int, target: int) -> Result:
    """Does the mover score `target` or more, and why?

    The mover has a safe move and no win at once, and these two facts do not yet settle the test.
    A bound of at least `target` is a lower bound on the score, and a smaller one an upper bound.
    STOPPED says nothing, and no unfinished node is stored.
    """
    nodes_before = context.nodes
    context.nodes += 1
    if context.nodes > context.next_poll and must_stop(context):
        end_trail(shape, context.trail, empty)
        return Result(STOPPED, no_reason(shape, empty))
    table = reasons_table(context, empty - 1)
    prefetch_children(shape, table, node)

    # 1. Make every safe move at once, and bound each by the rules. Many nodes end here.
    children = children_of(shape, node)
    follow_up = even_follow_up(shape, children) if empty & 1 else odd_follow_up(shape, children)
    lower = lower_bounds(children, empty, follow_up)
    if any_reach(lower, target):
        return cut_by_rules(shape, children, lower, empty, target)
    if next_turn_win(empty - 2) < target:
        return no_next_turn_win_result(shape, node, children, empty)
    if target > 0 and not has_open_window(shape, node):
        return no_open_window_result(shape, node)
    tally = Tally(-NO_BOUND, unsafe_moves_reason(shape, node), safe_lanes(shape, node))

    # 2. Scan the children's buckets, and order the moves while memory answers.
    ways = scan_children(shape, table, children, tally.lanes, target)
    priorities = centre_first(shape, node)
    if has_choice(tally.lanes):
        weights = weights_for(context.weights, empty, target)
        rows = history_rows(shape, context.history, node, empty)
        priorities = move_priorities(shape, weights, rows, node, children, follow_up)

    # 3. Any child's entry may settle the node, which spares the search of the moves before it.
    tally = read_reasons(shape, table, ways, tally, node, children, empty, target)
    if is_opening(shape, empty - 1):
        tally = read_positions(shape, context, tally, node, children, empty, target)

    # 4. Search the moves that are left, best first, until one settles the node.
    candidates = tally.lanes
    while tally.lanes:
        priority = highest(only_in(shape, priorities, tally.lanes))
        lane, start = lane_with(priority), context.nodes
        child = child_in(children, lane)
        bucket = reasons_bucket(shape, table, child)
        prefetch_room(shape, bucket, start)
        result = search(shape, context, child, empty - 1, 1 - target)
        if result.bound == STOPPED:
            spent = context.nodes - nodes_before
            write_frame(shape, context.trail, children, empty, tally, spent, priorities)
            return result
        remember(shape, context, bucket, child, empty - 1, 1 - target, result, start)
        tally = settle(shape, tally, node, empty, target, lane, result)
        if tally.bound >= target and has_choice(candidates):
            rows = history_rows(shape, context.history, node, empty)
            work = work_of(context.nodes - nodes_before)
            note_cut(shape, rows, node, only_in(shape, priorities, candidates), priority, work)
    return Result(tally.bound, tally.reason)

"""A null-window search for any compiled game. It calls the rules by address."""

from typing import Any

import numpy as np
from llvmlite import ir

from mpisearch.kernel.compiled.program import DRAW, KEY, MOVE, NO_END, PRIORITY, ROW_WORDS, STATE
from mpisearch.kernel.compiled.table import NO_BOUND, bucket_of, look_up, mix, record
from mpisearch.kernel.jit.compiler import bit_length, compiled, formula, inlined
from mpisearch.kernel.jit.memory import prefetch
from mpisearch.kernel.jit.polling import POLL_NODES, POLLED_FIELDS, must_stop
from mpisearch.kernel.jit.words import I64, Value, Word
from mpisearch.rules.game import MAX_MOVES
from mpisearch.rules.horizon import MAX_PLIES, WIN

STOPPED = 1 << 40
TOO_DEEP = 1  # as a fault; those of the rules are negative
HISTORY_SIZE, HISTORY_LIMIT = 1 << 12, 1 << 19
# A move's rank is its priority, its history, and then its index, which counts down.
INDEX_BITS, PRIORITY_SHIFT = 10, 30
LAST_INDEX = (1 << INDEX_BITS) - 1
# Waiting for the shared table costs more than a small search. So at depths where searches average
# fewer nodes than this, a small private table is used in its place.
NEAR_NODES, SURPLUS_LIMIT = 20, 1 << 16
MAX_EXPORTS, EXPORT_WORDS = 1 << 13, 6

_SCALARS = *POLLED_FIELDS, "expand", "table", "buckets", "near", "rows_address", "fault"
CONTEXT = np.dtype(
    [
        *((name, np.int64) for name in [*_SCALARS, "exported_nodes", "exported"]),
        ("faulty_state", np.int64, 2),
        ("surplus", np.int64, MAX_PLIES + 1),  # for each depth: recent nodes beyond NEAR_NODES
        ("history", np.int64, HISTORY_SIZE),
        ("exports", np.int64, (MAX_EXPORTS, EXPORT_WORDS)),  # a ring of the arguments of `learn`
        # For each depth: the children, and the ranks of those to search, highest first.
        ("rows", np.int64, (MAX_PLIES + 1, MAX_MOVES + 1, ROW_WORDS)),
        ("ranks", np.int64, (MAX_PLIES + 1, MAX_MOVES + 1)),
        # Of a search that was stopped: its nodes, its best score, and its range of open ranks.
        ("trail", np.int64, (MAX_PLIES + 1, 4)),
    ]
)
DEPTH_BYTES = (MAX_MOVES + 1) * ROW_WORDS * 8


@formula
def _call_rules(address: Value, *arguments: Value) -> Value:
    builder, signature = address.builder, ir.FunctionType(I64, [I64] * 3)
    function = builder.inttoptr(address.limbs[0], signature.as_pointer())
    return Word(builder, [builder.call(function, [each.limbs[0] for each in arguments])])


@inlined
def _history_index(row: Any, changed: int, depth: int) -> int:
    """A move is known by its number and the bits that it changes, such as its stone's cell."""
    return mix(changed ^ row[STATE] ^ row[STATE + 1], 2 * row[MOVE] + (depth & 1)) % HISTORY_SIZE


@compiled
def learn(context: Any, key0: int, key1: int, depth: int, low: int, high: int, nodes: int) -> None:
    record(bucket_of(context, key0, key1, depth), key0, key1, depth, low, high, nodes)
    if nodes >= context.exported_nodes:
        export = context.exports[context.exported % MAX_EXPORTS]
        for index, word in enumerate((key0, key1, depth, low, high, nodes)):
            export[index] = word
        context.exported += 1


@compiled
def search(
    context: Any, word0: int, word1: int, key0: int, key1: int, depth: int, target: int
) -> int:
    """As `Searcher.test`, but it returns STOPPED, after a fault too."""
    start = context.nodes
    context.nodes += 1
    if depth == 0:
        context.fault = TOO_DEEP
        return STOPPED

    # 1. No game ends sooner than with the next move.
    soonest = WIN + depth - 1
    if not -soonest < target <= soonest:
        return -soonest if target <= -soonest else soonest

    # 2. Moves that end the game need no search.
    rows, ranks = context.rows[depth], context.ranks[depth]
    children = _call_rules(context.expand, word0, word1, context.rows_address + depth * DEPTH_BYTES)
    if children < 0:
        context.fault, context.faulty_state[0], context.faulty_state[1] = children, word0, word1
        return STOPPED
    children -= 1
    end = rows[children, MOVE]
    best = -NO_BOUND if end == NO_END else (end - DRAW) * soonest
    if best >= target or not children:
        return best

    # 3. The table may settle the node, or some moves (enhanced transposition cut-offs).
    lower, upper = look_up(bucket_of(context, key0, key1, depth), key0, key1, depth)
    if not lower < target <= upper:
        return lower if target <= lower else upper
    for index in range(children):  # until a child is ranked, its place holds its bucket
        ranks[index] = bucket_of(context, rows[index, KEY], rows[index, KEY + 1], depth - 1)
        prefetch(ranks[index])
    count = 0
    for index in range(children):
        row = rows[index]
        lower, upper = look_up(ranks[index], row[KEY], row[KEY + 1], depth - 1)
        if -upper >= target:
            best, count = -upper, 0
            break
        if -lower < target:
            best = max(best, -lower)
            continue
        history = context.history[_history_index(row, word0 ^ word1, depth)] + HISTORY_LIMIT
        rank = row[PRIORITY] << PRIORITY_SHIFT | history << INDEX_BITS | LAST_INDEX - index
        place = count
        while place and ranks[place - 1] < rank:
            ranks[place] = ranks[place - 1]
            place -= 1
        ranks[place] = rank
        count += 1

    # 4. Search the others. A stopped search writes down each open node as it unwinds.
    for place in range(count):
        row = rows[LAST_INDEX - (ranks[place] & LAST_INDEX)]
        if context.nodes >= context.next_poll and must_stop(context):
            context.trail[depth - 1, 0], reply = 0, STOPPED
        else:
            child = row[STATE], row[STATE + 1], row[KEY], row[KEY + 1]
            reply = search(context, child[0], child[1], child[2], child[3], depth - 1, 1 - target)
        if reply == STOPPED:
            for index, word in enumerate((context.nodes - start, best, place, count)):
                context.trail[depth, index] = word
            return STOPPED
        best = max(best, -reply)
        if best >= target:
            # 5. The move that cut gains, and those before it lose, by the square root of the cost.
            weight = 1 << (bit_length(context.nodes - start) + 1 >> 1)
            for tried in range(place + 1):
                row = rows[LAST_INDEX - (ranks[tried] & LAST_INDEX)]
                index = _history_index(row, word0 ^ word1, depth)
                change = weight // 2 if tried == place else -(weight // place)
                history = context.history[index] + change
                context.history[index] = max(-HISTORY_LIMIT, min(history, HISTORY_LIMIT - 1))
            break

    lower, upper = (best, NO_BOUND) if best >= target else (-NO_BOUND, best)
    nodes = context.nodes - start
    surplus = context.surplus[depth] + nodes - NEAR_NODES
    context.surplus[depth] = max(-SURPLUS_LIMIT, min(surplus, SURPLUS_LIMIT))
    learn(context, key0, key1, depth, lower, upper, nodes)
    return best


def test(context: Any, depth: int, target: int, budget: int) -> int:
    """Search the state that `identify` has put in the first row of depth 0."""
    context.node_limit = context.nodes + budget
    context.next_poll = min(context.nodes + POLL_NODES, context.node_limit)
    row = context.rows[0, 0]
    return search(context, row[STATE], row[STATE + 1], row[KEY], row[KEY + 1], depth, target)


def absorb(context: Any, rows: Any, may_export: bool) -> None:
    for key0, key1, depth, lower, upper, nodes in rows:
        if may_export:
            learn(context, key0, key1, depth, lower, upper, nodes)
        else:
            record(bucket_of(context, key0, key1, depth), key0, key1, depth, lower, upper, nodes)

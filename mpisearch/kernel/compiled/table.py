"""The table of a compiled game. It is shared, and it never mistakes a position.

    entry = | version | work: 6, upper: 24, lower: 24 | the whole key, in two words |

A writer makes the version odd while it works, and gives up if another has. A reader believes
only what it read between two sights of one even version. Nobody ever waits.

A bucket's first entry keeps the costliest search, and its second the latest. Wins are counted from
the entry's own position, so it serves at any depth.
"""

from typing import Any

from mpisearch.kernel.jit.compiler import bit_length, inlined
from mpisearch.kernel.jit.memory import compare_exchange, load_acquire, store_release
from mpisearch.rules.horizon import WIN

DATA, FIRST, SECOND, ENTRY_BYTES, BUCKET_BYTES = 8, 16, 24, 32, 64
BOUND_BITS, WORK_SHIFT = 24, 48
BOUND_MASK = (1 << BOUND_BITS) - 1
NO_BOUND = 2 * WIN  # bounds are kept as their distances from it, so that 0 claims nothing
NEAR_BYTES = 512 << 10  # fits a core's own cache
MIXER = 0x9E3779B97F4A7C15 - (1 << 64)


@inlined
def mix(first: int, second: int) -> int:
    """A hash of 31 bits."""
    hashed = (first ^ first >> 32 & 0xFFFFFFFF) * MIXER + second
    return (hashed ^ hashed >> 32 & 0xFFFFFFFF) * MIXER >> 33 & 0x7FFFFFFF


@inlined
def bucket_of(context: Any, first: int, second: int, depth: int) -> int:
    if context.surplus[depth] < 0:
        return context.near + mix(first, second) % (NEAR_BYTES // BUCKET_BYTES) * BUCKET_BYTES
    return context.table + (mix(first, second) * context.buckets >> 31) * BUCKET_BYTES


@inlined
def _later(score: int, plies: int) -> int:
    """The score if the game ended so many plies later."""
    return score - plies if score > WIN // 2 else score + plies if score < -WIN // 2 else score


@inlined
def _read(entry: int, first: int, second: int) -> int:
    """The entry's data if it has this key, or else 0."""
    if load_acquire(entry + FIRST) != first:  # as it mostly is, which spares the other loads
        return 0
    version, data = load_acquire(entry), load_acquire(entry + DATA)
    differs = load_acquire(entry + FIRST) ^ first | load_acquire(entry + SECOND) ^ second
    return 0 if differs | version & 1 | load_acquire(entry) ^ version else data


@inlined
def _bounds(data: int, depth: int) -> tuple[int, int]:
    lower, upper = (data & BOUND_MASK) - NO_BOUND, NO_BOUND - (data >> BOUND_BITS & BOUND_MASK)
    return _later(lower, -depth), _later(upper, -depth)


@inlined
def look_up(bucket: int, first: int, second: int, depth: int) -> tuple[int, int]:
    """The lower and the upper bound."""
    data = _read(bucket, first, second) or _read(bucket + ENTRY_BYTES, first, second)
    return _bounds(data, depth) if data else (-NO_BOUND, NO_BOUND)


@inlined
def record(
    bucket: int, first: int, second: int, depth: int, lower: int, upper: int, nodes: int
) -> None:
    kept = _read(bucket, first, second)
    known_lower, known_upper = _bounds(kept or _read(bucket + ENTRY_BYTES, first, second), depth)
    lower, upper = _later(max(lower, known_lower), depth), _later(min(upper, known_upper), depth)
    work, kept_work = bit_length(nodes), load_acquire(bucket + DATA) >> WORK_SHIFT
    work = max(work, kept_work) if kept else work
    entry = bucket + ENTRY_BYTES * (work < kept_work)
    version = load_acquire(entry)
    if not version & 1 and compare_exchange(entry, version, version + 1) == version:
        bounds = NO_BOUND - upper << BOUND_BITS | NO_BOUND + lower
        store_release(entry + DATA, work << WORK_SHIFT | bounds)
        store_release(entry + FIRST, first)
        store_release(entry + SECOND, second)
        store_release(entry, version + 2)

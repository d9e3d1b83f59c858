"""The table of the depth-limited search. It is shared, and it never mistakes a position.

    entry = | version | depth: 9, column: 5, evaluation: 1, lower: 22, upper: 22 | the whole key |

A writer makes the version odd while it works, and gives up if another has. A reader believes
only what it read between two sights of one even version. Nobody ever waits.

A bucket's first entry keeps the deepest search, and its second the latest.
"""

from mpisearch.kernel.jit.compiler import compiled, inlined
from mpisearch.kernel.jit.memory import compare_exchange, load_acquire, store_release
from mpisearch.kernel.limited.state import Grid

WORD = 8
DATA, KEY = WORD, 2 * WORD  # offsets in an entry
BOUND_BITS = 22
BOUND_MASK = (1 << BOUND_BITS) - 1
NO_BOUND = 1 << BOUND_BITS - 1
EVALUATION_SHIFT = 2 * BOUND_BITS
COLUMN_SHIFT = EVALUATION_SHIFT + 1
DEPTH_SHIFT = COLUMN_SHIFT + 5
NO_COLUMN = 31
MIXER = 0x9E3779B97F4A7C15 - (1 << 64)


def describe_table(grid: Grid, address: int, size: int) -> None:
    grid["entry_bytes"] = KEY + WORD * max(grid["key_words"], 2)
    grid["table"], grid["buckets"] = address, min(size // (2 * grid["entry_bytes"]), 1 << 31)


@inlined
def bucket_of(grid: Grid) -> int:
    hashed = grid.knows_threats
    for word in range(grid.key_words):
        hashed = (hashed + grid.key[word]) * MIXER
        hashed = (hashed ^ hashed >> 32 & 0xFFFFFFFF) * MIXER
    return grid.table + ((hashed >> 33 & 0x7FFFFFFF) * grid.buckets >> 31) * 2 * grid.entry_bytes


@inlined
def _read(grid: Grid, entry: int) -> int:
    """The entry's data if it is about this position, or else 0."""
    version, data = load_acquire(entry), load_acquire(entry + DATA)
    for word in range(grid.key_words):
        if load_acquire(entry + KEY + word * WORD) != grid.key[word]:
            return 0
    is_torn = version & 1 or load_acquire(entry) != version
    return 0 if is_torn or data >> EVALUATION_SHIFT & 1 != grid.knows_threats else data


@compiled
def look_up(grid: Grid, bucket: int, depth: int) -> tuple[int, int, int]:
    """Bounds from a search of just this depth, and the best column from one of any depth."""
    data = _read(grid, bucket + grid.entry_bytes)
    if data >> DEPTH_SHIFT != depth:
        data = _read(grid, bucket) or data
    column = data >> COLUMN_SHIFT & 31 if data else NO_COLUMN
    # A deeper result would be a better guess, but the value must not depend on who came first.
    if data >> DEPTH_SHIFT != depth:
        return -NO_BOUND, NO_BOUND - 1, column
    return (data >> BOUND_BITS & BOUND_MASK) - NO_BOUND, (data & BOUND_MASK) - NO_BOUND, column


@compiled
def record(grid: Grid, bucket: int, depth: int, lower: int, upper: int, column: int) -> None:
    is_deepest = depth >= load_acquire(bucket + DATA) >> DEPTH_SHIFT
    entry = bucket if is_deepest else bucket + grid.entry_bytes
    version = load_acquire(entry)
    if version & 1 or compare_exchange(entry, version, version + 1) != version:
        return
    about = depth << DEPTH_SHIFT | column << COLUMN_SHIFT | grid.knows_threats << EVALUATION_SHIFT
    store_release(entry + DATA, about | lower + NO_BOUND << BOUND_BITS | upper + NO_BOUND)
    for word in range(grid.key_words):
        store_release(entry + KEY + word * WORD, grid.key[word])
    store_release(entry, version + 2)

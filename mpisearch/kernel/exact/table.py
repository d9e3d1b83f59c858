"""The transposition table: two-way buckets of one-word entries, shared without locks.

    entry = | key, less its lowest few bits | work: 5 | lower: 7 | upper: 7 |

The key bits that do not fit are XORed into the bucket number, so the entry and its bucket together
give back the whole key: there are no collisions. Bounds are stored so that more is tighter and 0
says nothing, which makes fresh zeroed memory an empty table.
"""

from __future__ import annotations

from typing import NamedTuple

from mpisearch.kernel.exact.bounds import Bounds
from mpisearch.kernel.exact.shape import (
    BOUND_BITS,
    DATA_BITS,
    NO_BOUND,
    WAYS,
    WORK_BITS,
    Shape,
)
from mpisearch.kernel.jit import LIMB_BITS, memory
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.words import Value, limbs, maximum, minimum, where

UPPER_FIELD = (1 << BOUND_BITS) - 1
LOWER_FIELD = UPPER_FIELD << BOUND_BITS
WORK_FIELD = ((1 << WORK_BITS) - 1) << 2 * BOUND_BITS
MAX_WORK = (1 << WORK_BITS) - 1
GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Table(NamedTuple):
    address: Value
    index_bits: Value


def hash_of(word: Value) -> Value:
    """One limb, whose high bits are well mixed."""
    hashed = 0
    for limb in reversed(limbs(word)):
        hashed = (hashed + limb) * GOLDEN_RATIO
    return hashed


@formula
def bucket_of(shape: Shape, table: Table, key: Value) -> Value:
    """The address of the key's bucket."""
    hashed = hash_of(key >> shape.implied_bits)
    implied = limbs(key)[0] & (1 << shape.implied_bits) - 1
    index = hashed >> LIMB_BITS - table.index_bits ^ implied
    return table.address + index * shape.bucket_bytes


def _tag(shape: Shape, key: Value) -> Value:
    return key >> shape.implied_bits << DATA_BITS


def _ways(shape: Shape, bucket: Value) -> list[Value]:
    addresses = (bucket + way * shape.entry_bytes for way in range(WAYS))
    return [memory.load(address, shape.limbs, shape.width) for address in addresses]


def _holds(entry: Value, tag: Value) -> Value:
    return (entry ^ tag) >> DATA_BITS == 0


def look_up(shape: Shape, bucket: Value, key: Value) -> Bounds:
    first, second = _ways(shape, bucket)
    tag = _tag(shape, key)
    data = limbs(where(_holds(first, tag), first, where(_holds(second, tag), second, 0)))[0]
    return Bounds(((data & LOWER_FIELD) >> BOUND_BITS) - NO_BOUND, NO_BOUND - (data & UPPER_FIELD))


@formula
def record(shape: Shape, bucket: Value, key: Value, bounds: Bounds, work: Value) -> None:
    """Tighten the key's entry, or else replace the entry that took less work to prove."""
    first, second = _ways(shape, bucket)
    tag = _tag(shape, key)
    second_is_cheaper = limbs(second)[0] & WORK_FIELD < limbs(first)[0] & WORK_FIELD
    use_second = ~_holds(first, tag) & (_holds(second, tag) | second_is_cheaper)
    replaced = where(use_second, second, first)
    known = limbs(where(_holds(replaced, tag), replaced, 0))[0]
    data = (
        maximum(known & WORK_FIELD, work << 2 * BOUND_BITS)
        | maximum(known & LOWER_FIELD, NO_BOUND + bounds.lower << BOUND_BITS)
        | maximum(known & UPPER_FIELD, NO_BOUND - bounds.upper)
    )
    memory.store(bucket + where(use_second, shape.entry_bytes, 0), tag | data)


@formula
def prefetch_children(
    shape: Shape, table: Table, keys: Value, moves: Bounds, target: Value
) -> Value:
    """Each child's bucket. Lanes that are already settled point at one that stays in the cache."""
    buckets = where(moves.upper >= target, bucket_of(shape, table, keys), table.address)
    for lane in range(shape.width):
        memory.prefetch(buckets[lane])
    return buckets


@formula
def tighten(shape: Shape, moves: Bounds, buckets: Value, keys: Value, target: Value) -> Bounds:
    """The bounds on each move, with what the table knows of its child."""
    child = look_up(shape, buckets, keys)
    # A settled lane read another key's bucket, so even a matching entry there means nothing.
    unsettled = moves.upper >= target
    return Bounds(
        where(unsettled, maximum(moves.lower, -child.upper), moves.lower),
        where(unsettled, minimum(moves.upper, -child.lower), moves.upper),
    )

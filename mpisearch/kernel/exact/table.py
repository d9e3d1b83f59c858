"""The transposition table: buckets of entries that a host's workers share without locks.

A key picks a bucket. The bucket starts with a summary of each of its entries, so that a few vector
instructions find those that are worth reading. A summary is only a hint, and is never believed.

    summary = | cells to own, folded, XOR a hash of key and side | work | NO_BOUND - bound |
    entry   = | version | bound | whether the prover moves | reason, OR key |

An entry spans several words, so it is guarded by its version, as in a seqlock. A writer first makes
the version odd in one atomic step, and gives up if another has done so. It makes it even again when
it is done. A reader uses an entry only if the version was even, and the same before and after. So
nobody waits, and a writer that is killed costs one entry. Zeroed memory is an empty table.
"""

from typing import NamedTuple

from mpisearch.kernel.exact.bitboard import lowest_lane
from mpisearch.kernel.exact.reasons import Result, conditions_met, no_reason
from mpisearch.kernel.exact.shape import BOUND_BITS, NO_BOUND, VERSION_BITS, WAYS, Shape
from mpisearch.kernel.jit import LIMB_BITS, LIMB_BYTES, memory
from mpisearch.kernel.jit.compiler import formula, inlined
from mpisearch.kernel.jit.pages import CACHE_LINE
from mpisearch.kernel.jit.words import (
    Value,
    from_limbs,
    highest_lane,
    lanes_where,
    limbs,
    resized,
    where,
)

GOLDEN_RATIO = 0x9E3779B97F4A7C15
BOUND_FIELD = (1 << BOUND_BITS) - 1

WORK_BITS = 5
MAX_WORK, WORK_STEP = (1 << WORK_BITS) - 1, 1 << BOUND_BITS
WORK_FIELD = MAX_WORK * WORK_STEP
CELLS_OFFSET = BOUND_BITS + WORK_BITS
FOLDED_BITS = LIMB_BITS - 1 - CELLS_OFFSET  # the sign stays clear, for a signed comparison
CELLS_FIELD = (1 << FOLDED_BITS) - 1 << CELLS_OFFSET
USEFUL_WORK = 7  # each hit raises an entry's work, up to this

# In an entry's last limb.
VERSION_STEP = 1 << LIMB_BITS - VERSION_BITS
BOUND_OFFSET = LIMB_BITS - VERSION_BITS - BOUND_BITS
SIDE_OFFSET = BOUND_OFFSET - 1


class Table(NamedTuple):
    address: Value
    buckets: Value


class Bucket(NamedTuple):
    address: Value
    key: Value
    hashed: Value


class Claim(NamedTuple):
    """That a prover with these stones scores at least `bound`."""

    prover_moves: Value  # 1 or 0
    stones: Value
    bound: Value


def hash_of(word: Value) -> Value:
    """One limb, whose high bits are well mixed."""
    hashed = 0
    for limb in reversed(limbs(word)):
        hashed = (hashed + limb) * GOLDEN_RATIO
    return hashed


@formula
def bucket_of(shape: Shape, table: Table, key: Value) -> Bucket:
    hashed = hash_of(key)
    hashed = hash_of(hashed ^ hashed >> 32)
    index = (hashed >> 32) * table.buckets >> 32
    return Bucket(table.address + index * shape.bucket_bytes, key, hashed)


@formula
def prefetch_summaries(address: Value) -> None:
    for offset in range(0, WAYS * LIMB_BYTES, CACHE_LINE):
        memory.prefetch(address + offset)


def _folded(shape: Shape, cells: Value) -> Value:
    folded = 0
    for start in range(0, shape.bits, FOLDED_BITS):
        folded |= limbs(cells >> start)[0]
    return folded << CELLS_OFFSET & CELLS_FIELD


def _tag(bucket: Bucket, claim: Claim) -> Value:
    return (bucket.hashed << CELLS_OFFSET ^ -claim.prover_moves) & CELLS_FIELD


@formula
def likely_ways(shape: Shape, bucket: Bucket, claim: Claim) -> Value:
    """A bit for each entry whose summary suggests that it proves the claim."""
    # A wrong key, or a cell that the prover lacks, leaves a high bit set. So one comparison serves.
    compared = _folded(shape, claim.stones) ^ CELLS_FIELD | BOUND_FIELD
    summaries = memory.load_private(bucket.address, WAYS)
    return lanes_where((summaries ^ _tag(bucket, claim)) & compared <= NO_BOUND - claim.bound)


def _entry_limbs(shape: Shape, bucket: Bucket, way: Value) -> list[Value]:
    """Their addresses."""
    start = bucket.address + (WAYS + way * shape.entry_limbs) * LIMB_BYTES
    return [start + index * LIMB_BYTES for index in range(shape.entry_limbs)]


def prefetch_entry(shape: Shape, bucket: Bucket, ways: Value) -> None:
    """Ask memory for the first of these entries, if there is one."""
    addresses = _entry_limbs(shape, bucket, lowest_lane(ways))
    for address in addresses[0], addresses[-1]:
        memory.prefetch(where(ways != 0, address, bucket.address))


@formula
def _read(shape: Shape, bucket: Bucket, way: Value, claim: Claim) -> tuple[Value, Result]:
    """Whether the entry is whole and proves the claim, and its bound for the prover."""
    *body, last = _entry_limbs(shape, bucket, way)
    head = memory.load_acquire(last)
    entry = from_limbs([*map(memory.load_acquire, body), head & (1 << SIDE_OFFSET) - 1])
    is_whole = (memory.load_acquire(last) == head) & (head & VERSION_STEP == 0)
    entry = resized(entry, shape.reason_bits)
    bound = (head >> BOUND_OFFSET & BOUND_FIELD) - NO_BOUND
    # A key marks the top of each column and stones lie lower, so no other key passes for this one.
    is_met = entry & ~conditions_met(shape, claim.stones) & shape.conditions == bucket.key
    is_claimed = (head >> SIDE_OFFSET & 1 == claim.prover_moves) & (bound >= claim.bound)
    return is_whole & is_met & is_claimed, Result(bound, entry ^ bucket.key)


@formula
def _note_hit(bucket: Bucket, way: Value) -> None:
    summary = memory.load_private(address := bucket.address + way * LIMB_BYTES)
    step = where(summary & WORK_FIELD < USEFUL_WORK * WORK_STEP, 2 * WORK_STEP, 0)
    memory.store_private(address, summary + step)


@inlined
def look_up(shape: Shape, bucket: Bucket, ways: int, claim: Claim) -> Result:
    """The mover's bound from one of these entries, if it proves the claim. Or else NO_BOUND."""
    while ways:
        way, ways = lowest_lane(ways), ways & ways - 1
        proves, found = _read(shape, bucket, way, claim)
        if proves:
            _note_hit(bucket, way)
            return Result(found.bound if claim.prover_moves else -found.bound, found.reason)
    return Result(NO_BOUND, no_reason(shape, ways))


def _least_work(bucket: Bucket, turn: Value) -> tuple[Value, Value]:
    """The way whose entry took the least work, and that work. `turn` breaks ties."""
    summaries = memory.load_private(bucket.address, WAYS)
    least = -highest_lane(-(summaries & WORK_FIELD | turn + tuple(range(WAYS)) & WAYS - 1))
    return least - turn & WAYS - 1, least >> BOUND_BITS


@formula
def prefetch_room(shape: Shape, bucket: Bucket, turn: Value) -> None:
    """Ask for the entry that `record` will replace, since its atomic step must wait for memory."""
    addresses = _entry_limbs(shape, bucket, _least_work(bucket, turn)[0])
    for address in addresses[0], addresses[-1]:
        memory.prefetch(address)


@formula
def _make_room(shape: Shape, bucket: Bucket, claim: Claim, work: Value, turn: Value) -> Value:
    """Give the claim the summary that stood for the least work, and return its way.

    If even that took more work than the claim, another entry ages, so that none stays for ever.
    """
    way, least_work = _least_work(bucket, turn)
    aged = memory.load_private(address := bucket.address + (turn >> 5 & WAYS - 1) * LIMB_BYTES)
    ages = (least_work > work) & (aged & WORK_FIELD > WORK_STEP)
    memory.store_private(address, aged - where(ages, WORK_STEP, 0))
    cells = _tag(bucket, claim) ^ _folded(shape, claim.stones)
    summary = cells | work * WORK_STEP | NO_BOUND - claim.bound
    memory.store_private(bucket.address + way * LIMB_BYTES, summary)
    return way


@formula
def _begin_write(shape: Shape, bucket: Bucket, way: Value) -> tuple[Value, Value]:
    """Whether we made the version odd, and the version that ends the write."""
    head = memory.load_acquire(last := _entry_limbs(shape, bucket, way)[-1])
    idle = head & ~VERSION_STEP
    began = memory.compare_exchange(last, idle, idle | VERSION_STEP) == idle
    return began, (idle & -VERSION_STEP) + 2 * VERSION_STEP


@formula
def _end_write(
    shape: Shape, bucket: Bucket, way: Value, claim: Claim, reason: Value, version: Value
) -> None:
    *body, head = limbs(resized(reason | bucket.key, shape.entry_limbs * LIMB_BITS))
    head |= version | NO_BOUND + claim.bound << BOUND_OFFSET | claim.prover_moves << SIDE_OFFSET
    for address, limb in zip(_entry_limbs(shape, bucket, way), [*body, head], strict=True):
        memory.store_release(address, limb)


@formula
def _owned(shape: Shape, reason: Value) -> Value:
    return resized(reason, shape.bits) & shape.cells


@inlined
def record(shape: Shape, bucket: Bucket, result: Result, target: int, work: int, turn: int) -> None:
    """Store the result of a test. `turn` is any number that varies from call to call."""
    reached = result.bound >= target
    bound = result.bound if reached else -result.bound
    claim = Claim(int(reached), _owned(shape, result.reason), bound)
    way = _make_room(shape, bucket, claim, work, turn)
    began, version = _begin_write(shape, bucket, way)
    if began:
        _end_write(shape, bucket, way, claim, result.reason, version)

"""Loads and stores for formulas."""

from collections.abc import Sequence

from llvmlite import ir
from numba.core import cgutils

from mpisearch.kernel.jit import LIMB_BYTES
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.words import I32, I64, Value, Word


def _pointer(address: Word, kind: ir.Type) -> ir.Value:
    return address.builder.inttoptr(address.limbs[0], kind.as_pointer())


def load_private(address: Word, lanes: int = 0) -> Word:
    """One limb, or `lanes` of them, that no other thread writes, or that is only a hint."""
    kind = ir.VectorType(I64, lanes) if lanes else I64
    return Word(address.builder, [address.builder.load(_pointer(address, kind), align=LIMB_BYTES)])


def store_private(address: Word, word: Word) -> None:
    (limb,) = word.limbs
    address.builder.store(limb, _pointer(address, limb.type), align=LIMB_BYTES)


def store_all(address: Word, words: Sequence[Word]) -> Word:
    """Store limbs one after another in private memory, and return the address that follows them."""
    for index, word in enumerate(words):
        store_private(address + index * LIMB_BYTES, word)
    return address + len(words) * LIMB_BYTES


@formula
def prefetch(address: Value) -> None:
    builder = address.builder
    pointer = _pointer(address, ir.IntType(8))
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    for_reading, keep_close, data = I32(0), I32(3), I32(1)
    builder.call(function, [pointer, for_reading, keep_close, data])


@formula
def call(address: Value) -> Value:
    """Call the C function `int64_t f(void)` at `address`."""
    builder = address.builder
    return Word(builder, [builder.call(_pointer(address, ir.FunctionType(I64, [])), [])])


@formula
def load_acquire(address: Value) -> Value:
    """A load that no later load can overtake."""
    builder = address.builder
    return Word(builder, [builder.load_atomic(_pointer(address, I64), "acquire", LIMB_BYTES)])


@formula
def store_release(address: Value, word: Value) -> None:
    """A store that can overtake no earlier store."""
    address.builder.store_atomic(word.limbs[0], _pointer(address, I64), "release", LIMB_BYTES)


@formula
def compare_exchange(address: Value, expected: Value, word: Value) -> Value:
    """Store `word` only if `expected` is there, and return what was there."""
    builder = address.builder
    pair = builder.cmpxchg(_pointer(address, I64), expected.limbs[0], word.limbs[0], "seq_cst")
    return Word(builder, [builder.extract_value(pair, 0)])

"""Symbolic integers that write LLVM instructions as Python computes with them.

The kernel's bit formulas are plain Python functions. Called with ints, they return ints. Called
with `Word`s, they emit straight-line machine code, with every loop over the board's shape unrolled
and every mask a constant. A `Word` may be wider than 64 bits, and may hold one value for each
column in vector lanes, so one formula serves all boards, and one child or all children at once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils

from mpisearch.kernel.jit import LIMB_BITS, limbs_for

# An int, a Word, or a tuple of ints with one for each lane. The formulas mix them freely.
Value: TypeAlias = Any

I32, I64 = ir.IntType(32), ir.IntType(LIMB_BITS)


class Word:
    """64-bit limbs, lowest first. `>>` is logical; `<` and `*` read one limb, as signed."""

    def __init__(self, builder: ir.IRBuilder, limbs: Sequence[ir.Value]) -> None:
        self.builder = builder
        self.limbs = list(limbs)

    @property
    def lanes(self) -> int:
        """0 for a scalar."""
        return int(getattr(self.limbs[0].type, "count", 0))

    def _with(self, *limbs: ir.Value) -> Word:
        return Word(self.builder, limbs)

    def _each_limb(self, other: Value, emit: Callable[..., ir.Value]) -> Word:
        return self._with(*map(emit, *aligned(self.builder, self, other)))

    def __and__(self, other: Value) -> Word:
        return self._each_limb(other, self.builder.and_)

    def __or__(self, other: Value) -> Word:
        return self._each_limb(other, self.builder.or_)

    def __xor__(self, other: Value) -> Word:
        return self._each_limb(other, self.builder.xor)

    def __invert__(self) -> Word:
        return self._with(*map(self.builder.not_, self.limbs))

    def _one_limb(self, other: Value, emit: Callable[..., ir.Value]) -> Word:
        (left,), (right,) = aligned(self.builder, self, other)
        return self._with(emit(left, right))

    def __mul__(self, other: Value) -> Word:
        return self._one_limb(other, self.builder.mul)

    def _ripple(self, left: Value, right: Value, subtract: bool) -> Word:
        builder = self.builder
        emit = builder.sub if subtract else builder.add
        (a, *a_high), (b, *b_high) = aligned(builder, left, right)
        low = emit(a, b)
        if not a_high:
            return self._with(low)
        carry = builder.icmp_unsigned("<", *((a, b) if subtract else (low, a)))
        return self._with(low, emit(emit(*a_high, *b_high), builder.zext(carry, low.type)))

    def __add__(self, other: Value) -> Word:
        return self._ripple(self, other, subtract=False)

    def __sub__(self, other: Value) -> Word:
        return self._ripple(self, other, subtract=True)

    def __rsub__(self, other: Value) -> Word:
        return self._ripple(other, self, subtract=True)

    def __neg__(self) -> Word:
        return 0 - self

    __rand__, __ror__, __rxor__, __radd__, __rmul__ = __and__, __or__, __xor__, __add__, __mul__

    def _window(self, start: int) -> ir.Value:
        """The 64 bits from `start` up, with zeros beyond both ends."""
        bits = _constant(self.limbs[0].type, 0)
        for index, limb in enumerate(self.limbs):
            offset = index * LIMB_BITS - start
            if abs(offset) < LIMB_BITS:
                shift = self.builder.shl if offset > 0 else self.builder.lshr
                bits = self.builder.or_(bits, shift(limb, _constant(limb.type, abs(offset))))
        return bits

    def __rshift__(self, distance: int | Word) -> Word:
        if isinstance(distance, Word):
            return self._one_limb(distance, self.builder.lshr)
        return self._with(*(self._window(i * LIMB_BITS + distance) for i in range(len(self.limbs))))

    def __lshift__(self, distance: int | Word) -> Word:
        if isinstance(distance, Word):
            return self._one_limb(distance, self.builder.shl)
        return self >> -distance

    def __rlshift__(self, other: Value) -> Word:
        return self._one_limb(other, lambda distance, bits: self.builder.shl(bits, distance))

    def __eq__(self, other: Value) -> Word:  # type: ignore[override]
        equal = self._each_limb(other, partial(self.builder.icmp_signed, "=="))
        return self._with(reduce(self.builder.and_, equal.limbs))

    def __ne__(self, other: Value) -> Word:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: Value) -> Word:
        return self._one_limb(other, partial(self.builder.icmp_signed, "<"))

    def __gt__(self, other: Value) -> Word:
        return self._one_limb(other, partial(self.builder.icmp_signed, ">"))

    def __ge__(self, other: Value) -> Word:
        return ~(self < other)

    def __le__(self, other: Value) -> Word:
        return ~(self > other)

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on its input; use where()")

    def __getitem__(self, lane: int | Word) -> Word:
        index = lane.limbs[0] if isinstance(lane, Word) else I32(lane)
        return self._with(*(self.builder.extract_element(limb, index) for limb in self.limbs))


def _constant(kind: ir.Type, value: int) -> ir.Constant:
    return ir.Constant(kind, [value] * kind.count if isinstance(kind, ir.VectorType) else value)


def _limbs_of(value: Value) -> list[ir.Value]:
    if isinstance(value, Word):
        return value.limbs
    numbers = value if isinstance(value, tuple) else (value,)
    count = max(limbs_for(max(numbers).bit_length()), 1)
    rows = [[n >> i * LIMB_BITS & (1 << LIMB_BITS) - 1 for n in numbers] for i in range(count)]
    if isinstance(value, tuple):
        return [ir.Constant(ir.VectorType(I64, len(row)), row) for row in rows]
    return [I64(row[0]) for row in rows]


def _broadcast(builder: ir.IRBuilder, limb: ir.Value, lanes: int) -> ir.Value:
    if not lanes or isinstance(limb.type, ir.VectorType):
        return limb
    blank = ir.Constant(ir.VectorType(limb.type, lanes), None)
    first = builder.insert_element(blank, limb, I32(0))
    return builder.shuffle_vector(first, blank, _constant(ir.VectorType(I32, lanes), 0))


def aligned(builder: ir.IRBuilder, *values: Value) -> list[list[ir.Value]]:
    """The limbs of each value, zero-extended and broadcast to one common size."""
    operands = [_limbs_of(value) for value in values]
    count = max(map(len, operands))
    lanes = max(Word(builder, limbs).lanes for limbs in operands)
    padded = [limbs + [I64(0)] * (count - len(limbs)) for limbs in operands]
    return [[_broadcast(builder, limb, lanes) for limb in limbs] for limbs in padded]


def _llvm(word: Word, name: str, result: ir.Type, limb: ir.Value) -> ir.Value:
    suffix = f"v{word.lanes}{limb.type.element}" if word.lanes else "i64"
    signature = ir.FunctionType(result, [limb.type])
    function = cgutils.get_or_insert_function(word.builder.module, signature, f"{name}.{suffix}")
    return word.builder.call(function, [limb])


def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    if not isinstance(condition, Word):
        return if_true if condition else if_false
    builder = condition.builder
    (test, *_), trues, falses = aligned(builder, condition, if_true, if_false)
    return Word(builder, [builder.select(test, a, b) for a, b in zip(trues, falses, strict=True)])


def maximum(a: Value, b: Value) -> Value:
    return where(a > b, a, b)


def minimum(a: Value, b: Value) -> Value:
    return where(a < b, a, b)


def popcount(bits: Value) -> Value:
    if not isinstance(bits, Word):
        return bits.bit_count()
    return sum(bits._with(_llvm(bits, "llvm.ctpop", limb.type, limb)) for limb in bits.limbs)


def limbs(word: Value) -> list[Value]:
    """The 64-bit parts of `word`, lowest first."""
    if not isinstance(word, Word):
        return [word % (1 << LIMB_BITS), word >> LIMB_BITS]
    return [Word(word.builder, [limb]) for limb in word.limbs]


def from_limbs(parts: Sequence[Word]) -> Word:
    return Word(parts[0].builder, [part.limbs[0] for part in parts])


def resized(word: Value, bits: int) -> Value:
    """The word with as many limbs as hold `bits`. A shift or a `~` never adds limbs by itself."""
    count = limbs_for(bits)
    if not isinstance(word, Word):
        return word % (1 << count * LIMB_BITS)
    return word._with(*[*word.limbs, *[_constant(word.limbs[0].type, 0)] * count][:count])


def highest_lane(word: Word) -> Word:
    """The greatest value in any lane. They must fit 32 bits, which processors compare faster."""
    narrow = word.builder.trunc(word.limbs[0], ir.VectorType(I32, word.lanes))
    return word._with(word.builder.sext(_llvm(word, "llvm.vector.reduce.smax", I32, narrow), I64))


def lanes_where(condition: Word) -> Word:
    """A bit for each lane in which the condition holds."""
    bits = condition.builder.bitcast(condition.limbs[0], ir.IntType(condition.lanes))
    return condition._with(condition.builder.zext(bits, I64))

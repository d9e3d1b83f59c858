"""Python's integers as LLVM instructions on 128 bits.

Each operation gives just what Python would, or makes the compiled function return a fault. LLVM
drops most of the checks and upper halves, since it knows that a state's words have 64 bits.

A value is a `Number`, a tuple of values, or any Python object that is known while compiling.
"""

import ast
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

BIT, WORD, WIDE, PRODUCT = map(ir.IntType, (1, 64, 128, 256))
ZERO = WIDE(0)
SEQUENCES = tuple, list, range, bytes
TOO_LARGE = "a number is too large for compiled rules"
ONE_TYPE = "a value must have one type and length, whichever path leads to it"


class Unsupported(Exception):
    """The rules cannot be compiled, for this reason."""


@dataclass
class Number:
    """An integer, a bool or None that is known only at run time, or else a row of a table."""

    bits: ir.Value  # for a row: where its length is in the table, with its items after that
    is_none: ir.Value = BIT(0)  # noqa: RUF009
    table: ir.GlobalVariable | None = None
    dimensions: int = 0


def dimensions_of(value: Any) -> int:
    return 1 + max(map(dimensions_of, value), default=0) if type(value) in SEQUENCES else 0


def is_constant(value: Any) -> bool:
    return all(map(is_constant, value)) if type(value) is tuple else not isinstance(value, Number)


class Builder(ir.IRBuilder):
    """Writes one function, which returns `~index` for the fault `faults[index]`."""

    def __init__(self, function: ir.Function, faults: list[str]) -> None:
        self.variables = ir.IRBuilder(function.append_basic_block())
        super().__init__(function.append_basic_block())
        self.variables.position_before(self.variables.branch(self.block))
        self.faults, self.place = faults, ""
        self._tables: dict[int, tuple[Any, Number]] = {}
        self.stretch = 0  # it changes wherever paths part or meet

    def position_at_end(self, block: ir.Block) -> None:
        super().position_at_end(block)
        self.stretch += 1

    def require(self, condition: ir.Value, fault: str = TOO_LARGE) -> None:
        holds, fails = self.append_basic_block(), self.append_basic_block()
        self.cbranch(condition, holds, fails).set_weights([999, 1])
        super().position_at_end(fails)
        self.ret(WORD(~len(self.faults)))
        super().position_at_end(holds)
        self.faults.append(f"{self.place}: {fault}")

    @contextlib.contextmanager
    def leavable(self) -> Iterator[Callable[[], None]]:
        """Gives a function that writes a jump to the end of the `with` block."""
        ends: list[ir.Block] = []

        def leave() -> None:
            ends.append(self.block)
            self.position_at_end(self.append_basic_block())  # for what follows, unreachably

        yield leave
        if ends:
            leave()
            for end in ends:
                ir.IRBuilder(end).branch(self.block)

    def number(self, value: Any) -> Number:
        if isinstance(value, Number):
            return value
        if value is None:
            return Number(ZERO, BIT(1))
        if type(value) in SEQUENCES and is_constant(value):
            if id(value) not in self._tables:
                self._tables[id(value)] = value, self._table(value)  # so its id is not reused
            return self._tables[id(value)][1]
        if not isinstance(value, int):
            raise Unsupported(f"expected an integer, not {type(value).__name__}")
        if value.bit_length() > 127:
            raise Unsupported(TOO_LARGE)
        return Number(WIDE(int(value)))

    def integer(self, value: Any) -> ir.Value:
        if type(value) is tuple or (number := self.number(value)).table:
            raise Unsupported("expected an integer, not a sequence")
        if number.is_none != BIT(0):
            self.require(self.not_(number.is_none), "expected an integer, not None")
        return number.bits

    def _table(self, rows: Any) -> Number:
        cells: list[int] = []

        def add(row: Any, dimensions: int) -> int:
            if not dimensions and isinstance(row, int):
                return self.number(row).bits.constant
            if type(row) not in SEQUENCES:
                raise Unsupported("a table must hold only integers, or only such tables")
            items = [add(item, dimensions - 1) for item in row]
            cells.extend([len(items), *items])
            return len(cells) - len(items) - 1

        start = add(rows, dimensions_of(rows))
        kind = ir.ArrayType(WORD if all(n >> 64 == 0 for n in cells) else WIDE, len(cells))
        table = ir.GlobalVariable(self.module, kind, self.module.get_unique_name("table"))
        table.initializer, table.global_constant, table.linkage = kind(cells), True, "private"
        return Number(WIDE(start), BIT(0), table, dimensions_of(rows))

    def _cell(self, row: Number, offset: ir.Value) -> ir.Value:
        index = self.trunc(self.add(row.bits, offset), WORD)
        return self.zext(self.load(self.gep(row.table, [WORD(0), index])), WIDE)

    def length(self, row: Any) -> Any:
        if type(row) in SEQUENCES:
            return len(row)
        if not (isinstance(row, Number) and row.table):
            raise Unsupported("expected a tuple, a list or a range")
        return Number(self._cell(row, ZERO))

    def item(self, row: Any, index: Any) -> Any:
        if type(row) in SEQUENCES and isinstance(index, int) and -len(row) <= index < len(row):
            return row[index]
        length, at = self.integer(self.length(row)), self.integer(index)
        at = self.select(self.is_negative(at), self.add(at, length), at)
        self.require(self.icmp_unsigned("<", at, length), "an index is out of range")
        if type(row) is tuple and not is_constant(row):
            chosen = Variable(self)
            for position, item in enumerate(row):
                with self.if_then(self.icmp_signed("==", at, WIDE(position))):
                    chosen.set(item)
            return chosen.get()
        row = self.number(row)
        table = row.table if row.dimensions > 1 else None
        return Number(self._cell(row, self.add(at, WIDE(1))), BIT(0), table, row.dimensions - 1)

    def unpack(self, row: Any, count: int) -> tuple[Any, ...]:
        self.require(self.compare("==", self.length(row), count), f"expected {count} values")
        return tuple(self.item(row, index) for index in range(count))

    def is_negative(self, bits: ir.Value) -> ir.Value:
        return self.icmp_signed("<", bits, ZERO)

    def truth(self, value: Any) -> ir.Value:
        number = self.number(len(value) if type(value) in SEQUENCES else value)
        return self.icmp_signed("!=", (self.length(number) if number.table else number).bits, ZERO)

    def boolean(self, bit: ir.Value) -> Number:
        return Number(self.zext(bit, WIDE))

    def compare(self, operator: str, left: Any, right: Any) -> ir.Value:
        if type(left) is type(right) is tuple and len(left) == len(right):
            result = BIT(int("=" in operator and operator != "!="))  # that of equal tuples
            for pair in reversed(list(zip(left, right, strict=True))):
                is_tied = self.compare("==", *pair)
                result = self.select(is_tied, result, self.compare(operator, *pair))
            return result
        if operator == "!=":
            return self.not_(self.compare("==", left, right))
        if operator == "==" and not dimensions_of(left) + dimensions_of(right):
            a, b = self.number(left), self.number(right)
            if not (a.table or b.table):  # either may be None, whose bits are 0
                same_kind = self.icmp_unsigned("==", a.is_none, b.is_none)
                return self.and_(same_kind, self.icmp_signed("==", a.bits, b.bits))
        return self.icmp_signed(operator, self.integer(left), self.integer(right))

    def magnitude(self, bits: ir.Value) -> ir.Value:
        self.require(self.icmp_signed("!=", bits, WIDE(-1 << 127)))
        return self.select(self.is_negative(bits), self.neg(bits), bits)

    def word(self, bits: ir.Value) -> ir.Value:
        self.require(self.icmp_unsigned("<", bits, WIDE(1 << 64)))
        return self.trunc(bits, WORD)

    def operate(self, operator: ast.AST, left: Any, right: Any, *, masked: bool = False) -> Number:
        """If the result is `masked`, only its low bits will be used, so it may overflow."""
        a, b = self.integer(left), self.integer(right)
        match operator:
            case ast.BitAnd() | ast.BitOr() | ast.BitXor():
                emit = {ast.BitAnd: self.and_, ast.BitOr: self.or_, ast.BitXor: self.xor}
                return Number(emit[type(operator)](a, b))
            case ast.Add() | ast.Sub():
                add = isinstance(operator, ast.Add)
                pair = (self.sadd_with_overflow if add else self.ssub_with_overflow)(a, b)
                result, exact = self.extract_value(pair, 0), self.not_(self.extract_value(pair, 1))
            case ast.Mult():
                result, whole = self.mul(a, b), self.mul(*(self.sext(n, PRODUCT) for n in (a, b)))
                exact = self.icmp_signed("==", self.sext(self.trunc(whole, WIDE), PRODUCT), whole)
            case ast.RShift() if isinstance(right, int) and 0 <= right < 128:
                return Number(self.ashr(a, b))
            case ast.LShift() if isinstance(right, int) and 0 <= right < 128 and masked:
                return Number(self.shl(a, b))
            case ast.LShift() | ast.RShift():
                self.require(self.not_(self.is_negative(b)), "a shift is negative")
                is_short = self.icmp_signed("<", b, WIDE(128))  # LLVM defines no longer shift
                b = self.select(is_short, b, WIDE(127))
                if isinstance(operator, ast.RShift):
                    return Number(self.ashr(a, b))
                result = self.select(is_short, self.shl(a, b), ZERO)
                exact = self.icmp_signed("==", self.ashr(result, b), a)
            case ast.FloorDiv() | ast.Mod():
                return Number(self._divide(a, b)[isinstance(operator, ast.Mod)])
            case _:
                raise Unsupported("this operator is not supported")
        if not masked:
            self.require(exact)
        return Number(result)

    def _divide(self, a: ir.Value, b: ir.Value) -> tuple[ir.Value, ir.Value]:
        """`divmod`, on magnitudes of 64 bits: a wider division would need a C library."""
        self.require(self.icmp_signed("!=", b, ZERO), "division by zero")
        sizes = [self.word(self.magnitude(each)) for each in (a, b)]
        quotient = self.zext(self.udiv(*sizes), WIDE)
        is_inexact = self.zext(self.icmp_unsigned("!=", self.urem(*sizes), WORD(0)), WIDE)
        floor = self.neg(self.add(quotient, is_inexact))
        quotient = self.select(self.is_negative(self.xor(a, b)), floor, quotient)
        return quotient, self.sub(a, self.mul(quotient, b))


class Variable:
    """A value that depends on the path taken. The first one that is set fixes its shape."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._is_set = builder, builder.variables.alloca(BIT)
        self.shape: tuple[Variable, ...] | Number | None = None  # a Number holds addresses here
        self._latest: tuple[int, Any] = -1, None  # the stretch of code that set it, and to what
        builder.store(BIT(0), self._is_set)

    def set(self, value: Any) -> None:
        builder = self._builder
        if self.shape is None and type(value) is tuple:
            self.shape = tuple(Variable(builder) for _ in value)
        if isinstance(self.shape, tuple):
            if type(value) is not tuple or len(value) != len(self.shape):
                raise Unsupported(ONE_TYPE)
            for part, item in zip(self.shape, value, strict=True):
                part.set(item)
        else:
            new = builder.number(value)
            alloca = builder.variables.alloca
            old = self.shape or Number(alloca(WIDE), alloca(BIT), new.table, new.dimensions)
            self.shape = old
            if old.table is not new.table or old.dimensions != new.dimensions:
                raise Unsupported(ONE_TYPE)
            builder.store(new.bits, old.bits)
            builder.store(new.is_none, old.is_none)
        builder.store(BIT(1), self._is_set)
        self._latest = builder.stretch, value

    def get(self) -> Any:
        builder, shape = self._builder, self.shape
        if self._latest[0] == builder.stretch:
            return self._latest[1]
        if shape is None:
            raise Unsupported("a variable is used before it is set")
        builder.require(builder.load(self._is_set), "a value is missing")
        if isinstance(shape, tuple):
            return tuple(part.get() for part in shape)
        bits, is_none = builder.load(shape.bits), builder.load(shape.is_none)
        return Number(bits, is_none, shape.table, shape.dimensions)

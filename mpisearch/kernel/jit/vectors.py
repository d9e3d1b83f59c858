"""Vectors of floats for compiled code, with +, - and *. They stay in the processor's registers.

Numba's own loops over arrays go through memory at each step, and check for overlap first.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mpisearch.kernel.jit import VECTOR_FLOATS
from mpisearch.kernel.jit.words import I32

_FLOAT = ir.FloatType()
_FLOATS = ir.VectorType(_FLOAT, VECTOR_FLOATS)
_ZEROS = ir.Constant(_FLOATS, None)
_ANY_ORDER = "reassoc", "contract", "nsz"


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _VectorType("Vector")


def _operand(context: Any, builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> ir.Value:
    """A vector as it is, a row of an array loaded, or a number in every place."""
    if isinstance(kind, types.Array):
        return builder.load(_address(context, builder, kind, value), align=4)
    if kind == _VECTOR:
        return value
    first = builder.insert_element(
        _ZEROS, context.cast(builder, value, kind, types.float32), I32(0)
    )
    return builder.shuffle_vector(
        first, _ZEROS, ir.Constant(ir.VectorType(I32, VECTOR_FLOATS), None)
    )


def _address(context: Any, builder: ir.IRBuilder, kind: types.Array, row: ir.Value) -> ir.Value:
    data = context.make_array(kind)(context, builder, row).data
    return builder.bitcast(data, _FLOATS.as_pointer())


def _lowering(emit: Any) -> Any:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_operand(context, builder, *pair) for pair in pairs))

    return lower


def _binary(result: types.Type, emit: Any) -> Any:
    return intrinsic(lambda typing, left, right: (result(left, right), _lowering(emit)))


def _define(symbol: Any, instruction: Any) -> None:
    """Define an operator, for a vector on its left."""
    type_callable(symbol)(lambda _: lambda left, right: _VECTOR if left == _VECTOR else None)
    emit = functools.partial(instruction, flags=_ANY_ORDER)
    for right in _VectorType, types.Array, types.Number:
        lower_builtin(symbol, _VectorType, right)(_lowering(emit))


def _dot(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    signature = ir.FunctionType(_FLOAT, [_FLOAT, _FLOATS])
    name = f"llvm.vector.reduce.fadd.v{VECTOR_FLOATS}f32"
    total = cgutils.get_or_insert_function(builder.module, signature, name)
    products = builder.fmul(left, right, flags=_ANY_ORDER)
    return builder.call(total, [_FLOAT(0), products], fastmath=_ANY_ORDER)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
dot = _binary(types.float32, _dot)
# The second operand where the first is above 0, and elsewhere 0.
where_positive = _binary(
    _VECTOR, lambda b, x, y: b.select(b.fcmp_ordered(">", x, _ZEROS), y, _ZEROS)
)


@intrinsic
def vector(typing: Any, source: types.Type) -> Any:
    """The vector in a row of `VECTOR_FLOATS` float32s, or of one number throughout."""
    return _VECTOR(source), lambda context, b, _, values: _operand(context, b, source, values[0])


@intrinsic
def store(typing: Any, row: types.Array, source: types.Type) -> Any:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        floats = _operand(context, builder, source, values[1])
        builder.store(floats, _address(context, builder, row, values[0]), align=4)

    return types.none(row, source), lower

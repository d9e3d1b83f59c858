"""The bridge to Numba: constants as types, vector lanes, and formulas as intrinsics."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from mpisearch.kernel.jit.words import I64, Word

Function = TypeVar("Function", bound=Callable[..., Any])


class Constant(types.Dummy):
    """A Python value that formulas see as it is. Numba compiles and caches code for each name."""

    def __init__(self, name: str, value: object) -> None:
        self.value = value
        super().__init__(name)


register_model(Constant)(models.OpaqueModel)


@unbox(Constant)
def _unbox_constant(kind: Constant, value: Any, boxer: Any) -> NativeValue:
    return NativeValue(boxer.context.get_dummy_value())


class LanesType(types.Type):
    """One limb of a Word that has lanes."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes_{count}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(I64, kind.count))


def _to_formula(builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> Any:
    if isinstance(kind, Constant):
        return kind.value
    if isinstance(kind, types.BaseNamedTuple):
        fields = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return kind.instance_class(*(_to_formula(builder, *field) for field in fields))
    if isinstance(kind, types.BaseTuple):
        return Word(builder, cgutils.unpack_tuple(builder, value))
    return Word(builder, [value])


def _type_of(result: Any) -> types.Type:
    if result is None:
        return types.none
    if isinstance(result, int):
        return types.int64
    if isinstance(result, tuple):
        return types.BaseTuple.from_types([_type_of(part) for part in result], type(result))
    if result.limbs[0].type == ir.IntType(1):
        return types.boolean
    limb = LanesType(result.lanes) if result.lanes else types.int64
    return limb if len(result.limbs) == 1 else types.UniTuple(limb, len(result.limbs))


def _from_formula(context: Any, builder: ir.IRBuilder, result: Any) -> ir.Value:
    if result is None:
        return context.get_dummy_value()
    if isinstance(result, int):
        return I64(result)
    if isinstance(result, tuple):
        parts = [_from_formula(context, builder, part) for part in result]
    elif len(result.limbs) == 1:
        return result.limbs[0]
    else:
        parts = result.limbs
    return context.make_tuple(builder, _type_of(result), parts)


def formula(function: Function) -> Function:
    """Let compiled code call a straight-line function of Words. It stays plain Python too."""

    def trace(builder: ir.IRBuilder, kinds: Any, values: Any) -> Any:
        return function(*map(functools.partial(_to_formula, builder), kinds, values))

    @functools.cache
    def result_type(*kinds: types.Type) -> types.Type:
        # The only way to learn the type is to run the formula, here into a throwaway module.
        context = cpu_target.target_context
        signature = ir.FunctionType(ir.VoidType(), [context.get_value_type(k) for k in kinds])
        scratch = ir.Function(ir.Module(), signature, "scratch")
        return _type_of(trace(ir.IRBuilder(scratch.append_basic_block()), kinds, scratch.args))

    class Typing(AbstractTemplate):
        key = function

        def generic(self, kinds: Any, keywords: Any) -> Any:
            kinds = [types.unliteral(kind) for kind in kinds]
            return result_type(*kinds)(*kinds)

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return _from_formula(context, builder, trace(builder, signature.args, values))

    return function


# No reference counts, no checks for division by zero, and no GIL.
OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """A function for compiled code to call. If its code depends on the board, it must take a shape.

    Numba names machine code by its argument types, and a record type only by a serial number. So
    code from the cache for another board may have the same name, and would be called in its place.
    """
    return cast(Function, numba.njit(no_cpython_wrapper=True, **OPTIONS)(function))


def inlined(function: Function) -> Function:
    compiler = numba.njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)
    return cast(Function, compiler(function))


@inlined
def bit_length(count: int) -> int:
    """`int.bit_length` for compiled code, of a number that is not negative."""
    return 64 - int(leading_zeros(count))


_dispatchers: list[Any] = []  # they own the machine code


def entry_point(function: Any, signature: tuple[types.Type, ...], cached: bool) -> Any:
    """Compile a function for Python to call, without Numba's dispatch, which costs microseconds."""
    _dispatchers.append(numba.njit(cache=cached, **OPTIONS)(function))
    return _dispatchers[-1].compile(signature)

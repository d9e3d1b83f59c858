"""Loads and stores of 64 or 128 bits that no other process can see half done.

Where its target has no instruction for 128 bits, as with NUMBA_CPU_NAME=generic on x86-64, LLVM
calls a library. That is missing, or may take a lock that other processes do not see. So the move
then goes in a function compiled for the real processor. Ranks with different settings can share a
table, since the processor itself makes each of their moves atomic.
"""

from __future__ import annotations

import functools

from llvmlite import binding, ir
from numba.core.registry import cpu_target

from mpisearch.errors import InputError
from mpisearch.kernel.jit import LIMB_BITS

I128 = ir.IntType(2 * LIMB_BITS)


def load(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    kind = pointer.type.pointee
    if kind == I128 and (attributes := _attributes()):
        return builder.call(_load_function(builder.module, attributes), [pointer])
    return builder.load_atomic(pointer, "unordered", kind.width // 8)


def store(builder: ir.IRBuilder, pointer: ir.Value, value: ir.Value) -> None:
    if value.type == I128 and (attributes := _attributes()):
        builder.call(_store_function(builder.module, attributes), [pointer, value])
    else:
        builder.store_atomic(value, pointer, "unordered", value.type.width // 8)


@functools.cache
def _attributes() -> tuple[str, ...]:
    """What a function needs to move 128 bits at once; nothing, if Numba's target can."""
    triple, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    if is_lock_free(triple, cpu, features):
        return ()
    # The compile cache keeps each kind of real processor apart, whatever Numba's target is.
    cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    if not is_lock_free(triple, cpu, features):
        raise InputError(
            "this processor cannot read 128 bits in one step, which exact solving needs when "
            "width * (height + 1) is over 64; use `best --depth`"
        )
    return "noinline", "nounwind", f'"target-cpu"="{cpu}"', f'"target-features"="{features}"'


def is_lock_free(triple: str, cpu: str, features: str) -> bool:
    """Whether LLVM moves 128 bits atomically on this target without calling a library."""
    module = ir.Module()
    for function in _load_function(module, ()), _store_function(module, ()):
        function.linkage = "external"
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features)
    assembly = machine.emit_assembly(binding.parse_assembly(str(module)))
    return "__atomic_" not in assembly and "__sync_" not in assembly


def _load_function(module: ir.Module, attributes: tuple[str, ...]) -> ir.Function:
    if "load_128" not in module.globals:
        body = _define(module, "load_128", ir.FunctionType(I128, [I128.as_pointer()]), attributes)
        body.ret(body.load_atomic(body.function.args[0], "unordered", 16))
    return module.globals["load_128"]


def _store_function(module: ir.Module, attributes: tuple[str, ...]) -> ir.Function:
    if "store_128" not in module.globals:
        signature = ir.FunctionType(ir.VoidType(), [I128.as_pointer(), I128])
        body = _define(module, "store_128", signature, attributes)
        pointer, value = body.function.args
        body.store_atomic(value, pointer, "unordered", 16)
        body.ret_void()
    return module.globals["store_128"]


def _define(
    module: ir.Module, name: str, signature: ir.FunctionType, attributes: tuple[str, ...]
) -> ir.IRBuilder:
    function = ir.Function(module, signature, name)
    function.linkage = "internal"
    set.update(function.attributes, attributes)  # llvmlite's `add` refuses those with a value
    return ir.IRBuilder(function.append_basic_block())

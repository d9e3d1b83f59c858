"""Translates a small part of Python to LLVM. Every call is inlined, and constants are folded in."""

import ast
import builtins
import contextlib
import copy
import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any, TypeAlias

from mpisearch.kernel.compiled.integers import (
    BIT,
    WIDE,
    Builder,
    Number,
    Unsupported,
    Variable,
    is_constant,
)
from mpisearch.kernel.compiled.source import definition_of

MAX_TURNS = 1_000_000  # of one loop. Nothing can interrupt an endless one
ENDLESS = f"a loop has not ended after {MAX_TURNS:,} turns"
UNROLLED_ITEMS = 8
COMPARISONS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">="}
# The low bits of their results depend only on the low bits of their operands.
MODULAR = ast.Add, ast.Sub, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor

Consumer: TypeAlias = Callable[[Any], None]  # writes the code that handles one item of a sequence


def inline(
    builder: Builder, function: Any, arguments: list[Any], consume: Consumer | None, *callers: Any
) -> Any:
    """Write a call, and return its value. With `consume`, go through the items that it gives."""
    if isinstance(function, MethodType) and hasattr(function, "unchecked"):
        function = function.unchecked.__get__(function.__self__)
    if isinstance(function, MethodType):
        function, arguments = function.__func__, [function.__self__, *arguments]
    if not isinstance(function, FunctionType):
        raise Unsupported(f"{getattr(function, '__name__', 'this')} cannot be called here")
    if function in callers:
        raise Unsupported("recursion is not supported")
    bound = inspect.signature(function, follow_wrapped=False).bind(*arguments)
    bound.apply_defaults()
    return Scope(builder, function, bound.arguments, consume, (*callers, function)).run()


@dataclass(eq=False)
class Scope:
    """One call of a function."""

    builder: Builder
    function: FunctionType
    names: dict[str, Any]
    consume: Consumer | None
    calls: tuple[Any, ...]  # the functions that are being written, with this one last

    def run(self) -> Any:
        code, self.is_generator = self.function.__code__, inspect.isgeneratorfunction(self.function)
        self.result, self.file = Variable(self.builder), code.co_filename
        self.loops: list[tuple[Any, Any]] = []  # for each: how to `continue`, and to `break`
        with self.at(code.co_firstlineno), self.builder.leavable() as self.leave:
            self.body = [*definition_of(code).body, ast.Return(lineno=code.co_firstlineno)]
            for statement in self.body:
                if isinstance(statement, ast.If | ast.For | ast.While):
                    self.make_variables(statement)
                self.execute(statement)
                if isinstance(statement, ast.Return):
                    break
        return None if self.consume else self.result.get()

    def make_variables(self, statement: ast.stmt) -> None:
        """Names that a branch or a loop assigns no longer stand for one known value."""
        for name in _assigned_names(statement):
            if not isinstance(self.names.get(name), Variable):
                variable = Variable(self.builder)
                if name in self.names:
                    variable.set(self.names[name])
                self.names[name] = variable

    @contextlib.contextmanager
    def at(self, line: int) -> Iterator[None]:
        """Name this line in faults. An error leaves it in `builder.place`."""
        outer = self.builder.place
        if len(self.calls) > 1:  # the outermost function is ours
            self.builder.place = f"{self.function.__name__} ({self.file}, line {line})"
        yield
        # If our function cannot use a rule's result, that is the fault of the rule.
        if len(self.calls) > 2:
            self.builder.place = outer

    def execute(self, *statements: ast.stmt) -> None:
        for statement in statements:
            with self.at(statement.lineno):
                self._execute(statement)

    def _execute(self, node: ast.stmt) -> None:
        builder = self.builder
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Assign(targets, value):
                assigned = self.evaluate(value)
                for target in targets:
                    self.assign(target, assigned)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.evaluate(value))
            case ast.AugAssign(ast.Name() as target, operator, value):
                self.assign(target, self.operate(operator, target, value))
            case ast.If(test, body, otherwise):
                with builder.if_else(self.test(test)) as branches:
                    for branch, statements in zip(branches, (body, otherwise), strict=True):
                        with branch:
                            self.execute(*statements)
            case ast.While(test, body, []):
                with builder.leavable() as leave, self.loop(lambda _: self.test(test)):
                    self.turn(body, leave)
            # Items are made as the loop goes, so its body could change what a list was made from.
            case ast.For(target, items, body, []) if not isinstance(items, ast.ListComp):

                def take(item: Any) -> None:
                    self.assign(target, item)
                    self.turn(body, leave)

                with builder.leavable() as leave:
                    self.iterate(items, take)
            case ast.Continue() | ast.Break():
                self.loops[-1][isinstance(node, ast.Break)]()
            case ast.Expr(ast.Yield(ast.expr() as value)) if self.consume:
                self.consume(self.evaluate(value))
            case ast.Return(value) if not (self.is_generator and value):
                if value and self.consume:
                    self.iterate(value, self.consume)
                elif value or not (self.consume or isinstance(self.result.shape, tuple)):
                    self.result.set(value and self.evaluate(value))
                elif not self.is_generator:
                    builder.require(BIT(0), "nothing is returned")
                if node not in self.body:
                    self.leave()
            case ast.Assert(test):
                builder.require(self.test(test), "an assertion fails")
            case ast.Raise():
                builder.require(BIT(0), "an error is raised")
            case _:
                raise _unsupported(node)

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name) if isinstance(self.names.get(name), Variable):
                self.names[name].set(value)
            case ast.Name(name):
                self.names[name] = value
            case ast.Tuple(parts):
                for part, item in zip(parts, self.builder.unpack(value, len(parts)), strict=True):
                    self.assign(part, item)
            case _:
                raise Unsupported("only local variables can be assigned")

    def turn(self, body: list[ast.stmt], leave_loop: Callable[[], None]) -> None:
        with self.builder.leavable() as leave_turn:
            self.loops.append((leave_turn, leave_loop))
            self.execute(*body)
            self.loops.pop()

    @contextlib.contextmanager
    def loop(self, goes_on: Callable[[Number], Any]) -> Iterator[Number]:
        """Repeat the code written meanwhile. It and the condition get the number of the turn."""
        builder, counter = self.builder, Variable(self.builder)
        counter.set(0)
        builder.branch(top := builder.append_basic_block())
        builder.position_at_end(top)
        with builder.if_then(goes_on(turn := counter.get())):
            builder.require(builder.icmp_unsigned("<", turn.bits, WIDE(MAX_TURNS)), ENDLESS)
            yield turn
            counter.set(Number(builder.add(turn.bits, WIDE(1))))
            builder.branch(top)

    def iterate(self, node: ast.expr, consume: Consumer) -> None:
        builder = self.builder
        match node:
            case ast.ListComp(item, clauses) | ast.GeneratorExp(item, clauses):
                self.comprehend(item, clauses, consume)
            case ast.Call(function, given, []) if self.evaluate(function) is range:
                bounds = [*map(self.evaluate, given)]
                start, stop, step = (*[0] * (len(bounds) == 1), *bounds, 1)[:3]
                if not isinstance(step, int) or not step:
                    raise Unsupported("the step of a range must be a constant, and not 0")

                def nth(turn: Number) -> Number:
                    distance = builder.operate(ast.Mult(), turn, step)
                    return builder.operate(ast.Add(), start, distance)

                before = "<" if step > 0 else ">"
                with self.loop(lambda turn: builder.compare(before, nth(turn), stop)) as turn:
                    consume(nth(turn))
            case ast.Call(function, given, []):
                arguments = [*map(self.evaluate, given)]
                inline(builder, self.evaluate(function), arguments, consume, *self.calls)
            case _:
                row = self.evaluate(ast.Tuple(node.elts) if isinstance(node, ast.List) else node)
                if type(row) is tuple and (len(row) <= UNROLLED_ITEMS or not is_constant(row)):
                    for each in row:
                        consume(each)
                else:
                    with self.loop(lambda i: builder.compare("<", i, builder.length(row))) as turn:
                        consume(builder.item(row, turn))

    def comprehend(self, item: ast.expr, clauses: list[ast.comprehension], use: Consumer) -> None:
        if not clauses:
            return use(self.evaluate(item))

        def take(value: Any) -> None:
            inner, target = copy.copy(self), clauses[0].target
            own = _assigned_names(target)
            inner.names = {name: each for name, each in self.names.items() if name not in own}
            inner.assign(target, value)
            with contextlib.ExitStack() as conditions:
                for condition in clauses[0].ifs:
                    conditions.enter_context(self.builder.if_then(inner.test(condition)))
                inner.comprehend(item, clauses[1:], use)

        self.iterate(clauses[0].iter, take)

    def look_up(self, name: str) -> Any:
        function, code = self.function, self.function.__code__
        if name in self.names:
            return value.get() if isinstance(value := self.names[name], Variable) else value
        if name in code.co_freevars:
            return (function.__closure__ or ())[code.co_freevars.index(name)].cell_contents
        outer = ChainMap(function.__globals__, vars(builtins))
        if name in code.co_varnames + code.co_cellvars or name not in outer:
            raise Unsupported(f"{name} is not defined")
        return outer[name]

    def test(self, node: ast.expr) -> Any:
        return self.builder.truth(self.evaluate(node))

    def evaluate(self, node: ast.expr, *, masked: bool = False) -> Any:
        builder = self.builder
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.look_up(name)
            case ast.Tuple(parts):
                return tuple(map(self.evaluate, parts))
            case ast.Attribute(owner, name) if is_constant(known := self.evaluate(owner)):
                return getattr(known, name)
            case ast.Subscript(row, index):
                return builder.item(self.evaluate(row), self.evaluate(index))
            case ast.BinOp(left, operator, right):
                return self.operate(operator, left, right, masked=masked)
            case ast.UnaryOp(ast.Not(), operand):
                return builder.boolean(builder.not_(self.test(operand)))
            case ast.UnaryOp(ast.Invert(), operand):
                return self.operate(ast.BitXor(), ast.Constant(-1), operand, masked=masked)
            case ast.UnaryOp(sign, operand):
                operator = ast.Sub() if isinstance(sign, ast.USub) else ast.Add()
                return self.operate(operator, ast.Constant(0), operand, masked=masked)
            case ast.Call(function, arguments, []):
                return self.call(function, arguments)
        result = Variable(builder)
        with builder.leavable() as leave:

            def settle(value: Any, condition: Any) -> None:
                result.set(value)
                with builder.if_then(condition):
                    leave()

            match node:
                case ast.IfExp(test, chosen, otherwise):
                    with builder.if_then(self.test(test)):
                        settle(self.evaluate(chosen), BIT(1))
                    result.set(self.evaluate(otherwise))
                case ast.BoolOp(kind, operands):
                    for operand in operands:
                        truth = builder.truth(last := self.evaluate(operand))
                        settle(last, truth if isinstance(kind, ast.Or) else builder.not_(truth))
                case ast.Compare(first, relations, operands):
                    last = self.evaluate(first)
                    for relation, operand in zip(relations, operands, strict=True):
                        holds = self.relate(relation, last, last := self.evaluate(operand))
                        settle(builder.boolean(holds), builder.not_(holds))
                case _:
                    raise _unsupported(node)
        return result.get()

    def relate(self, relation: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(relation, ast.Is | ast.IsNot) and right is None:
            return self.builder.compare("==" if isinstance(relation, ast.Is) else "!=", left, None)
        if isinstance(relation, ast.In | ast.NotIn) and type(right) in (tuple, list):
            found = BIT(0)
            for item in right:
                found = self.builder.or_(found, self.builder.compare("==", left, item))
            return found if isinstance(relation, ast.In) else self.builder.not_(found)
        if not (operator := COMPARISONS.get(type(relation).__name__)):
            raise Unsupported("`is` needs None after it, and `in` a tuple")
        return self.builder.compare(operator, left, right)

    def operate(
        self, operator: ast.operator, left: ast.expr, right: ast.expr, *, masked: bool = False
    ) -> Any:
        b = self.evaluate(right, masked=masked and isinstance(operator, MODULAR))
        is_mask = isinstance(operator, ast.BitAnd) and isinstance(b, int) and b >= 0
        is_modular = isinstance(operator, (*MODULAR, ast.LShift))
        a = self.evaluate(left, masked=is_mask or (masked and is_modular))
        if isinstance(a, int) and isinstance(b, int):
            # An error is left for run time, since this line may never be reached.
            with contextlib.suppress(ArithmeticError, ValueError):
                formula = ast.unparse(ast.BinOp(ast.Name("a"), operator, ast.Name("b")))
                return eval(formula, {"a": a, "b": b})
        return self.builder.operate(operator, a, b, masked=masked)

    def call(self, callee: ast.expr, given: list[ast.expr]) -> Any:
        builder = self.builder
        match callee, given:
            case ast.Attribute(owner, "bit_count" | "bit_length" as name), []:
                size = builder.magnitude(builder.integer(self.evaluate(owner)))
                length = builder.sub(WIDE(128), builder.ctlz(size, BIT(0)))
                return Number(builder.ctpop(size) if name == "bit_count" else length)
        function = self.evaluate(callee)
        if function in (min, max) or (function in (sum, any, all) and len(given) == 1):
            return self.reduce(function, given[0] if len(given) == 1 else ast.Tuple(given))
        match function, [*map(self.evaluate, given)]:
            case builtins.super, []:
                return super(self.look_up("__class__"), next(iter(self.names.values())))
            case builtins.len, [row]:
                return builder.length(row)
            case builtins.abs, [value]:
                return Number(builder.magnitude(builder.integer(value)))
            case builtins.int, [value]:
                return Number(builder.integer(value))
            case builtins.bool, [value]:
                return builder.boolean(builder.truth(value))
            case _, arguments:
                return inline(builder, function, arguments, None, *self.calls)

    def reduce(self, function: Any, items: ast.expr) -> Any:
        """`min`, `max`, `sum`, `any` or `all`."""
        builder, result, is_first = self.builder, Variable(self.builder), Variable(self.builder)
        is_first.set(True)
        if function in (sum, any, all):
            result.set(function(()))

        def take(item: Any) -> None:
            if function is sum:
                result.set(builder.operate(ast.Add(), result.get(), item))
            elif function in (any, all):
                with builder.if_then(builder.xor(builder.truth(item), BIT(int(function is all)))):
                    result.set(function is any)
                    leave()
            else:
                with builder.if_then(builder.truth(is_first.get())):
                    result.set(item)
                with builder.if_then(builder.compare("><"[function is min], item, result.get())):
                    result.set(item)
                is_first.set(False)

        with builder.leavable() as leave:
            self.iterate(items, take)
        return result.get()


def _unsupported(node: ast.AST) -> Unsupported:
    text, is_list = ast.unparse(node).splitlines()[0], isinstance(node, ast.List | ast.ListComp)
    advice = "; a list cannot be kept, so yield its items or use a tuple" * is_list
    return Unsupported(f"`{text}` is not supported here{advice}")


def _assigned_names(tree: ast.AST) -> list[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]

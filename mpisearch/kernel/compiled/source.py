"""The source of a function, proven to be what Python runs."""

from __future__ import annotations
import __future__

import ast
import functools
import linecache
from types import CodeType

from mpisearch.kernel.compiled.integers import Unsupported


def _holds(outer: CodeType, code: CodeType) -> bool:
    inner = (each for each in outer.co_consts if isinstance(each, CodeType))
    return outer == code or any(_holds(each, code) for each in inner)


@functools.cache
def definition_of(code: CodeType) -> ast.FunctionDef:
    """The `def` that made this code. Its file may have been edited since, so that is checked."""
    linecache.checkcache(code.co_filename)
    name, flags = code.co_name, code.co_flags & __future__.annotations.compiler_flag
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
        is_current = _holds(compile(tree, code.co_filename, "exec", flags, dont_inherit=True), code)
    except SyntaxError:
        is_current = False
    if not is_current:
        raise Unsupported(f"the source of {name} is in no file, or has changed since import")
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == name:
            first: ast.expr | ast.stmt = node.decorator_list[0] if node.decorator_list else node
            if first.lineno == code.co_firstlineno:
                return node
    raise Unsupported("only a function made by `def` can be called")

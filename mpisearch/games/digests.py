"""Digests of a user's states, games and code, which are the same in every run.

A journal holds these, so that reading one runs nothing and needs no pickle.
"""

import contextlib
import hashlib
import inspect
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mpisearch.errors import InputError

_PACKAGE = Path(__file__).parents[1]


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=16).hexdigest()


def digest(value: object, code: list[Any] | None = None) -> str:
    """Values that differ have different digests.

    Classes and functions count by their names, and are added to `code`.
    """
    try:
        return _hash(_text(value, [] if code is None else code))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"a journal cannot record this game or its states: {error}") from None


def _text(value: Any, code: list[Any]) -> str:
    """Spell out a value as pickle would take it apart. `code` gains its classes and functions."""
    kind = type(value)
    if kind is int:
        return hex(value)
    if value is None or kind in (bool, float, complex, str, bytes):
        return repr(value)
    if isinstance(value, Enum):  # versions of Python take these apart differently
        return _text((kind, value.name, value.value), code)
    if kind in (set, frozenset):  # their order differs from run to run
        return f"{{{','.join(sorted(_text(each, code) for each in value))}}}"
    if kind in (tuple, list, dict):
        parts = value.items() if kind is dict else value
        return f"{kind.__name__}({','.join(_text(each, code) for each in parts)})"
    if callable(value) and hasattr(value, "__wrapped__"):  # such as a cached function
        return _text(value.__wrapped__, code)
    if isinstance(value, type | ModuleType):
        code.append(value)
        return str(value.__name__)
    if kind is FunctionType:
        if value in code:  # it may call itself
            return f"{value.__name__}@{code.index(value)}"
        code.append(value)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        held = value.__code__.co_firstlineno, cells, value.__defaults__, value.__kwdefaults__
        return f"{value.__name__}{_text(held, code)}"
    if isinstance(parts := value.__reduce_ex__(4), str):
        return parts
    maker, *parts = ([*part] if isinstance(part, Iterator) else part for part in parts)
    return _text([maker, *parts], code)


def code_digests(game: object) -> tuple[str, str]:
    """Digests of all the user's code that the game can reach, and of the values that it names.

    The first is of the files. The second is of the bytecode, which a notebook has too, and which
    shows what was loaded if a file has changed since. It holds for one version of Python.
    """
    reached: list[Any] = []
    digest(game, reached)
    home, seen = type(game).__module__.partition(".")[0], set[int]()
    files, values, bytecode = set[Path](), list[str](), list[object]()
    for item in reached:  # which grows
        module = item if isinstance(item, ModuleType) else sys.modules.get(item.__module__)
        if id(item) in seen or not _is_users(module, home):
            continue
        seen.add(id(item))
        if (file := getattr(module, "__file__", None)) and Path(file).is_file():
            files.add(Path(file))
        if isinstance(item, FunctionType):
            blocks = list(_blocks(item.__code__))
            bytecode += [(block.co_code, block.co_names, _constants(block)) for block in blocks]
            named = _named_by(item, {name for block in blocks for name in block.co_names}, home)
        elif isinstance(item, type):
            named = [item.__bases__, *_members(item)]
        else:
            continue
        for value in named:
            with contextlib.suppress(TypeError, ValueError, RecursionError):  # such as a lock
                values.append(_text(value, reached))
    sources = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return digest([sources, values]), digest(bytecode)


def _is_users(module: ModuleType | None, home: str) -> bool:
    """Whether it is neither ours nor a library. `home` is the package that holds the game."""
    if module is None:
        return True
    top, path = module.__name__.partition(".")[0], Path(getattr(module, "__file__", None) or "")
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    is_library = top in sys.stdlib_module_names or (is_installed and top != home)
    return not is_library and not path.is_relative_to(_PACKAGE)


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _blocks(inner)


def _constants(code: CodeType) -> list[object]:
    return [constant for constant in code.co_consts if not inspect.iscode(constant)]


def _named_by(function: FunctionType, names: set[str], home: str) -> list[Any]:
    """The globals that have these names, in the function's module and in those that it names."""
    spaces, named = [function.__globals__], []
    for space in spaces:  # which grows
        named += (found := [space[name] for name in sorted(names & space.keys())])
        for module in filter(inspect.ismodule, found):
            if _is_users(module, home) and not any(vars(module) is each for each in spaces):
                spaces.append(vars(module))
    return named


def _members(kind: type) -> list[Any]:
    """A class's own methods and attributes, without those that Python adds."""
    members = []
    for name, member in sorted(vars(kind).items()):
        member = getattr(member, "fget", None) or getattr(member, "__func__", member)
        member = getattr(member, "func", member)  # of a cached property
        if inspect.isfunction(member) or not name.startswith(("__", "_abc_")):
            members.append(member)
    return members

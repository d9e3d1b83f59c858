"""Importing a user's Python file by its path, on any rank.

Pickle names a class by its module. So a file becomes a submodule of this one, with its path in its
name, and a rank that unpickles a game or a state imports the same file without being told of it.
"""

import contextlib
import importlib
import inspect
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType

from mpisearch.errors import InputError, describe_error

__path__: list[str] = []  # only a package can have submodules
_PREFIX = f"{__name__}.at_"
_importing = ContextVar("importing", default=False)


def import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {path.absolute()}")
    return importlib.import_module(_PREFIX + os.fsencode(path.resolve()).hex())


def names_class(name: str) -> bool:
    """Whether the text is meant as `file.py:Class` or `package.module:Class`."""
    return name.endswith(".py") or bool(name.rpartition(":")[0])


def class_named(name: str, base: type) -> type:
    """Import `file.py:Class` or `package.module:Class`, which must be a subclass of `base`."""
    source, _, class_name = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    kind: type
    if source.endswith(".py") or os.sep in source:
        kind = _class_in_file(source, class_name, base)
    else:
        kind = pkgutil.resolve_name(name)
    if not is_subclass(kind, base):
        raise InputError(f"it is not a subclass of mpisearch.{base.__name__}")
    return kind


def is_subclass(kind: object, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


def _class_in_file(file: str, class_name: str, base: type) -> type:
    names: dict[str, type] = vars(import_file(Path(file).expanduser()))
    if class_name in names:
        return names[class_name]
    fault = f"it has no class {class_name}" if class_name else "name a class after a colon"
    choices = ", ".join(
        f"{file}:{name}"
        for name, kind in names.items()
        if is_subclass(kind, base) and not inspect.isabstract(kind)
    )
    if choices:
        raise InputError(f"{fault}; choose {choices}")
    raise InputError(f"{fault}; it holds no complete subclass of mpisearch.{base.__name__}")


@contextlib.contextmanager
def loading(subject: str) -> Iterator[None]:
    """Around the import of a user's code, whose failure becomes one error."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {subject}: {describe_import_error(error)}") from error


def describe_import_error(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename:  # its place is in no traceback
        return f"{type(error).__name__}: {error.msg} ({error.filename}, line {error.lineno})"
    return str(error) if isinstance(error, InputError) else describe_error(error)


def refuse_search_on_import() -> None:
    """Refuse to open a solver while a user's file is being imported.

    Workers import the file too, so they would wait for the search that waits for them.
    """
    if _importing.get():
        raise InputError(
            'it opens a Solver as it is imported; put that under `if __name__ == "__main__":`'
        )


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        """The file imports its neighbours as a script does. Later they must not hide a library."""
        folder = os.path.dirname(self.path)
        sys.path.insert(0, folder)
        before = _importing.set(True)
        try:
            super().exec_module(module)
        finally:
            _importing.reset(before)
            sys.path.remove(folder)
            sys.path.append(folder)


class _Finder:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        file = os.fsdecode(bytes.fromhex(name.removeprefix(_PREFIX)))
        return spec_from_file_location(name, file, loader=_Loader(name, file))


sys.meta_path.append(_Finder())

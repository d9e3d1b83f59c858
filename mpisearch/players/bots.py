"""Users' own players: a function of a position, or a Kaggle agent, judged by Kaggle's rules."""

from __future__ import annotations

import contextlib
import functools
import inspect
import operator
import os
import pkgutil
import shutil
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mpisearch.errors import InputError, describe_error
from mpisearch.players.match import IllegalMove, Player
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.given import connect_only
from mpisearch.positions.position import Position, flat_grid
from mpisearch.rules.files import describe_import_error, import_file
from mpisearch.rules.game import Move

ARCHIVES = ".tar.gz", ".tgz"
MAX_ARCHIVE_BYTES = 1 << 30  # unpacked
KAGGLE_FOLDER = b"/kaggle_simulations/agent"
KAGGLE_SECONDS, KAGGLE_OVERAGE = 2, 60  # for each move, and in reserve for a whole game


class BotRaised(IllegalMove):
    """The bot raised an exception, or crashed."""


class Fields(dict[str, Any]):
    """A dict whose keys are also attributes, as Kaggle's agents expect."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(fields)
        self.__dict__ = self


def is_submission(player: object) -> bool:
    """Whether this names a file alone, which is then loaded as Kaggle loads it."""
    return isinstance(player, str) and player.endswith((".py", *ARCHIVES))


def load_bot(name: str, scratch: Path) -> Bot:
    """Load `module:function`, `file.py:function` or a submission, which may unpack in `scratch`."""
    source, _, function_name = name.rpartition(":")
    try:
        if is_submission(name):
            return _load_submission(Path(name).expanduser().absolute(), scratch)
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        if not (source.endswith(".py") or os.sep in source):
            return Bot(pkgutil.resolve_name(name))
        names = vars(import_file(Path(source).expanduser()))
        if function_name not in names:
            raise InputError(f"it has no function {function_name}")
        return Bot(names[function_name])
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load the player {name}: {describe_import_error(error)}") from None


def _load_submission(path: Path, scratch: Path) -> Bot:
    """Run the file, and take its last callable."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    _hide_from_imports(path.parent)
    if path.name.endswith(ARCHIVES):
        if not (scratch / "main.py").exists():
            _unpack(path, scratch)
        path = scratch / "main.py"
    names: dict[str, Any] = {}
    sys.path.append(str(path.parent))
    exec(compile(_relocated(path, path.parent).decode(), path, "exec"), names)
    sys.path.pop()  # as on Kaggle: the last entry goes, even if the file added it
    if not (functions := [value for value in names.values() if callable(value)]):
        raise InputError("it defines no function")
    if (bot := Bot(functions[-1], submission=path)).argument == "position":
        raise InputError("a file alone is a Kaggle agent; name a function as file.py:function")
    return bot


@functools.cache  # only once, since a later entry is the submission's own doing
def _hide_from_imports(folder: Path) -> None:
    """Take this folder and the current one off `sys.path`, since Kaggle would not have them."""
    hidden = folder.resolve(), Path.cwd()
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() not in hidden]


def _unpack(path: Path, folder: Path) -> None:
    """Copy the archive's files into the folder. A link becomes a copy, so none leads out of it.

    `TarFile.extract` is safe only with `filter=`, which Python lacks before 3.11.4.
    """
    size = 0
    with tarfile.open(path, "r:gz") as archive:
        for member in archive:
            if ".." in Path(member.name).parts:
                raise InputError(f"{member.name} would be outside the destination")
            target = folder / member.name.lstrip("/")
            (target if member.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
            try:
                content = archive.extractfile(member)
            except KeyError:
                raise InputError(f"{member.name} links to a file outside the archive") from None
            if content:
                if (size := size + content.seek(0, os.SEEK_END)) > MAX_ARCHIVE_BYTES:
                    raise InputError(f"it unpacks to over {MAX_ARCHIVE_BYTES >> 30} GiB")
                content.seek(0)
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file)
                target.chmod(member.mode & 0o755 | 0o600)
            elif not member.isdir():
                raise InputError(f"{member.name} is not a file, a folder or a link to a file")
    if not (folder / "main.py").is_file():
        raise InputError("it has no main.py at its top")
    for source in folder.rglob("*.py"):
        source.write_bytes(_relocated(source, folder))


def _relocated(source: Path, folder: Path) -> bytes:
    """The source code, with `folder` for the one in which Kaggle keeps an agent's files."""
    return source.read_bytes().replace(KAGGLE_FOLDER, os.fsencode(folder))


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        raise InputError(f"a player must be a Python function, not {function!r:.60}") from None


def _is_kaggle_agent(function: Callable[..., Any]) -> bool:
    """Whether it needs two arguments, or names one as Kaggle does."""
    signature = _signature(function)

    def takes(count: int) -> bool:
        with contextlib.suppress(TypeError):
            return bool(signature.bind(*range(count)))
        return False

    if not (takes(1) or takes(2)):
        raise InputError("a player takes a position, or Kaggle's observation and configuration")
    first, second, *_ = *(name.lower().lstrip("_") for name in signature.parameters), ""
    return not takes(1) or first.startswith("obs") or second.startswith(("conf", "cfg"))


class Bot(Player):
    """A user's function, called in this process."""

    def __init__(self, function: Callable[..., Any], *, submission: Path | None = None) -> None:
        self._function, self._submission = function, submission
        self.is_kaggle_agent = submission is not None or _is_kaggle_agent(function)

    @property
    def argument(self) -> str:
        """The name of the function's first parameter."""
        return next(iter(_signature(self._function).parameters), "")

    def choose(
        self,
        position: AnyPosition,
        seconds: float = KAGGLE_SECONDS,
        overage: float = KAGGLE_OVERAGE,
    ) -> tuple[Move, str]:
        """Call the function, and check its move. Only a Kaggle agent is told of the times."""
        arguments: tuple[object, ...] = (position,)
        if self.is_kaggle_agent:
            code = getattr(self._function, "__code__", None)
            both = _kaggle_arguments(position, seconds, overage, self._submission)
            arguments = both[: code and code.co_argcount]
        try:
            with contextlib.redirect_stdout(sys.stderr):  # so that a print spoils no result
                answer = self._function(*arguments)
        except (Exception, SystemExit) as error:
            raise BotRaised(f"raised {describe_error(error)}") from error
        if isinstance(position, Position):
            return self._column(answer, position), ""
        if answer not in position.legal_moves():
            raise IllegalMove(f"returned {answer!r:.40}, which is not a legal move")
        return answer, ""

    def _column(self, answer: Any, position: Position) -> int:
        """The column that the bot chose, counted from 1 whatever the bot counts from."""
        try:
            number = None if isinstance(answer, bool) else operator.index(answer)
        except TypeError:
            number = None
        if number is None:
            raise IllegalMove(f"returned {answer!r:.40}, which is not a whole number")
        if self.is_kaggle_agent and not isinstance(answer, int):
            raise IllegalMove(f"returned the type {type(answer).__name__}, but Kaggle needs int")
        first = 0 if self.is_kaggle_agent else 1
        last = first + position.board.width - 1
        if not first <= number <= last:
            raise IllegalMove(f"returned {number}, but columns run from {first} to {last}")
        if (column := number - first + 1) not in position.legal_moves():
            raise IllegalMove("chose a full column")
        return column


def _kaggle_arguments(
    position: AnyPosition, seconds: float, overage: float, submission: Path | None
) -> tuple[Fields, ...]:
    position = connect_only(position, "Kaggle agents")
    board, cells = position.board, flat_grid(position)
    configuration = Fields(
        columns=board.width,
        rows=board.height,
        inarow=board.connect,
        actTimeout=seconds,
        timeout=seconds,
        agentTimeout=60,
        runTimeout=1200,
        episodeSteps=1000,
    )
    if submission:
        configuration["__raw_path__"] = str(submission)
    return (
        Fields(board=cells, mark=position.to_move, step=position.ply, remainingOverageTime=overage),
        configuration,
    )

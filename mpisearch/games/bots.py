"""Users' own players: a function of a position, or a Kaggle agent."""

from __future__ import annotations

import contextlib
import inspect
import operator
import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, SupportsIndex

from mpisearch.errors import InputError, describe_error
from mpisearch.games.files import describe_import_error, import_file
from mpisearch.games.game import Move
from mpisearch.games.game_position import AnyPosition
from mpisearch.games.position import Position, flat_grid

KAGGLE_LIMITS = {"actTimeout": 2, "timeout": 2, "agentTimeout": 60, "episodeSteps": 1000}


class IllegalMove(Exception):
    """The message says what the bot did."""


class BotRaised(IllegalMove):
    pass


class Fields(dict[str, Any]):
    """Kaggle's agents read theirs both as keys and as attributes."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(fields)
        self.__dict__ = self


def load_function(name: str) -> Callable[..., Any]:
    """From `module:function` or `file.py:function`. The current folder is searched last."""
    source, _, function_name = name.rpartition(":")
    if not (source and function_name):
        raise InputError(f"name a player as module:function or file.py:function, not {name!r}")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        with contextlib.redirect_stdout(sys.stderr):
            if source.endswith(".py") or os.sep in source:
                names = vars(import_file(Path(source).expanduser()))
                if function_name not in names:
                    raise InputError(f"it has no function {function_name}")
                function: Callable[..., Any] = names[function_name]
            else:
                function = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"cannot load the player {name}: {describe_import_error(error)}"
        ) from error
    return function


def _is_kaggle_agent(function: Callable[..., Any]) -> bool:
    """A second argument with a default is an option, such as a depth, unless it is named so."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise InputError(f"a player must be a Python function, not {function!r:.60}") from None

    def takes(count: int) -> bool:
        with contextlib.suppress(TypeError):
            return bool(signature.bind(*range(count)))
        return False

    if not (takes(1) or takes(2)):
        raise InputError("a player takes a position, or Kaggle's observation and configuration")
    names = [*signature.parameters, ""]
    is_named_so = names[0].startswith("obs") or names[1].startswith(("conf", "cfg"))
    return takes(2) and (is_named_so or not takes(1))


class Bot:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.is_kaggle_agent = function, _is_kaggle_agent(function)

    def move(self, position: AnyPosition) -> Move:
        """Raises IllegalMove. What the bot prints goes to stderr, so that it spoils no result."""
        arguments = _kaggle_arguments(position) if self.is_kaggle_agent else (position,)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                answer = self._function(*arguments)
        except (Exception, SystemExit) as error:
            raise BotRaised(f"raised {describe_error(error)}") from error
        if not isinstance(position, Position):
            if answer not in position.legal_moves():
                raise IllegalMove(f"returned {answer!r:.40}, which is not a legal move")
            return answer
        first, width = 1 - self.is_kaggle_agent, position.board.width
        if isinstance(answer, bool) or not isinstance(answer, SupportsIndex):
            raise IllegalMove(f"returned {answer!r:.40}, which is not a whole number")
        try:
            column = operator.index(answer) - first + 1
        except TypeError as error:  # as from an array of several
            raise IllegalMove(f"returned no whole number: {error}") from None
        if column not in range(1, width + 1):
            raise IllegalMove(
                f"returned {answer}, but columns run from {first} to {width + first - 1}"
            )
        if column not in position.legal_moves():
            raise IllegalMove("chose a full column")
        return column


def _kaggle_arguments(position: AnyPosition) -> tuple[Fields, Fields]:
    if not isinstance(position, Position):
        raise InputError("a Kaggle agent plays connect-k only")
    board, cells = position.board, flat_grid(position)
    return (
        Fields(board=cells, mark=position.to_move, step=position.ply, remainingOverageTime=60),
        Fields(columns=board.width, rows=board.height, inarow=board.connect, **KAGGLE_LIMITS),
    )

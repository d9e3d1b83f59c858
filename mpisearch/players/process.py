"""A user's bot in a process of its own, since only a process can be stopped whatever it does.

Each request gets one reply: `Load` a `Loaded`, and `Ask` the index of a legal move. In place of
either, the reply may be an exception to raise.
"""

import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from mpisearch.cluster.start.membership import CHOICE
from mpisearch.errors import InputError, describe_error, log
from mpisearch.players.bots import (
    KAGGLE_OVERAGE,
    KAGGLE_SECONDS,
    Bot,
    BotRaised,
    is_submission,
    load_bot,
)
from mpisearch.players.match import IllegalMove, Player
from mpisearch.positions.any_position import AnyPosition
from mpisearch.rules.game import Move
from mpisearch.store.files import python_files

MOVE_LIMIT = 60.0  # seconds, for a bot that is not on Kaggle's clock
LOAD_LIMIT = 120.0
LONGEST_LIMIT = 1e6  # the system's timers overflow not far above this
GRACE_SECONDS = 1.0
LOOK_SECONDS = 0.05  # between looks at whether the process has ended


class Load(NamedTuple):
    player: str | Callable[..., Any]
    scratch: Path


class Loaded(NamedTuple):
    is_kaggle_agent: bool
    argument: str
    files: list[str]  # the Python files in use


class Ask(NamedTuple):
    position: AnyPosition
    seconds: float
    overage: float


class BotProcess(Player):
    """A bot in a child process, which starts at once, and again after a timeout or a crash."""

    def __init__(self, player: str | Callable[..., Any], move_limit: float | None) -> None:
        if move_limit is not None and not 0 < move_limit < math.inf:
            raise InputError(f"the move limit must be above 0 seconds, not {move_limit}")
        self._scratch = tempfile.TemporaryDirectory(prefix="mpisearch-bot-")
        self._load = Load(player, Path(self._scratch.name))
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._in_game = self._must_reload = self._warned = False
        try:
            is_kaggle_agent, argument, self.files = self._request(self._load, LOAD_LIMIT)
        except BaseException as error:
            self.close()
            if isinstance(error, IllegalMove):
                raise InputError(f"cannot load the player {player}: it {error}") from None
            raise
        self.files += [os.path.expanduser(str(player))] * is_submission(player)
        if not (is_kaggle_agent or argument.startswith("pos")) and isinstance(player, str):
            log.warning(
                "%s gets a Position; for Kaggle's observation, name its argument obs", player
            )
        on_kaggle_clock = is_kaggle_agent and move_limit is None
        self._seconds = KAGGLE_SECONDS if on_kaggle_clock else move_limit or MOVE_LIMIT
        self._full_overage = self._overage = float(KAGGLE_OVERAGE * on_kaggle_clock)

    def new_game(self) -> None:
        """Renew the overage time, and run a submission's file afresh, as Kaggle does.

        Until the first game, each move has all of the overage time.
        """
        self._must_reload = self._in_game and is_submission(self._load.player)
        self._in_game, self._overage = True, self._full_overage

    def choose(self, position: AnyPosition) -> tuple[Move, str]:
        if self._running is None or self._must_reload:
            self._must_reload = False
            self._request(self._load, LOAD_LIMIT)
        start, ask = time.monotonic(), Ask(position, self._seconds, self._overage)
        index = self._request(ask, min(self._seconds + self._overage, LONGEST_LIMIT))
        if self._in_game:
            over = max(time.monotonic() - start - self._seconds, 0)
            self._overage = max(self._overage - over, 0)
        return position.legal_moves()[index], ""

    def close(self) -> None:
        self._stop(GRACE_SECONDS)
        self._scratch.cleanup()

    def _request(self, request: Load | Ask, limit: float) -> Any:
        try:
            message = cloudpickle.dumps((request, limit))
        except Exception as error:
            raise InputError(f"cannot send the player to its own process: {error}") from None
        process, connection = self._running = self._running or _start()
        try:
            connection.send_bytes(message)
            if not _replies_within(limit, process, connection):
                self._stop()
                if isinstance(request, Ask) and not self._warned:
                    self._warned = True
                    log.warning("the bot was stopped after %.3g s; see --move-limit", limit)
                raise IllegalMove("ran out of time")
            reply = connection.recv()
        except (EOFError, ConnectionError):
            self._stop(GRACE_SECONDS)
            raise BotRaised(f"crashed, with status {process.returncode}") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _stop(self, grace: float = 0) -> None:
        """End the process and all that it started. With `grace`, it may first exit by itself."""
        if self._running is None:
            return
        (process, connection), self._running = self._running, None
        try:
            connection.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(grace)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _replies_within(limit: float, process: subprocess.Popen[bytes], connection: Connection) -> bool:
    """Wait for a reply. It is an EOFError if the process ends without one."""
    deadline = time.monotonic() + limit
    while not connection.poll(min(LOOK_SECONDS, max(deadline - time.monotonic(), 0))):
        # The connection does not show a crash while a forked child holds it open.
        if process.poll() is not None and not connection.poll():
            raise EOFError
        if time.monotonic() >= deadline:
            return False
    return True


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = Pipe()
    with theirs:
        program = f"from {__name__} import serve; serve({theirs.fileno()})"
        process = subprocess.Popen(
            [sys.executable, "-Puc", program],
            stdin=subprocess.DEVNULL,
            stdout=2,  # what the bot prints must spoil no result
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), CHOICE: "0"},
            start_new_session=True,  # Ctrl-C is for us alone
        )
    return process, ours


def serve(descriptor: int) -> None:
    """The bot's process: answer requests until the connection closes."""
    os.set_inheritable(descriptor, False)
    with Connection(descriptor) as connection, contextlib.suppress(EOFError, ConnectionError):
        while True:
            message = connection.recv_bytes()
            reply: Loaded | int | Exception
            try:
                request, limit = cloudpickle.loads(message)
                # If our parent is killed while the bot loops, this ends us.
                signal.alarm(math.ceil(limit + 5 * GRACE_SECONDS))
                if isinstance(request, Load):
                    player, scratch = request
                    bot = load_bot(player, scratch) if isinstance(player, str) else Bot(player)
                    reply = Loaded(bot.is_kaggle_agent, bot.argument, python_files())
                else:
                    move, _ = bot.choose(*request)
                    reply = request.position.legal_moves().index(move)
            except (IllegalMove, InputError) as error:
                reply = error
            except Exception as error:
                reply = BotRaised(f"raised {describe_error(error)}")
            signal.alarm(0)
            connection.send(reply)

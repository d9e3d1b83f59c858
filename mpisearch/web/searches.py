"""Searches as responses. Each has a thread, and is stopped when its client leaves."""

import asyncio
import contextlib
import json
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeAlias

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from mpisearch.contracts import Stop
from mpisearch.errors import InputError, describe_error, log
from mpisearch.kernel.exact.shape import can_solve
from mpisearch.results import TimeLimitReached
from mpisearch.rules.board import Board
from mpisearch.solver import Solver
from mpisearch.web.guard import error_report

MAX_SEARCHES, MAX_BOARDS = 32, 12
CLIENT_LEFT = 499  # as nginx has it
TICK = 0.25  # seconds between looks at whether a compile holds a search up

Report: TypeAlias = dict[str, Any]
Post: TypeAlias = Callable[[Report], None]  # takes each report before the last
Work: TypeAlias = Callable[[Post, Stop], Report]


class TooManyBoards(HTTPException):
    """The refusal to compile another board, which lasts until the server is restarted."""

    code = "boards"


class Searches:
    """Starts a server's searches, within its limits. Only the event loop's thread may do so."""

    def __init__(self, solver: Solver, seconds: float, use_book: bool) -> None:
        self.solver, self.seconds, self.use_book = solver, seconds, use_book
        self.closing = threading.Event()
        self.slots = threading.Semaphore(MAX_SEARCHES)
        self._boards = {Board()}

    def start(self, board: Board, work: Work, *, streamed: bool) -> Response:
        is_new = board not in self._boards and can_solve(board)
        if is_new and len(self._boards) >= MAX_BOARDS:
            cause = f"this server compiles {MAX_BOARDS} boards at most; restart it for {board}"
            raise TooManyBoards(429, cause)
        if not self.slots.acquire(blocking=False):
            cause = f"{MAX_SEARCHES} searches are waiting already; try again soon"
            raise HTTPException(429, cause, {"retry-after": "1"})
        if is_new:
            self._boards.add(board)
        return SearchResponse(self, board, work, streamed=streamed)

    def compiling(self, board: Board) -> Report:
        """A note on the compiles that hold up a search on this board, if there are any."""
        others = [str(other) for other in self._boards - {board}]
        names = [name for name in self.solver.compiling if not name.endswith(tuple(others))]
        return {"compiling": " and ".join(names)} if names else {}


class SearchResponse(Response):
    """A search in its own thread, which holds one of the `slots` until it ends.

    A stream has a JSON line for each report, and a slow client gets only the latest.
    """

    def __init__(self, searches: Searches, board: Board, work: Work, *, streamed: bool) -> None:
        self._searches, self._board, self._streamed = searches, board, streamed
        self._loop, self._changed = asyncio.get_running_loop(), asyncio.Event()
        self._latest: Report | None = None
        self._status: int | None = None  # once the search has ended
        self._unwanted = False
        threading.Thread(target=self._search, args=[work], daemon=True).start()

    def _search(self, work: Work) -> None:
        closing = self._searches.closing
        try:
            status, report = 200, work(self._post, lambda: self._unwanted or closing.is_set())
        except InputError as error:
            status, report = 400, error_report(str(error), error.code)
        except TimeLimitReached:
            cause = f"it was not solved in {self._searches.seconds:g} s, the server's --time"
            status, report = 503, error_report(cause)
        except Exception as error:
            status, report = 500, error_report(describe_error(error), "failed")
            if not closing.is_set():
                log.error("%s", report["error"])
        self._searches.slots.release()
        if closing.is_set():
            status, report = 503, error_report("the server is stopping", "stopping")
        self._post(report, status)

    def _post(self, report: Report, status: int | None = None) -> None:
        def take() -> None:
            self._latest, self._status = report, status
            self._changed.set()

        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(take)

    async def _lines(self) -> AsyncIterator[str]:
        """A line for each new report, and for each tick of a compile."""
        done = False
        while not (done or self._unwanted):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), TICK)
            done = self._status is not None
            note = {} if done else self._searches.compiling(self._board)
            if self._changed.is_set() or note:
                self._changed.clear()
                failed = {"status": self._status} if done and self._status != 200 else {}
                yield json.dumps({**(self._latest or {}), **note, **failed, "done": done}) + "\n"

    async def _watch(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._unwanted = True

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        watcher = asyncio.create_task(self._watch(receive))
        try:
            if self._streamed:
                stream = StreamingResponse(self._lines(), media_type="application/x-ndjson")
                await stream.stream_response(send)
            else:
                async for _ in self._lines():
                    pass
                await JSONResponse(self._latest, self._status or CLIENT_LEFT)(scope, receive, send)
        finally:
            self._unwanted = True
            watcher.cancel()

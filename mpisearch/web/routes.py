"""The routes, each a call of the solver, and their reports. docs/serve.md documents them."""

from collections.abc import Sequence
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from mpisearch.advice import Adviser, review_within, varied_opening
from mpisearch.contracts import Stop
from mpisearch.errors import InputError
from mpisearch.formats.lines import new_decoder
from mpisearch.formats.prose import (
    PLAYERS,
    Notation,
    describe_choice,
    describe_move,
    describe_range,
)
from mpisearch.formats.review import describe_decision, player_summary, review_object
from mpisearch.players.programs import LEVEL_DEPTHS, MOVE_SECONDS, EnginePlayer
from mpisearch.positions.position import Position
from mpisearch.positions.record import Played, link_query, read_fields, read_game, states_its_board
from mpisearch.results import Review, WorkerStats
from mpisearch.rules.board import Board
from mpisearch.rules.grids import is_grid
from mpisearch.rules.notation import is_move_list
from mpisearch.web.guard import refusal
from mpisearch.web.searches import Post, Report, Searches

PAGE = Path(__file__).with_name("page")
MAX_BODY, MAX_QUERY = 1 << 20, 8 << 10
FULL_COLUMN = 100  # as connect4.gamesolver.org has it


def _game(request: Request) -> Played:
    if len(request.scope["query_string"]) > MAX_QUERY:
        raise HTTPException(414, f"an address may have up to {MAX_QUERY >> 10} KiB")
    return read_fields(dict(request.query_params))


def _unfinished(request: Request) -> Position:
    if (position := _game(request).position).is_over:
        raise InputError("the game is already over")
    return position


async def _body(request: Request) -> str:
    content = b""
    async for block in request.stream():
        if len(content := content + block) > MAX_BODY:
            raise HTTPException(413, f"a game may have up to {MAX_BODY >> 20} MiB")
    return new_decoder(content).decode(content, True)


def _pasted(text: str, board: Board) -> Played:
    """Read a pasted game. It is on the page's board, unless it names or draws another."""
    if states_its_board(text):
        return read_game(text)
    try:
        return read_game(text, board)
    except InputError:
        try:
            if is_grid(text) and not (drawn := read_game(text, connect=board.connect)).moves:
                return drawn
        except InputError:
            if not is_move_list(text):  # a drawing's own fault, and not that its size differs
                raise
        raise


class Routes:
    def __init__(self, searches: Searches) -> None:
        self._searches, self._solver, self._use_book = searches, searches.solver, searches.use_book

    async def game(self, request: Request) -> Response:
        game = _game(request)
        if request.method != "POST":
            return JSONResponse(game_report(game))
        game = _pasted(text := await _body(request), game.start.board)
        # A link to our own page holds more than a position, so the page gets all of its query.
        link = link_query(text) if "{" not in text else None
        return JSONResponse(game_report(game) | {"link": link or None})

    async def solve(self, request: Request) -> Response:
        position = _unfinished(request)

        def work(_: Post, stop: Stop) -> Report:
            solution = self._solver.analyze(
                position,
                use_book=self._use_book,
                builtin_book=True,
                time_limit=self._searches.seconds,
                stop=stop,
            )
            moves, columns = solution.moves or {}, range(1, position.board.width + 1)
            scores = [moves.get(column, FULL_COLUMN) for column in columns]
            return {"pos": request.query_params.get("pos", ""), "score": scores}

        return self._searches.start(position.board, work, streamed=False)

    async def analyze(self, request: Request) -> Response:
        position = _unfinished(request)

        def work(post: Post, stop: Stop) -> Report:
            def on_change(adviser: Adviser) -> None:
                post(analysis_report(adviser))

            adviser = Adviser(self._solver, position, self._use_book, stop, on_change)
            adviser.advise(self._searches.seconds)
            return analysis_report(adviser)

        return self._searches.start(position.board, work, streamed=True)

    async def move(self, request: Request) -> Response:
        position, levels = _unfinished(request), {str(n): d for n, d in LEVEL_DEPTHS.items()}
        if (level := request.query_params.get("level", max(levels))) not in levels:
            raise InputError(f"the level must be from {min(levels)} to {max(levels)}")
        seconds = min(MOVE_SECONDS, self._searches.seconds)

        def work(_: Post, stop: Stop) -> Report:
            engine = EnginePlayer(self._solver, levels[level], seconds, None, self._use_book)
            move, choice = engine.search(position, stop)
            effort = effort_report(choice.workers, choice.seconds)
            if engine.depth and (other := varied_opening(self._solver, position, choice, stop)):
                return {"move": other, "remark": "a random opening move", **effort}
            return {"move": move, "remark": describe_choice(position, choice), **effort}

        return self._searches.start(position.board, work, streamed=True)

    async def review(self, request: Request) -> Response:
        game = _game(request)

        def work(post: Post, stop: Stop) -> Report:
            def on_progress(so_far: Review) -> None:
                post(review_report(game, so_far))

            seconds = self._searches.seconds
            review = review_within(self._solver, game, seconds, self._use_book, on_progress, stop)
            return review_report(game, review)

        return self._searches.start(game.start.board, work, streamed=True)


async def _refuse(request: Request, error: Exception) -> Response:
    code = getattr(error, "code", None)
    if not isinstance(error, HTTPException):
        return refusal(request, 400, str(error), code)
    response = refusal(request, error.status_code, error.detail, code)
    response.headers.update(error.headers or {})
    return response


def make_app(searches: Searches) -> Starlette:
    routes = Routes(searches)
    return Starlette(
        routes=[
            Route("/solve", routes.solve),
            Route("/api/alive", lambda _: Response(status_code=204)),
            Route("/api/game", routes.game, methods=["GET", "POST"]),
            Route("/api/analyze", routes.analyze),
            Route("/api/move", routes.move),
            Route("/api/review", routes.review),
            Mount("/", StaticFiles(directory=PAGE, html=True)),
        ],
        exception_handlers=dict.fromkeys((InputError, HTTPException, ClientDisconnect), _refuse),
    )


class PageNotation(Notation):
    def move_phrase(self, move: int) -> str:
        """Name a column by its label under the board, which is a letter if the board is wide."""
        return f"column {self.move_string([move])}"


def game_report(game: Played) -> Report:
    start = game.start
    return {
        **vars(start.board),
        "start": start.fen() if start.ply else None,
        "grid": start.grid(),
        "moves": game.moves,
    }


def effort_report(workers: Sequence[WorkerStats], seconds: float) -> Report:
    nodes = sum(worker.nodes for worker in workers)
    return {"nodes": nodes, "seconds": seconds, "workers": list(map(vars, workers))}


def analysis_report(adviser: Adviser) -> Report:
    position, moves = adviser.position, adviser.moves
    bounds = adviser.bounds
    return {
        "moves": [
            {
                "move": move,
                "score": advice.score,
                "bounds": advice.bounds,
                "result": advice.result(position),
                "guess": advice.guess_text(),
            }
            for move, advice in moves.items()
        ],
        "bounds": bounds,
        "outlook": describe_range(position, bounds[0], bounds[1]) if bounds else None,
        "depth": adviser.depth,
        **effort_report(adviser.workers, adviser.seconds),
    }


def review_report(game: Played, review: Review) -> Report:
    notation = PageNotation(game.start.any_game)
    report = review_object(review, notation)
    for position, move in zip(game.positions, report["moves"], strict=False):
        for score, key in ("score", "result"), ("best_score", "best_result"):
            move[key] = None if move[score] is None else describe_move(position, move[score])
    return report | {
        "positions_left": review.positions_left,
        "decision": describe_decision(game, review, notation),
        "summaries": [player_summary(review, player) for player in PLAYERS],
    }

"""A game as people paste it: moves, a link, a FEN, a drawing or a Kaggle episode."""

from __future__ import annotations

import itertools
import json
import operator
import re
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from mpisearch.errors import InputError
from mpisearch.games import grids
from mpisearch.games.board import Board, read_sides
from mpisearch.games.notation import is_move_list, read_columns, split_moves
from mpisearch.games.position import (
    STANDARD_BOARD,
    Position,
    flat_grid,
    position_from_rows,
    read_drawn,
)

MAX_TEXT = 16_000  # but for an episode. A game on 20x20 has a quarter of that
_FENCE = re.compile(r"^```\w*\s*?$\n?", re.MULTILINE)  # as a chat puts around code


class Played(NamedTuple):
    """A FEN or a drawing does not show its moves, so it is a start with none."""

    start: Position
    moves: tuple[int, ...] = ()

    @property
    def positions(self) -> list[Position]:
        """Before each move, and after the last."""
        return list(itertools.accumulate(self.moves, Position.play, initial=self.start))

    @property
    def position(self) -> Position:
        return self.positions[-1]

    @property
    def history(self) -> tuple[int, ...] | None:
        """All moves from the empty board, if they are known."""
        return None if self.start.ply else self.moves


def read_game(
    text: str, board: Board | None = None, *, connect: int | None = None, zero_based: bool = False
) -> Played:
    """Without `board`, the text sets the size if it can. The default is 7x6 connect-4."""
    text, connect = _FENCE.sub("", text.removeprefix("\ufeff")), board.connect if board else connect
    if text.lstrip().startswith("{"):
        return read_episode(_json(text), board, connect)
    if len(text.strip()) > MAX_TEXT:
        raise InputError(f"this is too long for one game: the limit is {MAX_TEXT:,} characters")
    if "pos=" in text:
        return _read_link(text, board, connect)
    usual = board or Board(connect=connect or STANDARD_BOARD.connect)
    if grids.is_grid(text) and (start := _read_rows(text, board, usual.connect, zero_based)):
        return Played(start)
    return _read_moves(text, usual, zero_based)


def read_position(
    text: str, board: Board | None = None, *, connect: int | None = None, zero_based: bool = False
) -> Position:
    return read_game(text, board, connect=connect, zero_based=zero_based).position


def states_its_board(text: str) -> bool:
    """Whether it is a link or an episode."""
    return "pos=" in text or "{" in text


def is_bare_moves(text: str) -> bool:
    """Whether `ConnectK.parse` is all that it takes."""
    return text.isalnum() or not (grids.is_grid(text) or states_its_board(text))


def _read_rows(text: str, board: Board | None, connect: int, zero_based: bool) -> Position | None:
    """None if the lines are moves. A drawing has no move numbers, and no digit above 2."""
    could_be_moves = is_move_list(text) and not re.search(r"\bo\b", text, re.IGNORECASE)
    if could_be_moves and re.match(r"\s*1[.)]+ *\w", text):
        return None
    try:
        return _read_grid(text, board, connect)
    except InputError:
        has_empty_cell = re.search(r"(?<![1-9-])0(?!-)", text)
        if could_be_moves and (not has_empty_cell or (zero_based and re.search("[3-9]", text))):
            return None
        raise


def _read_moves(text: str, board: Board, zero_based: bool) -> Played:
    Position.from_moves(text, board, zero_based=zero_based)  # names the first illegal move
    columns = read_columns(split_moves(text), zero_based=zero_based)
    return Played(Position(board), tuple(column + 1 for column in columns))


def play_from(start: Position, moves: Any) -> Played:
    """Columns from 1, checked."""
    position, columns = start, []
    for number, move in enumerate(moves, 1):
        try:
            position = position.play(move)
        except InputError as error:
            raise InputError(f"move {number}: {error}") from None
        columns.append(int(move))
    return Played(start, tuple(columns))


def _read_grid(text: str, board: Board | None, connect: int) -> Position:
    """A drawing's rows may be parted by slashes."""
    if grids.is_fen(text) and not re.search(r"[.xo\n]", text.strip().lower()):
        return position_from_rows(grids.read_fen(text), board, connect)
    return read_drawn(text.replace("/", "\n"), board, connect)


def _stated_board(
    source: str,
    sides: tuple[int, int] | None,
    k: int | None,
    board: Board | None,
    connect: int | None,
) -> Board:
    """What the source states, which must not contradict what the user asked for."""
    asked = board or Board(connect=connect or STANDARD_BOARD.connect)
    stated = Board(*sides or (asked.width, asked.height), asked.connect if k is None else k)
    if board not in (None, stated) or connect not in (None, stated.connect):
        raise InputError(f"the {source} is for {stated}, not {board or f'connect-{connect}'}")
    return stated


def _read_link(text: str, board: Board | None, connect: int | None) -> Played:
    """Its digits count from 1. Our own page adds the board, K and a start."""
    query = re.split(r"[?#]", text.strip().strip("<>\"'()."))
    pairs = [pair for part in query for pair in parse_qsl(part, keep_blank_values=True)]
    fields = dict(pairs)
    if text.count("pos=") > 1 or "pos" not in fields:
        raise InputError("expected one link, with its moves after ?pos=")
    return read_fields(fields, board, connect)


def read_fields(
    fields: dict[str, str], board: Board | None = None, connect: int | None = None
) -> Played:
    """From the parameters of an address: `pos`, and any of `board`, `connect` and `start`."""
    sides = read_sides(fields["board"]) if "board" in fields else None
    if not re.fullmatch(r"[0-9]{1,9}", k := fields.get("connect", "4")):
        raise InputError(f"connect must be a whole number, not {k[:20]!r}")
    board = _stated_board("link", sides, int(k) if "connect" in fields else None, board, connect)
    if not fields.get("start"):
        return _read_moves(fields.get("pos", ""), board, zero_based=False)
    columns = read_columns(split_moves(fields.get("pos", "")), zero_based=False)
    return play_from(Position.from_fen(fields["start"], board), (c + 1 for c in columns))


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not a Kaggle episode, since its JSON is bad: {error}") from None


def read_episode(episode: Any, board: Board | None = None, connect: int | None = None) -> Played:
    """Kaggle's `env.toJSON()`. The boards give the moves, since an action may be refused."""
    try:
        settings = episode.get("configuration", {})
        sides = settings.get("columns", 7), settings.get("rows", 6)
        k = settings.get("inarow", 4)
        boards = [list(step[0]["observation"]["board"]) for step in episode["steps"]]
    except (AttributeError, KeyError, IndexError, TypeError):
        raise InputError(
            "this is not a Kaggle episode, which has `steps`, each with an `observation.board`"
        ) from None
    board = _stated_board("episode", sides, k, board, connect)
    position, moves = Position(board), []
    for number, cells in enumerate(boards):
        if cells == (before := flat_grid(position)):
            continue
        changes = list(map(operator.ne, cells, before))
        move = changes.index(True) % board.width + 1 if any(changes) else 0
        if move not in position.legal_moves() or cells != flat_grid(
            position := position.play(move)
        ):
            raise InputError(f"step {number} of the episode is not one move after the step before")
        moves.append(move)
    return Played(Position(board), tuple(moves))

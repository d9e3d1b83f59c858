"""A game as people paste it: moves, a link, a FEN, a drawing or a JSON object."""

import itertools
import json
import re
import string
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl

from mpisearch.errors import InputError
from mpisearch.positions.marking import UNMARKED, Marking, check_mover
from mpisearch.positions.position import (
    STANDARD_BOARD,
    Position,
    flat_grid,
    position_from_rows,
    read_any_grid,
)
from mpisearch.rules import grids
from mpisearch.rules.board import Board, read_sides
from mpisearch.rules.notation import is_move_list, read_columns, split_moves

MAX_TEXT = 16_000  # but for an episode. A game on 20x20 has a quarter of that
MOVES_KEYS = "position", "moves", "fen"
OBJECT_KEYS = "board", *MOVES_KEYS, "steps", "observation"
_FENCE = re.compile(r"^```\w*\s*?$\n?", re.MULTILINE)  # as a chat puts around code
# A link ends at a space, unless what follows may be more of it: then no move is dropped unseen.
_UP_TO_LINK_END = re.compile(
    r"""(?s).*?pos=\S*
    (?: \s+ (?: [0-9] | \S*= | [ry]\b ) \S*  # digits, a parameter, or a FEN's side to move
      | (?<=[a-t]) (?: \s+[a-t]\b | \s*\n[a-t]+\b ) \S*  # columns as letters
    )*""",
    re.VERBOSE,
)


class Played(NamedTuple):
    """A FEN or a drawing does not show its moves, so it is a start with none."""

    start: Position
    moves: tuple[int, ...] = ()

    @property
    def positions(self) -> list[Position]:
        """The position before each move, and after the last."""
        return list(itertools.accumulate(self.moves, Position.play, initial=self.start))

    @property
    def position(self) -> Position:
        return self.positions[-1]

    @property
    def history(self) -> tuple[int, ...] | None:
        """All moves from the empty board, if they are known."""
        return None if self.start.ply else self.moves


@dataclass(frozen=True)
class Options:
    """What the user says of a game. Without `board`, the game's text sets the size if it can."""

    board: Board | None = None
    connect: int | None = None
    zero_based: bool = False
    marking: Marking = UNMARKED

    @property
    def usual_board(self) -> Board:
        return self.board or Board(connect=self.connect or STANDARD_BOARD.connect)

    def with_row(self, row: Mapping[Any, Any]) -> Self:
        marking = self.marking.with_row(row)
        return self if marking is self.marking else replace(self, marking=marking)


def read_game(game: str | Mapping[Any, Any], board: Board | None = None, **given: Any) -> Played:
    """Read a game from text in any notation, or from an object. The keywords are `Options`."""
    return read_with(game, Options(board, **given))


def read_with(game: str | Mapping[Any, Any], options: Options) -> Played:
    if isinstance(game, Mapping):
        _, found = read_object(by_name(game), options := options.with_row(game))
        if isinstance(found, str):
            return read_with(found, options)
        return Played(found) if isinstance(found, Position) else found
    text = _FENCE.sub("", game.removeprefix("\ufeff"))
    if text.lstrip().startswith("{"):
        return read_with(parse_json(text), options)
    if len(text.strip()) > MAX_TEXT:
        raise InputError(f"this is too long for one game: the limit is {MAX_TEXT:,} characters")
    usual = options.usual_board
    try:
        if "pos=" in text:
            played = _read_link(text, options)
        elif grids.is_fen(text) and not re.search(r"[.xo\n]|/2-1/", text.strip().lower()):
            played = Played(position_from_rows(grids.read_fen(text), options.board, usual.connect))
        elif grids.is_grid(text) and (start := _read_rows(text, options)):
            return Played(start)
        else:
            played = _read_moves(text, usual, options.zero_based)
    except InputError as error:
        if type(error) is InputError and (part := foreign_part(text, usual)):
            raise InputError(
                f"{part!r:.30} is not part of a position. We read moves such as 4453 or 1. d1 d2, "
                "a link with pos=, a FEN, a drawing of . x o or of 0 1 2, and Kaggle's JSON",
                code="no_game",
            ) from None
        raise
    if options.marking.said:
        check_mover(played.position.ply, options.marking)
    return played


def foreign_part(text: str, board: Board) -> str | None:
    """A word or a sign that no notation has. A lone word may be mistyped moves, so it passes."""
    if "pos=" in text or re.fullmatch(r"\s*[^\s/<@,;:|\x7f-\U0010ffff]*\s*", text):
        return None
    letters = set(string.ascii_lowercase[: board.width] + "xoryb")
    words = (word for word in re.findall("[A-Za-z]{2,}", text) if set(word.lower()) - letters)
    signs = re.findall(r"""\w?[^0-9A-Za-z\s.,;:|/+=*#!?()\[\]'"_·½-]+""", text)
    return next(itertools.chain(signs, words), None)


def states_its_board(text: str) -> bool:
    """Whether it is a link or a JSON object."""
    return "pos=" in text or "{" in text


def is_bare_moves(text: str) -> bool:
    """Whether `ConnectK.parse` is all that it takes."""
    return text.isalnum() or not (grids.is_grid(text) or states_its_board(text))


def _read_rows(text: str, options: Options) -> Position | None:
    """Read lines as a drawing, which has no move numbers and no digit above 2. None for moves."""
    could_be_moves = is_move_list(text) and not re.search(r"\bo\b", text, re.IGNORECASE)
    if could_be_moves and re.match(r"\s*1[.)]+ *\w", text):
        return None
    try:
        drawing = text.replace("/", "\n")  # slashes may part its rows
        return read_any_grid(drawing, options.board, options.marking, options.usual_board.connect)
    except InputError:
        has_empty_cell = re.search(r"(?<![1-9-])0(?!-)", text)
        has_high_column = options.zero_based and re.search("[3-9]", text)
        if could_be_moves and (not has_empty_cell or has_high_column):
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


def _agreed(source: str, stated: Board, board: Board | None, connect: int | None) -> Board:
    """The board that a link or an episode states, unless the user asked for another."""
    if board not in (None, stated) or connect not in (None, stated.connect):
        raise InputError(f"the {source} is for {stated}, not {board or f'connect-{connect}'}")
    return stated


def link_query(text: str) -> str:
    """The parameters of the link in this text, without the words and signs around it."""
    link = match[0] if (match := _UP_TO_LINK_END.match(text.strip())) else ""
    parts = re.split(r"[?#]", link.strip("<>\"'()[].,;:!*`"))
    return "&".join(part for part in parts if "=" in part)


def _read_link(text: str, options: Options) -> Played:
    """Read a link, whose digits count from 1. Our own page adds the board, K and a start."""
    fields = dict(parse_qsl(link_query(text), keep_blank_values=True))
    if text.count("pos=") > 1 or "pos" not in fields:
        raise InputError("expected one link, with its moves after ?pos=")
    return read_fields(fields, options.board, options.connect)


def read_fields(
    fields: dict[str, str], board: Board | None = None, connect: int | None = None
) -> Played:
    """From the parameters of an address: `pos`, and any of `board`, `connect` and `start`."""
    usual = Options(board, connect).usual_board
    sides = read_sides(fields["board"]) if "board" in fields else (usual.width, usual.height)
    if not re.fullmatch(r"[0-9]{1,9}", k := fields.get("connect", str(usual.connect))):
        raise InputError(f"connect must be a whole number, not {k[:20]!r}")
    board = _agreed("link", Board(*sides, int(k)), board, connect)
    if not fields.get("start"):
        return _read_moves(fields.get("pos", ""), board, zero_based=False)
    columns = read_columns(split_moves(fields.get("pos", "")), zero_based=False)
    return play_from(Position.from_fen(fields["start"], board), (c + 1 for c in columns))


def parse_json(text: str) -> dict[str, Any]:
    try:
        fields = _JSON.decode(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the JSON is bad: {error}") from None
    if not isinstance(fields, dict):
        raise InputError("expected one JSON object")
    return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(by_name(fields := dict(pairs))) < len(pairs):
        raise ValueError("a key appears twice in one object")
    return fields


_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats)


def by_name(fields: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in fields.items()}


def is_whole(value: object) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def read_object(named: Mapping[str, Any], options: Options) -> tuple[str, str | Position | Played]:
    """The key that holds an object's position, and that position. Text is left unread."""
    given = [key for key in OBJECT_KEYS if named.get(key) is not None]
    given = [key for key in given if key in MOVES_KEYS or not isinstance(named[key], str | int)]
    # Beside text or a list, a number is more likely a count or an index.
    keys = [key for key in given if not isinstance(named[key], int | float)]
    if not keys and {"position", "moves"} <= set(given):
        raise InputError("either `position` or `moves` could be the moves; rename the other")
    if not given:
        raise InputError("there is no `moves`, `position`, `fen` or `board`")
    value, board = named[key := (keys or given)[0]], options.usual_board
    if key == "steps":
        return key, read_episode(named, options.board, options.connect)
    if key == "observation":
        return key, read_any_grid(value, options.board, options.marking, board.connect)
    if type(value) is int and options.zero_based:
        raise InputError("a number loses its leading zeros; write these moves as text")
    if isinstance(value, str) or type(value) is int:
        return key, str(value).strip()
    if not isinstance(value, list) and (key == "moves" or not hasattr(value, "shape")):
        raise InputError(f"`{key}` must be text, a list or an exact integer, not {value!r:.30}")
    if key == "moves":
        words = [str(int(move) if is_whole(move) else move) for move in value]
        if not all(map(str.isalnum, words)):
            raise InputError("each of the `moves` must be a column")
        comma = "," if any(len(word) > 1 for word in words) else ""
        return key, comma.join(words) + comma * (len(words) == 1)
    if key != "board" and len(value) < board.width * board.height and all(map(is_whole, value)):
        raise InputError(f"`{key}` is too short for a board; a list of moves goes under `moves`")
    return key, read_any_grid(value, board, options.marking)


def read_episode(episode: Any, board: Board | None = None, connect: int | None = None) -> Played:
    """Kaggle's `env.toJSON()`. The boards give the moves, since an action may be refused."""
    try:
        settings = episode.get("configuration", {})
        sides = settings.get("columns", 7), settings.get("rows", 6)
        stated = Board(*sides, settings.get("inarow", 4))
        boards = [list(step[0]["observation"]["board"]) for step in episode["steps"]]
    except (AttributeError, KeyError, IndexError, TypeError):
        raise InputError(
            "this is not a Kaggle episode, which has `steps`, each with an `observation.board`"
        ) from None
    board = _agreed("episode", stated, board, connect)
    position, moves = Position(board), list[int]()
    for number, cells in enumerate(boards):
        if cells == flat_grid(position):
            continue
        fitting = (m for m in position.legal_moves() if flat_grid(position.play(m)) == cells)
        if not (move := next(fitting, None)):
            raise InputError(f"step {number} of the episode is not one move after the step before")
        position, moves = position.play(move), [*moves, move]
    return Played(Position(board), tuple(moves))

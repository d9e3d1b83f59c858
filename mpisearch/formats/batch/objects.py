"""A position in named fields: a line of JSON, or a row of Parquet."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from mpisearch.errors import InputError
from mpisearch.formats.batch.cells import position_in_cells
from mpisearch.formats.batch.readers import name_of, read_cell
from mpisearch.formats.batch.records import FULL_COLUMN, Reading, Record
from mpisearch.games.notation import EMPTY_BOARD
from mpisearch.games.position import Position
from mpisearch.games.record import read_episode

KAGGLE_FULL_COLUMN = -99
POSITION_KEYS = "position", "moves", "fen"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len({key.strip().lower() for key, _ in pairs}) < len(pairs):
        raise InputError("a key appears twice in one object")
    return dict(pairs)


def read_json_line(number: int, line: str, reading: Reading) -> Record:
    try:
        fields = json.loads(line, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"this is not one JSON object: {error.msg}, column {error.colno}"
        ) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or a number is too long") from None
    if not isinstance(fields, dict):
        raise InputError("expected one JSON object on each line")
    named = by_name(fields)
    key = position_key(named)
    others = {own: value for own, value in fields.items() if own.strip().lower() != key}
    item = position_under(key, named, reading)
    return Record(number, item, fields=others, **scores_in(named, reading))


def by_name(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in fields.items()}


def position_key(named: Mapping[str, Any]) -> str:
    if isinstance(named.get("board"), list):
        return "board"
    given = [key for key in (*POSITION_KEYS, "board", "steps") if named.get(key) is not None]
    if not given:
        raise InputError("there is no `moves`, `position`, `fen` or `board`")
    # Beside text or a list, a number is more likely a count or an index.
    for kind in str, list:
        if keys := [key for key in given if isinstance(named[key], kind) and key in POSITION_KEYS]:
            return keys[0]
    if {"position", "moves"} <= set(given):
        raise InputError("either `position` or `moves` could be the moves; rename the other")
    return "steps" if isinstance(named.get("steps"), list) else given[0]


def position_under(key: str, named: Mapping[str, Any], reading: Reading) -> str | Position:
    value = named[key]
    if key == "steps":
        return name_of(read_episode(named, reading.board), reading)
    if isinstance(value, str) and key != "board":
        return read_cell(value.strip() or EMPTY_BOARD, reading)
    if type(value) is int and key != "board":
        if reading.zero_based:
            raise InputError("a number loses its leading zeros; write these moves as text")
        return str(value)
    if not isinstance(value, list):
        kinds = "a list of cells" if key == "board" else "text, a list or an exact integer"
        raise InputError(f"`{key}` must be {kinds}, not {value!r:.30}")
    return _moves_in(value) if key == "moves" else _board_in(key, named, reading)


def _moves_in(moves: list[Any]) -> str:
    if not all(_is_whole(move) or (isinstance(move, str) and move.isalnum()) for move in moves):
        raise InputError("each of the `moves` must be a column")
    words = [move if isinstance(move, str) else str(int(move)) for move in moves]
    if all(len(word) == 1 for word in words):
        return "".join(words) or EMPTY_BOARD
    return ",".join(words) + "," * (len(words) == 1)


def _board_in(key: str, named: Mapping[str, Any], reading: Reading) -> Position:
    cells, board = named[key], reading.board
    if all(isinstance(row, list) and len(row) == board.width for row in cells):
        cells = [cell for row in cells for cell in row]
    if len(cells) != board.width * board.height:
        advice = "; a list of moves goes under `moves`" * (key != "board")
        raise InputError(f"`{key}` has {len(cells)} cells, which does not fit {board}{advice}")
    position = position_in_cells(cells, board)
    if named.get("mark", position.to_move) != position.to_move:
        raise InputError(f"`mark` is wrong: player {position.to_move} is to move")
    return position


def _is_whole(value: object) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def scores_in(named: Mapping[str, Any], reading: Reading) -> dict[str, Any]:
    """As fields of a `Record`. Without `--check`, a score that is not ours is only data."""
    width = reading.board.width
    kaggle = named.get("move score", [])
    fits = isinstance(kaggle, list) and len(kaggle) in (0, width)
    by_column = [FULL_COLUMN if s == KAGGLE_FULL_COLUMN else s for s in (kaggle if fits else ())]
    expected: list[Any] = (
        [*[named.get("score")] * ("score" in named), *by_column] if reading.need_score else []
    )
    if reading.need_score and not fits:
        raise InputError(f"`move score` must be a list of {width} scores")
    if not all(map(_is_whole, expected)):
        raise InputError("a score is not a whole number")
    by_column = by_column or _our_move_scores(named, reading)
    return {
        "expected": tuple(map(int, expected)),
        "move_scores": tuple(map(int, by_column)) if all(map(_is_whole, by_column)) else (),
    }


def _our_move_scores(named: Mapping[str, Any], reading: Reading) -> list[Any]:
    """As `batch --analyze` writes them."""
    moves = named.get("moves")
    if moves and isinstance(moves, list) and all(isinstance(each, dict) for each in moves):
        scores = {str(each.get("move")): each.get("score") for each in moves}
        return [scores.get(str(column), FULL_COLUMN) for column in reading.columns]
    return [named.get(heading) for heading in reading.score_headings]

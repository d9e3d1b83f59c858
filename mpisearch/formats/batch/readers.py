"""The formats that hold one position a line. Each reader returns a record or raises InputError."""

from __future__ import annotations

import json
import re
from typing import Any

from mpisearch.errors import InputError
from mpisearch.formats.batch.records import FULL_COLUMN, Record
from mpisearch.games.board import Board
from mpisearch.games.position import Position, position_from_rows

KAGGLE_FULL_COLUMN = -99
_SCORE = re.compile(r"[+-]?[0-9]{1,4}")
_PLAIN_LINE = re.compile(r"([0-9a-z]+)(?: (-?[0-9]{1,4}))?")
_QUOTED = re.compile(r"""=?"(.*)"|'(.*?)'?""")
_UCI_CELLS, _UCI_OUTCOMES = {"b": 0, "x": 1, "o": 2}, {"win": 1, "draw": 0, "loss": -1}


def unquoted(text: str) -> str:
    """Also without the marks that keep a number as text in a spreadsheet."""
    match = _QUOTED.fullmatch(text)
    return (match[1] or match[2] or "").strip() if match else text


def _scores(words: list[str], width: int) -> tuple[int, ...]:
    if len(words) in (0, 1, width) and all(map(_SCORE.fullmatch, words)):
        return tuple(map(int, words))
    rest = " ".join(words)[:40]
    raise InputError(f"after the position, expected a score or one for each column, not {rest!r}")


def read_moves_line(number: int, line: str, board: Board) -> Record:
    """`MOVES`, `MOVES SCORE` or `MOVES S1 ... SW`."""
    moves, *scores = _words(line)
    if not moves:
        raise InputError("the moves are missing; the empty board is written -")
    return Record(number, moves, _scores(scores, board.width))


def _words(line: str) -> list[str]:
    text = line.partition("#")[0].strip().rstrip(",;")
    if text.count('"') <= 2:
        text = unquoted(text)
    return [unquoted(word) for word in text.split()] or [""]


def read_text_line(number: int, line: str, board: Board) -> Record:
    """Moves or a FEN, in a file whose format we had to guess."""
    if plain := _PLAIN_LINE.fullmatch(line):  # large batches spend their time here
        return Record(number, plain[1], (int(plain[2]),) if plain[2] else ())
    if "/" in line.partition("#")[0]:
        return read_fen_line(number, line, board)
    record = read_moves_line(number, line, board)
    if str(record.item).count(",") == 1:
        raise InputError(
            f"{record.item!r:.40} could be two moves, or moves and a score; give the file a header "
            "with a `moves` column, or use --format moves"
        )
    return record


def read_fen_line(number: int, line: str, board: Board) -> Record:
    """A first number is the move's, unless it can only be a score."""
    words = _words(line)
    fen, numbers = " ".join(words[:2]), words[2:]
    if numbers and numbers[0].isdigit() and (len(numbers) != board.width or board.width == 1):
        del numbers[0]
    return Record(number, Position.from_fen(fen, board), _scores(numbers, board.width))


def uci_fields(line: str) -> list[str]:
    return re.split(r"[,;\s]+", re.sub("[\"']", "", line.partition("#")[0]).lower().strip(",; \t"))


def count_uci_cells(line: str) -> int:
    return sum(field in _UCI_CELLS for field in uci_fields(line))


def read_uci_line(number: int, line: str, board: Board) -> Record:
    fields, size = uci_fields(line), board.width * board.height
    cells, outcome = fields[:size], fields[size:]
    if len(cells) < size or not set(cells) <= _UCI_CELLS.keys() or len(outcome) > 1:
        raise InputError(f"expected {size} cells, each x, o or b, and then win, draw or loss")
    if outcome and outcome[0] not in _UCI_OUTCOMES:
        raise InputError(f"the outcome is {outcome[0][:20]!r}, not win, draw or loss")
    players = [_UCI_CELLS[cell] for cell in cells]
    rows = [players[row :: board.height] for row in reversed(range(board.height))]
    position = position_from_rows(rows, board)
    side = 1 if position.to_move == 1 else -1  # the data set speaks for the first player
    return Record(number, position, tuple(side * _UCI_OUTCOMES[word] for word in outcome), True)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.strip().lower(): value for key, value in pairs}
    if len(fields) < len(pairs):
        raise InputError("a key appears twice in one object")
    return fields


def read_json_line(number: int, line: str, board: Board) -> Record:
    """Kaggle's `board`, or moves or a FEN under `position`, `moves` or `fen`."""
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

    by_column = fields.get("move score", [])
    if not isinstance(by_column, list) or len(by_column) not in (0, board.width):
        raise InputError(f"`move score` must be a list of {board.width} scores")
    scores = [fields["score"]] if "score" in fields else []
    scores += [FULL_COLUMN if score == KAGGLE_FULL_COLUMN else score for score in by_column]
    if not all(map(_is_whole, scores)):
        raise InputError("a score is not a whole number")
    return Record(number, _json_position(fields, board), tuple(map(int, scores)))


def _is_whole(value: object) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def _json_position(fields: dict[str, Any], board: Board) -> str | Position:
    if "board" in fields:
        cells = fields["board"]
        if not isinstance(cells, list) or not all(map(_is_whole, cells)):
            raise InputError("`board` must be a flat list of 0, 1 and 2")
        if len(cells) != board.width * board.height:
            raise InputError(f"`board` has {len(cells)} cells, which does not fit {board}")
        position = Position.from_grid(cells, board)
        if fields.get("mark", position.to_move) != position.to_move:
            raise InputError(f"`mark` is wrong: player {position.to_move} is to move")
        return position
    for key in "position", "moves", "fen":
        if isinstance(text := fields.get(key), str):
            return read_cell(text.strip() or "-", board)
    raise InputError("the object has no `board`, and no text under `moves`")


def read_cell(text: str, board: Board) -> str | Position:
    if re.search("[0-9ry]/", text, re.IGNORECASE):
        return Position.from_fen(text, board)
    return re.sub(r"\s*,\s*", ",", text) if "," in text else text

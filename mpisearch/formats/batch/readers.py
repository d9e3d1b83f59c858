"""The formats that hold one position a line. Each reader returns a record or raises InputError."""

from __future__ import annotations

import re

from mpisearch.errors import InputError
from mpisearch.formats.batch.records import Reading, Record
from mpisearch.games.board import Board
from mpisearch.games.notation import write_moves
from mpisearch.games.position import Position, position_from_rows
from mpisearch.games.record import Played, read_game

_SCORE = re.compile(r"[+-]?[0-9]{1,4}")
_PLAIN_LINE = re.compile(r"([0-9a-z]+)(?: (-?[0-9]{1,4}))?")
# It starts with a move number, or with two moves that are letters or cells.
_WHOLE_GAME = re.compile(r"1[.)]+(?![0-9])|[a-t][0-9]{0,2}[!?+]*[,;]? [a-t]", re.IGNORECASE)
_QUOTED = re.compile(r"""=?"(.*)"|'(.*?)'?""")
_UCI_CELLS, _UCI_OUTCOMES = {"b": 0, "x": 1, "o": 2}, {"win": 1, "draw": 0, "loss": -1}


def unquoted(text: str) -> str:
    """Also without the marks that keep a number as text in a spreadsheet."""
    match = _QUOTED.fullmatch(text)
    return (match[1] or match[2] or "").strip() if match else text


def _scored(number: int, item: str | Position, words: list[str], width: int) -> Record:
    if len(words) == 3 != width and words[1].isdigit() and words[2].isdigit():
        words = words[:1]  # Pons's solver once added its nodes and microseconds
    if len(words) not in (0, 1, width) or not all(map(_SCORE.fullmatch, words)):
        rest = " ".join(words)[:40]
        raise InputError(
            f"after the position, expected a score or one for each column, not {rest!r}"
        )
    scores = tuple(map(int, words))
    return Record(number, item, scores, move_scores=scores if len(scores) == width > 1 else ())


def read_moves_line(number: int, line: str, reading: Reading) -> Record:
    """`MOVES`, `MOVES SCORE`, `MOVES S1 ... SW` or `MOVES SCORE NODES MICROSECONDS`."""
    moves, *scores = _words(line)
    if not moves:
        raise InputError("the moves are missing; the empty board is written -")
    if is_spaced(line, reading.board):
        raise InputError("this could be moves and scores, or spaced moves; use --format games")
    return _scored(number, moves, scores, reading.board.width)


def is_spaced(line: str, board: Board) -> bool:
    """Whether it is columns with spaces between, too many or too few to be moves and scores."""
    words, most = _words(line), 1 + (board.width > 9)
    if len(words) in (1, 2, board.width + 1):
        return False
    return all(word.isdigit() and len(word) <= most for word in words)


def read_game_line(number: int, line: str, reading: Reading) -> Record:
    """The whole line is a game, in any notation."""
    return Record(number, _read_game(" ".join(_words(line)), reading))


def _read_game(text: str, reading: Reading) -> str | Position:
    return name_of(read_game(text, reading.board, zero_based=reading.zero_based), reading)


def name_of(game: Played, reading: Reading) -> str | Position:
    """Plain moves if it has them, so that its line of output reads back."""
    if game.history is None:
        return game.position
    return write_moves(game.history, reading.board.width, zero_based=reading.zero_based)


def _words(line: str) -> list[str]:
    text = line.partition("#")[0].strip().rstrip(",;")
    if text.count('"') <= 2:
        text = unquoted(text)
    return [unquoted(word) for word in text.split()] or [""]


def read_text_line(number: int, line: str, reading: Reading) -> Record:
    """Moves, a FEN or a link, in a file whose format we had to guess."""
    if plain := _PLAIN_LINE.fullmatch(line):  # large batches spend their time here
        return Record(number, plain[1], (int(plain[2]),) if plain[2] else ())
    text = " ".join(_words(line))
    if "pos=" in text:
        link, *scores = text.split()
        return _scored(number, _read_game(link, reading), scores, reading.board.width)
    if _WHOLE_GAME.match(text):
        return read_game_line(number, line, reading)
    if "/" in text:
        return read_fen_line(number, line, reading)
    record = read_moves_line(number, line, reading)
    if len(re.findall("[,;]", str(record.item))) == 1:
        raise InputError(
            f"{record.item!r:.40} could be two moves, or moves and a score; give the file a header "
            "with a `moves` column, or use --format moves"
        )
    return record


def read_fen_line(number: int, line: str, reading: Reading) -> Record:
    """A first number is the move's, unless it can only be a score."""
    words, board = _words(line), reading.board
    fen, numbers = " ".join(words[:2]), words[2:]
    if numbers and numbers[0].isdigit() and (len(numbers) != board.width or board.width == 1):
        del numbers[0]
    return _scored(number, Position.from_fen(fen, board), numbers, board.width)


def uci_fields(line: str) -> list[str]:
    return re.split(r"[,;\s]+", re.sub("[\"']", "", line.partition("#")[0]).lower().strip(",; \t"))


def count_uci_cells(line: str) -> int:
    return sum(field in _UCI_CELLS for field in uci_fields(line))


def read_uci_line(number: int, line: str, reading: Reading) -> Record:
    board = reading.board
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


def read_cell(text: str, reading: Reading) -> str | Position:
    """A position that stands alone, as in a table, and so may have spaces."""
    if text.isalnum():
        return text
    if all(word.strip().isalnum() for word in text.removesuffix(",").split(",")):
        return re.sub(r"\s", "", text)
    if re.match("[0-9ry]+/", text, re.IGNORECASE):
        return Position.from_fen(text, reading.board)
    return _read_game(text, reading)

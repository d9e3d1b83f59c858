"""The formats that hold one position a line. Each reader returns a record or raises InputError."""

import contextlib
import re
from collections.abc import Sequence

from mpisearch.batch.records import Reading, Record
from mpisearch.errors import InputError
from mpisearch.positions.marking import players_in
from mpisearch.positions.position import Position, position_from_rows
from mpisearch.positions.record import Played, read_with
from mpisearch.rules import grids
from mpisearch.rules.board import Board
from mpisearch.rules.notation import refuse_spreadsheet_number, write_moves

NO_MOVES = "the moves are missing; the empty board is written -"
UCI_MARKS = frozenset("bxo")
_SCORE = re.compile(r"[+-]?[0-9]{1,4}")
_PLAIN_LINE = re.compile(r"([0-9a-z]{3,})(?: (-?[0-9]{1,2}))?")
# It starts with a move number, with two moves that are letters or cells, or with a spaced list.
_WHOLE_GAME = re.compile(
    r"1[.)]+(?![0-9])|[a-t][0-9]{0,2}[!?+]*[,;]? [a-t]|([0-9]{1,2}[,;] ){2}", re.IGNORECASE
)
_QUOTED = re.compile(r"""=?"(.*)"|'(.*?)'?""")
OUTCOMES = {"win": 1, "draw": 0, "loss": -1}


def unquoted(text: str) -> str:
    """A cell without its quotes, or the marks that keep a number as text in a spreadsheet."""
    match = _QUOTED.fullmatch(text)
    return (match[1] or match[2] or "").strip() if match else text


def names_of(cells: Sequence[str]) -> list[str]:
    return [unquoted(cell.strip()).lower() for cell in cells]


def _words(line: str) -> list[str]:
    text = line.partition("#")[0].strip().rstrip(",;")
    if text.count('"') <= 2:
        text = unquoted(text)
    return [unquoted(word) for word in text.split()] or [""]


class PlainLines:
    """Lines that hold a position and perhaps its scores.

    `4 4` could be a game, or a move and its score. The file's first lines, `head`, may show which.
    """

    def __init__(self, head: Sequence[str], reading: Reading, format: str | None) -> None:
        self._width, self._format = reading.board.width, format
        self._doubtful = {2, self._width + 1}  # these and the next two sets hold counts of words
        lines = [words for words in map(_words, head) if all(map(_SCORE.fullmatch, words[1:]))]
        self._scored = {len(words) for words in lines if not self._is_spaced(words)}
        self._scored |= self._doubtful if reading.need_score or format else set()
        spaced = {len(words) for words in lines if self._is_spaced(words)}
        self._has_games = not format and bool(spaced - self._doubtful - self._scored)

    def _is_spaced(self, words: list[str]) -> bool:
        """Whether they are single moves, but for a last word that may be a score or a result."""
        moves = words[:-1] if len(words) > 2 else words
        numbers = all(re.fullmatch("[0-9]{1,2}", move) for move in moves)
        return len(words) > 1 and numbers and max(map(int, moves)) <= max(self._width, 9)

    def __call__(self, number: int, line: str, reading: Reading) -> Record:
        if plain := _PLAIN_LINE.fullmatch(line):  # large batches spend their time here
            return Record(number, plain[1], (int(plain[2]),) if plain[2] else ())
        first, *rest = words = _words(line)
        if not first:
            raise InputError(NO_MOVES)
        for text in first, " ".join(words):
            refuse_spreadsheet_number(text)
        if self._format == "fen" or _is_fen(" ".join(words[:2]), reading.board):
            # A first number is the move's, unless it can only be a score.
            numbered = rest[1:] and rest[1].isdigit() and not len(rest) - 1 == self._width > 1
            position = Position.from_fen(" ".join(words[:2]), reading.board)
            return self._with_scores(number, position, rest[1 + bool(numbered) :])
        if "pos=" in first:
            return self._with_scores(number, read_cell(first, reading), rest)
        is_spaced, is_scored = self._is_spaced(words), len(words) in self._scored
        unproven = self._format or (len(words) in self._doubtful and not self._has_games)
        if is_spaced and (self._has_games if is_scored else unproven):
            raise InputError("is this a game, or a move and scores? Pass --format games or moves")
        if (is_spaced and not is_scored) or _WHOLE_GAME.match(" ".join(words)):
            return read_game_line(number, line, reading)
        if not self._format and first.count(",") + first.count(";") == 1:
            raise InputError("is this two moves, or moves and a score? Add a `moves` header")
        return self._with_scores(number, first, rest)

    def _with_scores(self, number: int, item: str | Position, words: list[str]) -> Record:
        if len(words) == 3 != self._width and words[1].isdigit() and words[2].isdigit():
            words = words[:1]  # Pons's solver once added its nodes and microseconds
        if len(words) not in (0, 1, 2, self._width) or not all(map(_SCORE.fullmatch, words)):
            raise InputError(
                f"expected a score, or one for each column, not {' '.join(words)!r:.40}"
            )
        if len(scores := tuple(map(int, words))) == 2 != self._width:
            raise InputError(
                "are the two numbers a proof's bounds, or a move and a score? Pass --format leaves "
                "for bounds, or else save the file as CSV under a header such as moves,best,score"
            )
        return Record(number, item, scores, move_scores=scores if len(scores) > 1 else ())


def read_leaf_line(number: int, line: str, reading: Reading) -> Record:
    moves, *bounds = _words(line)
    if len(bounds) != 2 or not all(map(_SCORE.fullmatch, bounds)):
        raise InputError(f"expected MOVES LOWER UPPER, not {line.strip()!r:.40}")
    lower, upper = map(int, bounds)
    if lower > upper:
        raise InputError(f"the lower bound {lower} is above the upper bound {upper}")
    return Record(number, read_cell(moves, reading), (lower, upper), bounds=True)


def read_move_list(format: str | None, number: int, line: str, reading: Reading) -> Record:
    """A line of a game other than connect-k: its moves, and perhaps a score."""
    text = re.sub(r"\s#.*", "", line).strip().rstrip(",;")  # a move may end in #, as in chess
    text = unquoted(text) if text.count('"') <= 2 else text
    expected: tuple[int, ...] = ()
    if format != "games" and (scored := re.fullmatch(r"(.*[^\s,])\s+([+-]?1|0)", text)):
        if not (format or reading.need_score) and is_game(text, reading):
            raise InputError(f"is {scored[2]} a move, or a score? Pass --format games or moves")
        text, expected = scored[1], (int(scored[2]),)
    if not (moves := read_cell(unquoted(text), reading)):
        raise InputError(NO_MOVES)
    return Record(number, moves, expected)


def is_game(text: str, reading: Reading) -> bool:
    with contextlib.suppress(InputError):
        reading.game.read_moves(text)
        return bool(text.strip())
    return False


def _is_fen(text: str, board: Board) -> bool:
    return bool(re.match(r"(?i)[0-9ry]+/", text)) or (board.height == 1 and grids.is_fen(text))


def read_game_line(number: int, line: str, reading: Reading) -> Record:
    """The whole line is a game, in any notation."""
    return Record(number, plain_moves(read_with(" ".join(_words(line)), reading), reading))


def read_cell(text: str, reading: Reading) -> str | Position:
    """A position that stands alone, as in a table, and so may have spaces."""
    if reading.other_game:
        return ",".join(text.replace(",", " ").split())
    if reading.marking.said:
        read_with(text, reading)  # checks what the row says of the mover
    if text.isalnum():
        return text
    refuse_spreadsheet_number(text)
    if all(word.strip().isalnum() for word in text.removesuffix(",").split(",")):
        return re.sub(r"\s", "", text)
    if _is_fen(text, reading.board) and "pos=" not in text:
        return Position.from_fen(text, reading.board)
    return plain_moves(read_with(text, reading), reading)


def plain_moves(game: Played, reading: Reading) -> str | Position:
    """A game's moves if it has them, so that its line of output reads back; or its position."""
    if game.history is None:
        return game.position
    return write_moves(game.history, reading.board.width, zero_based=reading.zero_based)


def uci_fields(line: str) -> list[str]:
    return re.split(r"[,;|\s]+", re.sub("[\"']", "", line.partition("#")[0]).lower().strip(",; \t"))


def read_uci_line(number: int, line: str, reading: Reading) -> Record:
    board = reading.board
    fields, size = uci_fields(line), board.width * board.height
    cells, outcome = fields[:size], fields[size:]
    if len(cells) < size or not set(cells) <= UCI_MARKS or len(outcome) > 1:
        raise InputError(f"expected {size} cells, each x, o or b, and then win, draw or loss")
    rows = [cells[row :: board.height] for row in reversed(range(board.height))]
    record = Record(number, position_from_rows(players_in(rows, reading.marking), board))
    if outcome:
        expect_outcome(record, outcome[0])
    return record


def expect_outcome(record: Record, outcome: str) -> None:
    """Expect the sign of the score. The UCI data set gives the first player's outcome."""
    if outcome not in OUTCOMES:
        raise InputError(f"the outcome is {outcome[:20]!r}, not win, draw or loss")
    assert isinstance(record.item, Position)
    sign = OUTCOMES[outcome] * (1 if record.item.to_move == 1 else -1)
    record.expected, record.outcome_only = (sign,), True

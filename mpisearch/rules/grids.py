"""Boards that come without their moves: rows of cells, FEN and drawings."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from mpisearch.errors import InputError
from mpisearch.rules.board import MAX_SIDE, Board
from mpisearch.rules.connect import ConnectK, Stones

Rows: TypeAlias = Sequence[Sequence[int]]  # top first; a cell holds its player's number, or 0

_MINUS_ONE = "\u2212"  # stands for -1 in a drawing, where each cell is one character
# A digit above 2, or digits beside other marks for the same players.
_NOT_ALL_STONES = re.compile(f".*[3-9]|(?=.*[xory]).*[12]|(?=.*{_MINUS_ONE}).*2")
_DIGITS = [bytes.maketrans(b"\0\1\2\3", digits) for digits in (b"1000", b"0100", b"0010")]
_FEN = re.compile(r"([0-9ry]+(?:/[0-9ry]+)*)\s+([ry])(?:\s+[0-9]{1,9})?", re.IGNORECASE)


def stones_from(game: ConnectK, rows: Rows, *, any_counts: bool = False) -> Stones:
    """Refuses what no game can reach. With `any_counts`, one side may have extra stones."""
    if (len(rows[0]), len(rows)) != (game.width, game.height):
        size = f"{len(rows[0])}x{len(rows)}"
        raise InputError(
            f"the grid is {size}, not {game.width}x{game.height}; if that is right, "
            f"use --board {size}",
            code="grid_size",
        )
    # A byte for each bit, highest first, with 3 for the spare bit on top of each column.
    cells = b"\3".join(map(bytes, zip(*rows[::-1], strict=True)))[::-1]
    empty, first, second = (int(cells.translate(digits), 2) for digits in _DIGITS)
    if floating := (first | second) & empty << 1:
        column = (floating.bit_length() - 1) // game.stride
        raise InputError(
            f"a stone floats in column {column + 1} from the left; is the top row first?"
        )
    lead = first.bit_count() - second.bit_count()
    if lead not in (0, 1) and not any_counts:
        raise InputError(
            f"the counts are impossible: the first player has {first.bit_count()} stones "
            f"and the second {second.bit_count()}"
        )
    mover, opponent = (second, first) if lead % 2 else (first, second)
    if game.has_line(mover):
        both = game.has_line(opponent)
        raise InputError("there are two winners" if both else "play went on after a win")
    if game.has_line(opponent):
        last_moves = game.last_stones((mover, opponent))
        if all(game.has_line(opponent ^ stone) for stone in last_moves):
            raise InputError("play went on after a win")
    return mover, opponent


def rows_of(game: ConnectK, stones: Stones) -> list[list[int]]:
    first, second = stones[::-1] if (stones[0] | stones[1]).bit_count() % 2 else stones
    return [
        [(first >> bit & 1) + 2 * (second >> bit & 1) for bit in range(row, game.bits, game.stride)]
        for row in reversed(range(game.height))
    ]


def is_fen(text: str) -> bool:
    """Whether it is meant as one."""
    return "/" in text or bool(_FEN.fullmatch(text.strip()))


def is_grid(text: str) -> bool:
    """Whether it is meant as a FEN or a drawing, and not as moves."""
    return is_fen(text) or "\n" in text.strip()


def read_fen(text: str) -> Rows:
    if not (match := _FEN.fullmatch(text.strip())):
        raise InputError("this is not a FEN like '7/7/7/7/7/3r3 y 1': rows, then who moves")
    rows: list[list[int]] = []
    for part in match[1].lower().split("/", MAX_SIDE):
        rows.append([])
        for token in re.findall(r"[0-9]{1,2}|[ry]", part[: 2 * MAX_SIDE + 2]):
            rows[-1] += [0] * int(token) if token.isdigit() else [".ry".index(token)]
    stones = sum(map(bool, (cell for row in _rectangular(rows) for cell in row)))
    if match[2].lower() != "ry"[stones % 2]:
        raise InputError(f"the FEN says that {match[2]} moves, but it has {stones} stones")
    return rows


def write_fen(game: ConnectK, stones: Stones) -> str:
    rows = "/".join("".join(".ry"[player] for player in row) for row in rows_of(game, stones))
    ply = game.size - game.count_empty(stones)
    return f"{re.sub(r'[.]+', lambda gap: str(len(gap[0])), rows)} {'ry'[ply % 2]} {ply // 2 + 1}"


def read_drawing(text: str, board: Board | None) -> list[list[str]]:
    """The marks of a drawing, row by row. Frames, spaces and labels are passed over."""
    text = text.replace(_MINUS_ONE, "-")
    if re.search(r"(?m)^ *(3\.\s|1\. +(?!.*[0-9]\.)\S)", text):  # dots after the rows' numbers
        text = re.sub(r"^( *[0-9]+)\.\s", r"\1 ", text, flags=re.MULTILINE)
    if re.search(r"\[\s*-?0\.|(^|[\s,\[])-1\.?0*[\s,\]]", f"{text}\n"):  # a printed array
        text = re.sub(r"(?<![\w-])-?(?=0)|(?<=[0-9])\.0*", "", text)
        text = re.sub(r"(?<![\w.-])-1\b", _MINUS_ONE, text)
    text = re.sub(r"(?<=[|]) *(?=[|])", lambda blank: "." * bool(blank[0]), text.lower())
    lines = [re.sub(r"[\s|,:\[\]()*\ufeff]", "", line) for line in text.splitlines()]
    dashes_are_cells = any(re.search(r"[-_][^\W_]|[^\W_][-_]", line) for line in lines)
    has_other_blank = re.search("[.·]", text) or ("0" in text and not dashes_are_cells)
    frame = r"[-_=+]*" if has_other_blank else r"|[-=]*[+=][-+=]*"
    # A short run of digits is stones, unless those are letters or this is our own empty board.
    numbered = re.search(f"[xory{_MINUS_ONE}]", text) or re.fullmatch(
        r"\s*\.[.\s]*(  [0-9])+\s*", text
    )
    lines = [
        line
        for line in lines
        if not re.fullmatch(frame, line) and not (_is_ruler(line) and (numbered or len(line) > 3))
    ]
    if dashes_are_cells and lines and not lines[-1].strip("-_"):
        lines.pop()  # no empty row lies below a stone, so this is a frame
    if "[[" not in text or len(lines) > 3:  # NumPy prints no labels
        lines = _without_labels(lines, board)
    for number, line in enumerate(lines, 1):
        if strange := re.search(f"[^-._·0-2a-z{_MINUS_ONE}]", line):
            raise InputError(f"row {number} of the grid: {strange[0]!r} is not '.', 'x' or 'o'")
    return _rectangular([[mark.replace(_MINUS_ONE, "-1") for mark in line] for line in lines])


def _without_labels(lines: list[str], board: Board | None) -> list[str]:
    """Drop the numbers of rows and columns. Where those could be stones, the board must tell."""
    likely = set()
    for top, end in itertools.product((0, 1), (0, -1)) if lines[2:] else [(0, 0)]:
        rows, rulers = lines[top : end or None], lines[:top] + lines[len(lines) + end :]
        if all(_is_ruler(line) and "3" not in line for line in rulers):
            even = (r for r in _with_or_without_numbers(rows) if len({*map(len, r + rulers)}) == 1)
            likely |= {tuple(each) for each in even if not _NOT_ALL_STONES.match("".join(each))}
    fitting = {r for r in likely if board and (len(r[0]), len(r)) == (board.width, board.height)}
    if len(likely := fitting or likely) > 1:
        sizes = " or ".join(sorted({f"{len(each[0])}x{len(each)}" for each in likely}))
        raise InputError(
            "the digits at the edge could be stones, or number the rows or columns; "
            f"use --board {sizes}, or draw the stones as x and o"
        )
    if likely:
        return list(likely.pop())
    return min(_with_or_without_numbers(lines), key=lambda r: len(re.findall("[3-9]", "".join(r))))


def _with_or_without_numbers(lines: list[str]) -> Iterator[list[str]]:
    """The rows, then each way to drop their numbers: on either side or both, up or down."""
    yield lines
    forms = "{0}(.+)", "(.+){0}", "{0}(.+){0}"
    for form, first, step in itertools.product(forms, (1, 0)[: len(lines)], (1, -1)):
        numbers = range(first, first + len(lines))[::step]
        found = list(map(re.fullmatch, map(form.format, numbers), lines))
        if all(found) and max(len(lines), len(lines[0])) > 2:  # 2x2 is too small to have any
            yield [match[1] for match in found if match]


def shows_size(text: str, rows: Sequence[Sequence[str]]) -> bool:
    """Whether a drawing with no empty cell is the whole board. They may have been spaces."""
    *above, last = text.removeprefix("\n").rstrip().splitlines()
    numbers, width = last.split(), len(rows[0])
    # It needs a number under each column, and no other line that could be a row.
    return len(above) == len(rows) and len(numbers) == width and _is_ruler("".join(numbers))


def _is_ruler(line: str) -> bool:
    numbers = "".join(map(str, range(MAX_SIDE + 1)))
    rulers = numbers, numbers[1:], "abcdefghijklmnopqrst"
    return any(ruler.startswith(line) for ruler in rulers)


def _rectangular(rows: list[list[Any]]) -> list[list[Any]]:
    if not rows or not 1 <= len(rows[0]) <= MAX_SIDE or len(rows) > MAX_SIDE:
        raise InputError(f"a grid has 1 to {MAX_SIDE} rows and columns")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(f"row {number} has {len(row)} cells, but row 1 has {len(rows[0])}")
    return rows

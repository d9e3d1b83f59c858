"""A connect-k board drawn as text or as SVG. Neither needs colour to be read."""

from collections.abc import Collection
from typing import TypeAlias

from mpisearch.rules.grids import Rows
from mpisearch.rules.notation import SYMBOLS

Cell: TypeAlias = tuple[int, int]  # the row from the top, and the column, both from 0

# A cell is 10 units wide. Everything lies on the blue frame, so the page's colour does not matter.
_SVG_CELLS = (
    '<circle r="4" fill="#16305e"/>',
    '<circle r="4" fill="#e5484d"/><path d="M-1.5-1.5l3 3m0-3l-3 3" stroke="#fff"/>',
    '<circle r="4" fill="#ffd43b"/><circle r="1.8" stroke="#5c4400"/>',
)
_SVG_WINNING = '<circle r="4.3" stroke="#fff"/>'
_CELL_PIXELS, _MAX_PIXELS = 30, 440


def text_diagram(
    rows: Rows, winning: Collection[Cell], last_move: int | None = None, first_column: int = 1
) -> str:
    """A winning line is in [], and otherwise the stone of `last_move` is in ()."""
    marks = dict.fromkeys(winning, "[]")
    if last_move is not None:
        top = next(row for row, players in enumerate(rows) if players[last_move - 1])
        marks.setdefault((top, last_move - 1), "()")
    lines = [
        "".join(
            SYMBOLS[player].join(marks.get((row, column), "  "))
            for column, player in enumerate(players)
        )
        for row, players in enumerate(rows)
    ]
    lines.append(" ".join(f"{first_column + column:>2}" for column in range(len(rows[0]))))
    return "\n".join(f" {line}".rstrip() for line in lines)


def svg_diagram(rows: Rows, winning: Collection[Cell], title: str) -> str:
    """A winning line is ringed. There are no ids or styles, which would clash within a notebook."""
    from html import escape

    width, height = 10 * len(rows[0]) + 4, 10 * len(rows) + 9
    scale = min(_CELL_PIXELS / 10, _MAX_PIXELS / max(width, height))
    cells = "".join(
        f'<g transform="translate({10 * column + 7} {10 * row + 7})">'
        f"{_SVG_CELLS[player]}{_SVG_WINNING if (row, column) in winning else ''}</g>"
        for row, players in enumerate(rows)
        for column, player in enumerate(players)
    )
    numbers = "".join(
        f'<text x="{10 * column + 7}" y="{height - 2.5}">{column + 1}</text>'
        for column in range(len(rows[0]))
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {width} {height}" '
        f'width="{width * scale:.0f}" height="{height * scale:.0f}">'
        f"<title>{escape(title)}</title>"
        f'<rect width="{width}" height="{height}" rx="3" fill="#2b5cb8"/>'
        f'<g fill="none" stroke-width="0.9" stroke-linecap="round">{cells}</g>'
        f'<g fill="#fff" font-family="sans-serif" font-size="4.4" text-anchor="middle">{numbers}'
        "</g></svg>"
    )

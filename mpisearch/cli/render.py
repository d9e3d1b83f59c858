"""Boards and tables for people. Importing this imports rich."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mpisearch.cli.terminal import is_terminal
from mpisearch.formats.words import PLAYERS, describe_score
from mpisearch.games.notation import write_moves
from mpisearch.games.position import Position
from mpisearch.results import Solution

STONES = {0: (".", "dim"), 1: ("X", "bold red"), 2: ("O", "bold yellow")}


def console() -> Console:
    terminal = is_terminal(sys.stdout)
    width = None if terminal else 200
    return Console(force_terminal=terminal, width=width, markup=False, highlight=False, emoji=False)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[str] = ()
) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        drawn.add_column(heading, justify="left" if heading in left else "right")
    for row in rows:
        drawn.add_row(*(Text(str(cell)) for cell in row))
    return drawn


def board_text(position: Position, *, zero_based: bool) -> Text:
    text = Text()
    for row in position.grid():
        for player in row:
            stone, style = STONES[player]
            text.append(f"{stone:>3}", style)
        text.append("\n")
    columns = range(1, position.board.width + 1)
    return text.append("".join(f"{column - zero_based:>3}" for column in columns), "cyan")


def column_table(position: Position, solution: Solution, *, weak: bool, zero_based: bool) -> Table:
    """Without an analysis, all that is proven of the other columns is that none is better."""
    scores = solution.moves or {solution.best_move or 0: solution.score}
    rows = []
    for column in position.legal_moves():
        mark = "best" if column == solution.best_move else ""
        if column in scores:
            words = describe_score(position, scores[column], weak=weak)
            rows.append((column - zero_based, str(scores[column]), words, mark))
        else:
            rows.append((column - zero_based, f"<= {solution.score}", "no better", mark))
    return table(("column", "score", "result", ""), rows, left=("result", ""))


def worker_table(solution: Solution) -> Table:
    def row(rank: int, host: str, jobs: int, nodes: int, busy_seconds: float) -> Sequence[object]:
        busy = min(busy_seconds / solution.seconds, 1) if solution.seconds else 0
        return rank, host, f"{jobs:,}", f"{nodes:,}", f"{busy:.0%}"

    rows = (row(**vars(worker)) for worker in solution.workers)
    return table(("rank", "host", "jobs", "nodes", "busy"), rows, left=("host",))


def print_solution(position: Position, solution: Solution, *, weak: bool, zero_based: bool) -> None:
    show = console().print
    mover = f"{STONES[position.to_move][0]}, the {PLAYERS[position.to_move]} player, to move"
    show(f"{position.board}: {'the game is over' if position.is_over else mover}\n")
    show(board_text(position, zero_based=zero_based), end="\n\n")
    verdict = f"Score {solution.score}: {describe_score(position, solution.score, weak=weak)}."
    if solution.best_move is None:
        show(verdict, style="bold")
        return
    show(f"{verdict} Best move: column {solution.best_move - zero_based}.", style="bold")
    if solution.pv:
        line = write_moves(solution.pv, position.board.width, zero_based=zero_based)
        show(f"Best play: {line}", soft_wrap=True)
    for drawn in (
        column_table(position, solution, weak=weak, zero_based=zero_based),
        worker_table(solution),
    ):
        show()
        show(drawn)
    show(f"\n{solution.nodes:,} nodes in {solution.seconds:.2f} s")

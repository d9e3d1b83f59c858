"""Boards and tables for people. Importing this imports rich."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mpisearch.cli.terminal import is_terminal
from mpisearch.formats import prose
from mpisearch.formats.prose import printable
from mpisearch.games.game import Move
from mpisearch.games.game_position import AnyPosition, GamePosition
from mpisearch.games.position import Position, winning_cells
from mpisearch.results import Choice, Solution

STONES = {0: (".", "dim"), 1: ("X", "bold red"), 2: ("O", "bold yellow")}


def console(*, stderr: bool = False) -> Console:
    terminal = is_terminal(sys.stderr if stderr else sys.stdout)
    return Console(
        stderr=stderr,
        force_terminal=terminal,
        width=None if terminal else 200,
        markup=False,
        highlight=False,
        emoji=False,
    )


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[str] = ()
) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        drawn.add_column(heading, justify="left" if heading in left else "right")
    for row in rows:
        drawn.add_row(*(Text(printable(str(cell))) for cell in row))
    return drawn


def board_text(position: AnyPosition, *, zero_based: bool, last_move: Move = None) -> Text:
    """The last stone is in (), and a winning line in [], so that neither needs colour."""
    if isinstance(position, GamePosition):
        return Text("\n".join(map(printable, position.game.show(position.state).splitlines())))
    grid, text = position.grid(), Text(" ")
    marks = dict.fromkeys(winning_cells(position), "[]")
    if last_move is not None:
        top = next(row for row, players in enumerate(grid) if players[last_move - 1])
        marks.setdefault((top, last_move - 1), "()")
    for row, players in enumerate(grid):
        for column, player in enumerate(players):
            stone, style = STONES[player]
            mark = marks.get((row, column), "  ")
            text.append(stone.join(mark), f"{style} reverse" if mark == "[]" else style)
        text.rstrip()
        text.append("\n ")
    columns = range(1, position.board.width + 1)
    return text.append(" ".join(f"{column - zero_based:>2}" for column in columns), "cyan")


def side_name(position: AnyPosition, player: int) -> str:
    stone = f"{STONES[player][0]}, " if isinstance(position, Position) else ""
    return f"{stone}the {prose.PLAYERS[player]} player"


def move_table(position: AnyPosition, solution: Solution, *, weak: bool, zero_based: bool) -> Table:
    """Without an analysis, all that is proven of the other moves is that none is better."""
    scores = solution.moves or {solution.best_move: solution.score}
    rows = []
    for move in position.legal_moves():
        name, mark = prose.move_name(move, zero_based), "best" * (move == solution.best_move)
        if move in scores:
            result = prose.describe_score(position, scores[move], weak=weak)
            rows.append((name, str(scores[move]), result, mark))
        else:
            rows.append((name, f"<= {solution.score}", "no better", mark))
    return table((prose.move_noun(position), "score", "result", ""), rows, left=("result", ""))


def _print_verdict(position: AnyPosition, verdict: str, move: Move, zero_based: bool) -> None:
    show, mover = console().print, side_name(position, position.to_move)
    turn = "the game is over" if position.is_over else f"{mover}{',' * (',' in mover)} to move"
    show(f"{printable(prose.game_name(position))}: {turn}\n")
    show(board_text(position, zero_based=zero_based), end="\n\n")
    if move is not None:
        column = "column " * isinstance(position, Position)
        verdict += f" Best move: {column}{prose.move_name(move, zero_based)}."
    show(printable(verdict), style="bold")


def _print_effort(result: Solution | Choice) -> None:
    def row(rank: int, host: str, jobs: int, nodes: int, busy_seconds: float) -> Sequence[object]:
        busy = min(busy_seconds / result.seconds, 1) if result.seconds else 0
        return rank, host, f"{jobs:,}", f"{nodes:,}", f"{busy:.0%}"

    rows = (row(**vars(worker)) for worker in result.workers)
    console().print("", table(("rank", "host", "jobs", "nodes", "busy"), rows, left=("host",)))
    console().print(f"\n{result.nodes:,} nodes in {result.seconds:.2f} s")


def print_solution(
    position: AnyPosition, solution: Solution, *, weak: bool, zero_based: bool
) -> None:
    verdict = (
        f"Score {solution.score}: {prose.describe_score(position, solution.score, weak=weak)}."
    )
    _print_verdict(position, verdict, solution.best_move, zero_based)
    if solution.pv:
        line = prose.move_string(position, solution.pv, zero_based)
        console().print(f"Best play: {printable(line)}", soft_wrap=True)
    if solution.best_move is not None:
        console().print("", move_table(position, solution, weak=weak, zero_based=zero_based))
        _print_effort(solution)


def print_choice(position: AnyPosition, choice: Choice, *, zero_based: bool) -> None:
    verdict = prose.describe_choice(position, choice)
    if choice.proven:
        verdict = f"value {choice.value}, {verdict}"
    _print_verdict(position, f"{verdict.capitalize()}.", choice.best_move, zero_based)
    if choice.workers:
        _print_effort(choice)

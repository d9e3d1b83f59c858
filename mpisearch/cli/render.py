"""Boards and tables for people. Importing this imports rich."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mpisearch.cli.terminal import console
from mpisearch.formats import prose
from mpisearch.formats import review as review_text
from mpisearch.formats.prose import Notation, printable
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.diagrams import text_diagram
from mpisearch.positions.position import Position, winning_cells
from mpisearch.positions.record import Played
from mpisearch.results import Choice, Review, Solution, WorkerStats
from mpisearch.rules.game import Move
from mpisearch.rules.notation import SYMBOLS

# What to colour in a text diagram: empty cells, each player's stones, a winning line, the numbers.
BOARD_STYLES = {
    r"\.": "dim",
    r"[(\[]?X[)\]]?": "bold red",
    r"[(\[]?O[)\]]?": "bold yellow",
    r"\[.\]": "reverse",
    r"[0-9].*": "cyan",
}
COLUMN_GAP = 2
VERDICT_STYLES = {"inaccuracy": "cyan", "mistake": "bold yellow", "blunder": "bold red"}


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[str] = ()
) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        drawn.add_column(heading, justify="left" if heading in left else "right")
    for row in rows:
        drawn.add_row(*(Text(printable(str(cell))) for cell in row))
    return drawn


def print_wide_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], *, keys: int, left: Sequence[str]
) -> None:
    """Print a table whole. Columns that a terminal has no room for go on below, after the keys."""
    screen = console()
    widths = [max(map(len, column)) + COLUMN_GAP for column in zip(headings, *rows, strict=True)]
    room, screen.width = screen.width if screen.is_terminal else sum(widths), sum(widths)
    blocks = [list(range(keys))]
    for column in range(keys, len(headings)):
        if blocks[-1][keys:] and sum(widths[each] for each in [*blocks[-1], column]) > room:
            blocks.append(list(range(keys)))
        blocks[-1].append(column)
    for block in blocks:
        cells = ([row[column] for column in block] for row in rows)
        drawn = table([headings[column] for column in block], cells, left)
        drawn.padding = 0, COLUMN_GAP - 1, 0, 0
        screen.print(drawn, *[""] * (len(blocks) > 1))


def board_text(position: AnyPosition, notation: Notation, last_move: Move = None) -> Text:
    if not isinstance(position, Position):
        return Text("\n".join(map(printable, str(position).splitlines())))
    first_column = 1 - notation.zero_based
    text = Text(text_diagram(position.grid(), winning_cells(position), last_move, first_column))
    for pattern, style in BOARD_STYLES.items():
        text.highlight_regex(pattern, style)
    return text


def move_table(
    position: AnyPosition, solution: Solution, notation: Notation, *, weak: bool
) -> Table:
    """The table of the moves' scores. Without an analysis, the others are only "no better"."""
    scores = solution.moves or {solution.best_move: solution.score}
    rows = []
    for move in position.legal_moves():
        name, mark = notation.move_name(move), "best" * (move == solution.best_move)
        if move in scores:
            result = prose.describe_score(position, scores[move], weak=weak)
            rows.append((name, str(scores[move]), result, mark))
        else:
            rows.append((name, f"<= {solution.score}", "no better", mark))
    return table((notation.move_noun, "score", "result", ""), rows, left=("result", ""))


def _print_verdict(position: AnyPosition, verdict: str, move: Move, notation: Notation) -> None:
    show, mover = console().print, notation.side_name(position.to_move)
    turn = "the game is over" if position.is_over else f"{mover}{',' * (',' in mover)} to move"
    show(f"{printable(notation.game_name)}: {turn}\n")
    show(board_text(position, notation), end="\n\n")
    if move is not None:
        verdict += f" Best move: {notation.move_phrase(move)}."
    show(printable(verdict), style="bold")


def _print_effort(result: Solution | Choice) -> None:
    def row(worker: WorkerStats) -> Sequence[object]:
        busy = min(worker.busy_seconds / result.seconds, 1) if result.seconds else 0
        effort = f"{worker.jobs:,}", f"{worker.nodes:,}", f"{busy:.0%}"
        return worker.rank, worker.host, *[worker.leader] * led, *effort

    led = result.workers[0].leader is not None
    headings = "rank", "host", *["leader"] * led, "jobs", "nodes", "busy"
    console().print("", table(headings, map(row, result.workers), left=("host",)))
    console().print(f"\n{result.nodes:,} nodes in {result.seconds:.2f} s")


def print_solution(
    position: AnyPosition, solution: Solution, notation: Notation, *, weak: bool
) -> None:
    outcome = prose.describe_score(position, solution.score, weak=weak)
    _print_verdict(position, f"Score {solution.score}: {outcome}.", solution.best_move, notation)
    if solution.pv:
        line = notation.move_string(solution.pv)
        console().print(f"Best play: {printable(line)}", soft_wrap=True)
    if solution.best_move is not None:
        console().print("", move_table(position, solution, notation, weak=weak))
        _print_effort(solution)
        for line in prose.total_lines(solution.total, solution.nodes):
            console().print(line, soft_wrap=True)


def print_choice(position: AnyPosition, choice: Choice, notation: Notation) -> None:
    verdict = prose.describe_choice(position, choice)
    if choice.proven:
        verdict = f"value {choice.value}, {verdict}"
    _print_verdict(position, f"{verdict.capitalize()}.", choice.best_move, notation)
    if choice.workers:
        _print_effort(choice)


def print_review(screen: Console, game: Played, review: Review, notation: Notation) -> None:
    rows = []
    for position, move in zip(game.positions, review.moves, strict=False):
        row: list[object] = [move.ply, SYMBOLS[move.player], move.verdict]
        for column, score in (move.move, move.score), (move.best_move, move.best_score):
            result = ("?", "") if score is None else (score, prose.describe_move(position, score))
            row += "" if column is None else notation.move_name(column), *result
        rows.append(row)
    if rows:
        headings = "move", "", "verdict", "played", "score", "result", "best", "score", "result"
        drawn = table(headings, rows, left=("verdict", "result"))
        for drawn_row, move in zip(drawn.rows, review.moves, strict=True):
            drawn_row.style = VERDICT_STYLES.get(move.verdict)
        screen.print(drawn, "")
    lines = [
        review_text.describe_decision(game, review, notation),
        *review_text.describe_better_line(game, review, notation),
        "",
        *(
            f"{notation.side_name(player)}: {review_text.player_summary(review, player)}"
            for player in sorted({move.player for move in review.moves})
        ),
    ]
    screen.print("\n".join(lines).rstrip(), soft_wrap=True)

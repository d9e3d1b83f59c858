"""The progress of a solve, in words."""

from collections.abc import Sequence

from mpisearch.formats.prose import (
    PLAYERS,
    Notation,
    describe_bounds,
    describe_range,
    describe_seconds,
    printable,
    winning_move_number,
)
from mpisearch.positions.any_position import AnyPosition
from mpisearch.results import PresentTest, Progress
from mpisearch.rules.game import Move
from mpisearch.sizes import format_size


def progress_lines(
    position: AnyPosition, progress: Progress, notation: Notation, *, weak: bool
) -> list[str]:
    """A solve's progress in lines for a narrow terminal. All that they say is proven."""
    proven = describe_proven(position, progress.lower, progress.upper, weak=weak)
    if progress.lower < progress.upper and progress.lower * progress.upper > 0:
        proven += "; now finding how soon"
    lines = [f"{proven} ({describe_bounds(progress.lower, progress.upper)})"]
    if solved := [move for move, (lower, upper) in progress.moves.items() if lower == upper]:
        count = f"{len(solved)} of {len(progress.moves)} moves solved"
        lines.append(f"{count}: {_names(solved, notation)}")
    if progress.test:
        lines += describe_test(position, progress.test, notation)
    if progress.proof_leaves is not None:
        lines.append(f"building the proof: {progress.proof_leaves:,} leaves so far")
    effort = describe_effort(progress)
    if progress.table_bytes:
        effort += f", table {format_size(progress.table_bytes)}"
    if progress.table_fill is not None:
        effort += f", {progress.table_fill:.0%} full"
    return [printable(line) for line in (*lines, effort)]


def describe_effort(progress: Progress) -> str:
    return f"{progress.nodes:,} nodes in {describe_seconds(progress.seconds)}"


def describe_proven(position: AnyPosition, lower: int, upper: int, *, weak: bool = False) -> str:
    return describe_range(position, lower, upper, weak=weak) or "the outcome is open"


def describe_test(position: AnyPosition, test: PresentTest, notation: Notation) -> list[str]:
    if test.target > 1:
        aim = f"win by move {winning_move_number(position, test.target)}"
    elif test.target < 0:
        aim = f"survive move {winning_move_number(position, test.target - 1)}"
    else:
        aim = "win" if test.target else "avoid losing"
    if test.move is not None:
        aim += f" with {notation.move_phrase(test.move)}"
    question = f"test: can the {PLAYERS[position.to_move]} player {aim}?"
    if test.short_moves:
        question += f" Not with {_names(test.short_moves, notation)}"
    return [question, _describe_refuted(position, test, notation)]


def _describe_refuted(position: AnyPosition, test: PresentTest, notation: Notation) -> str:
    """How far a test is. A no needs every move refuted, and a yes every reply to one move."""
    counts = []
    if test.move is None:
        counts.append(f"{len(test.short_moves)} of {len(position.legal_moves())} moves for a no")
    if (move := test.open_moves[0][0] if test.open_moves else test.move) is not None:
        replies = len(position.play(move).legal_moves())
        refuted = replies - len(test.open_moves[1]) if len(test.open_moves) > 1 else 0
        counts.append(f"{refuted} of {replies} replies to {notation.move_phrase(move)} for a yes")
    return f"refuted: {', '.join(counts)}"


def _names(moves: Sequence[Move], notation: Notation) -> str:
    names = ", ".join(str(notation.move_name(move)) for move in moves)
    return f"{notation.move_noun}{'s' * (len(moves) > 1)} {names}"

"""Moves, players, scores, times and costs in words."""

from collections.abc import Sequence
from datetime import UTC, datetime

from mpisearch.games.interface import AnyGame
from mpisearch.positions.any_position import AnyPosition
from mpisearch.results import Choice, TotalCost
from mpisearch.rules.game import Move

PLAYERS = {1: "first", 2: "second"}
TIME_UNITS = ("years", 365 * 86400), ("days", 86400), ("h", 3600), ("min", 60), ("s", 1)
COUNT_UNITS = ("trillion", 1e12), ("billion", 1e9), ("million", 1e6), ("", 1)


class Notation:
    def __init__(self, game: AnyGame, *, zero_based: bool = False) -> None:
        self._game, self.zero_based = game, zero_based
        self.game_name, self.move_noun = str(game), game.move_noun

    def move_name(self, move: Move) -> int | str | None:
        """The move's name, as JSON can hold it."""
        if type(move) is int:
            return move - self.zero_based
        return None if move is None else str(move)

    def move_phrase(self, move: Move) -> str:
        """The move as a sentence names it."""
        return f"{self.move_noun} {self.move_name(move)}".removeprefix("move ")

    def move_string(self, moves: Sequence[Move]) -> str:
        return self._game.write_moves(moves, zero_based=self.zero_based)

    def side_name(self, player: int) -> str:
        symbol = f"{self._game.symbols[player]}, " if self._game.symbols else ""
        return f"{symbol}the {PLAYERS[player]} player"


def printable(text: str) -> str:
    """Escape control codes, which users' text must not send to the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def winner_of(position: AnyPosition, score: int) -> int:
    return position.to_move if score > 0 else 3 - position.to_move


def winning_move_number(position: AnyPosition, score: int) -> int | None:
    """The number of the move that wins, if a score other than 0 tells it."""
    return position.any_game.winning_ply(score, winner_of(position, score))


def describe_score(position: AnyPosition, score: int, *, weak: bool) -> str:
    if not score:
        return "a draw"
    verb = "won" if position.is_over else "wins"
    words = f"the {PLAYERS[winner_of(position, score)]} player {verb}"
    last = None if weak else winning_move_number(position, score)
    return f"{words} on move {last}" if last else words


def describe_range(
    position: AnyPosition, lower: int, upper: int, *, weak: bool = False
) -> str | None:
    """What bounds on the score say of the outcome, if anything."""
    if lower == upper or lower * upper > 0:
        return describe_score(position, lower, weak=weak or lower < upper)
    if lower * upper == 0:
        return f"the {PLAYERS[winner_of(position, lower + upper)]} player wins or draws"
    return None


def describe_move(position: AnyPosition, score: int) -> str:
    """What a move with this score does. It counts the winner's moves, this one among them."""
    if not score:
        return "draws"
    verb = "wins" if score > 0 else "loses"
    last = winning_move_number(position, score)
    return f"{verb} in {(last - position.ply + 1) // 2}" if last else verb


def score_of_choice(position: AnyPosition, choice: Choice) -> int | None:
    """The exact score, if the choice is proven."""
    if not choice.proven:
        return None
    sign = (choice.value > 0) - (choice.value < 0)
    return sign and sign * position.any_game.score_of_win(position.ply + (choice.ends_in or 0))


def describe_choice(position: AnyPosition, choice: Choice) -> str:
    if not choice.proven:
        return f"value {choice.value} at depth {choice.depth}"
    words = describe_score(position, choice.value, weak=True)
    if choice.ends_in is not None:
        words += f" on move {position.ply + choice.ends_in}"
    return f"{'from the opening book' if choice.from_book else 'proven'}: {words}"


def describe_seconds(seconds: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.1f} s"


def timestamp(moment: datetime | None = None) -> str:
    """A moment, or else the present, in UTC as ISO 8601 writes it."""
    return f"{(moment or datetime.now(UTC)).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def rough_time(seconds: float) -> str:
    """An estimated time, to two figures, in the largest unit that suits it."""
    unit, length = next((each for each in TIME_UNITS if seconds >= 2 * each[1]), TIME_UNITS[-1])
    return f"{_two_figures(seconds / length)} {unit}"


def rough_hours(seconds: float) -> str:
    """Like `rough_time`, but in no unit above hours, by which sites charge for core time."""
    return f"{_two_figures(seconds / 3600)} h" if seconds >= 3600 else rough_time(seconds)


def rough_count(count: float) -> str:
    unit, size = next((each for each in COUNT_UNITS if count >= each[1]), COUNT_UNITS[-1])
    return f"{_two_figures(count / size)} {unit}".strip()


def _two_figures(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.15g}"


def describe_total(total: TotalCost) -> str:
    if not (total.runs or total.complete):
        return "not recorded"
    words = (
        f"{total.nodes:,} nodes in {describe_seconds(total.seconds)} "
        f"({describe_seconds(total.core_seconds)} of core time)"
    )
    if not total.complete:
        return f"at least {words}; the journal's first runs recorded no cost"
    return f"{words}, over {total.runs:,} run{'s' * (total.runs != 1)}"


def total_lines(total: TotalCost, nodes: int) -> list[str]:
    """The line on the total cost, if there is more to that than the search that took `nodes`."""
    is_more = total.runs > 1 or total.nodes > nodes or not total.complete
    return [f"In all: {describe_total(total)}"] if is_more else []


def describe_bounds(lower: int, upper: int) -> str:
    return f"score {lower}" if lower == upper else f"score from {lower} to {upper}"

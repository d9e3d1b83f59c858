"""A game's review in words, and as a JSON object."""

from collections import Counter
from typing import Any, get_args

from mpisearch.formats.prose import PLAYERS, Notation, describe_move, describe_score
from mpisearch.positions.record import Played
from mpisearch.results import Review, Verdict, outcome_of

_PLURALS = {"inaccuracy": "inaccuracies", "mistake": "mistakes", "blunder": "blunders"}
HASTENING_NAMED = 2


def verdict_counts(review: Review, player: int) -> dict[str, int]:
    counts = Counter(move.verdict for move in review.moves if move.player == player)
    return {verdict: counts[verdict] for verdict in get_args(Verdict)}


def player_summary(review: Review, player: int) -> str:
    counts = verdict_counts(review, player)
    parts = [f"{counts.pop('best')} of {sum(m.player == player for m in review.moves)} moves best"]
    for verdict, count in counts.items():
        if count:
            parts.append(f"{count} {_PLURALS.get(verdict, verdict) if count > 1 else verdict}")
    return ", ".join(parts)


def _describe_hastening(game: Played, review: Review, notation: Notation) -> str:
    """The moves by which a player who was lost anyway shortened the game most, if any did."""
    hastening = [
        (move.best_score - move.score, move, position, move.score, move.best_score)
        for move, position in zip(review.moves, game.positions, strict=False)
        if move.score is not None and move.best_score is not None
        if move.score < move.best_score < 0
    ]
    hastening.sort(key=lambda each: -each[0])
    phrases = [
        f"move {move.ply}, where {notation.move_phrase(move.move)} "
        f"{describe_move(position, score)} but {notation.move_phrase(move.best_move)} "
        f"{describe_move(position, best_score)}"
        for _, move, position, score, best_score in hastening[:HASTENING_NAMED]
    ]
    if not phrases:
        return ""
    player = PLAYERS[hastening[0][1].player]
    return f" The {player} player shortened the game most with {'; and '.join(phrases)}."


def describe_decision(game: Played, review: Review, notation: Notation) -> str:
    if not review.moves:
        drawn = "A drawing or a FEN does not show the order of its moves"
        return f"{drawn if game.start.ply else 'No move has been made'}, so none is judged."
    unproven = [move.ply for move in review.moves if move.verdict == "unproven"]
    if (ply := review.decisive_ply) is None:
        unchanged = f"No {'proven ' * bool(unproven)}move changed the outcome."
        return unchanged + _describe_hastening(game, review, notation)
    index = ply - 1 - game.start.ply
    move, position = review.moves[index], game.positions[index]
    assert move.score is not None and move.best_score is not None
    lead = "last proven" if unproven and unproven[-1] > ply else "decisive"
    return (
        f"The {lead} mistake was move {ply}: the {PLAYERS[move.player]} player's "
        f"{notation.move_phrase(move.move)} turned a {outcome_of(move.best_score)} into a "
        f"{outcome_of(move.score)}. {notation.move_phrase(move.best_move).capitalize()} "
        f"{describe_move(position, move.best_score)}."
    )


def describe_better_line(game: Played, review: Review, notation: Notation) -> list[str]:
    """The better line, also from the game's start, so that it can be pasted into any command."""
    if review.decisive_ply is None or not review.better_line:
        return []
    line = " ".join(str(notation.move_name(move)) for move in review.better_line)
    lines = [f"The better line, from move {review.decisive_ply}: {line}"]
    if game.history is not None:
        whole = *game.history[: review.decisive_ply - 1], *review.better_line
        lines.append(f"As a whole game: {notation.move_string(whole)}")
    return lines


def describe_end(game: Played, review: Review) -> str:
    position = game.position
    if review.score is None:
        return "The last position is unproven."
    score = describe_score(position, review.score, weak=False)
    return f"{score.capitalize()}." if position.is_over else f"From here, with best play: {score}."


def review_object(review: Review, notation: Notation) -> dict[str, Any]:
    name = notation.move_name
    return {
        "moves": [
            vars(move) | {"move": name(move.move), "best_move": name(move.best_move)}
            for move in review.moves
        ],
        "decisive_ply": review.decisive_ply,
        "better_line": list(map(name, review.better_line)),
        "players": [verdict_counts(review, player) for player in PLAYERS],
        "score": review.score,
        "nodes": review.nodes,
        "seconds": round(review.seconds, 6),
        "workers": list(map(vars, review.workers)),
    }

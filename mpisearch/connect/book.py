"""Building a book, and checking one."""

import functools
import random
from collections.abc import Iterator
from typing import Any

from mpisearch.analysis.batch import solve_many
from mpisearch.analysis.context import Context
from mpisearch.connect.verify import OnCount, cold_engine, sampling_gaps
from mpisearch.errors import InputError
from mpisearch.games.connect import connect_game
from mpisearch.positions.position import position_of
from mpisearch.results import Verification
from mpisearch.rules.board import Board
from mpisearch.rules.connect import Stones, rules
from mpisearch.rules.notation import write_moves
from mpisearch.rules.reachable import layers, moves_to
from mpisearch.store.book import Book

# A quick count decides, so the limit leaves room for its error below what the format can hold.
MOST_COUNTED, COUNTING_GAMES = 7_000_000, 500


def check_size(board: Board, plies: int) -> None:
    """Refuse a book that would hold too many positions.

    Listing them takes minutes, so this is Knuth's estimate from random games. A position
    stands for its parent's weight times the parent's moves, shared among its parents.
    """
    game, chooser, total = rules(board), random.Random(0), 0.0
    games = [((0, 0), 1 / COUNTING_GAMES)] * COUNTING_GAMES

    @functools.cache
    def can_arise(state: Stones) -> bool:
        return not game.has_line(state[0]) and moves_to(game, state) is not None

    for ply in range(min(plies, game.size)):
        games, before = [], games
        for state, weight in before:
            if game.final_score(state) is None:
                moves = game.moves(state)
                mover, opponent = child = game.play(state, chooser.choice(moves))
                stones = game.last_stones(child)
                parents = sum(can_arise((opponent ^ stone, mover)) for stone in stones)
                games.append((child, weight * len(moves) / max(parents, 1)))
        total += sum(weight for _, weight in games) / 2  # mirror images share an entry
        if total > MOST_COUNTED:
            raise InputError(
                f"a book holds up to about {MOST_COUNTED:,} positions: {ply} plies on {board}"
            )


def _scores(
    context: Context, board: Board, states: list[Stones], **options: Any
) -> Iterator[tuple[Stones, int]]:
    positions = (position_of(board, state) for state in states)
    answers = solve_many(context, connect_game(board), positions, **options)
    for state, answer in zip(states, answers, strict=True):
        if isinstance(answer, InputError):
            raise answer
        yield state, answer.score


def build_book(context: Context, board: Board, plies: int, on_count: OnCount) -> Book:
    """Solve the positions of the last ply, and score the earlier ones by minimax."""
    context.settings.refuse_own_policy("a book")
    game = connect_game(board)
    book = context.book(game, use=True)
    plies, journal = min(plies, game.size), context.journal(game)
    *upper_layers, deepest = layers(game, plies)
    scores: dict[Stones, int] = {}
    unsolved = []
    for state in deepest:
        lower, upper = journal.known(state) if journal else game.possible_scores(state)
        if lower == upper:
            scores[game.canonical(state)] = lower
        else:
            unsolved.append(state)
    for state, score in _scores(context, board, unsolved, book=book):
        scores[game.canonical(state)] = score
        if journal:
            journal.record([(state, score, score, 0)], root=True)
        on_count(len(scores), len(deepest))

    for layer in reversed(upper_layers):
        for state in layer:
            if (score_here := game.final_score(state)) is None:
                children = (game.play(state, move) for move in game.moves(state))
                score_here = max(-scores[game.canonical(child)] for child in children)
            scores[game.canonical(state)] = score_here
    return Book.from_scores(board, plies, scores)


def check_book(
    context: Context, book: Book, sample: int, seed: int | None, on_count: OnCount
) -> Verification:
    """Check each entry against its moves, and solve a sample of the last ply on a new table."""
    context.settings.refuse_own_policy("a book")
    game, faults, count = rules(book.board), list[str](), 0
    leaves: dict[Stones, tuple[int, ...]] = {}

    def compare(state: Stones, moves: tuple[int, ...], score: int, source: str) -> None:
        if (recorded := book.score(state)) != score:
            name = write_moves(moves, game.width)
            faults.append(f"the book gives {name} the score {recorded}, but {source} {score}")

    def result(searched: int) -> Verification:
        return Verification(
            kind="book",
            board=book.board,
            entries=len(book),
            followed=count - len(leaves),
            leaves=len(leaves),
            searched=searched,
            faults=tuple(faults),
            gaps=tuple(sampling_gaps(searched, len(leaves))),
        )

    for ply, layer in enumerate(layers(game, book.plies)):
        count += len(layer)
        for state, moves in layer.items():
            if book.score(state) is None:
                faults.append(f"the book lacks {write_moves(moves, game.width)}")
                return result(0)
            if (final := game.final_score(state)) is not None:
                compare(state, moves, final, "the game is over with")
            elif ply < book.plies:
                replies = (book.score(game.play(state, move)) for move in game.moves(state))
                compare(state, moves, max(-(reply or 0) for reply in replies), "its moves give")
            else:
                leaves[state] = moves
    if count != len(book):
        faults.append(f"the book has {len(book)} entries for {count} positions")
    chosen = random.Random(seed).sample(list(leaves), min(sample, len(leaves)))
    scores = _scores(context, book.board, chosen, cold=cold_engine(context, book.board))
    for done, (state, score) in enumerate(scores, 1):
        compare(state, leaves[state], score, "a new search finds")
        on_count(done, len(chosen))
    return result(len(chosen))

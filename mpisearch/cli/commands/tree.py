"""Label the complete tree of a small game, and count it.

mpisearch tree --game tictactoe
mpisearch tree --board 4x3 --connect 3
"""

from mpisearch.cli.options import Arguments, Parser
from mpisearch.formats.prose import describe_score
from mpisearch.results import outcome_of
from mpisearch.study.census import label_tree


def add_options(parser: Parser) -> None:
    parser.add_position()
    parser.add_shared_options("game")


def run(arguments: Arguments) -> int:
    position, notation = arguments.position, arguments.notation
    game, state = position.any_game.rules, position.state
    labels = label_tree(game, state)
    root = labels[state]
    first, second = (root.wins, root.losses)[:: 1 if position.to_move == 1 else -1]
    games = first + second + root.draws
    scores = {
        notation.move_name(move): -labels[game.play(state, move)].score
        for move in position.legal_moves()
    }
    figures = {"score": root.score, "outcome": outcome_of(root.score), "nodes": root.nodes}
    figures |= {"positions": len(labels), "games": games}
    figures |= {"first_wins": first, "second_wins": second, "draws": root.draws}
    arguments.print_result(
        {**figures, "moves": [{"move": move, "score": score} for move, score in scores.items()]},
        f"{notation.game_name}: {describe_score(position, root.score, weak=True)}",
        f"{root.nodes:,} nodes, {len(labels):,} positions, {games:,} games",
        f"the first player wins {first:,}, the second {second:,}, and {root.draws:,} are drawn",
        *(f"  {move}: {describe_score(position, s, weak=True)}" for move, s in scores.items()),
    )
    return 0

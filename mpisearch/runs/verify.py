"""Searching the leaves of a journal or a proof again, with a table that knows nothing of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from mpisearch.cluster.run import Cost, Run
from mpisearch.errors import InputError
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.games.grids import write_fen
from mpisearch.runs.context import Context
from mpisearch.schedule.queries.scores import Query, Test
from mpisearch.store.audit import Claim


def false_claims(
    context: Context,
    board: Board,
    claims: Iterable[Claim],
    on_count: Callable[[int, int], None],
    source: str,
) -> list[str]:
    """`source` is the kind of file that makes the claims."""
    pool, stores, algorithm = context
    if not algorithm.has_table:
        raise InputError(f"a {source} is verified only with the default algorithm")
    game, faults = rules(board), []
    # Late positions go first, since their results shorten the searches of earlier ones.
    waiting = sorted(claims, key=lambda claim: game.count_empty(claim.state), reverse=True)
    total = len(waiting)

    def check_in_turn() -> Query[None]:
        while waiting:
            state, score, at_least = waiting.pop()
            target = score if at_least else score + 1
            if (bound := game.final_score(state)) is None:
                bound = yield Test(state, max(-game.size, min(target, game.size)))
            if (bound >= target) != at_least:
                claimed, found = ("least", "most") if at_least else ("most", "least")
                faults.append(
                    f"the {source} needs {write_fen(game, state)} to score at {claimed} {score}, "
                    f"but it scores at {found} {bound}"
                )

    policy = algorithm.new_policy()
    for _ in range(2 * len(pool.workers)):
        policy.ask(check_in_turn())
    with pool.drive(Run(stores.exact_engine(board), policy, Cost(pool.workers))) as turns:
        for _ in turns:
            on_count(total - len(waiting), total)
    return faults

"""Writing the proof of a solve."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mpisearch.analysis.context import Context, recording
from mpisearch.analysis.settings import is_count, read_time_limit
from mpisearch.analysis.solve import PROGRESS_SECONDS, OnProgress, Solve
from mpisearch.cluster.run import Cost, Run
from mpisearch.connect.proof_graph import ProofGraph
from mpisearch.contracts import Stop
from mpisearch.errors import InputError, naming_file
from mpisearch.formats.prose import timestamp
from mpisearch.games.connect import connect_game
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.given import connect_only
from mpisearch.positions.record import read_game
from mpisearch.results import Progress, Solution, TimeLimitReached, TotalCost
from mpisearch.rules.connect import rules
from mpisearch.rules.reachable import moves_to
from mpisearch.schedule.speculative import TaskStack
from mpisearch.store.audit import Claim
from mpisearch.store.files import replace_file
from mpisearch.store.proof import Draft, LeafSize, draft_path, load_draft, save_draft, write_proof
from mpisearch.version import __version__

# Leaves are small, since other solvers may be a hundred times slower. After a long solve they grow
# to a few seconds, or they would be too many.
LEAF_NODES, MOST_LEAF_NODES, LEAVES_IN_A_SOLVE = 100_000, 16_000_000, 500
DRAFT_SECONDS = 5.0  # between savings of the draft
DRAFT_SHARE = 20  # or more, so that saving takes at most one part in this many of the time


class ProofWriter:
    """Make it before the solve: whatever can be refused is refused then."""

    def __init__(
        self,
        context: Context,
        position: AnyPosition,
        text: str | None,
        path: Path,
        leaf_nodes: int | None,
    ) -> None:
        """If the position was given as `text`, its moves keep their order."""
        position = connect_only(position, "proofs")
        context.require_default_algorithm("proofs")
        if leaf_nodes is not None and not (is_count(leaf_nodes) and leaf_nodes <= MOST_LEAF_NODES):
            raise InputError(f"a leaf takes from 1 to {MOST_LEAF_NODES} nodes, not {leaf_nodes!r}")
        self._leaf_size = None if leaf_nodes is None else LeafSize(int(leaf_nodes))
        self._draft = None if context.settings.journal is None else draft_path(path)
        # `load_draft` refuses any other file that has the draft's name.
        context.check_files({"proof": path, "proof's draft": self._draft})
        self._path, self._board, self._state = path, position.board, position.state
        self._found = load_draft(self._draft, self._board) if self._draft else Draft({})
        history: Sequence[int] | None = (
            None if text is None else read_game(text, self._board).history
        )
        if history is None and (history := moves_to(rules(self._board), self._state)) is None:
            raise InputError(
                "a proof names positions by their moves, "
                f"and no order of moves was found that leads to {position.fen()}"
            )
        self._history = list(history)

    def write(
        self, solve: Solve, solution: Solution, progress: OnProgress | None, stop: Stop | None
    ) -> Solution:
        """The limit and the progress go on from the solve's, and the `total` gains our cost."""
        context, book, weak, score = solve.context, solve.book, solve.weak, solution.score
        pool, board, game = context.pool, self._board, connect_game(self._board)
        policy, cost = TaskStack(context.new_tree()), Cost(pool.workers)
        usual_nodes = max(solution.total.nodes // LEAVES_IN_A_SOLVE, LEAF_NODES)
        leaf_size = self._leaf_size or LeafSize(min(usual_nodes, MOST_LEAF_NODES), estimated=True)
        choices = self._found.choices_for(leaf_size)
        graph = ProofGraph(game, policy, choices, leaf_size, book.score if book else None)
        sides = [score > 0] if weak and score else [True, False]  # a weak 1 stands for any win
        roots = [Claim(self._state, score, at_least) for at_least in sides]
        for root in roots:
            graph.add_root(root, solution.best_move)

        def own_cost() -> TotalCost:
            return dataclasses.replace(cost.total(), runs=0)  # the solve has counted the run

        def snapshot() -> Progress:
            return dataclasses.replace(
                solve.snapshot(),
                nodes=solution.nodes + cost.nodes,
                seconds=solution.seconds + cost.seconds,
                total=solution.total + own_cost(),
                table_fill=run.table_fill,
                test=None,
                proof_leaves=graph.leaves,
                workers=cost.worker_stats(),
            )

        def save_progress() -> None:
            if journal and self._draft:
                # The master's thread adds to the choices meanwhile.
                save_draft(self._draft, board, Draft(choices.copy(), leaf_size))
                journal.record_solve(self._state, None, graph.leaves)

        if journal := context.journal(game):
            journal.record_solve(self._state, None, graph.leaves)
        seconds_left = read_time_limit(solve.time_limit) - solution.seconds
        run = Run(context.exact_engine(game), policy, cost, max_seconds=seconds_left)
        try:
            with recording(journal, run, own_cost), pool.drive(run, stop) as turns:
                for _ in _reports_due(turns, cost, save_progress):
                    if progress is not None:
                        progress(snapshot())
        except KeyboardInterrupt:
            save_progress()
            if progress is not None:
                progress(snapshot())
            raise
        save_progress()  # even a finished one, in case the disk has no room for the proof
        if not policy.finished:
            raise TimeLimitReached(snapshot())
        proof = graph.to_proof(roots, self._history)
        proof.program, proof.date = f"mpisearch {__version__}", timestamp()
        with naming_file("write the proof", self._path):
            replace_file(self._path, write_proof(proof))
            if self._draft:
                self._draft.unlink(missing_ok=True)
        if journal:
            journal.record_solve(self._state, None)
        return dataclasses.replace(solution, total=solution.total + own_cost())


def _reports_due(turns: Iterator[None], cost: Cost, save: Callable[[], None]) -> Iterator[None]:
    """The turns at which to report. It calls `save` now and then."""
    next_report, next_draft = 0.0, DRAFT_SECONDS
    for _ in turns:
        if cost.seconds >= next_draft:
            start = time.monotonic()
            save()
            next_draft = cost.seconds + max(DRAFT_SECONDS, DRAFT_SHARE * (time.monotonic() - start))
        if cost.seconds >= next_report:
            next_report = cost.seconds + PROGRESS_SECONDS
            yield

"""A worker's part in an estimate: how near the root does a random line of play become easy?"""

from __future__ import annotations

import random
import time
from typing import NamedTuple

from mpisearch.contracts import Searcher, Unfinished
from mpisearch.games.board import Board
from mpisearch.games.connect import Stones, rules
from mpisearch.schedule.queries.scores import answer_alone, find_score, first_interval

TABLE_BYTES = 8 << 20  # each worker has one beside `--memory`, so it is small
WHOLE_TABLE_BYTES = 64 << 20  # for the one worker that tries the position itself
NEXT_MOVE_ODDS = 0.6  # against the move before it in the search's order
EXACT_TARGETS = 2, -1, 4, -3, 7, -6, 11, -10  # for when the rules alone give the outcome


class Sample(NamedTuple):
    depth: int  # the fewest plies after which the line was solved within the budget
    nodes: int
    seconds: float


class SampleLine(NamedTuple):
    """Without a seed, the line is the position alone."""

    board: Board
    state: Stones
    weak: bool
    budget: int
    seed: int | None

    def run(self, searcher: Searcher) -> Sample | Unfinished:
        """Solves the line's positions from its end backwards, until the budget is gone."""
        # The solver's own table, a book or a journal would make any position look cheap.
        with searcher.cold(WHOLE_TABLE_BYTES if self.seed is None else TABLE_BYTES) as cold:
            line = [self.state] if self.seed is None else self._random_line(cold)
            start, limit = time.perf_counter(), cold.nodes + self.budget
            while line and self._solves(cold, line[-1], limit - cold.nodes):
                line.pop()
            if line and cold.nodes < limit:
                return Unfinished()  # the job was stopped
            return Sample(len(line), cold.nodes - limit + self.budget, time.perf_counter() - start)

    def _solves(self, searcher: Searcher, state: Stones, budget: int) -> bool:
        query = find_score(state, first_interval(rules(self.board), state, self.weak))
        return answer_alone(query, searcher, budget) is not None

    def _random_line(self, searcher: Searcher) -> list[Stones]:
        """It favours the moves that the search tries first, and ends where no search is needed."""
        rng, line = random.Random(self.seed), [self.state]
        while rules(self.board).final_score(line[-1]) is None:
            aim = len(line) % 2
            targets = 1 - aim, aim, *(() if self.weak else EXACT_TARGETS)
            if all(searcher.test(line[-1], target, 1) is not None for target in targets):
                break
            _, children = searcher.trail(line[-1])[0]
            odds = [NEXT_MOVE_ODDS**place for place in range(len(children))]
            line.append(rng.choices(children, odds)[0][1])
        return line

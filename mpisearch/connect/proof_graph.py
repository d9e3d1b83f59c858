"""Growing a proof from its roots, until every leaf is cheap for a search that knows nothing.

"At least" needs one move, and "at most" needs them all, so the two alternate. Only the first kind
is tried as a leaf: below a position that is too costly, the next would nearly always be so too.

Leaves share no table, so searching each to its end costs several times the solve. Unless the user
sets their size, a short search estimates a leaf's cost, and the solve's table confirms its bound.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mpisearch.contracts import Searcher, Split, Unfinished
from mpisearch.errors import InputError
from mpisearch.games.connect import ConnectGame
from mpisearch.rules.connect import Stones
from mpisearch.rules.grids import write_fen
from mpisearch.rules.notation import write_moves
from mpisearch.schedule.queries import Known, NullWindows, Query
from mpisearch.schedule.speculative import TaskStack
from mpisearch.store.audit import Claim
from mpisearch.store.proof import LEAF, Choices, LeafSize, Proof, ProofNode

COLD_TABLE_BYTES = 8 << 20  # each worker has one beside `--memory`, so it is small
COLD_BYTES_PER_NODE = 64  # a small leaf gets a smaller table, since clearing it would cost the most
GLANCE_SHARES = 4096, 256, 16  # each move gets one part in so many of a leaf's nodes
ESTIMATE_SHARE = 16  # the search that estimates a leaf's cost gets one part in so many


def estimate_nodes(spent: int, trail: Sequence[Split]) -> float:
    """What a stopped test would take in all, if its mover does reach the target.

    Every move that the opponent has left along the trail must still be refuted. The table makes
    later ones cheaper: the square root fits measured costs, with a typical error of 2 times.
    """
    return spent * math.sqrt(math.prod(len(unsettled) for _, unsettled in trail[1::2]))


class Verdict(NamedTuple):
    bound: int | None = None  # if the cold search came to an end
    candidates: tuple[Stones, ...] = ()  # or else the children that may serve, likeliest first
    proven: bool = False  # whether the first of them is known to
    looks_cheap: bool = False  # the cold search did not end, but should within a leaf's size


class LeafTrial(NamedTuple):
    """A worker's task: is a position cheap enough for a leaf, and if not, what is to be played?

    Its mover should score at least `target`, and cannot win at once.
    """

    state: Stones
    target: int
    leaf_size: LeafSize

    def run(self, searcher: Searcher) -> Verdict | Unfinished:
        leaf_nodes, estimated = self.leaf_size
        budget = leaf_nodes // ESTIMATE_SHARE if estimated else leaf_nodes
        # The solve's table, a book or a journal would make any position look cheap.
        table_bytes = min(COLD_BYTES_PER_NODE << budget.bit_length(), COLD_TABLE_BYTES)
        with searcher.cold(table_bytes) as cold:
            if (bound := cold.test(self.state, self.target, budget)) is not None:
                return Verdict(bound)
            if cold.nodes < budget:
                return Unfinished()
            trail = cold.trail(self.state)
        if estimated and estimate_nodes(budget, trail) <= leaf_nodes:
            return Verdict(looks_cheap=True)
        _, unsettled = trail[0]
        children = [state for _, state, _, _ in unsettled]
        # The warm table most likely holds the move that the solve found. Short looks at all moves
        # find it without refuting those before it.
        for share in GLANCE_SHARES:
            budget, start = leaf_nodes // share, searcher.nodes
            bounds = {child: searcher.test(child, 1 - self.target, budget) for child in children}
            known = {child: bound for child, bound in bounds.items() if bound is not None}
            children = [child for child in children if child not in known]
            if known and min(known.values()) <= -self.target:
                return Verdict(None, (min(known, key=known.__getitem__),), proven=True)
            if searcher.nodes - start < budget * len(children):
                return Unfinished()  # a test ended before its budget did, so the job was stopped
        return Verdict(None, tuple(children))


@dataclass(eq=False)
class ProofGraph:
    """The claims of a proof, as they are found.

    Claims are kept by their canonical state, which merges transpositions and mirror images.
    """

    game: ConnectGame
    policy: TaskStack
    choices: Choices
    leaf_size: LeafSize
    known: Known | None

    def __post_init__(self) -> None:
        self._test, self.leaves = NullWindows(self.game, self.known).test, 0
        self._claims: set[Claim] = set()

    def add_root(self, claim: Claim, best_move: int | None) -> None:
        """Start to prove a claim about the solved position.

        A root is never a leaf, or the proof of an easy position would only repeat its score.
        """
        root = claim._replace(state=self.game.canonical(claim.state))
        if claim.at_least and best_move is not None:
            move = self._as_mirrored(best_move, root.state != claim.state)
            self.choices[root.state, root.score] = move
        self._grow(root)

    def _as_mirrored(self, move: int, mirrored: bool) -> int:
        return self.game.width + 1 - move if mirrored else move

    def _after(self, claim: Claim, move: int) -> Claim:
        child = self.game.canonical(self.game.play(claim.state, move))
        return Claim(child, -claim.score, not claim.at_least)

    def _grow(self, start: Claim) -> None:
        game, waiting = self.game, [start]
        while waiting:
            if (claim := waiting.pop()) in self._claims:
                continue
            self._claims.add(claim)
            state, score, at_least = claim
            if (final := game.final_score(state)) is not None:
                if final < score if at_least else final > score:
                    raise self._refuted(claim)
            elif not at_least:
                waiting += (self._after(claim, move) for move in game.moves(state))
            elif (move := self._known_choice(claim)) is None:
                trial = LeafTrial(state, score, self.leaf_size)
                self.policy.submit(trial, functools.partial(self._take_verdict, claim))
            else:
                self.choices[state, score] = move
                if move == LEAF:
                    self.leaves += 1
                else:
                    waiting.append(self._after(claim, move))

    def _known_choice(self, claim: Claim) -> int | None:
        """A choice that needs no search: an earlier one, or a move to an end or into the graph."""
        moves = self.game.moves(claim.state)
        if (choice := self.choices.get((claim.state, claim.score))) in (LEAF, *moves):
            return choice
        for move in moves:
            child = self._after(claim, move)
            final = self.game.final_score(child.state)
            if child in self._claims or (final is not None and final <= child.score):
                return move
        return None

    def _take_verdict(self, claim: Claim, verdict: Verdict) -> None:
        if verdict.bound is not None:
            self._make_leaf(claim, verdict.bound)
        elif verdict.looks_cheap:
            test = self._test(claim.state, claim.score)
            self.policy.ask(test, functools.partial(self._make_leaf, claim))
        elif verdict.proven:
            self._choose(claim, verdict.candidates[0])
        else:
            query = self._find_child(claim, verdict.candidates)
            self.policy.ask(query, functools.partial(self._choose, claim))

    def _make_leaf(self, claim: Claim, bound: int) -> None:
        if bound < claim.score:
            raise self._refuted(claim)
        self.choices[claim.state, claim.score] = LEAF
        self.leaves += 1

    def _find_child(self, claim: Claim, candidates: Sequence[Stones]) -> Query[Stones]:
        if not candidates:
            raise self._refuted(claim)
        *children, last_resort = candidates  # were that one false, a leaf below it would be too
        for child in children:
            if (yield from self._test(child, 1 - claim.score)) <= -claim.score:
                return child
        return last_resort

    def _choose(self, claim: Claim, child: Stones) -> None:
        game, state = self.game, claim.state
        move = next(move for move in game.moves(state) if game.play(state, move) == child)
        self.choices[state, claim.score] = move
        self._grow(self._after(claim, move))

    def _refuted(self, claim: Claim) -> InputError:
        return InputError(
            f"the score cannot be proven: {write_fen(self.game, claim.state)} would have to score "
            f"at {'least' if claim.at_least else 'most'} {claim.score}, and does not; "
            "if you used a book or a journal, verify it, and delete any draft of the proof"
        )

    def to_proof(self, roots: Sequence[Claim], history: Sequence[int]) -> Proof:
        """The finished graph as a proof. `history` is the moves that lead to the roots."""
        game = self.game
        ids: dict[Claim, int] = {}
        found: list[tuple[Claim, bytes]] = []  # each as the first line to reach it has it

        def id_of(claim: Claim, line: bytes) -> int:
            key = claim._replace(state=game.canonical(claim.state))
            if key not in ids:
                ids[key] = len(found)
                found.append((claim, line))
            return ids[key]

        root_ids = [id_of(root, bytes(history)) for root in roots]
        nodes = {}
        for number, (claim, line) in enumerate(found):  # it grows as we go
            state, score, at_least = claim
            moves = {}
            for move in self._moves_of(claim):
                child = Claim(game.play(state, move), -score, not at_least)
                moves[move] = id_of(child, line + bytes([move]))
            nodes[number] = ProofNode(write_moves(line, game.width), score, at_least, moves or None)
        bounds = {root.at_least: root.score for root in roots}
        position = write_moves(history, game.width)
        return Proof(game.board, position, bounds.get(True), bounds.get(False), root_ids, nodes)

    def _moves_of(self, claim: Claim) -> list[int]:
        if self.game.final_score(claim.state) is not None:
            return []
        if not claim.at_least:
            return sorted(self.game.moves(claim.state))
        canonical = self.game.canonical(claim.state)
        move = self.choices[canonical, claim.score]
        return [] if move == LEAF else [self._as_mirrored(move, canonical != claim.state)]

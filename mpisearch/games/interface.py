"""What the searches, the scheduler, the cluster and the journal know of a game."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

from mpisearch.contracts import Engine, Proven
from mpisearch.rules.game import Move, Moves, Rules, State
from mpisearch.rules.horizon import Horizon

Identity: TypeAlias = dict[str, Any]  # as JSON


class AnyGame(Rules, ABC):
    """A game with its identity, its notation, its scale of scores and its searchers.

    Its states and scores are those of the exact search. `root` makes such a state from a position's
    own, which is what `rules` and `horizon` work on. Equal games have the same rules.
    """

    rules: Moves
    horizon: Horizon  # for searches to a depth

    @abstractmethod
    def root(self, state: State) -> State:
        """The state with which the exact search begins, for a position's own."""

    @abstractmethod
    def plies(self, state: State) -> int:
        """How many moves have been made, as far as the state tells."""

    def canonical(self, state: State) -> State:
        """One state for all those that are equal by a symmetry."""
        return state

    def possible_scores(self, state: State) -> tuple[int, int]:
        """Like `score_range`, for a game that may be over."""
        final = self.final_score(state)
        return self.score_range(state) if final is None else (final, final)

    # The scale of scores.

    reports_distance: bool  # whether users get the search's own scores, which say how soon

    def reported(self, score: int) -> int:
        """The score that users get."""
        return score if self.reports_distance else (score > 0) - (score < 0)

    def winning_ply(self, score: int, winner: int) -> int | None:
        """The number of the move that wins, if a reported score other than 0 tells it."""
        return None

    def score_of_win(self, ply: int) -> int:
        """The score that is reported for a win by the move of that number."""
        return 1

    # Searchers.

    is_solvable = True  # whether `exact_engine` takes it
    is_always_drawn = False

    @abstractmethod
    def exact_engine(
        self, table_bytes: int | None, journal: Sequence[Proven] | None = None
    ) -> Engine:
        """The search to the end. With a journal's bounds, it uses them and finds more for it."""

    @abstractmethod
    def limited_engine(self, table_bytes: int | None) -> Engine:
        """The searches on `horizon`."""

    # Notation.

    move_noun = "move"
    symbols = ""  # by player, if they have any

    def listed(self, moves: Sequence[Move]) -> list[Move]:
        """The moves in the order in which people see them."""
        return list(moves)

    @abstractmethod
    def read_moves(self, text: str, *, zero_based: bool = False) -> State:
        """The position's own state after these moves from the start."""

    @abstractmethod
    def write_moves(self, moves: Sequence[Move], *, zero_based: bool = False) -> str:
        """Text that `read_moves` takes."""

    def result_fields(self) -> dict[str, Any]:
        """What a result in JSON says of the game."""
        return {"board": None, "connect": None}

    # Journals.

    @abstractmethod
    def identity(self) -> Identity:
        """What a journal's header says of the game. It differs between games that may differ."""

    def recorded(self, state: State) -> State:
        """What stands for the state in a journal."""
        return state

    @abstractmethod
    def write_state(self, recorded: State) -> str:
        """The text of what `recorded` gave."""

    @abstractmethod
    def read_state(self, text: str) -> State:
        """The reverse of `write_state`. Bad text raises InputError."""

    def outline(self, root: State, ply: int) -> dict[str, Any] | None:
        """What `status` needs to show a position, as JSON, if it will not have the rules."""
        return None

    def read_outline(self, recorded: State, outline: Any) -> None:
        """Take in what `outline` gave. A bad one raises InputError."""
        return

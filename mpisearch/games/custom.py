"""A `Game`, such as a user's own, as a game to be searched."""

import functools
import platform
import re
import secrets
from collections.abc import Iterable, Sequence
from typing import Any

from mpisearch.contracts import Engine, Proven
from mpisearch.errors import InputError
from mpisearch.games.digests import code_digests, digest
from mpisearch.games.interface import AnyGame, Identity
from mpisearch.kernel.engines import CompiledEngine, PlainEngine
from mpisearch.kernel.recording import Recording
from mpisearch.rules.game import CompiledGame, Game, Move, State, final_outcome, fingerprint
from mpisearch.rules.horizon import MAX_PLIES, NEVER, DepthState, GameHorizon
from mpisearch.rules.notation import EMPTY_BOARD

CUSTOM = "custom"
# So that each record fits a journal's line, in characters.
LONGEST_TEXT, LONGEST_MOVE_LIST = 1000, 3000


class CustomGame(GameHorizon, AnyGame):
    """A state of its search holds the depth that is left, so no line returns to an earlier one.

    The scores are those of a search to that depth, and users get only their signs.
    """

    rules: Game
    reports_distance = False

    def __init__(self, rules: Game) -> None:
        super().__init__(rules)
        self.rules, self.horizon = rules, self

    def __str__(self) -> str:
        return str(self.rules)

    @functools.cached_property
    def _fingerprint(self) -> object:
        """As the game is when it is first compared. It may be changed later."""
        return fingerprint(self.rules)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CustomGame) and other._fingerprint == self._fingerprint

    def __hash__(self) -> int:
        return hash(self._fingerprint)

    def root(self, state: State) -> DepthState:
        return self.to_the_end(state)

    def plies(self, state: DepthState) -> int:
        return MAX_PLIES - state.depth

    def exact_engine(
        self, table_bytes: int | None, journal: Sequence[Proven] | None = None
    ) -> Engine:
        recording = None if journal is None else Recording(journal, _recorded)
        if isinstance(self.rules, CompiledGame):
            return CompiledEngine(self.rules, table_bytes, recording)
        return self._plain_engine(table_bytes, recording)

    def limited_engine(self, table_bytes: int | None) -> Engine:
        return self._plain_engine(table_bytes, None)

    def _plain_engine(self, table_bytes: int | None, recording: Recording | None) -> Engine:
        """The search in Python, with a new table if a global or class attribute has changed."""
        try:
            code: object = code_digests(self.rules)
        except InputError:  # we cannot tell, so no earlier table is trusted
            code = secrets.token_hex()
        return PlainEngine(self.rules, table_bytes, recording, code)

    def legal_moves(self, state: State) -> list[Move]:
        """Those of a position's own state."""
        return list(self.rules.moves(state)) if final_outcome(self.rules, state) is None else []

    def move_named(self, state: State, name: str) -> Move:
        """The legal move that is written so, or else the name itself."""
        moves = {str(move): move for move in self.legal_moves(state)}
        return moves.get(name, moves.get(name.lower(), name))

    def play_legal(self, state: State, move: Move) -> State:
        """A position's own state after a move, which is checked."""
        if not (moves := self.legal_moves(state)) and self.rules.final_score(state) is not None:
            raise InputError("the game is already over")
        if move not in moves:
            choices = " ".join(map(str, moves))
            raise InputError(f"{str(move)[:20]!r} is not a legal move; choose from {choices}")
        return self.rules.play(state, move)

    def replay(self, moves: str | Iterable[Move]) -> tuple[State, list[Move]]:
        """Play from the start. Text holds each move's `str`, between commas or spaces."""
        state, played = self.rules.start(), list[Move]()

        def play(move: Move) -> None:
            nonlocal state
            try:
                state = self.play_legal(state, move)
            except InputError as error:
                raise InputError(f"move {len(played) + 1}: {error}") from None
            played.append(move)

        if not isinstance(moves, str):
            for move in moves:
                play(move)
        elif moves.strip() != EMPTY_BOARD:
            for word in moves.replace(",", " ").split():
                # Moves of one character may be run together, as columns are.
                run_together = all(len(str(move)) == 1 for move in self.legal_moves(state))
                for name in word if run_together else [word]:
                    play(self.move_named(state, name))
        return state, played

    def read_moves(self, text: str, *, zero_based: bool = False) -> State:
        return self.replay(text)[0]

    def write_moves(self, moves: Sequence[Move], *, zero_based: bool = False) -> str:
        return ",".join(map(str, moves)) or EMPTY_BOARD

    def identity(self) -> Identity:
        source, code = code_digests(self.rules)
        digest(self.rules.start())  # states that cannot be recorded are refused now
        return {
            "game": CUSTOM,
            "name": str(self)[:LONGEST_TEXT],
            "rules": digest(self.rules),
            "source": source,
            f"python {platform.python_version()}": code,
        }

    def recorded(self, state: DepthState) -> DepthState:
        return _recorded(state)

    def write_state(self, recorded: DepthState) -> str:
        return f"{recorded.state} {recorded.depth}"

    def read_state(self, text: str) -> DepthState:
        if not (match := re.fullmatch(r"([0-9a-f]{32}) ([0-9]{1,3})", text)):
            raise InputError("the position is not a digest and a depth")
        return DepthState(match[1], int(match[2]), NEVER)

    def outline(self, root: DepthState, ply: int) -> dict[str, Any]:
        state = root.state
        moves = self.legal_moves(state)
        names = [str(move) for move in moves]
        is_clear = len(set(names)) == len(names)
        fits = sum(len(name) + 10 for name in names) <= LONGEST_MOVE_LIST
        children = (self.rules.play(state, move) for move in moves if is_clear and fits)
        return {
            "ply": ply,
            "drawing": self.rules.show(state)[:LONGEST_TEXT],
            "end": final_outcome(self.rules, state),
            "moves": [
                [name, digest(child), final_outcome(self.rules, child)]
                for name, child in zip(names, children, strict=False)
            ],
        }


def _recorded(state: DepthState) -> DepthState:
    return state._replace(state=digest(state.state))

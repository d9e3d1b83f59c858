"""Chess, through python-chess (`pip install chess`), with a count of material as its evaluation.

mpisearch best --game examples.chess_game:MateInTwo --depth 3
mpisearch play --game examples.chess_game:Chess --first engine --second random --depth 2
"""

import chess

from mpisearch import Game

PAWNS = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9}


class Chess(Game):
    """A state is a FEN. It holds no history, so a repetition draws only by the 75-move rule."""

    def start(self) -> str:
        return str(chess.STARTING_FEN)

    def moves(self, state: str) -> list[str]:
        board = chess.Board(state)
        captures_first = sorted(board.legal_moves, key=board.is_capture, reverse=True)
        return [move.uci() for move in captures_first]

    def play(self, state: str, move: str) -> str:
        board = chess.Board(state)
        board.push_uci(move)
        return str(board.fen())

    def final_score(self, state: str) -> int | None:
        outcome = chess.Board(state).outcome()
        return None if outcome is None else 0 if outcome.winner is None else -1

    def evaluate(self, state: str) -> int:
        board = chess.Board(state)
        return sum(
            PAWNS.get(piece.piece_type, 0) * (1 if piece.color == board.turn else -1)
            for piece in board.piece_map().values()
        )

    def show(self, state: str) -> str:
        return str(chess.Board(state))


class MateInTwo(Chess):
    """White gives up the rook, with a1a6."""

    def start(self) -> str:
        return "kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1"

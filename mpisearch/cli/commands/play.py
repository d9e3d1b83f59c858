"""`play`."""

from __future__ import annotations

import argparse
import json
import random
import sys
import time
from collections.abc import Sequence

from mpisearch.cli import options, terminal
from mpisearch.cli.human import Human, Quit
from mpisearch.cluster.world import INTERRUPTED
from mpisearch.errors import InputError
from mpisearch.formats import prose
from mpisearch.games.bots import Bot, IllegalMove, load_function
from mpisearch.games.game import Move
from mpisearch.games.game_position import AnyPosition, GamePosition, read_moves
from mpisearch.games.horizon import CONNECT_EVALUATIONS
from mpisearch.games.position import Position
from mpisearch.games.record import Played
from mpisearch.players.advice import review_within
from mpisearch.players.match import GameRecord, Tally, random_opening
from mpisearch.players.programs import (
    LEVEL_DEPTHS,
    MOVE_SECONDS,
    Engine,
    Learner,
    OwnPlayer,
    Player,
    RandomPlayer,
)
from mpisearch.results import Review
from mpisearch.schedule.queries.classic import SPECULATIVE
from mpisearch.solver import Solver

WATCH_DELAY = 0.4
REVIEW_SECONDS = 10.0
TOP_LEVEL = max(LEVEL_DEPTHS)
WHO = "human, random, learner, engine (or like engine:2 or engine:squares) or module:function"


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "play",
        run,
        "play in the terminal, or let two programs play",
        "mpisearch play --level 3",
        "mpisearch play --first engine --second engine:squares --board 9x7 --time 0.2",
        "mpisearch play --game hexapawn --first random --second learner --games 200",
    )
    options.add_position(parser)
    add, positive = parser.add_argument, options.positive
    add("--first", metavar="WHO", help=f"{WHO} (default: human)")
    add("--second", metavar="WHO", help="the same (default: engine)")
    add(
        "--level",
        type=int,
        choices=LEVEL_DEPTHS,
        help=f"the engine's strength (default: {TOP_LEVEL})",
    )
    add("--time", type=options.seconds, metavar="SECONDS", help="for each engine move (default: 1)")
    add("--depth", type=positive, metavar="D", help="for each engine move, instead of a level")
    options.add_evaluation_option(parser)
    add("--games", type=positive, metavar="N", help="play so many, and print a score table")
    add("--opening", type=options.natural, default=0, metavar="N", help="start with N random moves")
    add("--swap", action="store_true", help="play each opening twice, changing sides")
    add("--seed", type=int, metavar="N", help="for all that is random")
    add("--no-review", action="store_true", help="do not end the game with its review")
    options.add_output_options(parser)
    options.add_storage_options(parser, journal=False)
    options.add_game_options(parser)
    options.add_cluster_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with options.solver_from(arguments) as solver:
        return PlaySession(solver, arguments).play()


def _start_and_moves(
    loaded: AnyPosition, arguments: argparse.Namespace
) -> tuple[AnyPosition, Sequence[Move]]:
    if isinstance(loaded, GamePosition):
        return GamePosition.from_moves(loaded.game), read_moves(loaded.game, arguments.position)
    return options.game_from(arguments)


class PlaySession:
    def __init__(self, solver: Solver, arguments: argparse.Namespace) -> None:
        from mpisearch.cli import render

        self._solver, self._arguments, self._render = solver, arguments, render
        self._loaded, self._notation = options.position_and_notation(arguments)
        self._start, self._loaded_moves = _start_and_moves(self._loaded, arguments)
        self._chooser = random.Random(arguments.seed)
        self._record = GameRecord(self._start, self._loaded_moves)
        self._human: Human | None = None
        # Nobody wants to play a series of games that they did not ask to be in.
        first = arguments.first or ("random" if arguments.games else "human")
        self._names = [first, arguments.second or "engine"]
        self._players = [self._player(name) for name in self._names]
        self._shown = self._human is not None or not (arguments.games or arguments.json)
        self._screen = render.console(stderr=arguments.json)

    def _engine(self, settings: list[str]) -> Engine:
        arguments = self._arguments
        depth = arguments.depth or LEVEL_DEPTHS[arguments.level or TOP_LEVEL]
        evaluation = arguments.eval
        for setting in settings:
            if setting in CONNECT_EVALUATIONS:
                evaluation = setting
            elif setting in map(str, LEVEL_DEPTHS):
                depth = LEVEL_DEPTHS[int(setting)]
            else:
                raise InputError(
                    f"{setting!r} is neither a level from 1 to {TOP_LEVEL} nor an evaluation"
                )
        seconds = arguments.time or (None if depth and arguments.depth else MOVE_SECONDS)
        return Engine(self._solver, depth, seconds, evaluation, not arguments.no_book)

    def _player(self, name: str) -> Player:
        kind, *settings = name.split(":")
        if kind == "engine":
            return self._engine(settings)
        if name in ("random", "learner"):
            return RandomPlayer(self._chooser) if name == "random" else Learner(self._chooser)
        if settings:
            return OwnPlayer(name, Bot(load_function(name)))
        if name != "human":
            raise InputError(f"there is no player {name!r}; choose {WHO}")
        self._human = self._human or Human(
            self._engine([str(TOP_LEVEL)]),
            lambda: self._record,
            self._notation,
            on_stderr=self._arguments.json,
        )
        return self._human

    def play(self) -> int:
        arguments, tallies = self._arguments, [Tally(name) for name in self._names]
        results: list[dict[str, object]] = []
        status, opening = 0, []
        try:
            with terminal.StatusLine(quiet=arguments.quiet or self._shown) as progress:
                for game in range(1, (arguments.games or 1) + 1):
                    swapped = arguments.swap and game % 2 == 0
                    if not swapped:
                        opening = random_opening(self._loaded, arguments.opening, self._chooser)
                    self._record = GameRecord(self._start, [*self._loaded_moves, *opening])
                    order = -1 if swapped else 1
                    self._play_game(self._players[::order], self._names[::order])
                    for side, tally in enumerate(tallies[::order], 1):
                        tally.count(game, side, self._record.position.winner)
                    results.append({"moves": self._moves(), "winner": self._record.position.winner})
                    progress.count(game, arguments.games or 1)
        except (Quit, KeyboardInterrupt) as stop:
            status = 0 if isinstance(stop, Quit) else INTERRUPTED
            self._say(f"\nStopped. Moves: {self._moves()}")
        except IllegalMove as error:
            terminal.note(f"{error}; the moves so far: {self._moves()}")
            status = 1
        self._print_result(tallies, results)
        return status

    def _play_game(self, players: list[Player], names: list[str]) -> None:
        def on_jump(what: str) -> None:
            self._say(what)
            self._show_board()

        def on_move(remark: str) -> None:
            if self._shown:
                mover = 3 - self._record.position.to_move
                move = self._notation.move_name(self._record.moves[-1])
                who = f"{self._notation.side_name(mover)} ({names[mover - 1]})"
                self._say(f"{who} plays {move}{f'; {remark}' if remark else ''}")
            self._show_board()

        self._say(f"{self._notation.game_name}: {names[0]} against {names[1]}")
        self._show_board()
        if self._record.position.is_over and self._goes_back(players):
            on_jump("Taken back.")
        self._record.play_out(players, on_move, on_jump)
        self._review()
        winner, ply = self._record.position.winner, self._record.position.ply
        if winner is None:
            self._say("A draw.")
        else:
            self._say(
                f"The {prose.PLAYERS[winner]} player ({names[winner - 1]}) wins on move {ply}."
            )
        self._say(f"Moves: {self._moves()}")

    def _goes_back(self, players: list[Player]) -> bool:
        """With two people at the keyboard, it is the loser who takes a move back."""
        record, loser = self._record, self._record.position.to_move
        for side in loser, 3 - loser:
            if isinstance(human := players[side - 1], Human) and record.can_undo(side):
                if wanted := human.wants_to_go_back():
                    record.undo(side)
                return wanted
        return False

    def _review(self) -> None:
        arguments, start, moves = self._arguments, self._start, self._record.moves
        wanted = self._shown and moves and not arguments.no_review
        if not (wanted and isinstance(start, Position) and arguments.algorithm == SPECULATIVE):
            return
        try:
            review = self._quick_review(Played(start, tuple(moves)))
        except InputError as error:  # such as too little memory; the game still counts
            self._say(f"There is no review: {error}.\n")
            return
        self._render.print_review(self._screen, Played(start, tuple(moves)), review, self._notation)
        if any(move.verdict == "unproven" for move in review.moves):
            self._say("`mpisearch review` can spend longer on the unproven moves.")
        self._say("")

    def _quick_review(self, game: Played) -> Review:
        with terminal.StatusLine(quiet=self._arguments.quiet) as status:
            return review_within(
                self._solver,
                game,
                REVIEW_SECONDS,
                use_book=not self._arguments.no_book,
                progress=lambda r: status.show(f"reviewing: {r.positions_left} positions to go"),
            )

    def _say(self, text: str) -> None:
        if self._shown:
            self._screen.print("\n".join(map(prose.printable, text.split("\n"))), soft_wrap=True)

    def _show_board(self) -> None:
        if self._shown:
            last_move = self._record.moves[-1] if self._record.moves else None
            board = self._render.board_text(self._record.position, self._notation, last_move)
            self._screen.print("", board, "", sep="\n")
            if self._human is None and terminal.is_terminal(sys.stdout):
                time.sleep(WATCH_DELAY)

    def _moves(self) -> str:
        """Text that every command takes as the position reached."""
        if isinstance(position := self._record.position, Position) and self._start.ply:
            return position.fen()
        return self._notation.move_string(self._record.moves)

    def _print_result(self, tallies: list[Tally], results: list[dict[str, object]]) -> None:
        engines = [player for player in self._players if isinstance(player, Engine)]
        book_moves = sum(engine.book_moves for engine in engines)
        if book_moves and not self._shown and not self._arguments.quiet:
            terminal.note(f"{book_moves} moves came from the opening book")
        if self._arguments.json:
            players = [vars(tally) | {"share": tally.share} for tally in tallies]
            print(json.dumps({"players": players, "games": results, "moves": self._moves()}))
        elif self._arguments.games:
            rows = [
                (t.player, t.wins, t.draws, t.losses, f"{t.share:.1%}", t.last_loss or "none")
                for t in tallies
            ]
            headings = "player", "wins", "draws", "losses", "score", "last lost game"
            self._screen.print(self._render.table(headings, rows, left=("player",)))
        sys.stdout.flush()

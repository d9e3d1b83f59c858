"""Play in the terminal, or let two programs play.

mpisearch play --level 3
mpisearch play --first engine --second engine:squares --board 9x7 --time 0.2
mpisearch play --first main.py --second engine:3 --games 100
mpisearch play --game hexapawn --first random --second learner --games 200
"""

import argparse
import json
import random
import sys
import time
from collections.abc import Sequence

from mpisearch.advice import review_within
from mpisearch.cli import terminal
from mpisearch.cli.human import Human, Quit
from mpisearch.cli.options import Arguments, Parser, natural
from mpisearch.cli.terminal import console
from mpisearch.errors import INTERRUPTED, InputError
from mpisearch.formats import prose
from mpisearch.players.match import GameRecord, Player, Tally, elo_interval, openings
from mpisearch.players.programs import (
    LEVEL_DEPTHS,
    MOVE_LIMIT_HELP,
    PROGRAMS,
    TOP_LEVEL,
    EnginePlayer,
    Learner,
    Players,
)
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.game_position import GamePosition
from mpisearch.positions.position import Position
from mpisearch.positions.record import Played
from mpisearch.results import Review
from mpisearch.rules.game import Move
from mpisearch.schedule.classic import SPECULATIVE
from mpisearch.solver import Solver

WATCH_DELAY = 0.4
REVIEW_SECONDS = 10.0


def add_options(parser: Parser) -> None:
    parser.add_position()
    add = parser.add_argument
    add("--first", metavar="WHO", help=f"human, {PROGRAMS} (default: human)")
    add("--second", metavar="WHO", help="the same (default: engine)")
    level = f"the engine's strength (default: {TOP_LEVEL})"
    add("--level", type=int, choices=LEVEL_DEPTHS, help=level)
    parser.add_seconds("--time", "for each engine move (default: 1)")
    parser.add_count("--depth", "D", "for each engine move, instead of a level")
    parser.add_evaluation_option()
    parser.add_count("--games", "N", "play so many, and print a score table")
    opening = "start with N random moves (default: 2 or more in a match, and otherwise 0)"
    add("--opening", type=natural, metavar="N", help=opening)
    swap = "play each opening twice, changing sides (default: in a match)"
    add("--swap", action=argparse.BooleanOptionalAction, help=swap)
    parser.add_seconds("--move-limit", MOVE_LIMIT_HELP)
    add("--seed", type=int, metavar="N", help="for all that is random")
    parser.add_flag("--no-review", "do not end the game with its review")
    parser.add_shared_options("book", "game", "algorithm")


def run(arguments: Arguments) -> int:
    solver = arguments.solver()
    options = arguments.named("use_book", "move_limit", "level", "depth")
    options |= {"seconds": arguments.time, "evaluation": arguments.eval}
    programs = Players(solver, random.Random(arguments.seed), **options)
    with solver, programs:
        return PlaySession(solver, programs, arguments).play()


def _start_and_moves(arguments: Arguments) -> tuple[AnyPosition, Sequence[Move]]:
    if arguments.other_game is None:
        return arguments.played
    start = GamePosition.from_moves(arguments.other_game)
    return start, start.any_game.replay(arguments.position_text)[1]


class PlaySession:
    def __init__(self, solver: Solver, programs: Players, arguments: Arguments) -> None:
        from mpisearch.cli import render

        self._solver, self._arguments, self._render = solver, arguments, render
        self._programs, self._notation = programs, arguments.notation
        self._start, self._loaded_moves = _start_and_moves(arguments)
        self._record = GameRecord(self._start, self._loaded_moves)
        self._human: Human | None = None
        self._screen = console(stderr=arguments.json)
        # Nobody wants to play a series of games that they did not ask to be in.
        first = arguments.first or ("random" if arguments.games else "human")
        self._names = [first, arguments.second or "engine"]
        self._players = [self._player(name) for name in self._names]
        programs.check_used([p.engine if isinstance(p, Human) else p for p in self._players])
        arguments.check_files(inputs={"player": programs.files})
        self._shown = self._human is not None or not (arguments.games or arguments.json)

    def _player(self, name: str) -> Player:
        if name != "human":
            return self._programs.make(name)
        if self._human is None:
            engine, screen = self._programs.engine([str(TOP_LEVEL)]), self._screen.file
            self._human = Human(self._solver, engine, lambda: self._record, self._notation, screen)
        return self._human

    def play(self) -> int:
        arguments, tallies = self._arguments, [Tally(name) for name in self._names]
        games, status = arguments.games or 1, 0
        # A person chose their side, and the learner must meet the same positions again.
        is_match = games > 1 and not any(isinstance(p, Human | Learner) for p in self._players)
        swap = is_match if arguments.swap is None else arguments.swap
        plies = arguments.opening if is_match else arguments.opening or 0
        starts = openings(arguments.position, plies, self._programs.chooser)
        results: list[dict[str, object]] = []
        distinct = set[object]()
        try:
            with terminal.StatusLine(quiet=arguments.quiet or self._shown) as progress:
                for game in range(1, games + 1):
                    order = -1 if swap and game % 2 == 0 else 1
                    if order == 1:
                        opening = [*self._loaded_moves, *next(starts)]
                    record = self._record = GameRecord(self._start, opening)
                    names = self._names[::order]
                    self._play_game(self._players[::order], names)
                    for side, tally in enumerate(tallies[::order], 1):
                        tally.count(game, side, record)
                    result = {"moves": self._moves(), "winner": record.winner}
                    results.append(result | {"first": names[0], "forfeit": record.forfeit})
                    distinct.add(self._notation.move_string(record.moves))
                    side = record.position.to_move
                    if record.forfeit and tallies[::order][side - 1].forfeits == 1:
                        progress.clear()
                        fault = f"{names[side - 1]} {record.forfeit}"
                        terminal.note(f"{fault}; the moves so far: {self._moves()}")
                        status = 0 if arguments.games else 1
                    progress.count(game, games)
        except (Quit, KeyboardInterrupt) as stop:
            status = 0 if isinstance(stop, Quit) else INTERRUPTED
            self._say(f"\nStopped. Moves: {self._moves()}")
        self._print_result(tallies, results, len(distinct))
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
        winner, ply = self._record.winner, self._record.position.ply
        if winner is None:
            self._say("A draw.")
        else:
            how = "by forfeit" if self._record.forfeit else f"on move {ply}"
            self._say(f"The {prose.PLAYERS[winner]} player ({names[winner - 1]}) wins {how}.")
        self._say(f"Moves: {self._moves()}")

    def _goes_back(self, players: list[Player]) -> bool:
        """Offer to take back a move of a game that was loaded already over.

        With two people at the keyboard, it is the loser who takes a move back.
        """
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
        game = Played(start, tuple(moves))

        def show(so_far: Review) -> None:
            status.show(f"reviewing: {so_far.positions_left} positions to go")

        try:
            with arguments.status_line() as status:
                review = review_within(self._solver, game, REVIEW_SECONDS, arguments.use_book, show)
        except InputError as error:  # such as too little memory; the game still counts
            self._say(f"There is no review: {error}.\n")
            return
        self._render.print_review(self._screen, game, review, self._notation)
        if any(move.verdict == "unproven" for move in review.moves):
            self._say("`mpisearch review` can spend longer on the unproven moves.")
        self._say("")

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

    def _print_result(
        self, tallies: list[Tally], results: list[dict[str, object]], distinct: int
    ) -> None:
        engines = [player for player in self._players if isinstance(player, EnginePlayer)]
        book_moves = sum(engine.book_moves for engine in engines)
        if book_moves and not self._shown and not self._arguments.quiet:
            terminal.note(f"{book_moves} moves came from the opening book")
        # A game that is only repeated is no further evidence.
        elo, low, high = elo_interval(tallies[0].share, distinct)
        forfeits = sum(tally.forfeits for tally in tallies)
        if self._arguments.json:
            players = [vars(tally) | {"share": tally.share} for tally in tallies]
            match = {"players": players, "games": results, "moves": self._moves()}
            counts = {"distinct_games": distinct, "forfeits": forfeits}
            print(json.dumps(match | counts | {"elo": elo, "elo_low": low, "elo_high": high}))
        elif self._arguments.games and results:
            columns: dict[str, list[object]] = {
                name: [getattr(tally, name) for tally in tallies]
                for name in ["player", "wins", "draws", "losses", *["forfeits"] * bool(forfeits)]
            }
            columns["score"] = [f"{tally.share:.1%}" for tally in tallies]
            if learns := any(isinstance(player, Learner) for player in self._players):
                columns["last lost game"] = [tally.last_loss or "none" for tally in tallies]
            rows = list(zip(*columns.values(), strict=True))
            self._screen.print(self._render.table(tuple(columns), rows, left=("player",)))
            print(f"\nGames: {len(results):,}, of which {distinct:,} distinct.")
            if not learns:  # its strength changes from game to game
                print(prose.printable(_elo_text(self._names, elo, low, high)))
        sys.stdout.flush()


def _elo_text(names: list[str], elo: float | None, low: float | None, high: float | None) -> str:
    if low is None:
        difference = f"at most {high:+.0f} (95%)"
    elif high is None:
        difference = f"at least {low:+.0f} (95%)"
    else:
        difference = f"{elo:+.0f} (95%: {low:+.0f} to {high:+.0f})"
    return f"Elo of {names[0]} against {names[1]}: {difference}."

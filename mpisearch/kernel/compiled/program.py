"""A game's rules as the two LLVM functions that the search calls.

Each is `int64 f(word, word, rows)`. It takes a state, writes rows of `ROW_WORDS` words, and returns
how many, or a negative fault. They are translated from `expand` and `identify`, which Python can
run too: after a fault it does, and so raises the error that it would have raised anyway.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from llvmlite import ir

from mpisearch.errors import InputError
from mpisearch.kernel.compiled.integers import WIDE, WORD, Builder, Number, Variable
from mpisearch.kernel.compiled.translate import ENDLESS, inline
from mpisearch.rules.game import MAX_MOVES, PRIORITY_LIMIT, CompiledGame, State
from mpisearch.rules.horizon import NEVER, DepthState, GameHorizon

STATE, KEY, PRIORITY, MOVE, ROW_WORDS = 0, 2, 4, 5, 6  # a state and a key take two words each
NO_END, LOSS, DRAW, WON = range(4)


def expand(game: CompiledGame, state: State) -> Iterator[Any]:
    """A row for each unfinished child, unless a move wins at once.

    A last row has the best end that one move reaches, in the place of its move.
    """
    end, count = NO_END, 0
    for move in game.moves(state):
        count += 1
        score = game.final_score(game.play(state, move))
        if score is not None:
            if not -1 <= score <= 1:
                raise AssertionError
            end = max(end, DRAW - score)
            if end == WON:
                break
    if not 0 < count <= MAX_MOVES:
        raise AssertionError
    if end != WON:
        for move in game.moves(state):
            child = game.play(state, move)
            if end == NO_END or game.final_score(child) is None:
                priority = game.priority(state, move)
                if not -PRIORITY_LIMIT <= priority < PRIORITY_LIMIT:
                    raise AssertionError
                yield child, game.key(child), priority + PRIORITY_LIMIT, move
    yield state, 0, 0, end


def identify(game: CompiledGame, state: State) -> Iterator[Any]:
    """The state's own row."""
    yield state, game.key(state), 0, 0


class Program(NamedTuple):
    """All that the search knows of a game, so equal programs may share a table."""

    code: str
    faults: tuple[str, ...]
    has_two_words: bool

    def raise_fault(self, game: CompiledGame, state: State, fault: int) -> NoReturn:
        if not (message := self.faults[~fault]).endswith(ENDLESS):
            GameHorizon(game).moves(DepthState(state, 0, NEVER))
            list(identify(game, state)), list(expand(game, state))
        raise InputError(f"the rules of {game} fail for {state!r} in {message}")


def translate(game: CompiledGame) -> Program:
    """The rules, with the values that attributes and globals have now."""
    module, faults, has_two_words = ir.Module(), list[str](), isinstance(game.start(), tuple)
    for source in expand, identify:
        signature = ir.FunctionType(WORD, [WORD, WORD, WORD.as_pointer()])
        builder = Builder(ir.Function(module, signature, source.__name__), faults)
        try:
            _write_function(builder, source, game, has_two_words)
        except Exception as error:  # such as that of a missing attribute or argument
            raise InputError(f"cannot compile {game}: {builder.place}: {error}") from None
    return Program(str(module), tuple(faults), has_two_words)


def _write_function(builder: Builder, source: Any, game: CompiledGame, two_words: bool) -> None:
    *words, rows = builder.function.args
    rows.add_attribute("noalias")
    state = tuple(Number(builder.zext(word, WIDE)) for word in words)
    count = Variable(builder)
    count.set(0)

    def write_row(row: Any) -> None:
        child, key, priority, move = row
        fields = builder.unpack(child, 2) if two_words else (child, 0)
        fields += builder.unpack(key, 2) if type(key) is tuple else (key, 0)
        done = builder.integer(count.get())
        start = builder.mul(builder.trunc(done, WORD), WORD(ROW_WORDS))
        for offset, field in enumerate((*fields, priority, move)):
            address = builder.gep(rows, [builder.add(start, WORD(offset))])
            builder.store(builder.word(builder.integer(field)), address)
        count.set(Number(builder.add(done, WIDE(1))))

    inline(builder, source, [game, state if two_words else state[0]], write_row)
    builder.ret(builder.trunc(builder.integer(count.get()), WORD))

"""The text of a journal: lines of `CRC JSON`, as docs/formats.md describes them."""

import contextlib
import json
import zlib
from dataclasses import asdict, dataclass, field
from typing import IO, Any, NamedTuple

from mpisearch.errors import InputError, check_version
from mpisearch.games.interface import AnyGame
from mpisearch.games.recorded import game_with
from mpisearch.results import PresentTest, TotalCost
from mpisearch.rules.game import State

VERSIONS = 1, 2  # the runs of version 1 may have recorded no cost
VERSION = VERSIONS[-1]
FORMAT = "mpisearch-journal"
CHECK_PREFIX = "verify "  # of the options in a checkpoint that `verify` wrote
MAX_LINE = 64 << 10
_NUMBER = int, float
COST_FIELDS = {"runs": (int,), "nodes": (int,), "seconds": _NUMBER, "core_seconds": _NUMBER}
FILE_FIELDS = "format", "version", "complete"  # the rest of the header is the game's identity
TEST_FIELDS = "target", "move", "short_moves", "share_done", "open_moves"


class Bounds(NamedTuple):
    lower: int
    upper: int
    nodes: int  # what they cost
    root: bool  # a user asked for this position, so it is kept whatever it cost


class LatestSolve(NamedTuple):
    """The position of the latest solve, as it was asked and not mirrored, and its present test."""

    state: State
    test: PresentTest | None
    proof_leaves: int | None = None  # so far, while its proof is unfinished
    outline: dict[str, Any] | None = None  # see `AnyGame.outline`


@dataclass(frozen=True)
class Checkpoint:
    """How far a batch has got with its output file, or `verify` with its leaves."""

    options: str
    records: int = 0
    input_crc: int = 0
    output_bytes: int = 0
    output_crc: int = 0
    wrong: int = 0
    bad: int = 0

    @property
    def is_of_check(self) -> bool:
        return self.options.startswith(CHECK_PREFIX)


@dataclass
class Contents:
    """What a journal holds. Its states are what `AnyGame.recorded` gives."""

    game: AnyGame
    bounds: dict[State, Bounds] = field(default_factory=dict)  # by canonical state
    checkpoint: Checkpoint | None = None
    latest: LatestSolve | None = None
    clashes: list[str] = field(default_factory=list)  # records that contradict earlier ones
    lines: int = 0
    whole_bytes: int = 0  # up to a torn last record
    version: int = VERSION
    cost: TotalCost = field(default_factory=TotalCost)  # as last recorded

    def known(self, state: State) -> tuple[int, int]:
        """The bounds on a position's score, from the rules and the records together."""
        least, most = self.game.possible_scores(state)
        bounds = self.bounds.get(self.game.canonical(state))
        return (max(least, bounds.lower), min(most, bounds.upper)) if bounds else (least, most)

    def add(self, state: State, bounds: Bounds) -> Bounds | None:
        """Add bounds. Returns what is now known of the position, if that is more than before."""
        state = self.game.canonical(state)
        if old := self.bounds.get(state):
            narrowed = max(old.lower, bounds.lower), min(old.upper, bounds.upper)
            bounds = Bounds(*narrowed, max(old.nodes, bounds.nodes), old.root or bounds.root)
            if bounds._replace(nodes=old.nodes) == old:
                return None
        self.bounds[state] = bounds
        return bounds


def _line(record: dict[str, Any]) -> bytes:
    text = json.dumps(record, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def header_line(game: AnyGame, *, complete: bool = True) -> bytes:
    """The first line. It says if some runs went uncounted, as in an upgraded journal."""
    header = {"format": FORMAT, "version": VERSION, **game.identity()}
    return _line(header if complete else header | {"complete": False})


def _bounds_record(game: AnyGame, state: State, bounds: Bounds) -> dict[str, Any]:
    record = {"position": game.write_state(state), **bounds._asdict()}
    if not bounds.root:
        del record["root"]
    return record


def bounds_line(game: AnyGame, state: State, known: Bounds, cost: TotalCost | None = None) -> bytes:
    record = _bounds_record(game, state, known)
    return _line(record | _cost_record(cost) if cost else record)


def solve_line(game: AnyGame, solve: LatestSolve) -> bytes:
    """A root's record that claims no bound, with the further key `test`."""
    record = _bounds_record(game, solve.state, Bounds(*game.possible_scores(solve.state), 0, True))
    record["test"] = solve.test and test_object(solve.test)
    further = {"proof_leaves": solve.proof_leaves, "outline": solve.outline}
    return _line(record | {key: value for key, value in further.items() if value is not None})


def test_object(test: PresentTest) -> dict[str, Any]:
    record = {name: getattr(test, name) for name in TEST_FIELDS}
    return record | {"share_done": round(test.share_done, 4)}


def _cost_record(cost: TotalCost) -> dict[str, Any]:
    return {"cost": {name: getattr(cost, name) for name in COST_FIELDS}}


def cost_line(cost: TotalCost) -> bytes:
    return _line(_cost_record(cost))


def checkpoint_line(checkpoint: Checkpoint) -> bytes:
    return _line({"batch": asdict(checkpoint)})


def _checked(line: bytes) -> dict[str, Any] | None:
    checksum, _, text = line.rstrip(b"\r\n").partition(b" ")
    with contextlib.suppress(ValueError, RecursionError):
        if line.endswith(b"\n") and checksum == b"%08x" % zlib.crc32(text):
            return record if isinstance(record := json.loads(text), dict) else None
    return None


def read_journal(file: IO[bytes], name: object) -> Contents:
    lines = iter(lambda: file.readline(MAX_LINE), b"")
    contents = _read_header(next(lines, b""), name)
    for line in lines:
        place = f"the journal {name} is damaged at line {contents.lines + 1}"
        if (record := _checked(line)) is None:
            # Only the last record can be a write that was cut short, or is still going on.
            if (line.endswith(b"\n") or len(line) == MAX_LINE) and next(lines, None):
                raise InputError(f"{place}: the checksum is wrong")
            break
        try:
            _read_record(contents, record)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        contents.lines += 1
        contents.whole_bytes += len(line)
    return contents


def _read_header(line: bytes, name: object) -> Contents:
    header = _checked(line)
    if header is None and FORMAT.encode() in line[:50]:
        raise InputError(f"the journal {name} is damaged at line 1")
    if header is None or header.get("format") != FORMAT:
        raise InputError(f"{name} is not a journal")
    check_version(f"the journal {name}", header.get("version"), *VERSIONS)
    try:
        game = game_with({key: value for key, value in header.items() if key not in FILE_FIELDS})
    except InputError as error:
        raise InputError(f"the journal {name} is damaged at line 1: {error}") from None
    if game is None:
        raise InputError(f"the journal {name} is for another game, {header.get('game')!r:.40}")
    cost = TotalCost(complete=header["version"] > 1 and header.get("complete") is not False)
    return Contents(game, lines=1, whole_bytes=len(line), version=header["version"], cost=cost)


def _read_cost(cost: Any, *, complete: bool) -> TotalCost:
    if not isinstance(cost, dict) or not all(
        type(cost.get(name)) in kinds and 0 <= cost[name] < 1e30
        for name, kinds in COST_FIELDS.items()
    ):
        raise InputError("the cost has the wrong fields")
    return TotalCost(**{name: cost[name] for name in COST_FIELDS}, complete=complete)


def _require_legal(game: AnyGame, state: State, moves: Any) -> None:
    if any(type(move) is not int or move not in game.moves(state) for move in moves):
        raise ValueError


def _read_test(game: AnyGame, state: State, record: Any) -> PresentTest:
    try:
        target, move, short, share, plies = (record[name] for name in TEST_FIELDS)
        _require_legal(game, state, short if move is None else [*short, move])
        for moves in plies:  # each ply follows the first move of the one before
            _require_legal(game, state, moves)
            state = game.play(state, moves[0])
        if type(target) is not int or not 0 <= share <= 1:
            raise ValueError
    except (LookupError, TypeError, ValueError):
        raise InputError("the test has the wrong fields") from None
    moves_open = tuple(map(tuple, plies))
    return PresentTest(
        target=target, move=move, short_moves=tuple(short), share_done=share, open_moves=moves_open
    )


def _read_record(contents: Contents, record: dict[str, Any]) -> None:
    if "cost" in record:
        contents.cost = _read_cost(record["cost"], complete=contents.cost.complete)
        if len(record) == 1:
            return
    if isinstance(batch := record.get("batch"), dict):
        kinds = {name: type(value) for name, value in asdict(Checkpoint("")).items()}
        counts = [value for value in batch.values() if type(value) is int]
        if {name: type(value) for name, value in batch.items()} != kinds or min(counts) < 0:
            raise InputError("the batch's record has the wrong fields")
        contents.checkpoint = Checkpoint(**batch)
        return
    text, numbers = record.get("position"), [record.get(name) for name in Bounds._fields[:3]]
    if not isinstance(text, str) or any(type(number) is not int for number in numbers):
        raise InputError("the record has the wrong fields")
    game = contents.game
    state = game.read_state(text)
    if "outline" in record:
        game.read_outline(state, record["outline"])
    bounds = Bounds._make([*numbers, record.get("root") is True])
    least, most = game.possible_scores(state)
    if "cost" in record and bounds == (least, most, 0, False):
        return  # version 1 had no record for a cost alone, and wrote this in its place
    if "test" in record:
        test = None if record["test"] is None else _read_test(game, state, record["test"])
        if type(leaves := record.get("proof_leaves")) not in (int, type(None)):
            raise InputError("the record has the wrong fields")
        contents.latest = LatestSolve(state, test, leaves, record.get("outline"))
    known = contents.add(state, bounds) or bounds
    if max(known.lower, least) > min(known.upper, most):
        contents.clashes.append(f"line {contents.lines + 1} leaves no possible score for {text}")

"""Checking a journal or a proof: by minimax, and then by searching its leaves on a new table."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import random
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from mpisearch.analysis.context import Context
from mpisearch.analysis.settings import FileName, is_count
from mpisearch.cluster.run import Cost, Run
from mpisearch.contracts import Stop
from mpisearch.errors import InputError, naming_file
from mpisearch.games.connect import ConnectGame, connect_game
from mpisearch.kernel.engines import ExactEngine
from mpisearch.results import Verification
from mpisearch.rules.board import Board
from mpisearch.rules.connect import ConnectK
from mpisearch.rules.grids import write_fen
from mpisearch.schedule.queries import Query, Test
from mpisearch.store.audit import Audit, Claim, audit, audit_proof, journal_gaps
from mpisearch.store.entries import CHECK_PREFIX, Checkpoint, read_journal
from mpisearch.store.entries import FORMAT as JOURNAL_FORMAT
from mpisearch.store.journal import Journal
from mpisearch.store.proof import Proof, read_proof

_table_numbers = itertools.count(1)

OnCount = Callable[[int, int], None]  # how many are done, of how many


def cold_engine(context: Context, board: Board) -> ExactEngine:
    """The exact search on a new table, for a check that must take nothing on trust."""
    return ExactEngine(board, context.settings.table_bytes, table_number=next(_table_numbers))


def _checked_part(part: tuple[int, int] | None) -> tuple[int, int]:
    match (1, 1) if part is None else part:
        case (number, parts) if is_count(number) and is_count(parts) and number <= parts:
            return int(number), int(parts)
    raise InputError(f"a part is two whole numbers I and N, with I from 1 to N, not {part!r}")


def _part_of(leaves: list[Claim], number: int, parts: int, game: ConnectK) -> list[Claim]:
    """The leaves of one part, in their order. They are dealt out in turn, so the parts cost alike.

    They are dealt in order of empty cells, and then of a checksum, so that no part always gets the
    same column.
    """
    dealt = sorted(leaves, key=lambda leaf: (game.count_empty(leaf.state), zlib.crc32(_text(leaf))))
    own = set(dealt[number - 1 :: parts])
    return [leaf for leaf in leaves if leaf in own]


def _text(claim: Claim) -> bytes:
    return b"%d %d %d %d\n" % (*claim.state, claim.score, claim.at_least)


def sampling_gaps(searched: int, leaves: int) -> list[str]:
    return [f"{leaves - searched:,} of {leaves:,} leaves were not searched"] * (searched < leaves)


def _audit_file(path: Path) -> tuple[Verification, Audit]:
    """What the file says of itself, and all that can be checked of it without a search."""
    with naming_file("read", path), path.open("rb") as file:  # only once, since it may be a pipe
        head = file.peek()
        if head.decode(json.detect_encoding(head), "ignore").lstrip().startswith("{"):
            proof = read_proof(file.read(), path)
            return _describe_proof(proof), audit_proof(proof)
        if JOURNAL_FORMAT.encode() not in head:
            raise InputError(f"{path} is not a journal or a proof")
        contents = read_journal(file, path)
    if not isinstance(game := contents.game, ConnectGame):
        raise InputError(f"checks are for connect-k only, and the journal {path} is for {game}")
    roots = ((state, known) for state, known in contents.bounds.items() if known.root)
    subject = Verification(
        kind="journal",
        board=game.board,
        entries=len(contents.bounds),
        roots=tuple((write_fen(game, state), *known[:2]) for state, known in roots),
        gaps=tuple(journal_gaps(contents)),
        total=contents.cost,
    )
    return subject, audit(contents)


def _describe_proof(proof: Proof) -> Verification:
    game, roots = connect_game(proof.board), []
    with contextlib.suppress(InputError):  # the audit reports it
        least, most = game.possible_scores(state := game.parse(proof.position))
        lower = least if proof.lower is None else proof.lower
        roots.append((write_fen(game, state), lower, most if proof.upper is None else proof.upper))
    return Verification(
        kind="proof",
        board=proof.board,
        entries=len(proof.nodes),
        roots=tuple(roots),
        program=proof.program,
        date=proof.date,
    )


class Check:
    """The check of one file: its audit, and then the search of the chosen leaves on a new table.

    Its journal holds no bounds: only a digest of the leaves, and how many from their start are
    confirmed. So nothing that a solve or another check has found can pass for a search of a leaf.
    """

    def __init__(
        self,
        context: Context,
        path: Path,
        part: tuple[int, int] | None,
        sample: int | None,
        seed: int | None,
    ) -> None:
        self._context, self._part = context, _checked_part(part)
        self._subject, self._audit = _audit_file(path)
        self._game = game = connect_game(self._subject.board)
        leaves = _part_of(list(self._audit.leaves), *self._part, game)
        if sample is not None:
            leaves = random.Random(seed).sample(leaves, min(sample, len(leaves)))
        # Late positions go first, since their results shorten the searches of earlier ones.
        self._leaves = leaves = sorted(leaves, key=lambda claim: game.count_empty(claim.state))
        self._engine = cold_engine(context, game.board)
        self._name = CHECK_PREFIX + hashlib.sha256(b"".join(map(_text, leaves))).hexdigest()
        self._journal: Journal | None = None
        self._holds: dict[int, bool] = {}  # by place in the list; the master's thread adds to it
        self._confirmed = self.resumed = 0

    @property
    def searched(self) -> int:
        return self.resumed + len(self._holds)

    def run(
        self, journal: FileName | None, on_count: OnCount, seconds: float, stop: Stop | None
    ) -> Verification:
        with contextlib.ExitStack() as stack:
            if journal is not None:
                opened = stack.enter_context(contextlib.closing(Journal(Path(journal), self._game)))
                self._resume(opened)
            self._search(on_count, seconds, stop)
        left, found = len(self._leaves) - self.searched, self._audit
        gaps = ["this is part {} of {}".format(*self._part)] * (self._part[1] > 1)
        gaps += [f"it was stopped with {left:,} leaves to go"] * (left > 0)
        return dataclasses.replace(
            self._subject,
            followed=found.followed,
            leaves=len(found.leaves),
            searched=self.searched,
            faults=tuple(found.faults),
            gaps=(*gaps, *sampling_gaps(self.searched, len(found.leaves)), *self._subject.gaps),
            resumed=self.resumed,
            timed_out=left > 0,
        )

    def _resume(self, journal: Journal) -> None:
        """Go on from a journal, which must be new or of these very leaves."""
        contents = journal.contents
        if (saved := contents.checkpoint) is None and not contents.bounds:
            journal.save_checkpoint(saved := Checkpoint(self._name))
        if saved is None or not saved.is_of_check:
            raise InputError(
                f"the journal {journal.path} is of a solve or a batch; a check needs one of its own"
            )
        if saved.options != self._name or saved.records > len(self._leaves):
            raise InputError(
                f"the journal {journal.path} is of a check of other leaves; "
                "each file, part and sample needs one of its own"
            )
        self._journal, self._confirmed, self.resumed = journal, saved.records, saved.records

    def _search(self, on_count: OnCount, seconds: float, stop: Stop | None) -> None:
        pool, policy = self._context.pool, self._context.new_policy(self._game)
        places = iter(range(self.resumed, len(self._leaves)))
        for _ in range(2 * len(pool.workers)):
            policy.ask(self._check_in_turn(places))
        if policy.finished:
            return
        run = Run(self._engine, policy, Cost(pool.workers), max_seconds=seconds)

        def on_turn() -> None:
            self._save()
            on_count(self.searched, len(self._leaves))

        with self._journal.charging(run.cost.total) if self._journal else contextlib.nullcontext():
            try:
                pool.complete(run, stop, on_turn)
            finally:
                self._save()

    def _check_in_turn(self, places: Iterator[int]) -> Query[None]:
        game = self._game
        for place in places:
            state, score, at_least = self._leaves[place]
            target = score if at_least else score + 1
            if (bound := game.final_score(state)) is None:
                bound = yield Test(state, max(-game.size, min(target, game.size)))
            if not (holds := (bound >= target) == at_least):
                claimed, found = ("least", "most") if at_least else ("most", "least")
                self._audit.faults.append(
                    f"the {self._subject.kind} needs {write_fen(game, state)} to score at "
                    f"{claimed} {score}, but it scores at {found} {bound}"
                )
            self._holds[place] = holds

    def _save(self) -> None:
        """Record the progress. It never passes a false leaf, so every later run finds that too."""
        before = self._confirmed
        while self._holds.get(self._confirmed):
            self._confirmed += 1
        if self._journal and self._confirmed > before:
            self._journal.save_checkpoint(Checkpoint(self._name, self._confirmed))

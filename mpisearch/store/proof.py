"""The file of a proof, and the draft of an unfinished one, as docs/proofs.md describes them."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from mpisearch.errors import InputError, check_version, naming_file
from mpisearch.rules.board import Board
from mpisearch.rules.connect import Stones
from mpisearch.store.files import replace_file

VERSION = 1
FORMAT, DRAFT_FORMAT = "mpisearch-proof", "mpisearch-proof-draft"
ORIGIN_KEYS = "program", "date"
SIZE_KEYS = {False: "leaf_nodes", True: "estimated_leaf_nodes"}  # of a draft
LEAF = 0
# For a canonical state and a score that its mover reaches: the column that does it, or LEAF.
Choices: TypeAlias = dict[tuple[Stones, int], int]


class ProofNode(NamedTuple):
    position: str  # the moves from the empty board
    score: int
    at_least: bool  # or else at most
    moves: dict[int, int] | None  # each column's node; None at a leaf or a finished game


@dataclass
class Proof:
    board: Board
    position: str
    lower: int | None  # None if no such bound is claimed
    upper: int | None
    roots: list[int]
    nodes: dict[int, ProofNode]
    program: str | None = None  # that made it, with its version; early proofs have none
    date: str | None = None  # when, in UTC


def header(format: str, board: Board) -> dict[str, Any]:
    return {"format": format, "version": VERSION, **asdict(board)}


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def write_proof(proof: Proof) -> bytes:
    """One node a line, so that it can be read, searched and compared as text."""
    head = header(FORMAT, proof.board) | {"position": proof.position}
    head |= {"lower": proof.lower, "upper": proof.upper, "roots": proof.roots}
    head |= {"program": proof.program, "date": proof.date}
    lines = []
    for number, (position, score, at_least, moves) in proof.nodes.items():
        node = {"id": number, "position": position, "lower" if at_least else "upper": score}
        lines.append(compact_json(node if moves is None else node | {"moves": moves}))
    return (compact_json(head)[:-1] + ',"nodes":[\n' + ",\n".join(lines) + "\n]}\n").encode()


def read_document(content: bytes, format: str, name: object) -> tuple[Board, dict[str, Any]]:
    """What a proof and its draft have in common."""
    kind = "proof" if format == FORMAT else "draft of a proof"
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a {kind}, or is damaged: {error}") from None
    found = document.get("format") if isinstance(document, dict) else None
    if found != format:
        advice = ", but the draft of an unfinished one" if found == DRAFT_FORMAT else ""
        raise InputError(f"{name} is not a {kind}{advice}")
    check_version(f"the {kind} {name}", document.get("version"), VERSION)
    try:
        return Board(*(document.get(side.name) for side in fields(Board))), document
    except InputError as error:
        raise InputError(f"the {kind} {name} is damaged: {error}") from None


def read_proof(content: bytes, name: object) -> Proof:
    """Read a proof, and check only its form."""
    board, document = read_document(content, FORMAT, name)
    damaged = f"the proof {name} is damaged"
    keys = "position", "lower", "upper", "roots", "nodes"
    position, lower, upper, roots, records = map(document.get, keys)
    if not (
        isinstance(position, str)
        and all(bound is None or type(bound) is int for bound in (lower, upper))
        and isinstance(roots, list)
        and all(type(root) is int for root in roots)
        and isinstance(records, list)
    ):
        raise InputError(f"{damaged}: its head has the wrong fields")
    nodes: dict[int, ProofNode] = {}
    for record in records:
        if (node := _read_node(record)) is None:
            raise InputError(f"{damaged}: {compact_json(record):.80} is not a node")
        if record["id"] in nodes:
            raise InputError(f"{damaged}: two nodes have the id {record['id']}")
        nodes[record["id"]] = node
    origin = (text if type(text := document.get(key)) is str else None for key in ORIGIN_KEYS)
    return Proof(board, position, lower, upper, roots, nodes, *origin)


def _read_node(record: Any) -> ProofNode | None:
    if not isinstance(record, dict) or ("lower" in record) == ("upper" in record):
        return None
    score, moves = record["lower" if "lower" in record else "upper"], record.get("moves", {})
    if not (
        isinstance(record.get("position"), str)
        and isinstance(moves, dict)
        and all(type(number) is int for number in (record.get("id"), score, *moves.values()))
        and all(len(key) < 10 and key.isdecimal() and key == str(int(key)) for key in moves)
    ):
        return None
    columns = {int(key): child for key, child in moves.items()} if "moves" in record else None
    return ProofNode(record["position"], score, "lower" in record, columns)


def draft_path(proof: Path) -> Path:
    """Where an unfinished proof keeps its choices. A journal knows bounds, but not leaves."""
    return Path(f"{proof}.draft")


class LeafSize(NamedTuple):
    """The most that a leaf may take, for a search with an empty table."""

    nodes: int
    estimated: bool = False  # whether a leaf need only look so cheap, or is searched to be sure

    def fits(self, limit: LeafSize) -> bool:
        return self.nodes <= limit.nodes and (limit.estimated or not self.estimated)


class Draft(NamedTuple):
    choices: Choices
    leaf_size: LeafSize | None = None  # if it is known

    def choices_for(self, leaf_size: LeafSize) -> Choices:
        """The choices that suit leaves of this size: every move, and leaves that are small."""
        small = self.leaf_size is not None and self.leaf_size.fits(leaf_size)
        return {claim: move for claim, move in self.choices.items() if small or move != LEAF}


def save_draft(path: Path, board: Board, draft: Draft) -> None:
    rows = [[*state, score, move] for (state, score), move in draft.choices.items()]
    nodes, estimated = draft.leaf_size or (None, False)
    document = header(DRAFT_FORMAT, board) | {SIZE_KEYS[estimated]: nodes, "choices": rows}
    with naming_file("write", path):
        replace_file(path, compact_json(document).encode())


def load_draft(path: Path, board: Board) -> Draft:
    """Read a draft, which is empty if there is no file. It holds for any proof on its board."""
    with naming_file("read", path):
        if not path.exists():
            return Draft({})
        own, document = read_document(path.read_bytes(), DRAFT_FORMAT, path)
    if own != board:
        raise InputError(f"the draft {path} is for {own}, not {board}")
    rows = document.get("choices")
    if not isinstance(rows, list) or not all(
        isinstance(row, list) and list(map(type, row)) == [int] * 4 for row in rows
    ):
        raise InputError(f"the draft {path} is damaged; delete it")
    choices = {((mover, opponent), score): move for mover, opponent, score, move in rows}
    for estimated, key in SIZE_KEYS.items():
        if type(nodes := document.get(key)) is int:
            return Draft(choices, LeafSize(nodes, estimated))
    return Draft(choices)

"""The rules as bit formulas. A window is k cells in a line, named by its lowest bit."""

from typing import NamedTuple

from mpisearch.kernel.exact.shape import Shape
from mpisearch.kernel.jit.compiler import formula
from mpisearch.kernel.jit.words import Value, lanes_where, popcount, where


class Node(NamedTuple):
    """A position, or in lanes all the children of one. The opponent is the side that just moved."""

    mover: Value
    opponent: Value
    threats: Value  # empty cells that would complete a line for the opponent
    mover_threats: Value  # the same for the mover
    moves: Value  # the mover's moves that do not lose at once
    last_move: Value  # 0 if it is not known


def windows_within(shape: Shape, cells: Value, step: int) -> Value:
    for shift in shape.doublings:
        cells = cells & cells >> shift * step
    # This changes nothing, but shows the compiler when all of them lie in the first limb.
    return cells if shape.limbs == 1 else cells & shape.window_starts[step]


def cells_of_windows(shape: Shape, windows: Value, step: int) -> Value:
    for shift in shape.doublings:
        windows = windows | windows << shift * step
    return windows


def windows_touching(shape: Shape, cells: Value, step: int) -> Value:
    for shift in shape.doublings:
        cells = cells | cells >> shift * step
    return cells


def windows_one_short(shape: Shape, filled: Value, last: Value, step: int) -> Value:
    """The windows that have one cell in `last`, and all the others in `filled`."""

    def runs(length: int) -> tuple[Value, Value]:
        """Those that are all filled, and those that are one short."""
        if length == 1:
            return filled, last
        (head, short_head), (tail, short_tail) = runs(length // 2), runs(length - length // 2)
        shift = length // 2 * step
        return head & tail >> shift, head & short_tail >> shift | short_head & tail >> shift

    return runs(shape.connect)[1]


def has_line(shape: Shape, cells: Value) -> Value:
    windows = cells & 0
    for step in shape.steps:
        windows |= windows_within(shape, cells, step)
    return windows != 0


def empty_cells(shape: Shape, node: Node) -> Value:
    return shape.cells ^ (node.mover | node.opponent)


def column_tops(shape: Shape, node: Node) -> Value:
    """The lowest free bit of each column, which in a full column is the guard."""
    return (node.mover | node.opponent) + shape.bottom


def playable_cells(shape: Shape, node: Node) -> Value:
    return column_tops(shape, node) & shape.cells


def column_heights(shape: Shape, node: Node) -> Value:
    """The number of stones in each lane's column."""
    return popcount((node.mover | node.opponent) & shape.lane_cells)


def opponent_windows_on(shape: Shape, node: Node, rows: Value, step: int) -> Value:
    """The windows that the opponent could fill with playable cells, and empty cells of `rows`."""
    share = node.opponent | playable_cells(shape, node) | empty_cells(shape, node) & rows
    return windows_within(shape, share, step)


def threats_of(shape: Shape, stones: Value, empty: Value) -> Value:
    """The empty cells that would complete a line of `stones`."""
    threats = empty & 0
    for step in shape.steps:
        # Item n: the cells with n stones in a row just before them, or just after them.
        before, after = [empty], [empty]
        for distance in range(step, step * shape.connect, step):
            before.append(before[-1] & stones << distance)
            after.append(after[-1] & stones >> distance)
        if step == 1:  # no stone lies above an empty cell
            threats |= before[-1]
        else:
            for head, tail in zip(before, reversed(after), strict=True):
                threats |= head & tail
    return threats


@formula
def make_node(shape: Shape, mover: Value, opponent: Value) -> Node:
    mover_threats = threats_of(shape, mover, shape.cells ^ (mover | opponent))
    return _complete(shape, mover, opponent, mover_threats, last_move=mover & 0)


def _complete(
    shape: Shape, mover: Value, opponent: Value, mover_threats: Value, last_move: Value
) -> Node:
    occupied = mover | opponent
    threats = threats_of(shape, opponent, shape.cells ^ occupied)
    playable = (occupied + shape.bottom) & shape.cells
    forced = playable & threats
    one_block = where((forced & forced - 1) == 0, forced, 0)
    moves = where(forced == 0, playable, one_block) & ~(threats >> 1)
    return Node(mover, opponent, threats, mover_threats, moves, last_move)


@formula
def can_win_now(shape: Shape, node: Node) -> Value:
    return node.mover_threats & playable_cells(shape, node) != 0


@formula
def count_empty(shape: Shape, node: Node) -> Value:
    return popcount(empty_cells(shape, node))


@formula
def has_safe_move(node: Node) -> Value:
    return node.moves != 0


@formula
def lowest_lane(lanes: Value) -> Value:
    """`lanes` has a bit for each."""
    return popcount(~lanes & lanes - 1)


@formula
def safe_lanes(shape: Shape, node: Node) -> Value:
    return lanes_where(lane_moves(shape, node) != 0)


def lane_moves(shape: Shape, node: Node) -> Value:
    """Each safe move in its column's lane; the other lanes are 0."""
    return node.moves & shape.lane_cells


def move_in(shape: Shape, node: Node, lane: Value) -> Value:
    if isinstance(lane, int):
        return node.moves & shape.lane_cells[lane]
    return lane_moves(shape, node)[lane]


@formula
def children_of(shape: Shape, node: Node) -> Node:
    move = lane_moves(shape, node)
    in_every_lane = move & 0 | node.opponent
    return _complete(shape, in_every_lane, node.mover | move, node.threats & ~move, move)


@formula
def lane_of(word: Value, lane: Value) -> Value:
    return word[lane]


@formula
def child_in(children: Node, lane: Value) -> Node:
    return Node(*(field[lane] for field in children))

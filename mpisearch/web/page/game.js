// A game as a tree, so that trying another line loses nothing. Columns count from 1.

const DIRECTIONS = [
  [1, 0],
  [0, 1],
  [1, 1],
  [1, -1],
];

export const SIDES = { 1: "X", 2: "O" };

/** A position, and the move that led to it. Its first child goes on with the same line. */
class Node {
  children = [];
  analysis = null; // the server's latest report on this position
  judged = null; // its verdict on the move

  /** Each stack holds a column's players, from the bottom up. */
  constructor(board, stacks, parent = null, move = null) {
    Object.assign(this, { board, stacks, parent, move });
    this.ply = stacks.flat().length;
    this.toMove = 1 + (this.ply % 2);
    this.winning = this.#winningCells();
    this.winner = this.winning.size ? 3 - this.toMove : null;
    this.isOver = this.winner !== null || this.ply === board.width * board.height;
  }

  #winningCells() {
    const cells = new Set();
    for (const [x, stack] of this.stacks.entries()) {
      for (const [y, player] of stack.entries()) {
        for (const [dx, dy] of DIRECTIONS) {
          const line = Array.from({ length: this.board.connect }, (_, i) => [
            x + i * dx,
            y + i * dy,
          ]);
          if (line.every(([i, j]) => this.stacks[i]?.[j] === player)) {
            for (const cell of line) cells.add(String(cell));
          }
        }
      }
    }
    return cells;
  }

  canPlay(move) {
    return !this.isOver && this.stacks[move - 1]?.length < this.board.height;
  }

  child(move) {
    let child = this.children.find((each) => each.move === move);
    if (!child) {
      const stacks = this.stacks.with(move - 1, [...this.stacks[move - 1], this.toMove]);
      child = new Node(this.board, stacks, this, move);
      this.children.push(child);
    }
    return child;
  }

  after(moves) {
    return moves.reduce((node, move) => node.child(move), this);
  }

  /** From the first move to this one. */
  get path() {
    return this.parent ? [...this.parent.path, this] : [];
  }

  get lineEnd() {
    return this.children[0]?.lineEnd ?? this;
  }
}

export class Game {
  /** From the server's description. */
  constructor({ width, height, connect, start, grid, moves }) {
    this.board = { width, height, connect };
    this.start = start;
    const stacks = grid[0].map((_, x) =>
      grid
        .map((row) => row[x])
        .filter(Boolean)
        .reverse(),
    );
    this.root = new Node(this.board, stacks);
    this.end = this.root.after(moves); // of the line that is shown
    this.node = this.end; // on the board
  }

  get line() {
    return this.end.path;
  }

  get next() {
    return this.line[this.node.ply - this.root.ply];
  }

  get isMainLine() {
    return this.end === this.root.lineEnd;
  }

  goTo(node) {
    if (node !== this.root && !this.line.includes(node)) this.end = node.lineEnd;
    this.node = node;
  }

  /** To where this line left the game. */
  leaveLine() {
    const fork = this.line.find((node) => node !== node.parent.children[0]);
    this.end = this.root.lineEnd;
    this.node = fork?.parent ?? this.node;
  }

  /** Digits, or letters where there are too many columns. */
  columnName(move) {
    return this.board.width <= 9 ? String(move) : String.fromCharCode(96 + move);
  }

  movesTo(node) {
    return node.path.map(({ move }) => this.columnName(move)).join("");
  }

  /** The parameters that name a position, in the address and to the server. */
  fields(node) {
    const { width, height, connect } = this.board;
    return {
      pos: this.movesTo(node),
      ...(width !== 7 || height !== 6 ? { board: `${width}x${height}` } : {}),
      ...(connect !== 4 ? { connect } : {}),
      ...(this.start ? { start: this.start } : {}),
    };
  }
}

// The rules. Columns count from 1, and moves are a string of their names, as in the address.
// A setup is the board's `width`, `height` and `connect`, and any drawn `start` with its `grid`.

const DIRECTIONS = [
  [1, 0],
  [0, 1],
  [1, 1],
  [1, -1],
];

export const SIDES = { 1: "X", 2: "O" };
export const STANDARD = { width: 7, height: 6, connect: 4 };

export const boardOf = ({ width, height, connect }) => ({ width, height, connect });

export const boardName = ({ width, height, connect }) => `${width}×${height}, ${connect} in a line`;

/** Digits, or letters where there are too many columns. */
export function columnName({ width }, column) {
  return width <= 9 ? String(column) : String.fromCharCode(96 + column);
}

export const movesOf = (setup, columns) => columns.map((each) => columnName(setup, each)).join("");

export const columnOf = (name) => Number(name) || name.charCodeAt(0) - 96;

/** The parameters that name a position, in the address and to the server. */
export function fieldsOf({ width, height, connect, start }, pos) {
  return {
    pos,
    ...(width !== 7 || height !== 6 ? { board: `${width}x${height}` } : {}),
    ...(connect !== 4 ? { connect } : {}),
    ...(start ? { start } : {}),
  };
}

export class Position {
  constructor(setup, moves) {
    const rows = setup.grid?.toReversed() ?? [];
    this.setup = setup;
    /** Each stack holds a column's players, from the bottom up. */
    this.stacks = Array.from({ length: setup.width }, (_, x) =>
      rows.map((row) => row[x]).filter(Boolean),
    );
    this.ply = this.stacks.flat().length;
    for (const name of moves) this.stacks[columnOf(name) - 1].push(1 + (this.ply++ % 2));
    this.toMove = 1 + (this.ply % 2);
    this.winning = this.#winningCells();
    this.winner = this.winning.size ? 3 - this.toMove : null;
    this.isOver = this.winner !== null || this.ply === setup.width * setup.height;
  }

  #winningCells() {
    const cells = new Set();
    for (const [x, stack] of this.stacks.entries()) {
      for (const [y, player] of stack.entries()) {
        for (const [dx, dy] of DIRECTIONS) {
          const line = Array.from({ length: this.setup.connect }, (_, i) => [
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

  canPlay(column) {
    return !this.isOver && this.stacks[column - 1]?.length < this.setup.height;
  }
}

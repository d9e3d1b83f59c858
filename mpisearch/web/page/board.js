// The board, with each column's result above it.

import { byId, enable, html } from "./dom.js";
import { SIDES } from "./game.js";

export function buildBoard(game, onPlay) {
  const { width, height } = game.board;
  const board = byId("board");
  board.style.setProperty("--width", width);
  board.style.setProperty("--height", height);
  const column = (_, x) =>
    html(
      "button",
      { type: "button", class: "column", click: () => onPlay(x + 1) },
      html("span", { class: "result" }),
      html("span", { class: "cells" }, ...Array.from({ length: height }, () => html("span"))),
      html("span", { class: "name" }, game.columnName(x + 1)),
    );
  board.replaceChildren(...Array.from({ length: width }, column));
  byId("column-keys").textContent = `${game.columnName(1)}–${game.columnName(width)}`;
}

/** The moves that are proven to be as good as any. */
export function bestMoves(analysis) {
  const top = analysis?.bounds?.[1];
  return (analysis?.moves ?? []).filter(({ score }) => score !== null && score === top);
}

function outcomeOf({ score, bounds }) {
  if (score === 0) return "draw";
  if (bounds?.[0] > 0) return "win";
  return bounds?.[1] < 0 ? "loss" : null;
}

/** How a column's result is styled, shown and spoken. */
function resultOf(analysis, move) {
  const advice = analysis?.moves.find((each) => each.move === move);
  const outcome = advice && outcomeOf(advice);
  if (outcome) {
    const isBest = bestMoves(analysis).includes(advice);
    return {
      style: isBest ? `${outcome} best` : outcome,
      shown: advice.result.replace(" ", "\n"),
      spoken: isBest ? `${advice.result}, best` : advice.result,
    };
  }
  if (advice?.guess) {
    const shown = `guess\n${advice.guess.replace(" ", "\n")}`;
    return { style: "guess", shown, spoken: `a guess: ${advice.guess}` };
  }
  return { style: "", shown: analysis?.done ? "?" : "…", spoken: "not proven" };
}

export function drawBoard(game, { showResults, canMove }) {
  const { node } = game;
  const board = byId("board");
  board.style.setProperty("--mover", node.toMove === 1 ? "var(--first)" : "var(--second)");
  for (const [x, stack] of node.stacks.entries()) {
    const column = board.children[x];
    const [label, cells] = column.children;
    const isOpen = node.canPlay(x + 1);
    const result = showResults && isOpen ? resultOf(node.analysis, x + 1) : null;
    label.className = `result ${result?.style ?? ""}`;
    label.textContent = result?.shown ?? "";
    for (const [y, cell] of [...cells.children].entries()) {
      const marks = [
        stack[y] && `p${stack[y]}`,
        y === stack.length && "next",
        node.move === x + 1 && y === stack.length - 1 && "last",
        node.winning.has(String([x, y])) && "winning",
      ];
      cell.className = ["stone", ...marks.filter(Boolean)].join(" ");
    }
    const stones = stack.map((player) => SIDES[player]).join(", ");
    const parts = [
      `Column ${game.columnName(x + 1)}`,
      stack.length === game.board.height && "full",
      result?.spoken,
      stones ? `from the bottom: ${stones}` : "empty",
    ];
    column.setAttribute("aria-label", parts.filter(Boolean).join("; "));
    enable(column, isOpen && canMove);
  }
}

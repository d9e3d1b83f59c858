// The board, with each column's result above it.

import { byId, html, patch } from "./dom.js";
import { columnName, columnOf, SIDES } from "./game.js";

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

/** `analysis` is the server's report on the position, if there is one. */
export function drawBoard({ setup, pos, position }, analysis, { showResults, canMove }) {
  const last = pos && columnOf(pos.at(-1));
  const column = (stack, x) => {
    const name = columnName(setup, x + 1);
    const isOpen = position.canPlay(x + 1);
    const result = showResults && isOpen ? resultOf(analysis, x + 1) : null;
    const cell = (_, y) => {
      const marks = [
        stack[y] && `p${stack[y]}`,
        y === stack.length && "next",
        last === x + 1 && y === stack.length - 1 && "last",
        position.winning.has(String([x, y])) && "winning",
      ];
      return html("span", { class: ["stone", ...marks.filter(Boolean)].join(" ") });
    };
    const stones = stack.map((player) => SIDES[player]).join(", ");
    const words = [
      `Column ${name}`,
      stack.length === setup.height && "full",
      result?.spoken,
      stones ? `from the bottom: ${stones}` : "empty",
    ];
    const label = html("span", { class: `result ${result?.style ?? ""}` }, result?.shown);
    return html(
      "button",
      {
        type: "button",
        class: "column",
        "data-column": x + 1,
        "aria-label": words.filter(Boolean).join("; "),
        "aria-disabled": !(isOpen && canMove),
      },
      html("span", { class: "label" }, label),
      html("span", { class: "cells" }, ...Array.from({ length: setup.height }, cell)),
      html("span", { class: "name" }, name),
    );
  };
  const board = byId("board");
  board.style.setProperty("--width", setup.width);
  board.style.setProperty("--height", setup.height);
  board.style.setProperty("--mover", position.toMove === 1 ? "var(--first)" : "var(--second)");
  board.classList.toggle("won", position.winner !== null);
  patch(board, position.stacks.map(column));
}

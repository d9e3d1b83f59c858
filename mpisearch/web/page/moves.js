// The list of moves, with a review's graph and findings.

import { byId, html, stone, svg } from "./dom.js";
import { SIDES } from "./game.js";

const MARKS = { inaccuracy: "?!", mistake: "?", blunder: "??" };
const [WIDTH, HEIGHT, MARGIN] = [330, 104, 14];

export function describeVerdict(game, { judged }) {
  if (!judged) return "";
  if (!MARKS[judged.verdict]) return judged.verdict;
  const better = `column ${game.columnName(judged.best_move)} ${judged.best_result}`;
  return `${judged.verdict}: it ${judged.result}, but ${better}`;
}

function moveItem(game, node, goTo) {
  const player = node.parent.toMove;
  const name = game.columnName(node.move);
  const verdict = node.judged?.verdict;
  const words = [
    `Move ${node.ply}: ${SIDES[player]} in column ${name}`,
    describeVerdict(game, node),
  ];
  const label = words.filter(Boolean).join(", ");
  const attributes = { type: "button", class: "move", title: label, "aria-label": label };
  const otherLine = (other) =>
    html(
      "button",
      { type: "button", class: "other-line", click: () => goTo(other) },
      `or ${game.columnName(other.move)}`,
    );
  return html(
    "li",
    { class: `by${player}` },
    html(
      "button",
      { ...attributes, "aria-current": node === game.node, click: () => goTo(node) },
      html("span", { class: "ply" }, String(node.ply)),
      stone(player),
      html("b", {}, name),
      verdict &&
        html("span", { class: `verdict ${verdict}` }, `${MARKS[verdict] ?? ""} ${verdict}`),
    ),
    ...node.parent.children.filter((other) => other !== node).map(otherLine),
  );
}

export function drawMoves(game, goTo) {
  const list = byId("moves");
  const hadFocus = list.contains(document.activeElement);
  list.replaceChildren(...game.line.map((node) => moveItem(game, node, goTo)));
  byId("no-moves").hidden = game.line.length > 0;
  const current = list.querySelector('[aria-current="true"]');
  if (hadFocus) current?.focus({ preventScroll: true });
  // Scrolling only the list keeps the board in view on a phone.
  const top = (current?.offsetTop ?? 0) - list.clientHeight / 2;
  if (Math.abs(top - list.scrollTop) > list.clientHeight / 3) list.scrollTop = top;
  drawGraph(game, goTo);
}

/** A bar for each move: up if X then wins, and the taller the sooner. */
function drawGraph(game, goTo) {
  const { line } = game;
  if (!line.some((node) => node.judged)) {
    byId("graph").replaceChildren();
    return;
  }
  const left = 44;
  const step = (WIDTH - left) / Math.max(line.length, 12);
  const middle = HEIGHT / 2;
  const highest = Math.ceil((game.board.width * game.board.height) / 2);
  const bar = (node, index) => {
    const x = left + index * step;
    const { score = null, verdict } = node.judged ?? {};
    const forFirst = node.parent.toMove === 1 ? score : -score;
    const size = score ? (middle - MARGIN) * (0.3 + (0.7 * Math.abs(score)) / highest) : 3;
    const y = forFirst > 0 ? middle - size : middle - (score ? 0 : size / 2);
    const style = score ? `p${forFirst > 0 ? 1 : 2}` : "draw";
    const markY = forFirst < 0 ? y + size + 11 : y - 3;
    const fill = node === game.node ? { class: "cursor" } : { fill: "transparent" };
    return svg(
      "g",
      { click: () => goTo(node) },
      svg("title", {}, `Move ${node.ply}: ${describeVerdict(game, node) || "not reviewed"}`),
      svg("rect", { x, width: step, height: HEIGHT, rx: 2, ...fill }),
      score !== null &&
        svg("rect", {
          class: style,
          x: x + step * 0.12,
          y,
          width: step * 0.76,
          height: size,
          rx: 1.5,
        }),
      ["mistake", "blunder"].includes(verdict) &&
        svg("text", { class: "mark", x: x + step / 2, y: markY }, MARKS[verdict]),
    );
  };
  const label = "Who wins with best play after each move. The list of moves has the same in words.";
  byId("graph").replaceChildren(
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
      svg("text", { y: middle - 24 }, "X wins"),
      svg("text", { y: middle + 3 }, "draw"),
      svg("text", { y: middle + 30 }, "O wins"),
      svg("rect", { class: "axis", x: left, y: middle - 0.5, width: WIDTH - left, height: 1 }),
      ...line.map(bar),
    ),
  );
}

/** `review` is the server's report on the line that is shown, if there is one. */
export function drawFindings(review, showBetterLine) {
  const findings = byId("findings");
  if (!review?.done) {
    const left = review?.positions_left ? `: ${review.positions_left} positions to go` : "…";
    findings.replaceChildren(
      ...(review ? [html("p", { class: "quiet" }, `Reviewing${left}`)] : []),
    );
    return;
  }
  const summary = (text, index) => html("p", { class: "quiet" }, `${SIDES[index + 1]}: ${text}`);
  const button = html("button", { type: "button", click: showBetterLine }, "Show the better line");
  findings.replaceChildren(
    html("p", {}, review.decision),
    ...(review.better_line.length ? [button] : []),
    html("div", {}, ...review.summaries.map(summary)),
  );
}

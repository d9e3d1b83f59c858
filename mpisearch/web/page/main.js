// Wires the controls and the keys to a session, and starts from the address.

import { readAddress } from "./address.js";
import { wireBoardChoice, wirePasting } from "./dialogs.js";
import { byId, html } from "./dom.js";
import { Game } from "./game.js";
import { readGame } from "./server.js";
import { Session } from "./session.js";

const PLAYERS = ["You", ...[1, 2, 3, 4, 5].map((level) => `Engine, level ${level}`)];
const session = new Session();

const STEPS = {
  "to-start": ["Home", (game) => game.root],
  back: ["ArrowLeft", (game) => game.node.parent],
  forward: ["ArrowRight", (game) => game.next],
  "to-end": ["End", (game) => game.end],
};

function boardFields() {
  const { width, height, connect } = session.game.board;
  return { board: `${width}x${height}`, connect };
}

/** The browser's Back button returns to the game before. */
async function startGame(fields, pasted) {
  const game = new Game(await readGame(fields, pasted));
  history.pushState(null, "", location.href);
  session.load(game, { review: pasted !== undefined });
}

async function loadAddress() {
  try {
    const { game, first, second, review, results } = await readAddress();
    for (const [id, level] of Object.entries({ first, second })) {
      byId(id).selectedIndex = /^[1-5]$/.test(level) ? Number(level) : 0;
    }
    byId("show-results").checked = results;
    session.load(game, { review });
  } catch (error) {
    session.load(new Game(await readGame({})));
    session.fail(new Error(`the address is not a game: ${error.message}`));
  }
}

function onKey(event) {
  const isTaken = event.target.closest("dialog, select");
  if (isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
  const { game } = session;
  const step = Object.values(STEPS).find(([key]) => key === event.key);
  const key = event.key.toLowerCase();
  const column = /^[1-9]$/.test(key) ? Number(key) : /^[a-t]$/.test(key) && key.charCodeAt(0) - 96;
  if (step) session.goTo(step[1](game));
  else if (column) session.play(column);
  if (step || column) event.preventDefault();
}

function wireControls() {
  const onClick = (id, action) => byId(id).addEventListener("click", action);
  const setPaused = (paused) => {
    session.paused = paused;
    session.update();
  };
  for (const [id, [, target]] of Object.entries(STEPS)) {
    onClick(id, () => session.goTo(target(session.game)));
  }
  for (const id of ["first", "second"]) byId(id).addEventListener("change", () => setPaused(false));
  onClick("pause", () => setPaused(!session.paused));
  onClick("review", () => session.review());
  onClick("new", () => startGame(boardFields()).catch((error) => session.fail(error)));
  onClick("to-game", () => {
    session.game.leaveLine();
    session.goTo(session.game.node);
    byId("forward").focus();
  });
  byId("show-results").addEventListener("change", () => session.update());
  wirePasting((pasted) => startGame(boardFields(), pasted));
  wireBoardChoice(() => session.game.board, startGame);
  document.addEventListener("keydown", onKey);
  document.addEventListener("visibilitychange", () => session.analyze());
  window.addEventListener("popstate", loadAddress);
}

for (const id of ["first", "second"]) {
  byId(id).append(...PLAYERS.map((name, level) => html("option", { value: level || "" }, name)));
}
loadAddress().then(wireControls, (error) => session.fail(error));

// What is on the page, and the searches that it wants. Every change ends in `update`.

import { writeAddress } from "./address.js";
import { bestMoves, buildBoard, drawBoard } from "./board.js";
import { announce, byId, enable, sentence } from "./dom.js";
import { SIDES } from "./game.js";
import { describeVerdict, drawFindings, drawMoves } from "./moves.js";
import { drawRanks, showState } from "./ranks.js";
import { Search } from "./server.js";

const LEAST_MOVE_MS = 450; // so that an engine's move can be followed

export class Session {
  game = null;
  paused = false; // the engines, as when stepping through a game
  #reviews = new WeakMap(); // by the last node of a line
  #engineTimer = null;
  #compiling = null;
  #analysis = new Search("analyze", (error) => this.fail(error));
  #engine = new Search("move", (error) => this.fail(error));
  #review = new Search("review", (error) => this.fail(error));

  get showsResults() {
    return byId("show-results").checked;
  }

  /** Of the player to move: an engine's level, or nothing for a person. */
  get level() {
    return byId(this.game.node.toMove === 1 ? "first" : "second").value;
  }

  get engineMoves() {
    return Boolean(this.level) && !this.paused && !this.game.node.isOver;
  }

  load(game, { review = false } = {}) {
    this.game = game;
    this.paused = review || game.node !== game.end;
    buildBoard(game, (move) => this.play(move));
    if (review || game.end.isOver) this.review();
    this.update();
  }

  play(move) {
    if (this.engineMoves || !this.game.node.canPlay(move)) return;
    this.paused = false;
    this.#makeMove(move);
  }

  #makeMove(move) {
    const { game } = this;
    announce(`${SIDES[game.node.toMove]} plays column ${game.columnName(move)}.`);
    game.goTo(game.node.child(move));
    if (game.node.isOver) {
      announce(this.#turnText());
      this.review();
    }
    this.update();
  }

  goTo(node) {
    if (!node) return;
    const { game } = this;
    game.goTo(node);
    this.paused = true;
    const move = node.parent
      ? `Move ${node.ply}, column ${game.columnName(node.move)}`
      : "The start";
    announce(`${move}. ${describeVerdict(game, node)}`);
    this.update();
  }

  review() {
    const { end, line } = this.game;
    if (!line.length || this.#review.subject === end) return;
    this.#cancelReview();
    this.#reviews.set(end, {});
    this.#review.start(end, this.game.fields(end), (report) => {
      if (this.#isCompiling(report)) return;
      this.#reviews.set(end, report);
      for (const [index, judged] of report.moves.entries()) {
        if (judged.verdict !== "unproven") line[index].judged = judged;
        else if (report.done) line[index].judged ??= judged;
      }
      drawRanks(report, "reviewing");
      if (report.done) announce(report.decision);
      this.#drawGame();
    });
    this.#drawGame();
  }

  #cancelReview() {
    if (this.#review.subject) this.#reviews.delete(this.#review.subject);
    this.#review.cancel();
  }

  #showBetterLine({ decisive_ply, better_line }) {
    const { game } = this;
    const before = game.line.find((node) => node.ply === decisive_ply).parent;
    game.end = before.after(better_line).lineEnd;
    this.goTo(before.child(better_line[0]));
  }

  fail(error) {
    byId("error").textContent = sentence(error.message);
    if (!this.game) return;
    this.paused = true;
    this.#compiling = null;
    if (!this.#review.subject && !this.#reviews.get(this.game.end)?.done) {
      this.#reviews.delete(this.game.end);
    }
    showState("stopped");
    this.#drawPosition();
    this.#drawGame();
  }

  update() {
    const { game } = this;
    byId("error").textContent = "";
    this.#compiling = null;
    if (this.#review.subject !== game.end) this.#cancelReview();
    this.#askEngine();
    this.analyze();
    this.#drawPosition();
    this.#drawGame();
  }

  /** A tab that is out of sight wants no analysis. */
  analyze() {
    const { node } = this.game;
    if (!this.showsResults || node.isOver || node.analysis?.done || document.hidden) {
      if (this.#analysis.subject) showState("stopped");
      this.#analysis.cancel();
      if (this.showsResults && node.analysis?.done) drawRanks(node.analysis, "solving");
    } else if (this.#analysis.subject !== node) {
      this.#analysis.start(node, this.game.fields(node), (report) => {
        if (this.#isCompiling(report)) return;
        node.analysis = report;
        if (!this.#review.subject) drawRanks(report, "solving");
        this.#drawPosition();
        if (report.done && !this.engineMoves) announce(this.#adviceText());
      });
    }
  }

  #askEngine() {
    const { node } = this.game;
    clearTimeout(this.#engineTimer);
    this.#engine.cancel();
    if (!this.engineMoves) return;
    const due = performance.now() + LEAST_MOVE_MS;
    this.#engine.start(node, { ...this.game.fields(node), level: this.level }, (report) => {
      if (this.#isCompiling(report)) return;
      if (!this.#analysis.subject) drawRanks(report, "choosing a move");
      this.#engineTimer = setTimeout(() => this.#makeMove(report.move), due - performance.now());
    });
  }

  #isCompiling({ compiling = null }) {
    if (compiling && compiling !== this.#compiling) announce(sentence(`compiling ${compiling}`));
    this.#compiling = compiling;
    if (compiling) showState("compiling");
    byId("outlook").textContent = this.#outlookText();
    return compiling !== null;
  }

  #turnText() {
    const { node } = this.game;
    if (node.winner) return `${SIDES[node.winner]} has won`;
    if (node.isOver) return "A draw";
    return `${SIDES[node.toMove]} ${this.engineMoves ? "is thinking" : "to move"}`;
  }

  #outlookText() {
    const { analysis, isOver, ply } = this.game.node;
    if (this.#compiling) return `Compiling ${this.#compiling}. This happens once.`;
    if (isOver) return `The game ended on move ${ply}.`;
    if (!this.showsResults || !analysis) return "";
    if (analysis.outlook) return sentence(`with best play, ${analysis.outlook}`);
    return analysis.depth
      ? `Not solved. Guesses look ${analysis.depth + 1} moves ahead; higher is better.`
      : "Solving…";
  }

  #adviceText() {
    const best = bestMoves(this.game.node.analysis).map(({ move }) => this.game.columnName(move));
    const advice = best.length ? ` Best: column ${best.join(" or ")}.` : "";
    return `${this.#turnText()}. ${this.#outlookText()}${advice}`;
  }

  #drawPosition() {
    const { game } = this;
    const { node } = game;
    drawBoard(game, { showResults: this.showsResults, canMove: !this.engineMoves });
    byId("turn").textContent = this.#turnText();
    byId("turn-stone").className = `stone p${node.winner ?? (node.isOver ? 0 : node.toMove)}`;
    byId("outlook").textContent = this.#outlookText();
    for (const id of ["to-start", "back"]) enable(byId(id), node.parent);
    for (const id of ["forward", "to-end"]) enable(byId(id), game.next);
    byId("to-game").hidden = game.isMainLine;
    byId("pause").hidden = !(byId("first").value || byId("second").value);
    byId("pause").textContent = this.paused ? "Resume" : "Pause";
  }

  #drawGame() {
    const { game } = this;
    const review = this.#reviews.get(game.end);
    drawMoves(game, (node) => this.goTo(node));
    drawFindings(review, () => this.#showBetterLine(review));
    enable(byId("review"), game.line.length);
    writeAddress(game, {
      first: byId("first").value,
      second: byId("second").value,
      review: review && "on",
      results: !this.showsResults && "off",
    });
  }
}

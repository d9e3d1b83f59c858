// Holds the state, and runs the searches that it wants. A search is looked up by its request, and
// the request follows from the state, so no reply can be shown for another position.

import { Entries, readAddress } from "./address.js";
import { boardName, boardOf, fieldsOf, movesOf, STANDARD } from "./game.js";
import { pathOf, readGame, Search, watchServer } from "./server.js";
import { State } from "./state.js";

const LEAST_MOVE_MS = 450; // so that an engine's move can be followed

/** A paste that the user must confirm. */
export class Question extends Error {}

export class Session {
  state = new State();
  #draw;
  #entries = new Entries();
  #searches = new Map(); // by path: the wanted ones, and finished analyses and reviews
  #reading = null; // aborts the reading of an address or a paste
  #isLoading = false; // while the address is not read yet
  #badAddress = null;
  #serverFailure = null;
  #notice = "";
  #engineTimer = null;

  constructor(draw) {
    this.#draw = draw;
    watchServer((failure) => this.#onPing(failure));
  }

  get review() {
    return this.#searches.get(this.#wanted().review);
  }

  /** Goes on with the same game. An address that is no game stays in the history. */
  change(state) {
    if (this.#isLoading) return this.update();
    if (this.#badAddress) this.#entries.push(state);
    else this.#entries.replace(state);
    this.#show(state);
  }

  /** Starts another game. The browser's Back button returns to the one before. */
  open(state, notice) {
    this.stopReading();
    this.#entries.push(state);
    this.#show(state, notice);
  }

  async loadAddress() {
    const signal = this.#startReading();
    let state = this.#entries.current;
    if (!state) {
      this.state = new State({ setup: boardOf(this.state.setup) });
      this.#badAddress = null;
      this.#isLoading = true;
      this.update();
      try {
        state = await readAddress(location.search, signal);
      } catch (failure) {
        if (signal.aborted) return;
        this.#reading = null;
        this.#badAddress = failure;
        this.#isLoading = failure.mayPass;
        return this.update();
      }
    }
    if (signal.aborted) return;
    this.#entries.replace(state);
    this.#show(state);
  }

  /** Text or a file. It throws if that is no game. */
  async paste(pasted, { isConfirmed }) {
    const { setup, moves, link } = await this.#readPaste(pasted);
    const game = movesOf(setup, moves);
    const state = link ?? new State({ setup, game, line: game, pos: game });
    if (!state.game && !state.others.length && !setup.start) {
      throw new Error("there are no moves in this");
    }
    // Columns may be written as letters, so a word such as "bad" is a game too.
    if (!isConfirmed && setup.width <= 9 && /^\s*[a-z]+\s*$/i.test(pasted)) {
      throw new Question(`Do these letters mean the columns ${game}?`);
    }
    const board = boardName(setup);
    const isUnusual = !link && board !== boardName(STANDARD);
    this.open(
      state.with({ review: state.review ?? (state.game || null), paused: true, results: true }),
      isUnusual ? `This game was read on the board ${board}.` : "",
    );
  }

  /** If a later request replaces this one, it throws an AbortError. */
  async #readPaste(pasted) {
    const signal = this.#startReading();
    try {
      const board = fieldsOf(boardOf(this.state.setup), "");
      const game = await readGame(board, signal, pasted);
      return { ...game, link: game.link && (await readAddress(game.link, signal)) };
    } finally {
      signal.throwIfAborted();
      this.#reading = null;
    }
  }

  #startReading() {
    this.stopReading();
    this.#reading = new AbortController();
    return this.#reading.signal;
  }

  stopReading() {
    this.#reading?.abort();
    this.#reading = null;
  }

  #show(state, notice = "") {
    const board = boardName(state.setup);
    const isNewBoard = board !== boardName(this.state.setup);
    this.#notice = isNewBoard ? `The board is now ${board}.` : notice;
    this.#isLoading = false;
    this.#badAddress = null;
    this.state = state;
    this.update();
  }

  /** Once the server answers, all that failed for want of it is asked again. */
  #onPing(failure) {
    this.#serverFailure = failure;
    if (!failure) {
      for (const [path, search] of this.#searches) {
        if (search.failure?.mayPass) this.#searches.delete(path);
      }
      if (this.#isLoading && !this.#reading) this.loadAddress();
    }
    this.update();
  }

  /** The path of each search that the state wants. */
  #wanted() {
    const { setup, pos, position, review, results, level, paused } = this.state;
    if (this.#isLoading) return {};
    return {
      analysis: results && !position.isOver && pathOf("analyze", fieldsOf(setup, pos)),
      review: results && review && pathOf("review", fieldsOf(setup, review)),
      engine: level && !paused && pathOf("move", { ...fieldsOf(setup, pos), level }),
    };
  }

  /** Every change and every reply ends here. */
  update() {
    const wanted = this.#wanted();
    const paths = [wanted.review, !document.hidden && wanted.analysis, wanted.engine];
    for (const [path, search] of this.#searches) {
      // An engine's move is not kept, since the weak levels vary theirs.
      if (paths.includes(path) || (search.done && !search.report.move)) continue;
      search.cancel();
      this.#searches.delete(path);
    }
    for (const path of paths.filter((each) => each && !this.#searches.has(each))) {
      this.#searches.set(path, new Search(path, () => this.update()));
    }
    const [analysis, review, engine] = [wanted.analysis, wanted.review, wanted.engine].map((path) =>
      this.#searches.get(path),
    );
    clearTimeout(this.#engineTimer);
    if (engine?.done) {
      const wait = engine.asked + LEAST_MOVE_MS - performance.now();
      this.#engineTimer = setTimeout(() => this.change(this.state.play(engine.report.move)), wait);
    }
    this.#draw(this.state, {
      analysis,
      review,
      engine,
      isLoading: this.#isLoading,
      notice: this.#notice,
      error: this.#errorText([engine, review, analysis]),
    });
  }

  #errorText(searches) {
    if (this.#badAddress?.mayPass === false) {
      return `the address is not a game: ${this.#badAddress.message}`;
    }
    const failures = [this.#serverFailure, this.#badAddress, ...searches.map((s) => s?.failure)];
    return failures.find(Boolean)?.message;
  }
}

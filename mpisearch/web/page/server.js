// Requests. docs/serve.md has the routes.

const [PING_MS, PATIENCE_MS] = [1500, 4000];
const GONE = "the server does not answer. Your game is safe, and goes on when the server is back";
const NO_GAME =
  "this is not a game. Paste columns (2534334), a link that has them, or rows of . x o";

/** The server's messages are for programmers too. These replace the ones that are for them only. */
const PLAIN_WORDS = [
  [
    /^this server needs the token/,
    "the server was restarted. Open the new address that it printed",
  ],
  [/^the server is stopping/, GONE],
  [
    /^the grid is (\d+)x(\d+),.*/,
    "this drawing is $1×$2. If that is right, choose that board first",
  ],
  [/^the FEN says/, "this position has the wrong side to move"],
  [/^the book .* is for (.*), not.*/, "this server only plays $1"],
  [/^\w+Error: |^rank \d+ on /, "the search failed. The server's terminal says why"],
  [/FEN|JSON|Kaggle|episode|pos=| --|[`{]|^row 1 of the grid/, NO_GAME],
];

class Failure extends Error {
  /** Without a status, the server gave no answer. */
  constructor(cause = GONE, status = 503) {
    const [pattern, words] = PLAIN_WORDS.find(([each]) => each.test(cause)) ?? [];
    super(pattern ? cause.match(pattern)[0].replace(pattern, words) : cause);
    this.mayPass = [401, 429, 503].includes(status);
  }
}

const asFailure = (error) => (error instanceof Failure ? error : new Failure());

async function request(path, options) {
  const response = await fetch(`api/${path}`, options);
  if (!response.ok) throw new Failure((await response.json()).error, response.status);
  return response;
}

export const pathOf = (route, fields) => `${route}?${new URLSearchParams(fields)}`;

/** With `pasted`, text or a file, the fields only give the board. */
export async function readGame(fields, signal, pasted) {
  const options = pasted === undefined ? { signal } : { signal, method: "POST", body: pasted };
  try {
    const { moves, link, ...setup } = await (await request(pathOf("game", fields), options)).json();
    return { setup, moves, link };
  } catch (error) {
    throw asFailure(error);
  }
}

/** Asks again and again whether the server is there. `onAnswer` gets the failure, or null. */
export async function watchServer(onAnswer) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, PING_MS));
    if (document.hidden) continue;
    const ping = request("alive", { signal: AbortSignal.timeout(PATIENCE_MS) });
    onAnswer(await ping.then(() => null, asFailure));
  }
}

async function* reportsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value } = await reader.read();
    if (value === undefined) throw new Failure();
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** What the server has said so far to one request. Hanging up is what stops it there. */
export class Search {
  reports = []; // the latest, without those that only tell of a compile
  compiling = null;
  failure = null;
  asked = performance.now();
  #controller = new AbortController();

  constructor(path, onNews) {
    this.#listen(path, onNews);
  }

  get report() {
    return this.reports.at(-1);
  }

  get done() {
    return Boolean(this.report?.done);
  }

  cancel() {
    this.#controller.abort();
  }

  async #listen(path, onNews) {
    const { signal } = this.#controller;
    try {
      for await (const report of reportsIn(await request(path, { signal }))) {
        if (report.error) throw new Failure(report.error, report.status);
        this.compiling = report.compiling ?? null;
        if (!this.compiling) this.reports = report.done ? [report] : [...this.reports, report];
        if (report.done) break;
        onNews();
      }
    } catch (error) {
      Object.assign(this, { reports: [], compiling: null, failure: asFailure(error) });
    }
    onNews();
  }
}

// Requests. docs/serve.md has the routes.

const GONE = "the server does not answer; is `mpisearch serve` still running?";

async function request(route, fields, options) {
  const response = await fetch(`api/${route}?${new URLSearchParams(fields)}`, options).catch(() => {
    throw new Error(GONE);
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** With `pasted`, text or a file, the fields only give the board. */
export async function readGame(fields, pasted) {
  const options = pasted === undefined ? {} : { method: "POST", body: pasted };
  return (await request("game", fields, options)).json();
}

async function* reportsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) throw new Error(GONE);
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** One search at a time. Hanging up is what stops it on the server. */
export class Search {
  subject = null; // of the search that is running
  #controller = null;

  constructor(route, onError) {
    this.route = route;
    this.onError = onError;
  }

  cancel() {
    this.#controller?.abort();
    this.subject = null;
  }

  async start(subject, fields, onReport) {
    this.cancel();
    this.subject = subject;
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    try {
      for await (const report of reportsIn(await request(this.route, fields, { signal }))) {
        if (signal.aborted) return;
        if (report.error) throw new Error(report.error);
        if (report.done) this.subject = null;
        onReport(report);
        if (report.done) return;
      }
    } catch (error) {
      if (signal.aborted) return;
      this.subject = null;
      this.onError(error);
    }
  }
}

// The address holds the position as `pos`, so that other programs can read it, and then all that
// a reload needs: the whole game, the line that is shown, the players and whether to review.

import { Game } from "./game.js";
import { readGame } from "./server.js";

export async function readAddress() {
  const {
    game: main,
    line,
    first,
    second,
    review,
    results,
    ...fields
  } = Object.fromEntries(new URLSearchParams(location.search));
  const pos = fields.pos ?? "";
  const [whole, shown, here] = await Promise.all(
    [main ?? pos, line ?? main ?? pos, pos].map((moves) => readGame({ ...fields, pos: moves })),
  );
  const game = new Game(whole);
  game.end = game.root.after(shown.moves).lineEnd;
  game.goTo(game.root.after(here.moves));
  return { game, first, second, review: review !== undefined, results: results !== "off" };
}

export function writeAddress(game, settings) {
  const fields = game.fields(game.node);
  const main = game.movesTo(game.root.lineEnd);
  if (main !== fields.pos) fields.game = main;
  if (!game.isMainLine) fields.line = game.movesTo(game.end);
  const given = Object.entries(settings).filter(([, value]) => value);
  const query = `?${new URLSearchParams([...Object.entries(fields), ...given])}`;
  if (query !== location.search) history.replaceState(null, "", query);
}

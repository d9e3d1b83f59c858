// Starting another game: from pasted text or a file, or on another board.

import { byId, sentence } from "./dom.js";

/** The dialog stays open, with the cause, if `action` fails. */
function wire(dialog, opener, onOpen, action) {
  const problem = dialog.querySelector(".problem");
  const attempt = async (...values) => {
    try {
      await action(...values);
      dialog.close();
    } catch (error) {
      if (!dialog.open) dialog.showModal();
      problem.textContent = sentence(error.message);
    }
  };
  opener.addEventListener("click", () => {
    problem.textContent = "";
    onOpen();
    dialog.showModal();
  });
  dialog.querySelector(".cancel").addEventListener("click", () => dialog.close());
  dialog.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt();
  });
  return attempt;
}

export function wirePasting(onGame) {
  const [text, file] = [byId("paste-text"), byId("paste-file")];
  const read = (pasted = text.value) => onGame(pasted);
  const attempt = wire(byId("paste"), byId("open-paste"), () => text.select(), read);
  file.addEventListener("change", async () => {
    await attempt(file.files[0]);
    file.value = "";
  });
  document.addEventListener("paste", (event) => {
    const pasted = event.clipboardData.getData("text");
    if (pasted.trim() && !document.querySelector("dialog[open]")) {
      text.value = pasted;
      attempt();
    }
  });
}

export function wireBoardChoice(currentBoard, onBoard) {
  const inputs = byId("size").querySelector("form").elements;
  const fill = () => {
    for (const [name, value] of Object.entries(currentBoard())) inputs[name].value = value;
  };
  const number = (name) => inputs[name].valueAsNumber;
  const choose = () =>
    onBoard({ board: `${number("width")}x${number("height")}`, connect: number("connect") });
  wire(byId("size"), byId("open-size"), fill, choose);
}
